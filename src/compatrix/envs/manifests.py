"""What each artifact puts into an environment, remembered so that it can be reasoned about."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from compatrix.probe.speedups.quirks import DORMANT_PTH_FILES
from compatrix.probe.speedups.usage import root_of
from compatrix.sources import distinfo
from compatrix.sources.lock import Artifact
from compatrix.sources.protocol import InstalledFile
from compatrix.system import cache
from compatrix.system.files import write_atomic
from compatrix.system.hashing import file_digest

_STARTUP = ("sitecustomize", "usercustomize")
_NOT_THE_PACKAGE = ("test", "tests", "docs", "examples", "benchmarks", "setup", "scripts")


@dataclass(frozen=True)
class Manifest:
    #: The first parts of its paths under site-packages.
    roots: Sequence[str]
    #: Whether it can act without being imported: a .pth file, or a library outside site-packages.
    loads_implicitly: bool
    #: Its entry point groups.
    groups: Sequence[str]
    #: The modules that show whether it imports.
    modules: Sequence[str]
    #: As installed, so after patches.
    requires: Sequence[str]
    #: When its files were last known to be as published.
    verified: float
    #: Files that differ from their recorded hash even in a fresh download.
    known_hash_mismatches: Sequence[str] = ()


def describe(
    artifact: Artifact, files: Sequence[InstalledFile], site: Path, irregular: Sequence[str]
) -> Manifest:
    inside = [file.path for file in files if not file.path.startswith("..")]
    roots = sorted({root_of(path) for path in inside})
    libraries = any(re.match(r"\.\..*\.(so|dylib)\b", file.path) for file in files)
    hooks = [path for path in inside if re.fullmatch(r"[^/]+\.(pth|start)", path)]
    startup = any(file_digest(site / path) not in DORMANT_PTH_FILES for path in hooks)
    groups, requires = [], []
    for path in inside:
        if re.fullmatch(r"[^/]+-info/entry_points\.txt", path):
            text = (site / path).read_text(encoding="utf-8")
            groups += re.findall(r"(?m)^\s*\[(.+)\]\s*$", text)
        elif re.fullmatch(r"[^/]+-info/METADATA", path):
            requires += distinfo.requirements((site / path).read_text(encoding="utf-8"))
    loads_implicitly = not inside or libraries or startup or any(root in _STARTUP for root in roots)
    modules = _modules(artifact.name, inside)
    return Manifest(roots, loads_implicitly, groups, modules, requires, time.time(), irregular)


def _modules(name: str, paths: Sequence[str]) -> list[str]:
    # The second form is a package inside a namespace, such as google.protobuf.
    for pattern in (r"(\w+)(?:/__init__\.py|\.py|\.[\w.-]*so)", r"(\w+/\w+)/__init__\.py"):
        found = {m[1].replace("/", ".") for path in paths if (m := re.fullmatch(pattern, path))}
        public = sorted(m for m in found if "._" not in f".{m}" and m not in _NOT_THE_PACKAGE)
        own = [module for module in public if module.lower() == name.replace("-", "_")]
        if public:
            return own or public[:5]
    return []


class Manifests:
    """Kept in the cache, one file an artifact."""

    def __init__(self) -> None:
        self._known: dict[str, Manifest] = {}

    def get(self, artifact: Artifact) -> Manifest | None:
        if artifact.identity not in self._known:
            try:
                data = self._path(artifact).read_bytes()
                self._known[artifact.identity] = msgspec.json.decode(data, type=Manifest)
            except (OSError, msgspec.DecodeError):
                return None
        return self._known[artifact.identity]

    def put(self, artifact: Artifact, manifest: Manifest) -> None:
        write_atomic(self._path(artifact), msgspec.json.encode(manifest))
        self._known[artifact.identity] = manifest

    def _path(self, artifact: Artifact) -> Path:
        return cache.root() / "manifests-2" / f"{artifact.identity}.json"
