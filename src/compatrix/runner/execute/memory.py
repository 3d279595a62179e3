"""The memory that steps may use together."""

import contextlib
import threading
from collections.abc import Iterator

from compatrix.system import processes


class MemoryBudget:
    """A share for each step that runs. It also keeps the number of running steps within `-j`."""

    def __init__(self, total: int, shares: int) -> None:
        self._total = total
        self.shares = shares
        self._free = threading.Semaphore(shares)
        self._queue = threading.Lock()

    @contextlib.contextmanager
    def reserve(self, *, alone: bool) -> Iterator[int]:
        """Wait for one share, or for all of them, and yield the bytes that they come to."""
        wanted = self.shares if alone else 1
        with contextlib.ExitStack() as held:
            with self._queue:
                for _ in range(wanted):
                    while not self._free.acquire(timeout=0.1):
                        processes.pause(0)
                    held.callback(self._free.release)
            yield self._total * wanted // self.shares
