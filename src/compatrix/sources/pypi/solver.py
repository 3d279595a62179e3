"""One run of uv's solver."""

import html
import re
import sys
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from compatrix.errors import MachineError
from compatrix.model.axes import cutoff
from compatrix.model.matrix import Project
from compatrix.model.names import package_name
from compatrix.model.outcome import Outcome
from compatrix.sources.lock import Artifact
from compatrix.sources.policy import Unsolvable
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.absences import confirm_absence
from compatrix.sources.pypi.index import Index
from compatrix.sources.pypi.projects import wheel_of
from compatrix.sources.pypi.uv import TARGETS, build_failure, fault, reason, run_uv
from compatrix.system import cache, machine, processes
from compatrix.system.files import write_atomic
from compatrix.system.hashing import digest, file_digest
from compatrix.system.redact import without_credentials
from compatrix.system.trees import tree_digest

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
_TRACE_LINE = re.compile(r"(?m)^(?:DEBUG|INFO|WARN) .*\n")
#: A package in uv's explanation: `lib[extra]{marker}>=1`, "versions of lib", "lib was not found".
_PACKAGE = re.compile(
    r"(?<![\w./-])([A-Za-z0-9][\w.-]*)(?:\[[^\]]*\])?(?:\{[^}]*\})?(?:[<>=!~]=*\d| was not found)"
    r"|versions? of ([A-Za-z0-9][\w.-]*)"
)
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

    @property
    def by_url(self) -> set[str]:
        """The packages that are required by URL, and so come from no index."""
        names = set()
        for requirement in self.requirements:
            named = re.match(r"([\w.-]+)\s*(\[.*?\])?\s*@", requirement)
            if named:
                names.add(package_name(named[1]))
        return names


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
            for name in sorted(set(error.packages) - problem.by_url):
                confirm_absence(problem.index, name, problem.as_of, error.log)
            raise
    # A release is never called missing on the word of a cached page.
    return solve(replace(problem, refresh=True))


def cause_of(log: str) -> str:
    """The facts in uv's explanation, without the steps of its reasoning."""
    text = reason(log).partition("dependencies: ")[2] or reason(log)
    text = re.sub(r",? we can conclude that .*?(\.(?= [A-Z]|$)( \(\d+\))?)", ";", text)
    text = re.sub(r"(And b|B)ecause ", "", text).replace("you require", "the cell has")
    text = re.sub(r"(?<!\S)(\S+==\S+)( .*?) and the cell has \1(?=;|$)", r"\1\2", text)
    return re.sub(r"(?<=[\d*]) (?=[\w-]+[<>=])", " or ", text).strip("; ")[:500]


def _wheels_first(problem: Problem) -> tuple[Artifact, ...]:
    """A source distribution is used only if nothing else solves."""
    try:
        return _compile(problem, [":all:"])
    except Unsolvable as error:
        if "no usable wheels" not in error.log:
            raise
    return _compile(problem, _NEVER_BUILT)


def _compile(problem: Problem, wheels_only: Sequence[str]) -> tuple[Artifact, ...]:
    settings = problem.index.settings
    wheels = {wheel_of(project, problem.python, settings): project for project in problem.projects}
    lines = list(problem.requirements)
    local = set()
    for wheel, project in wheels.items():
        if problem.platform != machine.subdir() and not wheel.stem.endswith("-any"):
            cause = f"a local project has compiled code for {machine.subdir()} only"
            raise Refused(Outcome.NOT_RUN, cause)
        name = package_name(wheel.name.partition("-")[0])
        local.add(name)
        lines.append(f"{name}{project.extras} @ {wheel.as_uri()}")
    config = {
        "dependency-metadata": list(problem.metadata),
        "constraint-dependencies": [_constraint(build) for build in problem.builds],
        "override-dependencies": list(problem.overrides),
    }
    # uv may download a wheel that is named by its URL, but not one that a page lists.
    listed = {b.hashes[0]: b.url for b in problem.builds if b.url and "+" in b.version}
    if listed:
        settings = replace(settings, links=(*settings.links, page_of(listed)))
    with cache.scratch() as folder:
        (folder / "requirements.in").write_text("\n".join(lines))
        arguments = _arguments(problem, wheels_only)
        finished = run_uv(settings, arguments, folder, config, trace="uv_resolver=debug")
        trace = finished.output
        finished = replace(finished, output=_TRACE_LINE.sub("", trace))
        passed_over = _PASSED_OVER.search(trace)
        if passed_over:
            cause = without_credentials(passed_over[1].replace("`", ""))
            raise MachineError(f"a release could not be read: {cause}", finished.output)
        if finished.code != 0:
            raise _failure(problem, finished, local)
        # uv may have stepped back to an older release that does without one of these.
        for name in sorted(set(_NO_VERSION.findall(trace))):
            confirm_absence(problem.index, name, problem.as_of)
        packages = tomllib.loads((folder / "pylock.toml").read_text()).get("packages", [])
        elsewhere = {build.name: build for build in problem.builds if build.url}
        return tuple(
            elsewhere.get(package["name"]) or _artifact(package, wheels, folder)
            for package in packages
        )


