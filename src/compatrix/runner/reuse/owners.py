"""From the names in a trace to the artifacts of a lock."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from packaging.requirements import InvalidRequirement, Requirement

from compatrix.envs.manifests import Manifest
from compatrix.model.names import package_name, requirement_name
from compatrix.sources.lock import Lock
from compatrix.sources.markers import holds
from compatrix.system.hashing import digest
from compatrix_sdk.protocol import Trace


class PackageOwners:
    """Which artifacts of a lock own each module or folder, known without installing it."""

    def __init__(self, lock: Lock, manifests: Mapping[str, Manifest]) -> None:
        self.lock, self.manifests = lock, manifests
        self._owners: dict[str, list[str]] = defaultdict(list)
        for name, manifest in sorted(manifests.items()):
            for root in (*manifest.roots, *(f"group:{group}" for group in manifest.groups)):
                self._owners[root].append(name)
        self._implicit = {name for name, manifest in manifests.items() if manifest.loads_implicitly}

    def used(self, trace: Trace) -> list[str]:
        if trace["everything"]:
            return sorted(self.manifests)
        roots = (*trace["read"], *(f"group:{group}" for group in trace["groups"]))
        names = self._implicit | {name for root in roots for name in self._owners.get(root, ())}
        # Where loaded libraries cannot be listed, any declared dependency may be one.
        pending = [] if trace["libraries"] else list(names)
        while pending:
            needed = {requirement_name(text) for text in self.manifests[pending.pop()].requires}
            pending += (needed & self.manifests.keys()) - names
            names |= needed & self.manifests.keys()
        return sorted(names)

    def signature(self, trace: Trace) -> str:
        """Equal for two locks only if a step with this trace cannot tell them apart."""
        lock = self.lock
        identities = [lock.by_name[name].identity for name in self.used(trace)]
        present = [root for root in trace["looked"] if root in self._owners]
        return digest(lock.source, lock.platform, lock.python, identities, present)

    def identities(self, names: Collection[str]) -> list[str]:
        """The identities of these packages, and of any that load without an import."""
        chosen = self._implicit | (self.manifests.keys() & names)
        return [self.lock.by_name[name].identity for name in sorted(chosen)]

    def compiler_salt(self) -> str:
        """A hash of the packages whose headers and libraries Inductor compiles against."""
        native = {name for name in self._implicit if self.lock.by_name[name].origin != "pypi"}
        artifacts = [
            self.lock.by_name[n] for n in sorted({*self._owners.get("torch", ()), *native})
        ]
        # Not their identities: a pin patch changes no header.
        return digest(self.lock.python, [(a.name, a.version, a.hashes) for a in artifacts])

    def is_consistent(self) -> bool:
        """Whether every installed requirement is met, as `pip check` would find."""
        for text in (text for manifest in self.manifests.values() for text in manifest.requires):
            if "extra ==" in text and " or " not in text:
                continue
            try:
                need = Requirement(text)
            except InvalidRequirement:
                return False
            if not holds(need.marker, self.lock.platform, self.lock.python):
                continue
            version = self.lock.versions.get(package_name(need.name))
            if not version or not need.specifier.contains(version, prereleases=True):
                return False
        return True
