"""One run of uv's solver."""

import html
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import tomli_w

from compatrix.errors import InputError, MachineError
from compatrix.model.axes import cutoff
from compatrix.model.environment import LockedFile, Project
from compatrix.model.names import package_name, requirement_name
from compatrix.model.outcome import Outcome
from compatrix.sources.lock import Artifact
from compatrix.sources.policy import Unsolvable
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.absences import confirm_absence
from compatrix.sources.pypi.extras import needs_of_extras
from compatrix.sources.pypi.index import Index
from compatrix.sources.pypi.overriding import with_exact_overrides
from compatrix.sources.pypi.projects import wheel_of
from compatrix.sources.pypi.stand_ins import empty_wheel, is_stand_in
from compatrix.sources.pypi.tags import facts_of
from compatrix.sources.pypi.uv import build_failure, fault, reason, run_uv, target_flags
from compatrix.system import cache, machine
from compatrix.system.files import write_atomic
from compatrix.system.hashing import digest, file_digest
from compatrix.system.limits import Finished
from compatrix.system.redact import without_credentials
from compatrix.system.trees import project_digest
from compatrix.system.urls import found_url, usable_url, with_subdirectory

#: Building one of these would say more about this machine than about the release.
_NEVER_BUILT = (
    *("torch", "torchvision", "torchaudio", "triton", "numpy", "scipy", "pandas", "pillow"),
    *("onnx", "onnxruntime", "onnxruntime-gpu", "ml-dtypes", "protobuf", "tokenizers"),
)
_UNANSWERED = re.compile(
    r"could not be queried|network was disabled|not found in the cache|index lookups were disabled"
    r"\b.*\boffline|returned a 403|authentication credentials"
)
#: uv takes a download that is cut short, or is some other page, for a release that cannot be used.
_DAMAGED = re.compile(r"invalid package format|Metadata field \W?Name\W? not found")
#: uv says only in its trace that it passed over a release for such a reason, or for being offline.
_PASSED_OVER = re.compile(
    r"(?m)^WARN (.*(?:Failed to read from zip file|Metadata field \W?Name\W? not found"
    r"|needs to be downloaded|[Nn]etwork connectivity is disabled).*)"
)
_NO_VERSION = re.compile(r"(?m)^DEBUG No compatible version found for: ([\w.-]+)")
_SEARCHED = re.compile(r"(?m)^DEBUG Searching for a compatible version of ([\w.-]+)")
_NO_EXTRA = re.compile(r"`(\S+) @ (\S+)` does not have an extra named `(\S+)`")
_TRACE_LINE = re.compile(r"(?m)^(?:DEBUG|INFO|WARN) .*\n")
#: A package in uv's explanation: `lib[extra]{marker}>=1`, "versions of lib", "lib was not found".
_PACKAGE = re.compile(
    r"(?<![\w./-])([A-Za-z0-9][\w.-]*)(?:\[[^\]]*\])?(?:\{[^}]*\})?(?:[<>=!~]=*\d| was not found)"
    r"|versions? of ([A-Za-z0-9][\w.-]*)"
)
#: The project that stands for a cell, where uv has to be given one.
_CELL = "compatrix-cell"
#: Words with which uv says that a release is missing, as opposed to clashing.
_ABSENT = ("no version", "not found", "available", "no wheels", "no usable", "yanked")


@dataclass(frozen=True)
class Problem:
    """What uv is asked to solve, and where it may look."""

    index: Index
    platform: str
    python: str
    requirements: tuple[str, ...] = ()
    projects: tuple[Project, ...] = ()
    as_of: str | None = None
    overrides: tuple[str, ...] = ()
    #: The packages whose override is to keep the extras and markers of their dependents.
    unpinned: frozenset[str] = frozenset()
    #: uv's overrides for single releases, which see to that.
    exact_overrides: tuple[Mapping[str, Any], ...] = ()
    #: uv's `dependency-metadata` tables.
    metadata: tuple[Mapping[str, Any], ...] = ()
    #: Read every page again, whatever uv has cached.
    refresh: bool = False
    #: Take the oldest release of what `requirements` name.
    lowest: bool = False
    #: Leave out what the requirements depend on.
    no_deps: bool = False
    #: Solve for the platform's newest system, and not for this machine's.
    generic: bool = False
    #: Where one of these packages is needed, it is this very artifact.
    builds: tuple[Artifact, ...] = ()
    constraints: tuple[str, ...] = ()
    #: The artifacts of the user's environment, to which `constraints` and `overrides` hold uv.
    held: Mapping[str, Artifact] = field(default_factory=dict)
    #: The packages of that environment that are not on this machine.
    absent: frozenset[str] = frozenset()
    #: The packages that a project takes from a path or a URL.
    sourced: frozenset[str] = frozenset()

    @property
    def urls(self) -> dict[str, str]:
        """The URL of each package that is required by one."""
        return _urls(self.requirements)

    @property
    def by_url(self) -> set[str]:
        """The packages that are required by URL, and so come from no index."""
        return set(self.urls)

    @property
    def off_index(self) -> dict[str, str]:
        """The URL of each package about which no index is asked."""
        return _urls((*self.requirements, *self.constraints, *self.overrides))


