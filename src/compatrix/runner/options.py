"""How a run is carried out. None of it is part of the matrix."""

import datetime
import enum
from dataclasses import dataclass, replace
from pathlib import Path

from compatrix.model.origin import DEFAULT_OUT, Origin
from compatrix.system import machine


class Linking(enum.Enum):
    """Which cells the `link` route inspects."""

    NONE = enum.auto()
    #: Those that are installed here, and have a binary.
    WITH_BINARIES = enum.auto()
    #: Those that are installed here, so that a search can hold any of them to any other.
    INSTALLED = enum.auto()
    #: The others too, whose packages are fetched for it.
    ALL = enum.auto()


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
    #: Run each check this many times, isolated.
    repeat: int = 1
    #: False runs a check once although it fails, for a caller that confirms what matters to it.
    confirms: bool = True
    #: False runs each check isolated: in its own cell and a new process, with no shared C++.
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
    #: Stored rows from this moment on belong to the same piece of work, such as one search, and
    #: count even if what they read is not known.
    trusted_since: datetime.datetime | None = None
    #: Copy the files that each maker made into this folder.
    keep: Path | None = None
    linking: Linking = Linking.NONE

    @property
    def threads(self) -> int:
        return min(self.jobs or machine.cores(), machine.cores())

    def added_to(self, origin: Origin) -> Origin:
        """With those that it takes to repeat a check."""
        python = str(self.python) if self.python else None
        out = None if self.out == DEFAULT_OUT else str(self.out)
        return replace(origin, python=python, out=out, emulate=self.emulate)
