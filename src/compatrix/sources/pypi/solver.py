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
from compatrix.sources.lock import Artifact
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.projects import wheel_of
from compatrix.sources.pypi.settings import Settings
from compatrix.sources.pypi.uv import TARGETS, build_failure, fault, reason, run_uv
from compatrix.system import cache, machine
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


class Unsolvable(Exception):
    """uv read the index, and found no solution."""

    def __init__(self, log: str) -> None:
        super().__init__(log)
        self.log = log

    @property
    def cause(self) -> str:
        """The facts in uv's explanation, without the steps of its reasoning."""
        text = reason(self.log).partition("dependencies: ")[2] or reason(self.log)
        text = re.sub(r",? we can conclude that .*?(\.(?= [A-Z]|$)( \(\d+\))?)", ";", text)
        text = re.sub(r"(And b|B)ecause ", "", text).replace("you require", "the cell has")
        text = re.sub(r"(?<!\S)(\S+==\S+)( .*?) and the cell has \1(?=;|$)", r"\1\2", text)
        return re.sub(r"(?<=[\d*]) (?=[\w-]+[<>=])", " or ", text).strip("; ")[:500]


@dataclass(frozen=True)
class Problem:
    settings: Settings
    platform: str
    python: str
    requirements: tuple[str, ...]
    projects: tuple[Project, ...] = ()
    as_of: str | None = None
    constraints: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    #: uv's `dependency-metadata` tables.
    metadata: tuple[Mapping[str, Any], ...] = ()
    flags: tuple[str, ...] = ()
    #: Solve for the platform's newest system, and not for this machine's.
    generic: bool = False
    #: Where one of these packages is needed, it is this very artifact.
    builds: tuple[Artifact, ...] = ()


def solve(problem: Problem) -> tuple[Artifact, ...]:
    """Wheels are preferred: a source distribution is used only if nothing else solves."""
    if not problem.requirements and not problem.projects:
        return ()
    try:
        return _compile(problem, [":all:"])
    except Unsolvable as error:
        if "no usable wheels" not in error.log:
            raise
    return _compile(problem, _NEVER_BUILT)


def _compile(problem: Problem, wheels_only: Sequence[str]) -> tuple[Artifact, ...]:
    wheels = {wheel_of(p, problem.python, problem.settings): p for p in problem.projects}
    if problem.platform != machine.subdir() and any(not w.stem.endswith("-any") for w in wheels):
        raise Refused("not-run", f"a local project has compiled code for {machine.subdir()} only")
    local = [f"{w.name.partition('-')[0]}{p.extras} @ {w.as_uri()}" for w, p in wheels.items()]
    arguments = ["pip", "compile", "requirements.in", "--output-file", "pylock.toml", "--quiet"]
    # The last possible patch release, as a cell names only the minor version.
    arguments += ["--python", sys.executable, "--python-version", f"{problem.python}.99"]
    arguments += [*problem.flags, *(f"--only-binary={name}" for name in wheels_only)]
    if problem.generic or problem.platform != machine.subdir():
        arguments += ["--python-platform", TARGETS[problem.platform]]
    if problem.as_of:
        arguments += ["--exclude-newer", cutoff(problem.as_of).isoformat()]
    config = {
        "dependency-metadata": list(problem.metadata),
        "constraint-dependencies": [*problem.constraints, *map(_constraint, problem.builds)],
        "override-dependencies": list(problem.overrides),
    }
    # uv may download a wheel that is named by its URL, but not one that a page lists.
    listed = {b.hashes[0]: b.url for b in problem.builds if b.url and "+" in b.version}
    settings = problem.settings
    if listed:
        settings = replace(settings, links=(*settings.links, page_of(listed)))
    elsewhere = {build.name: build for build in problem.builds if build.url}
    with cache.scratch() as folder:
        (folder / "requirements.in").write_text("\n".join([*problem.requirements, *local]))
        finished = run_uv(settings, arguments, folder, config)
        if finished.code == 0:
            packages = tomllib.loads((folder / "pylock.toml").read_text()).get("packages", [])
            return tuple(
                elsewhere.get(package["name"]) or _artifact(package, wheels, folder)
                for package in packages
            )
    output = finished.output
    if _UNANSWERED.search(output):
        raise MachineError("the index did not answer: " + output.strip().splitlines()[-1], output)
    if _DAMAGED.search(output):
        raise MachineError(f"the index sent a damaged file: {Unsolvable(output).cause}", output)
    if "No solution found" in output:
        raise Unsolvable(output)
    failure = build_failure(output, "solve")
    if failure and problem.platform != machine.subdir():
        # A source distribution was built here to learn what it needs, and may well build there.
        cause = f"it takes a {problem.platform} machine to solve this: {failure.cause}"
        raise Refused("not-run", cause, output)
    raise failure or fault(finished)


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
        return Artifact(name, version, tuple(sorted({_hash(file, folder) for file in files})))
    if "commit-id" in direct:
        url = f"git+{_storable(direct['url'])}@{direct['commit-id']}"
        url += f"#subdirectory={direct['subdirectory']}" if "subdirectory" in direct else ""
        return Artifact(name, version or "0", (f"git:{direct['commit-id']}",), url=url)
    if "path" not in direct:
        url = _storable(direct["url"])
        return Artifact(name, version, (_hash(direct, folder),), url=url)
    path = (folder / direct["path"]).resolve()
    if project := wheels.get(path):
        return Artifact(name, version, (f"tree:{project.hash}",), url=project.path.as_uri())
    return Artifact(name, version or "0", (f"tree:{tree_digest(path)}",), url=path.as_uri())


def _storable(url: str) -> str:
    """A lock holds no password, so installing finds one in .netrc or git's own settings."""
    return without_credentials(url).replace("://****@", "://")


def _hash(file: Mapping[str, Any], folder: Path) -> str:
    if sha256 := file.get("hashes", {}).get("sha256"):
        return f"sha256:{sha256}"
    if "path" in file:
        return f"sha256:{file_digest(folder / file['path'])}"
    return f"file:{file['url'].rpartition('/')[2]}"