def _urls(requirements: Sequence[str]) -> dict[str, str]:
    urls = {}
    for requirement in requirements:
        named = re.match(r"([\w.-]+)\s*(?:\[.*?\])?\s*@\s*(\S+)", requirement)
        if named:
            urls[package_name(named[1])] = named[2]
    return urls


def solve(problem: Problem) -> tuple[Artifact, ...]:
    """Raises Unsolvable only where the index is not at fault."""
    if not problem.requirements and not problem.projects:
        return ()
    try:
        return _wheels_first(problem)
    except Unsolvable as error:
        if not any(words in error.log for words in _ABSENT):
            raise
        if problem.refresh or problem.index.settings.is_on("offline"):
            for name in sorted(set(error.packages).difference(problem.off_index)):
                confirm_absence(problem.index, name, problem.as_of, error.log)
            raise
    # A release is never called missing on the word of a cached page.
    return solve(replace(problem, refresh=True))


def cause_of(log: str) -> str:
    """The facts in uv's explanation, without the steps of its reasoning."""
    text = reason(log).partition("dependencies: ")[2] or reason(log)
    text = re.sub(r",? we can conclude that .*?(\.(?= [A-Z]|$)( \(\d+\))?)", ";", text)
    text = re.sub(r"(And b|B)ecause ", "", text)
    text = re.sub(rf"you require|{_CELL} depends on", "the cell has", text)
    text = re.sub(r"(?<!\S)(\S+==\S+)( .*?) and the cell has \1(?=;|$)", r"\1\2", text)
    return re.sub(r"(?<=[\d*]) (?=[\w-]+[<>=])", " or ", text).strip("; ")[:500]


def _wheels_first(problem: Problem) -> tuple[Artifact, ...]:
    """A source distribution is used only if nothing else solves."""
    if ":all:" in problem.index.settings.no_binary:
        return _compile(problem, ())
    try:
        return _compile(problem, [":all:"])
    except Unsolvable as error:
        if "no usable wheels" not in error.log:
            raise
    wants_source = problem.index.settings.wants_source
    return _compile(problem, [name for name in _NEVER_BUILT if not wants_source(name)])


def _compile(problem: Problem, wheels_only: Sequence[str]) -> tuple[Artifact, ...]:
    """uv sends a package to its own index only if it is a direct requirement.

    So any other that has one gets a stand-in, and becomes a direct one if uv turns to that.
    """
    settings = problem.index.settings
    wheels = {}
    lines = [usable_requirement(requirement) for requirement in problem.requirements]
    local = {_CELL}
    for project in problem.projects:
        wheel = wheel_of(project, problem.python, settings, problem.platform)
        wheels[wheel] = project
        name = package_name(wheel.name.partition("-")[0])
        local.add(name)
        lines.append(f"{name}{project.extras} @ {wheel.as_uri()}")
    barred = settings.homes.keys() - {*map(requirement_name, lines), *problem.off_index}
    config = {
        "dependency-metadata": list(problem.metadata),
        "constraint-dependencies": [
            *map(usable_requirement, problem.constraints),
            *map(_constraint, problem.builds),
            *(f"{name} @ {empty_wheel(name, '0').as_uri()}" for name in sorted(barred)),
        ],
        "override-dependencies": [
            *map(usable_requirement, problem.overrides),
            *problem.exact_overrides,
        ],
    }
    # uv may download a wheel that is named by its URL, but not one that a page lists.
    listed = {}
    for build in problem.builds:
        if build.url and "+" in build.version:
            listed[build.hashes[0]] = build.url
    if listed:
        settings = replace(settings, links=(*settings.links, page_of(listed)))
    with cache.scratch() as folder:
        arguments = _arguments(problem, _write_input(problem, lines, folder), wheels_only)
        for name in sorted({*local, *problem.off_index} - {_CELL}):
            # A folder's own [tool.uv.sources] may not send these anywhere else.
            arguments.append(f"--no-sources-package={name}")
        finished = run_uv(settings, arguments, folder, config, trace="uv_resolver=debug")
        trace = finished.output
        finished = replace(finished, output=_TRACE_LINE.sub("", trace))
        passed_over = _PASSED_OVER.search(trace)
        if passed_over:
            cause = without_credentials(passed_over[1].replace("`", ""))
            raise MachineError(f"a release could not be read: {cause}", finished.output)
        needed = sorted(barred.intersection(_SEARCHED.findall(trace)))
        if needed:
            direct = replace(problem, requirements=(*problem.requirements, *needed))
            return _compile(direct, wheels_only)
        exact = with_exact_overrides(problem, trace)
        if exact is not problem:
            return _compile(exact, wheels_only)
        if finished.code != 0:
            raise failure(problem, finished, local)
        # uv may have stepped back to an older release that does without one of these.
        for name in sorted(set(_NO_VERSION.findall(trace)).difference(problem.off_index, local)):
            confirm_absence(problem.index, name, problem.as_of)
        needed = _needs_of_stand_ins(problem, finished.output)
        if needed:
            more = replace(problem, requirements=(*problem.requirements, *needed))
            return _compile(more, wheels_only)
        packages = tomllib.loads((folder / "pylock.toml").read_text()).get("packages", [])
        elsewhere = {}
        for build in problem.builds:
            if build.url and build.name not in problem.by_url:
                elsewhere[build.name] = build
        elsewhere |= problem.held
        artifacts = []
        for package in packages:
            artifact = elsewhere.get(package["name"]) or _artifact(package, wheels, folder)
            home = settings.homes.get(artifact.name)
            if home and not artifact.url and "files" not in artifact.record:
                artifact = _with_files(artifact, package, home, folder)
            artifacts.append(artifact)
        return tuple(artifacts)


