"""Calling py-rattler, which is asynchronous, from the runner's threads."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from compatrix.system import processes

_T = TypeVar("_T")


def wait(work: Coroutine[Any, Any, _T]) -> _T:
    """Run it to its end, unless the run is being stopped."""

    async def watch() -> _T:
        task = asyncio.ensure_future(work)
        while not (await asyncio.wait([task], timeout=0.1))[0]:
            processes.pause(0)
        return task.result()

    return asyncio.run(watch())
