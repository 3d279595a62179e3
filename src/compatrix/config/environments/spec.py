"""An environment as somebody wrote it down, before anything is solved."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from compatrix.config.axes import axis_value
from compatrix.config.header import read_requirement
from compatrix.config.nodes import Node, wrap
from compatrix.errors import InputError
from compatrix.model.environment import Choice, CondaFile, Indexes, Locked, LockedFile
from compatrix.model.markers import admits_python

PYTHON_MINORS = range(8, 20)


class StaleLock(InputError):
    """A lock that cannot be read, because its project has changed since."""


@dataclass(frozen=True)
class Target:
    """What a file is read for."""

    platform: str
    python: str
    #: Whether a lock that rules out this Python may choose the nearest that it allows.
    may_move: bool = True
    choice: Choice = field(default_factory=Choice)


@dataclass(frozen=True)
class Package:
    """A line of a file that lists requirements."""

    requirement: Requirement
    #: Whether it stands for a conda package, of which PyPI may have the Python distribution too.
    is_conda: bool
    #: The file and line, for errors.
    place: str
    #: Those that `--hash` admits.
    hashes: tuple[str, ...] = ()
    #: The requirements file that has the line, resolved.
    file: Path | None = None

    @property
    def version(self) -> str | None:
        """The one release that it names, if it names one."""
        for clause in self.requirement.specifier:
            if clause.operator in ("==", "===") and not clause.version.endswith("*"):
                return clause.version
        return None


@dataclass
class EnvironmentSpec:
    """What every reader in this folder fills in, whatever the format."""

    #: The argument that named it.
    name: str
    target: Target | None = None
    #: The axis values that it states, such as `python`.
    axes: dict[str, str] = field(default_factory=dict)
    requires_python: str = ""
    #: The folder whose settings its own tool would use.
    root: Path | None = None
    indexes: Indexes = field(default_factory=Indexes)

    #: From a list of requirements. One name can stand here once for each marker.
    packages: list[Package] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    #: Absolute paths of the folders and wheels to install, each with its extras.
    projects: list[Node] = field(default_factory=list)
    #: URLs that do not say which package they hold.
    unnamed: list[str] = field(default_factory=list)
    #: The variables that stand in the logins of its URLs.
    logins: set[str] = field(default_factory=set)
    #: The requirements file that uv is to read, or else the text that stands for it.
    requirements: Path | str | None = None

    #: From a lock or an interpreter: all that it installs for the target.
    locked: list[Locked] = field(default_factory=list)
    #: The rest of the lock, such as its other extras. One is installed only if a check needs it.
    spare: list[Locked] = field(default_factory=list)
    #: Its other releases of what it installs, as in an extra that excludes the chosen one.
    alternatives: list[Locked] = field(default_factory=list)
    overridden: list[str] = field(default_factory=list)
    #: Whether extras and groups mean anything to it.
    takes_choice: bool = False
    #: Those that can be added to its choice.
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    #: The other projects of its workspace.
    members: list[str] = field(default_factory=list)
    #: What each package of the lock depends on, for any platform or extra.
    requires: dict[str, set[str]] = field(default_factory=dict)

    #: From a file of conda's. `packages` then holds what stands for its conda packages on PyPI.
    conda: CondaFile | None = None
    #: The records of its conda packages for the target, and of the others that it holds.
    records: list[dict[str, Any]] = field(default_factory=list)
    spare_records: list[dict[str, Any]] = field(default_factory=list)
    #: The conda packages that PyPI has no counterpart of, such as libzlib.
    native: list[str] = field(default_factory=list)
    #: The obstacles that hold for one source alone.
    obstacles_on: dict[str, list[str]] = field(default_factory=dict)

    #: The packages of the lock that are not on this machine, and that it can do without.
    absent: list[str] = field(default_factory=list)
    #: Why it cannot be installed here. Its versions can still be read.
    obstacles: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(
        self,
        text: str,
        place: str,
        *,
        is_conda: bool = False,
        hashes: tuple[str, ...] = (),
        file: Path | None = None,
    ) -> None:
        """Add a PEP 508 requirement. An exact `python` sets that axis."""
        requirement = Requirement(read_requirement(wrap(text, place)))
        package = Package(requirement, is_conda, place, hashes, file)
        if requirement.name != "python":
            self.packages.append(package)
        elif package.version:
            self.axes["python"] = axis_value("python", wrap(package.version, place))
        else:
            self.requires_python = str(requirement.specifier)

    @property
    def declared(self) -> list[Requirement]:
        return [package.requirement for package in self.packages]

    def python_for(self, target: Target) -> str:
        """The Python whose markers apply."""
        if not target.may_move:
            return target.python
        return self.axes.get("python") or nearest_python(
            self.requires_python, target.python, self.name
        )

    def on(self, source: str) -> "EnvironmentSpec":
        """With the obstacles and the notes that hold for a source."""
        notes = list(self.notes)
        if source == "pypi" and self.native:
            names = ", ".join(sorted(set(self.native)))
            notes.append(f"On PyPI, {self.name} goes without its native packages: {names}.")
        obstacles = [*self.obstacles, *self.obstacles_on.get(source, ())]
        return replace(self, obstacles=obstacles, notes=notes)

    def hashed(self) -> list[Locked]:
        """The requirements that admit only the files with certain hashes."""
        found = []
        for package in self.packages:
            if package.hashes and package.version:
                files = tuple(LockedFile(hash=one) for one in package.hashes)
                marker = str(package.requirement.marker or "")
                name = package.requirement.name
                found.append(Locked(name, package.version, files=files, marker=marker))
        return found

    def require_installable(self) -> None:
        if self.obstacles:
            more = len(self.obstacles) - 3
            ending = f"\n… and {more} more" if more > 0 else ""
            raise InputError("\n".join(self.obstacles[:3]) + ending)


def nearest_python(requires_python: str, wanted: str, place: str) -> str:
    minor = int(wanted.partition(".")[2])
    for other in sorted(PYTHON_MINORS, key=lambda number: abs(number - minor)):
        if admits_python(requires_python, f"3.{other}"):
            return f"3.{other}"
    raise InputError(f"{place}: it needs Python {requires_python}; compatrix tests 3.8 and later")
