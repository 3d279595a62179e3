"""What the runner asks of a source of packages."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from packaging.version import Version

from compatrix.model.cell import Cell
from compatrix.model.names import requirement_name
from compatrix.model.outcome import Outcome
from compatrix.model.result import Result
from compatrix.sources.lock import Artifact, Lock
from compatrix.system.urls import stored_url


class Refused(Exception):
    """A finding about a cell: it conflicts, is unavailable, or fails to build or install.

    A fault of the machine is a MachineError instead.
    """

    def __init__(
        self, outcome: Outcome | str, cause: str, log: str = "", stage: str = "solve"
    ) -> None:
        super().__init__(cause)
        self.outcome = Outcome(outcome)
        self.cause = cause
        self.log = log
        self.stage = stage


def unmet_need(need: str, lock: Lock, url: str | None) -> Refused:
    """The lock has another package than a need asks for. `url` is the need's, if it has one."""
    name = requirement_name(need)
    if url:
        need = f"{name} @ {stored_url(url)}"
    cause = f"{need} is needed; the cell has {name}=={lock.versions[name]}"
    return Refused(Outcome.CONFLICT, cause)


def as_result(error: Exception, stage: str) -> Result:
    """The result of a refusal, or of a fault of the machine at this stage."""
    if isinstance(error, Refused):
        ran = error.stage == "install"
        return Result(error.outcome, error.stage, error.cause, error.log, executed=ran, reads={})
    return Result(Outcome.ERROR, stage, str(error), getattr(error, "log", ""))


@dataclass(frozen=True)
class Release:
    version: Version
    #: When its first file appeared, if the index says.
    published: datetime.datetime | None = None
    yanked: bool = False


@dataclass(frozen=True)
class Environment:
    """An installed lock."""

    prefix: Path
    python: Path
    site_packages: Path
    #: What activation sets. PATH here holds only the folders to put first.
    variables: Mapping[str, str] = field(default_factory=dict)
    #: Whether its `python` is a script that starts an emulator.
    emulated: bool = False


class InstalledFile(NamedTuple):
    #: Relative to site-packages, so it starts with `..` for a file elsewhere in the prefix.
    path: str
    #: None and "" where the installer does not say, or rewrites the file.
    size: int | None
    sha256: str


#: For each artifact by its name, what its paths are relative to, and its files.
Unpacked = Mapping[str, tuple[Path, Sequence[InstalledFile]]]


class Source(Protocol):
    """Made for one matrix, and called from several threads."""

    def releases(self, name: str) -> Sequence[Release]:
        """Every release on any platform, oldest first, whatever `as-of` says."""

    def settings(self, cell: Cell) -> object:
        """What a solve depends on beyond the cell and the matrix's own keys, as plain JSON."""

    def solve(self, cell: Cell) -> Lock:
        """Lock the cell's axes and the matrix's `packages`."""

    def extend(self, cell: Cell, lock: Lock, needs: Sequence[str]) -> Lock:
        """Add PEP 508 requirements to a lock. It may drop an artifact, but never change one."""

    def install(self, lock: Lock, prefix: Path, *, refetch: Sequence[str] = ()) -> str:
        """Install into a folder that does not exist yet, and return the log.

        `refetch` names packages whose cached download was found damaged.
        """

    def environment(self, lock: Lock, prefix: Path) -> Environment:
        """How to run what `install` left."""

    def contents(self, lock: Lock, env: Environment) -> Mapping[str, Sequence[InstalledFile]]:
        """The files of each artifact, by its name."""

    def unpack(self, lock: Lock, artifacts: Sequence[Artifact], folder: Path) -> Unpacked:
        """Put some artifacts' files into a folder, to be read. The lock may be of any platform.

        Raises Refused, whose cause goes on from the package's name, for what only its own
        platform can build.
        """
