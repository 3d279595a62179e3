"""Kills marked processes. Run as a program, it does so when compatrix itself has been killed."""

import contextlib
import sys
from collections.abc import Collection

MARKER = "COMPATRIX_PROCESS"


def kill_marked(prefix: str, spare: Collection[int] = ()) -> None:
    """Kill every process that inherited this mark, even one that left its process group."""
    import psutil

    # Repeat, since a victim can fork between the scan and the signal.
    for _ in range(20):
        found = False
        for pid in psutil.pids():
            if pid in spare:
                continue
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.environ().get(MARKER, "").startswith(prefix):
                    process.kill()
                    found = True
        if not found:
            return


if __name__ == "__main__":
    # Only compatrix holds the other end, so this returns when it ends, however it ends.
    sys.stdin.buffer.read()
    kill_marked(sys.argv[1])
