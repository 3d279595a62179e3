"""A cell solved to exact artifacts."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from packaging.requirements import Requirement
from packaging.version import Version

from compatrix.model.markers import holds
from compatrix.model.names import requirement_name
from compatrix.system.hashing import digest

#: Most artifacts are in many locks.
_identity = functools.lru_cache(maxsize=4096)(digest)


@dataclass(frozen=True)
class Artifact:
    #: The normalised PyPI name, where it has one.
    name: str
    version: str
    #: `sha256:…` of each file that fits the platform; for a local project, `tree:…`.
    hashes: tuple[str, ...]
    #: `pypi`, `conda` or `existing`.
    origin: str = "pypi"
    #: The conda build string.
    build: str = ""
    #: Only for what does not come from an index by name. Never holds credentials.
    url: str = ""
    #: What a patch makes it declare instead, as PEP 508 requirements.
    requires: tuple[str, ...] | None = None
    #: Whatever else its source needs to install it. Plain JSON, and no part of its identity.
    record: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @property
    def size(self) -> int:
        """The bytes of its download, or 0 if its index does not say."""
        return int(self.record.get("size", 0))

    @property
    def oldest_systems(self) -> list[str]:
        """For each of its files that says so, the oldest glibc or macOS that it is for."""
        versions = list(self.record.get("systems", ()))
        for spec in self.record.get("package", {}).get("depends", ()):
            versions += re.findall(r"^__(?:glibc|osx) ?>=(\d+\.\d+)", spec)
        if self.origin == "pypi":
            return versions
        return sorted(versions, key=Version)[-1:]

    @functools.cached_property
    def identity(self) -> str:
        """Equal for two artifacts only if they install the same files."""
        return _identity(self.name, self.version, self.build, self.hashes, self.requires)


@dataclass(frozen=True)
class Lock:
    source: str
    platform: str
    python: str
    cuda: str
    artifacts: tuple[Artifact, ...]
    #: The stems of the patch files that changed it.
    patches: tuple[str, ...] = ()
    #: The packages on which declared pins had to be lifted.
    relaxed: tuple[str, ...] = ()
    #: Those of `patches` that lifted no declared pin.
    tightened: tuple[str, ...] = ()
    #: Its cell's value of the `env` axis, whose settings are needed to install it.
    env: str = ""

    @functools.cached_property
    def id(self) -> str:
        identities = sorted(artifact.identity for artifact in self.artifacts)
        return digest(self.source, self.platform, self.python, identities, self.relaxed)

    @functools.cached_property
    def by_name(self) -> dict[str, Artifact]:
        return {artifact.name: artifact for artifact in self.artifacts}

    @functools.cached_property
    def versions(self) -> dict[str, str]:
        return {name: self.by_name[name].version for name in sorted(self.by_name)}

    def of_origin(self, origin: str) -> list[Artifact]:
        return [artifact for artifact in self.artifacts if artifact.origin == origin]

    def beyond(self, other: "Lock") -> list[Artifact]:
        """Its artifacts whose names the other lock lacks."""
        return [artifact for artifact in self.artifacts if artifact.name not in other.by_name]

    def joined(self, more: "Lock", added: Sequence[Artifact]) -> "Lock":
        """With these artifacts of a further solve, and the patches that it took."""
        patches = {*self.patches, *more.patches}
        lifting = set()
        for lock in (self, more):
            for patch in lock.patches:
                if patch not in lock.tightened:
                    lifting.add(patch)
        return replace(
            self,
            artifacts=(*self.artifacts, *added),
            patches=tuple(sorted(patches)),
            relaxed=tuple(sorted({*self.relaxed, *more.relaxed})),
            tightened=tuple(sorted(patches - lifting)),
        )


def is_satisfied(need: str, lock: Lock) -> bool:
    """False where only a solve can tell."""
    if need in lock.by_name:
        return True
    requirement = Requirement(need)
    version = lock.versions.get(requirement.name)
    if version is None or requirement.extras or requirement.url:
        return False
    return requirement.specifier.contains(version, prereleases=True)


def lacks_url(need: str, lock: Lock) -> bool:
    """Whether a need is by URL, and the lock has an index's or a channel's package instead."""
    artifact = lock.by_name.get(requirement_name(need))
    if not artifact or "@" not in need or (artifact.url and artifact.origin == "pypi"):
        return False
    if any(checksum.replace(":", "=") in need for checksum in artifact.hashes):
        return False
    return holds(Requirement(need).marker, lock.platform, lock.python)
