"""Threads that start processes, and stop together."""

import threading
from collections.abc import Callable, Sequence

from compatrix.system import processes


def run_together(functions: Sequence[Callable[[], None]]) -> None:
    """A thread for each. An exception or an interrupt stops every process before it is raised."""
    errors: list[BaseException] = []

    def guarded(function: Callable[[], None]) -> None:
        try:
            function()
        except BaseException as error:
            errors.append(error)
            processes.stopping.set()

    threads = [threading.Thread(target=guarded, args=(one,), daemon=True) for one in functions]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    except BaseException:
        processes.stopping.set()
        for thread in threads:
            if thread.ident:
                thread.join(10)
        raise
    finally:
        # A program that catches the interrupt can then run again.
        if not any(thread.is_alive() for thread in threads):
            processes.stopping.clear()
    if errors:
        raise errors[0]
