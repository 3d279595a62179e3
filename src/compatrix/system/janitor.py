"""Kills marked processes. Run as a program, it does so when compatrix itself has been killed."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

MARKER = "COMPATRIX_PROCESS"


def kill_marked(prefix: str, spare: Collection[int] = ()) -> None:
    """Kill every process that inherited this mark, wherever it went, and its descendants."""
    import psutil

    # Repeat, since a victim can fork between the scan and the signal.
    for _ in range(20):
        found = False
        for pid in psutil.pids():
            if pid in spare:
                continue
            # On macOS, environ() raises SystemError for a process that ends meanwhile.
            with contextlib.suppress(psutil.Error, OSError, SystemError):
                process = psutil.Process(pid)
                if _mark_of(process).startswith(prefix):
                    for victim in (process, *process.children(recursive=True)):
                        with contextlib.suppress(psutil.Error):
                            victim.kill()
                    found = True
        if not found:
            return


def _mark_of(process: "psutil.Process") -> str:
    """Linux shows no variables for a process in the middle of exec(), so wait for such a one."""
    for _ in range(20):
        is_busy = process.status() in ("running", "disk-sleep")
        variables = process.environ()
        if variables or not is_busy:
            break
        time.sleep(0.01)
    return variables.get(MARKER, "")


def main(prefix: str) -> None:
    """Read a process group's number as it starts, and the negative as it ends.

    The groups find processes that have no mark, such as the scripts of rattler-build, which
    empties their environment.
    """
    groups: set[int] = set()
    # Only compatrix holds the other end, so this stops when it ends, however it ends.
    for number in map(int, sys.stdin.buffer):
        if number > 0:
            groups.add(number)
        else:
            groups.discard(-number)
    kill_marked(prefix)
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1])
