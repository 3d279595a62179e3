"""What each artifact puts into an environment, remembered so that it can be reasoned about."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import PathDistribution
from pathlib import Path

import msgspec

from compatrix.probe.speedups.quirks import DORMANT_PTH_FILES
from compatrix.probe.speedups.usage import root_of
from compatrix.sources import distinfo
from compatrix.sources.existing.survey import importable_modules
from compatrix.sources.lock import Artifact
from compatrix.sources.protocol import InstalledFile
from compatrix.system import cache
from compatrix.system.files import write_atomic
from compatrix.system.hashing import file_digest

_STARTUP = ("sitecustomize", "usercustomize")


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
    artifact: Artifact, files: Sequence[InstalledFile], site: Path, mismatches: Sequence[str]
) -> Manifest:
    inside = [file.path for file in files if not file.path.startswith("..")]
    roots = sorted({root_of(path) for path in inside})
    loads_implicitly = not inside or not set(roots).isdisjoint(_STARTUP)
    groups: set[str] = set()
    requires: list[str] = []
    for file in files:
        if re.match(r"\.\..*\.(so|dylib)\b", file.path):
            loads_implicitly = True
        elif re.fullmatch(r"[^/]+\.(pth|start)", file.path):
            loads_implicitly |= file_digest(site / file.path) not in DORMANT_PTH_FILES
        elif re.fullmatch(r"[^/]+-info/entry_points\.txt", file.path):
            groups |= PathDistribution((site / file.path).parent).entry_points.groups
        elif re.fullmatch(r"[^/]+-info/METADATA", file.path):
            requires += distinfo.requirements((site / file.path).read_text(encoding="utf-8"))
    modules = importable_modules(artifact.name, inside)
    return Manifest(
        roots, loads_implicitly, sorted(groups), modules, requires, time.time(), mismatches
    )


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
