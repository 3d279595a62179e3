"""A few threads, each watching one process at a time."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from compatrix.system import processes

_LOOK_AHEAD = 64


@dataclass(frozen=True, eq=False)
class Task:
    #: What it does, for the progress display.
    title: str
    #: Returns the tasks that were waiting for it.
    work: Callable[[], Sequence["Task"]]
    #: From coarse to fine. Two tasks that share these would probably repeat each other's work,
    #: which the second could have reused.
    likeness: tuple[object, ...] = ()


def run_tasks(
    tasks: Iterable[Task],
    jobs: int,
    show: Callable[[Sequence[str]], None],
    background: Callable[[], None],
) -> None:
    """Run them all. An exception, or an interrupt, stops every process before it is raised."""
    upcoming, ready, running = iter(tasks), list[Task](), list[Task]()
    errors: list[BaseException] = []
    changed = threading.Condition()

    def overlap(task: Task) -> int:
        pairs = (zip(task.likeness, other.likeness, strict=False) for other in running)
        return max((sum(a == b for a, b in pair) for pair in pairs), default=0)

    def take() -> Task | None:
        with changed:
            while not processes.stopping.is_set():
                while len(ready) < _LOOK_AHEAD and (new := next(upcoming, None)):
                    ready.append(new)
                if ready:
                    task = min(ready, key=overlap)
                    ready.remove(task)
                    running.append(task)
                    show([one.title for one in running])
                    return task
                if not running:
                    break
                changed.wait(0.2)
        return None

    def worker() -> None:
        while task := take():
            following = task.work()
            with changed:
                running.remove(task)
                # First in line, so that a cell is finished before many more are begun.
                ready[:0] = following
                changed.notify_all()

    def guarded(work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as error:
            errors.append(error)
            processes.stopping.set()

    threads = [
        threading.Thread(target=guarded, args=(work,), daemon=True)
        for work in (*[worker] * jobs, background)
    ]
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
