"""From the names in a trace to the artifacts of a lock."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from packaging.requirements import InvalidRequirement, Requirement

from compatrix.envs.manifests import Manifest
from compatrix.model.markers import holds
from compatrix.model.names import package_name, requirement_name
from compatrix.sources.lock import Lock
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
        """The packages that a step with this trace may have used."""
        if trace["everything"]:
            return sorted(self.manifests)
        names = set(self._implicit)
        for root in trace["read"]:
            names.update(self._owners.get(root, ()))
        for group in trace["groups"]:
            names.update(self._owners.get(f"group:{group}", ()))
        if not trace["libraries"]:
            # Where loaded libraries cannot be listed, any declared dependency may be one.
            names = self._with_dependencies(names)
        return sorted(names)

    def _with_dependencies(self, names: set[str]) -> set[str]:
        found, pending = set(names), list(names)
        while pending:
            for text in self.manifests[pending.pop()].requires:
                name = requirement_name(text)
                if name in self.manifests and name not in found:
                    found.add(name)
                    pending.append(name)
        return found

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
