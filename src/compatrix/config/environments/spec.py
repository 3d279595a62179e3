"""An environment as somebody wrote it down, before markers are applied or anything is solved."""

import enum
from dataclasses import dataclass, field

from packaging.requirements import Requirement

from compatrix.config.axes import axis_value
from compatrix.config.header import read_requirement
from compatrix.config.nodes import Node, wrap


class Origin(enum.Enum):
    #: A package of a Python index, or one at a URL.
    INDEX = enum.auto()
    #: A conda package that holds a Python distribution, which PyPI may have too.
    CONDA = enum.auto()
    #: A conda package that PyPI has no counterpart of, such as libzlib.
    NATIVE = enum.auto()
    #: Installed from a folder on its owner's machine, such as an editable project.
    LOCAL = enum.auto()


@dataclass(frozen=True)
class Package:
    requirement: Requirement
    origin: Origin
    #: The file and line, for errors.
    place: str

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
    #: The axis values that it states, such as `python`.
    axes: dict[str, str] = field(default_factory=dict)
    #: With their markers, so one name can stand here once for each Python.
    packages: list[Package] = field(default_factory=list)
    requires_python: str = ""
    #: Absolute paths of the folders and wheels to install, each with its extras.
    projects: list[Node] = field(default_factory=list)
    #: URLs, or absolute paths of folders.
    indexes: list[Node] = field(default_factory=list)
    #: What it holds that cannot be installed here, in its own words.
    left_out: list[str] = field(default_factory=list)

    def add(self, text: str, place: str, origin: Origin = Origin.INDEX) -> None:
        """Add a PEP 508 requirement. An exact `python` sets that axis."""
        package = Package(Requirement(read_requirement(wrap(text, place))), origin, place)
        if package.requirement.name != "python":
            self.packages.append(package)
        elif package.version:
            self.axes["python"] = axis_value("python", wrap(package.version, place))
        else:
            self.requires_python = str(package.requirement.specifier)
