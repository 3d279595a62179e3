"""When a step that passed in one cell holds in another.

A pass holds where every package that the step read is the same artifact, every package that it
only looked for is equally present or absent, and every other file that it read is unchanged.
"""

import os
import threading
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from compatrix.model.names import package_name, requirement_name
from compatrix.results.store import Store
from compatrix.runner.manifests import Manifest
from compatrix.runner.result import Result
from compatrix.sources.lock import Lock
from compatrix.sources.markers import holds
from compatrix.system.hashing import digest, file_digest


class Contents:
    """Which artifacts of a lock stand behind each name, known without installing it."""

    def __init__(self, lock: Lock, manifests: Mapping[str, Manifest]) -> None:
        self.lock, self.manifests = lock, manifests
        self._owners: dict[str, list[str]] = defaultdict(list)
        for name, manifest in sorted(manifests.items()):
            for root in (*manifest.roots, *(f"group:{group}" for group in manifest.groups)):
                self._owners[root].append(name)
        self._ambient = {name for name, manifest in manifests.items() if manifest.ambient}

    def used(self, trace: Mapping[str, Any]) -> list[str]:
        if trace["everything"]:
            return sorted(self.manifests)
        roots = (*trace["read"], *(f"group:{group}" for group in trace["groups"]))
        names = self._ambient | {name for root in roots for name in self._owners.get(root, ())}
        # Where loaded libraries cannot be listed, any declared dependency may be one.
        pending = [] if trace["libraries"] else list(names)
        while pending:
            needed = {requirement_name(text) for text in self.manifests[pending.pop()].requires}
            pending += (needed & self.manifests.keys()) - names
            names |= needed & self.manifests.keys()
        return sorted(names)

    def signature(self, trace: Mapping[str, Any]) -> str:
        lock = self.lock
        identities = [lock.by_name[name].identity for name in self.used(trace)]
        present = [root for root in trace["looked"] if root in self._owners]
        return digest(lock.source, lock.platform, lock.python, identities, present)

    def identities(self, names: Collection[str]) -> list[str]:
        """Those of the named artifacts that the lock has, and of all that act unasked."""
        chosen = self._ambient | (self.manifests.keys() & names)
        return [self.lock.by_name[name].identity for name in sorted(chosen)]

    def compiler_salt(self) -> str:
        native = {name for name in self._ambient if self.lock.by_name[name].origin != "pypi"}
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


def read_digest(path: str) -> str:
    """The hash of a file, or of the listing of a folder whose path ends in a slash."""
    if not path.endswith("/"):
        return file_digest(path)
    return digest(sorted(os.listdir(path))) if os.path.isdir(path) else ""


def unchanged(reads: Mapping[str, str]) -> bool:
    return all(read_digest(path) == expected for path, expected in reads.items())


class Passes:
    """The steps that have passed, in this run and (unless `fresh`) in earlier ones."""

    def __init__(self, store: Store, *, fresh: bool) -> None:
        self._store, self._fresh = store, fresh
        self._known: dict[str, list[dict[str, Any]]] = {}
        self._mutex = threading.Lock()

    def find(self, key: str, cell: str, contents: Contents) -> Result | None:
        for record in self._of(key):
            trace = record["trace"]
            if contents.signature(trace) == record["signature"] and unchanged(record["reads"]):
                elsewhere = record["cell"] != cell
                return Result(
                    "pass",
                    **record["result"],
                    executed=True,
                    reads=record["reads"],
                    reused_from=record["cell"] if elsewhere else None,
                    reuse=_why(record, contents) if elsewhere else None,
                )
        return None

    def add(self, key: str, step: str, cell: str, contents: Contents, result: Result) -> None:
        if result.outcome != "pass" or result.trace is None:
            return
        kept = ("stage", "log", "seconds", "peak_memory", "handover")
        record = {
            "step": step,
            "cell": cell,
            "trace": result.trace,
            "signature": contents.signature(result.trace),
            "reads": result.reads,
            "result": {name: getattr(result, name) for name in kept},
        }
        self._of(key).insert(0, record)
        self._store.add_pass(key, record)

    def forget(self, key: str) -> None:
        """A step that has been seen to disagree with itself proves nothing for other cells."""
        with self._mutex:
            self._known[key] = []
        self._store.forget_passes(key)

    def _of(self, key: str) -> list[dict[str, Any]]:
        with self._mutex:
            if key not in self._known:
                self._known[key] = [] if self._fresh else self._store.passes(key)[::-1]
            return self._known[key]


def _why(record: Mapping[str, Any], contents: Contents) -> str:
    versions, trace = contents.lock.versions, record["trace"]
    used = [f"{name} {versions[name]}" for name in contents.used(trace)]
    text = f"{record['step']} passed in {record['cell']}, using only what is the same here: "
    text += _listed(used) or "the standard library"
    present = {
        name for name, m in contents.manifests.items() if set(m.roots) & set(trace["looked"])
    }
    if glanced := sorted(present - set(contents.used(trace))):
        text += f"; it looked for {_listed(glanced)} without reading them"
    return text


def _listed(names: Sequence[str]) -> str:
    plain = [name for name in names if not name.startswith(("nvidia-", "lib", "_"))]
    more = len(names) - len(plain)
    return ", ".join([*plain, *([f"{more} native libraries"] if more else [])])