def _needs_of_stand_ins(problem: Problem, output: str) -> list[str]:
    """What the extras need that a solution asks of conda packages, and the problem lacks."""
    needs = []
    for name, url, extra in _NO_EXTRA.findall(output):
        if is_stand_in(url):
            version = unquote(url).split("-")[-4]
            needs += needs_of_extras(
                problem.index, name, version, [extra], problem.platform, problem.python
            )
    return sorted(set(needs).difference(problem.requirements))


def usable_requirement(requirement: str) -> str:
    """With the login and the variables of its URL filled in."""
    return re.sub(
        r"(?<=@)(\s*)(\S+)", lambda url: url[1] + usable_url(url[2]), requirement, count=1
    )


def _write_input(problem: Problem, lines: Sequence[str], folder: Path) -> str:
    """Only a pyproject.toml can send a package to one index."""
    homes, off_index = problem.index.settings.homes, problem.off_index
    sources, tables = {}, dict[str, Mapping[str, Any]]()
    for name in map(requirement_name, lines):
        if name in homes and name not in off_index:
            title = homes[name].get("name") or f"home-{digest(homes[name]['url'])[:8]}"
            tables[title] = {**homes[name], "name": title, "explicit": True, "default": False}
            sources[name] = {"index": title}
    if not sources:
        (folder / "requirements.in").write_text("\n".join(lines))
        return "requirements.in"
    pyproject = {
        "project": {"name": _CELL, "version": "0", "dependencies": list(lines)},
        "tool": {"uv": {"sources": sources, "index": list(tables.values()), "workspace": {}}},
    }
    (folder / "pyproject.toml").write_text(tomli_w.dumps(pyproject), encoding="utf-8")
    return "pyproject.toml"


def _arguments(problem: Problem, file: str, wheels_only: Sequence[str]) -> list[str]:
    arguments = ["pip", "compile", file, "--output-file", "pylock.toml"]
    if not any(map(is_stand_in, problem.urls.values())):
        # That also hides uv's warning of an extra that a stand-in lacks.
        arguments.append("--quiet")
    arguments += target_flags(problem.platform, problem.python, generic=problem.generic)
    arguments += [f"--only-binary={name}" for name in wheels_only]
    for name, url in problem.off_index.items():
        if ".whl" not in url:
            arguments.append(f"--no-binary={name}")
    arguments += [f"--no-binary={name}" for name in sorted(problem.index.settings.no_binary)]
    if problem.refresh:
        arguments.append("--refresh")
    elif not problem.index.settings.is_on("offline"):
        # What is behind a URL can change under the same name and version.
        for name in sorted(problem.by_url | problem.sourced):
            arguments.append(f"--refresh-package={name}")
    if problem.lowest:
        arguments.append("--resolution=lowest-direct")
    if problem.no_deps:
        arguments.append("--no-deps")
    if problem.as_of:
        arguments += ["--exclude-newer", cutoff(problem.as_of).isoformat()]
    return arguments


