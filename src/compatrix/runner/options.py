"""How a run is carried out. None of it is part of the matrix."""

from dataclasses import dataclass
from pathlib import Path

DEFAULT_OUT = Path(".compatrix")


@dataclass(frozen=True)
class RunOptions:
    #: Where results and locks are kept.
    out: Path = DEFAULT_OUT
    #: Checks at a time. None, or more than there are cores, means one for each core.
    jobs: int | None = None
    #: Ignore stored rows.
    fresh: bool = False
    #: Ignore stored locks.
    refresh: bool = False
    #: Run each check this many times, the plain way.
    repeat: int = 1
    #: False runs each check in its own cell, in a new process, with no shared objects.
    reuse: bool = True
    #: Bytes that the checks may use together.
    memory: int | None = None
    #: Bytes that environments and downloads may take on disk.
    disk: int | None = None
    #: Solve, and run nothing.
    solve_only: bool = False
    #: Run linux-aarch64 cells under an emulator.
    emulate: bool = False
    #: Test this interpreter as it is.
    python: Path | None = None