def _arguments(problem: Problem, wheels_only: Sequence[str]) -> list[str]:
    arguments = ["pip", "compile", "requirements.in", "--output-file", "pylock.toml", "--quiet"]
    # The last possible patch release, as a cell names only the minor version.
    arguments += ["--python", sys.executable, "--python-version", f"{problem.python}.99"]
    arguments += [f"--only-binary={name}" for name in wheels_only]
    if problem.refresh:
        arguments.append("--refresh")
    elif not problem.index.settings.is_on("offline"):
        # What is behind a URL can change under the same name and version.
        arguments += [f"--refresh-package={name}" for name in sorted(problem.by_url)]
    if problem.lowest:
        arguments.append("--resolution=lowest-direct")
    if problem.no_deps:
        arguments.append("--no-deps")
    if problem.generic or problem.platform != machine.subdir():
        arguments += ["--python-platform", TARGETS[problem.platform]]
    if problem.as_of:
        arguments += ["--exclude-newer", cutoff(problem.as_of).isoformat()]
    return arguments


def _failure(problem: Problem, finished: processes.Finished, local: set[str]) -> Exception:
    """Why uv stopped. `local` names the local projects."""
    output = finished.output
    if _UNANSWERED.search(output):
        return MachineError("the index did not answer: " + output.strip().splitlines()[-1], output)
    if _DAMAGED.search(output):
        return MachineError(f"the index sent a damaged file: {cause_of(output)}", output)
    # uv also says "No solution found" when it cannot fetch what a build requires. It then gives
    # no reasoning.
    if "No solution found" in output and "we can conclude" in output:
        names = {package_name(one or other) for one, other in _PACKAGE.findall(reason(output))}
        return Unsolvable(output, names - local - {"python"})
    failure = build_failure(output, "solve")
    if failure and problem.platform != machine.subdir():
        # A source distribution was built here to learn what it needs, and may well build there.
        cause = f"it takes a {problem.platform} machine to solve this: {failure.cause}"
        return Refused(Outcome.NOT_RUN, cause, output)
    return failure or fault(finished)


def page_of(urls: Mapping[str, str]) -> str:
    """A page for uv's `find-links` that lists these files, given by their hashes."""
    links = (html.escape(_with_hash(url, checksum)) for checksum, url in urls.items())
    path = cache.folder("pages") / f"{digest(urls)}.html"
    if not path.exists():
        write_atomic(path, "".join(f'<a href="{link}">wheel</a>\n' for link in links))
    return path.as_uri()


def _with_hash(url: str, checksum: str) -> str:
    return f"{url}#{checksum.replace(':', '=')}" if checksum.startswith("sha256:") else url


def _constraint(build: Artifact) -> str:
    # Without a label, only its URL tells a build from PyPI's. `==` would admit every label.
    if build.url and "+" not in build.version:
        return f"{build.name} @ {_with_hash(build.url, build.hashes[0])}"
    return f"{build.name}==={build.version}"


def _artifact(package: Mapping[str, Any], wheels: Mapping[Path, Project], folder: Path) -> Artifact:
    name, version = package_name(package["name"]), package.get("version", "")
    direct = package.get("directory") or package.get("archive") or package.get("vcs")
    if not direct:
        files = package.get("wheels") or [package["sdist"]]
        hashes = tuple(sorted({_hash(file, folder) for file in files}))
        size = max(file.get("size", 0) for file in files)
        return Artifact(name, version, hashes, record={"size": size} if size else {})
    if "commit-id" in direct:
        url = f"git+{_storable(direct['url'])}@{direct['commit-id']}"
        url += f"#subdirectory={direct['subdirectory']}" if "subdirectory" in direct else ""
        return Artifact(name, version or "0", (f"git:{direct['commit-id']}",), url=url)
    if "path" not in direct:
        url = _storable(direct["url"])
        return Artifact(name, version, (_hash(direct, folder),), url=url)
    path = (folder / direct["path"]).resolve()
    project = wheels.get(path)
    if project:
        return Artifact(name, version, (f"tree:{project.hash}",), url=project.path.as_uri())
    return Artifact(name, version or "0", (f"tree:{tree_digest(path)}",), url=path.as_uri())


def _storable(url: str) -> str:
    """A lock holds no password, so installing finds one in .netrc or git's own settings."""
    return without_credentials(url).replace("://****@", "://")


def _hash(file: Mapping[str, Any], folder: Path) -> str:
    sha256 = file.get("hashes", {}).get("sha256")
    if sha256:
        return f"sha256:{sha256}"
    if "path" in file:
        return f"sha256:{file_digest(folder / file['path'])}"
    return f"file:{file['url'].rpartition('/')[2]}"
