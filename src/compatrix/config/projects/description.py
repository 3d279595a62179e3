"""A project, as `init` and `bounds` need to know it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement

from compatrix.model.environment import Environment


@dataclass(frozen=True)
class TestCommand:
    name: str
    words: Sequence[str]
    needs: Sequence[str] = ()


@dataclass(frozen=True)
class Description:
    root: Path
    #: The files that may declare its dependencies, the likeliest first.
    files: Sequence[Path] = ()
    #: Its direct dependencies, with their markers.
    dependencies: Sequence[Requirement] = ()
    requires_python: str = ""
    #: Whether pip can install the folder. An application only lists what it needs.
    is_package: bool = False
    #: Its sources, indexes, constraints and overrides.
    environment: Environment = field(default_factory=Environment)
    #: The files that `packages` has to name, as they say what to install or where it comes from.
    lists: Sequence[Path] = ()
    tests: Sequence[TestCommand] = ()
    models: Sequence[Path] = ()
    #: For a recipe: its folder, and the name and version of the package that it builds.
    recipe: Path | None = None
    name: str = ""
    version: str = ""
    #: What was found and left out, for the user.
    notes: Sequence[str] = ()
