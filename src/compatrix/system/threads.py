"""Threads that start processes, and stop together."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

#: Set it to make every thread kill its process and raise KeyboardInterrupt.
stopping = threading.Event()


class _Worker(threading.Thread):
    """A thread of `run_together`."""


def side_by_side(work: Callable[[T], R], values: Sequence[T], threads: int) -> list[R]:
    """What `work` gives for each value, in their order, on at most this many threads."""
    if threads == 1 or len(values) <= 1:
        return [work(value) for value in values]
    results: dict[int, R] = {}
    waiting = iter(range(len(values)))

    def take() -> None:
        for number in waiting:
            if stopping.is_set():
                raise KeyboardInterrupt
            results[number] = work(values[number])

    run_together([take] * min(threads, len(values)))
    return [results[number] for number in range(len(values))]


def run_together(functions: Sequence[Callable[[], None]]) -> None:
    """A thread for each. An exception or an interrupt stops every process before it is raised."""
    errors: list[BaseException] = []

    def guarded(function: Callable[[], None]) -> None:
        try:
            function()
        except BaseException as error:
            errors.append(error)
            stopping.set()

    threads = [_Worker(target=guarded, args=(one,), daemon=True) for one in functions]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    except BaseException:
        stopping.set()
        for thread in threads:
            if thread.ident:
                thread.join(10)
        raise
    finally:
        # A program that catches the interrupt can then run again.
        is_outermost = not isinstance(threading.current_thread(), _Worker)
        if is_outermost and not any(thread.is_alive() for thread in threads):
            stopping.clear()
    for error in errors:
        # The others were only stopped because of it.
        if not isinstance(error, KeyboardInterrupt):
            raise error
    if errors:
        raise errors[0]
