"""A matrix, once it has been read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from compatrix.model.axes import Axis
from compatrix.model.case import Case
from compatrix.model.cell import Cell
from compatrix.model.environment import Environment, Project
from compatrix.model.known import Known
from compatrix.model.names import requirement_name
from compatrix.model.origin import Origin
from compatrix.model.patch import Patch
from compatrix.model.selector import Selector


@dataclass(frozen=True)
class Matrix:
    #: The folder that its paths are relative to.
    root: Path
    #: Always has source, platform, python and cuda.
    axes: Mapping[str, Axis]
    #: None for a matrix that was made from arguments alone.
    file: Path | None = None
    profile: str | None = None
    zip: tuple[tuple[str, ...], ...] = ()
    exclude: tuple[Selector, ...] = ()
    include: tuple[Mapping[str, str], ...] = ()
    packages: tuple[str, ...] = ()
    projects: tuple[Project, ...] = ()
    #: URLs, or absolute paths of folders.
    indexes: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    #: What the files and projects under `packages` say beyond their requirements.
    environment: Environment = field(default_factory=Environment)
    #: By the value of a cell's `env` axis.
    environments: dict[str, Environment] = field(default_factory=dict)
    as_of: str | None = None
    #: Values may hold `${NAME}`, which is filled in when a check starts.
    env: Mapping[str, str] = field(default_factory=dict)
    recipes: tuple[Path, ...] = ()
    patches: tuple[Patch, ...] = ()
    #: Packages on which every declared pin is lifted.
    relax: tuple[str, ...] = ()
    cases: tuple[Case, ...] = ()
    #: Empty for all that apply.
    routes: tuple[str, ...] = ()
    baseline: Mapping[str, str] = field(default_factory=dict)
    #: The axes under `made-with`, and the makers that they expand to.
    made_with: Mapping[str, Axis] = field(default_factory=dict)
    makers: tuple[Cell, ...] = ()
    known: tuple[Known, ...] = ()
    #: The cards for which `link` asks every package to have code.
    gpus: tuple[str, ...] = ()
    #: What `link` adds to a cell's lock. None for what all of the cases need.
    link_needs: tuple[str, ...] | None = None
    #: Keep downloads in our own cache, where a disk budget can evict them.
    own_downloads: bool = False
    #: False leaves a cell `not-run` if a recipe would have to be built to solve it.
    build_recipes: bool = True
    #: False leaves imports to the cases, for a cell that pins a whole environment.
    check_imports: bool = True
    #: Its packages are strangers', so checks, builds and scripts get no variable of the user's.
    hides_variables: bool = False
    #: The command line that gives this matrix again. Whoever changes a matrix changes this too.
    origin: Origin = field(default_factory=Origin)
    #: Things that the user should be told, and that are not errors.
    notes: tuple[str, ...] = ()

    @property
    def sources(self) -> list[str]:
        """The values of `source` that its cells have."""
        values = [*self.axes["source"].values, *(cell["source"] for cell in self.include)]
        return sorted(set(map(str, values)))

    @property
    def named_packages(self) -> set[str]:
        """By an axis, a maker's axis or `packages`."""
        return {*self.axes, *self.made_with, *map(requirement_name, self.packages)}

    def within(self, env: str) -> "Matrix":
        """The matrix as a source sees it for the cells that have this value of the `env` axis."""
        own = self.environments[env]
        return replace(
            self,
            packages=(*self.packages, *own.requirements),
            projects=tuple(dict.fromkeys([*self.projects, *own.projects])),
            environment=self.environment.joined(own),
        )