def failure(problem: Problem, finished: Finished, local: Collection[str] = ()) -> Exception:
    """Why uv stopped. `local` names the local projects."""
    output = finished.output
    for name in problem.absent:
        if f"/{name}-is-not-on-this-machine" in output:
            return InputError(f"{name} is needed, and the path that it comes from is not here")
    if _UNANSWERED.search(output):
        return MachineError("the index did not answer: " + output.strip().splitlines()[-1], output)
    if _DAMAGED.search(output):
        return MachineError(f"the index sent a damaged file: {cause_of(output)}", output)
    if "Requirements contain conflicting URLs" in output:
        return Refused(Outcome.CONFLICT, reason(output)[:500], output)
    # uv also says "No solution found" when it cannot fetch what a build requires. It then gives
    # no reasoning.
    if "No solution found" in output and "we can conclude" in output:
        names = {package_name(one or other) for one, other in _PACKAGE.findall(reason(output))}
        return Unsolvable(output, names - {*local, "python"})
    refused = build_failure(output, "solve")
    if refused and problem.platform != machine.subdir():
        # A source distribution was built here to learn what it needs, and may well build there.
        cause = f"it takes a {problem.platform} machine to solve this: {refused.cause}"
        return Refused(Outcome.NOT_RUN, cause, output)
    return refused or fault(finished)


def page_of(urls: Mapping[str, str]) -> str:
    """A page for uv's `find-links` that lists these files, given by their hashes."""
    links = (html.escape(with_hash(found_url(url), checksum)) for checksum, url in urls.items())
    path = cache.folder("pages") / f"{digest(urls)}.html"
    if not path.exists():
        write_atomic(path, "".join(f'<a href="{link}">wheel</a>\n' for link in links))
    return path.as_uri()


def with_hash(url: str, checksum: str) -> str:
    """With its hash in the URL, uv reads a wheel's metadata and does not download the rest."""
    if checksum.startswith("sha256:") and "#" not in url:
        return f"{url}#{checksum.replace(':', '=')}"
    return url


def _constraint(build: Artifact) -> str:
    # Without a label, only its URL tells a build from PyPI's. `==` would admit every label.
    if build.url and "+" not in build.version:
        return f"{build.name} @ {with_hash(build.url, build.hashes[0])}"
    return f"{build.name}==={build.version}"


def _artifact(package: Mapping[str, Any], wheels: Mapping[Path, Project], folder: Path) -> Artifact:
    name, version = package_name(package["name"]), package.get("version", "")
    direct = package.get("directory") or package.get("archive") or package.get("vcs")
    if not direct:
        files = package.get("wheels") or [package["sdist"]]
        hashes = tuple(sorted({_hash(file, folder) for file in files}))
        size = max(file.get("size", 0) for file in files)
        record = facts_of([file.get("url") or file["path"] for file in files])
        return Artifact(name, version, hashes, record={"size": size, **record} if size else record)
    inside = direct.get("subdirectory")
    if "commit-id" in direct:
        url = with_subdirectory(f"git+{found_url(direct['url'])}@{direct['commit-id']}", inside)
        return Artifact(name, version or "0", (f"git:{direct['commit-id']}",), url=url)
    if "path" not in direct:
        url = with_subdirectory(found_url(direct["url"]), inside)
        return Artifact(name, version, (_hash(direct, folder),), url=url)
    path = (folder / direct["path"]).resolve()
    project = wheels.get(path)
    if project:
        return Artifact(name, version, (f"tree:{project.hash}",), url=project.path.as_uri())
    return Artifact(name, version or "0", (f"tree:{project_digest(path)}",), url=path.as_uri())


def _with_files(
    artifact: Artifact, package: Mapping[str, Any], home: Mapping[str, Any], folder: Path
) -> Artifact:
    """What has an index of its own is installed from its URLs, so that no other is asked for it."""
    files = []
    for file in package.get("wheels") or [package["sdist"]]:
        if "url" in file:
            url = found_url(file["url"])
        else:
            url = (folder / file["path"]).resolve().as_uri()
        name = file.get("name") or unquote(url.rpartition("/")[2])
        files.append(asdict(LockedFile(name, url, _hash(file, folder), file.get("size", 0))))
    record = {**artifact.record, "files": files, "index": found_url(home["url"])}
    return replace(artifact, record=record)


def _hash(file: Mapping[str, Any], folder: Path) -> str:
    sha256 = file.get("hashes", {}).get("sha256")
    if sha256:
        return f"sha256:{sha256}"
    if "path" in file:
        return f"sha256:{file_digest(folder / file['path'])}"
    return f"file:{found_url(file['url'])}"
