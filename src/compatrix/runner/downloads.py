"""What a run says before a large download."""

import threading
from collections.abc import Sequence

from compatrix.envs.resolver import Resolver
from compatrix.model.check import Check
from compatrix.runner.listener import Listener
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.pypi.source import PyPI

_LARGE = 200 * 10**6
_CPU_HINT = (
    "no check needs a GPU, and PyTorch's index has this torch without NVIDIA's libraries: "
    "`--axis cuda=cpu` tests that much smaller build instead"
)


class DownloadNotes:
    def __init__(self, resolver: Resolver, listener: Listener, checks: Sequence[Check]) -> None:
        self._resolver, self._listener = resolver, listener
        self._may_hint = not any(check.options.get("device") == "cuda" for check in checks)
        self._announced: set[str] = set()
        self._mutex = threading.Lock()

    def before(self, lock: Lock, new: Sequence[Artifact]) -> None:
        """Two cells may install at once, so each artifact is counted for only the first."""
        with self._mutex:
            new = [artifact for artifact in new if artifact.identity not in self._announced]
            size = sum(artifact.size for artifact in new)
            if size < _LARGE:
                return
            self._announced.update(artifact.identity for artifact in new)
            has_torch = any(artifact.name == "torch" for artifact in new)
            main = lock.by_name["torch"] if has_torch else max(new, key=lambda one: one.size)
            self._listener.note(
                f"downloading up to {size / 10**9:.1f} GB, for an environment with "
                f"{main.name} {main.version}; it takes about twice that on disk"
            )
            source = self._resolver.source(lock.source)
            if has_torch and self._may_hint and isinstance(source, PyPI):
                self._may_hint = False
                if source.has_lighter_torch(lock):
                    self._listener.note(_CPU_HINT)
