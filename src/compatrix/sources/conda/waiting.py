"""Calling py-rattler, which is asynchronous, from the runner's threads."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from contextvars import Context
from typing import Any, TypeVar, TypeVarTuple

from compatrix.system import processes

_T = TypeVar("_T")
_Ts = TypeVarTuple("_Ts")


class _Loop(asyncio.SelectorEventLoop):
    """Closes only once py-rattler's own thread, which hands over each result, has left it.

    Python aborts if it exits while that thread is still in a call:
    https://github.com/PyO3/pyo3-async-runtimes/issues/40
    """

    def __init__(self) -> None:
        self._handing_over = threading.RLock()
        super().__init__()

    def call_soon_threadsafe(
        self, callback: Callable[[*_Ts], object], *args: *_Ts, context: Context | None = None
    ) -> asyncio.Handle:
        with self._handing_over:
            return super().call_soon_threadsafe(callback, *args, context=context)

    def close(self) -> None:
        with self._handing_over:
            super().close()


def wait(work: Coroutine[Any, Any, _T]) -> _T:
    """Run it to its end, unless the run is being stopped."""

    async def watch() -> _T:
        task = asyncio.ensure_future(work)
        while not (await asyncio.wait([task], timeout=0.1))[0]:
            processes.pause(0)
        return task.result()

    with asyncio.Runner(loop_factory=_Loop) as runner:
        return runner.run(watch())
