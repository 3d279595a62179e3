"""What each artifact puts into an environment, remembered so that it can be reasoned about."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from compatrix.probe.trace import root_of
from compatrix.sources import distinfo
from compatrix.sources.lock import Artifact
from compatrix.sources.protocol import InstalledFile
from compatrix.system import cache
from compatrix.system.files import write_atomic
from compatrix.system.hashing import file_digest

_STARTUP = ("sitecustomize", "usercustomize")
#: The hash of coloredlogs.pth, which comes with every onnxruntime before 1.24. It does nothing
#: unless a variable is set, and then the probe counts the package as looked for.
_DORMANT = ("dda83a855986efa5cd87f0248b0199c0086eb0e8e7fece7d6741959c5ce39536",)
_NOT_THE_PACKAGE = ("test", "tests", "docs", "examples", "benchmarks", "setup", "scripts")


@dataclass(frozen=True)
class Manifest:
    #: The first parts of its paths under site-packages.
    roots: Sequence[str]
    #: Whether it can act without being imported: a .pth file, or a library outside site-packages.
    ambient: bool
    #: Its entry point groups.
    groups: Sequence[str]
    #: The modules that show whether it imports.
    modules: Sequence[str]
    #: As installed, so after patches.
    requires: Sequence[str]
    #: When its files were last known to be as published.
    verified: float
    #: Files that differ from their recorded hash even in a fresh download.
    irregular: Sequence[str] = ()


def describe(
    artifact: Artifact, files: Sequence[InstalledFile], site: Path, irregular: Sequence[str]
) -> Manifest:
    inside = [file.path for file in files if not file.path.startswith("..")]
    roots = sorted({root_of(path) for path in inside})
    libraries = any(re.match(r"\.\..*\.(so|dylib)\b", file.path) for file in files)
    hooks = [path for path in inside if re.fullmatch(r"[^/]+\.(pth|start)", path)]
    startup = any(file_digest(site / path) not in _DORMANT for path in hooks)
    groups, requires = [], []
    for path in inside:
        if re.fullmatch(r"[^/]+-info/entry_points\.txt", path):
            text = (site / path).read_text(encoding="utf-8")
            groups += re.findall(r"(?m)^\s*\[(.+)\]\s*$", text)
        elif re.fullmatch(r"[^/]+-info/METADATA", path):
            requires += distinfo.requirements((site / path).read_text(encoding="utf-8"))
    ambient = not inside or libraries or startup or any(root in _STARTUP for root in roots)
    modules = _modules(artifact.name, inside)
    return Manifest(roots, ambient, groups, modules, requires, time.time(), irregular)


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
                data = json.loads(self._path(artifact).read_bytes())
                self._known[artifact.identity] = Manifest(**data)
            except (OSError, ValueError, TypeError):
                return None
        return self._known[artifact.identity]

    def put(self, artifact: Artifact, manifest: Manifest) -> None:
        write_atomic(self._path(artifact), json.dumps(asdict(manifest)))
        self._known[artifact.identity] = manifest

    def _path(self, artifact: Artifact) -> Path:
        return cache.root() / "manifests" / f"{artifact.identity}.json"
