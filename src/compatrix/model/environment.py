"""An environment that the user has: its exact packages, and where its names are looked up."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from compatrix.system.trees import project_digest
from compatrix.system.urls import path_of

PYPI = "https://pypi.org/simple"


@dataclass(frozen=True)
class Project:
    """A local folder, wheel or sdist under `packages`."""

    path: Path
    extras: str
    #: Changes when its content does.
    hash: str


@dataclass(frozen=True)
class Indexes:
    """Where a file sends names. Each place is a URL without its login, or an absolute path."""

    #: Takes the place of the user's default index.
    default: str = ""
    #: Asked in this order, before the default one.
    extra: tuple[str, ...] = ()
    #: Asked after the default one.
    supplemental: tuple[str, ...] = ()
    #: Flat pages and folders of wheels.
    links: tuple[str, ...] = ()
    no_index: bool = False
    #: The packages that come from one index, and never from another.
    homes: Mapping[str, str] = field(default_factory=dict)
    #: Whether the best release of any index counts, and not that of the first.
    takes_best: bool = False
    takes_prereleases: bool = False
    #: The packages to build from source although they have a wheel. `:all:` names every one.
    no_binary: tuple[str, ...] = ()

    def joined(self, other: "Indexes") -> "Indexes":
        """Where the two disagree, `other` wins."""
        return Indexes(
            other.default or self.default,
            tuple(dict.fromkeys([*other.extra, *self.extra])),
            tuple(dict.fromkeys([*other.supplemental, *self.supplemental])),
            tuple(dict.fromkeys([*other.links, *self.links])),
            other.no_index or self.no_index,
            {**self.homes, **other.homes},
            self.takes_best or other.takes_best,
            self.takes_prereleases or other.takes_prereleases,
            tuple(sorted({*self.no_binary, *other.no_binary})),
        )


@dataclass(frozen=True)
class CondaFile:
    """What a file of conda's says besides its exact packages."""

    #: Names, URLs and folders, in order. `defaults` and `nodefaults` mean what they do to conda.
    channels: tuple[str, ...] = ()
    #: What is left to the solver, as match specs without a channel.
    specs: tuple[str, ...] = ()
    #: Further specs, by the marker of the cells that they are for.
    specs_where: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: The conda names that come from one channel, and never from another.
    homes: Mapping[str, str] = field(default_factory=dict)
    #: What pip installs on top, as PEP 508 requirements.
    pip: tuple[str, ...] = ()
    #: Whether it is an environment.yml, which is solved by conda's own rules.
    is_open: bool = False
    #: The entries of the matrix's `packages` that stand for this file on PyPI.
    on_pypi: tuple[str, ...] = ()

    def joined(self, other: "CondaFile") -> "CondaFile":
        """Where the two disagree, `other` wins."""
        where = dict(self.specs_where)
        for marker, specs in other.specs_where.items():
            where[marker] = (*where.get(marker, ()), *specs)
        return CondaFile(
            tuple(dict.fromkeys([*other.channels, *self.channels])),
            (*self.specs, *other.specs),
            where,
            {**self.homes, **other.homes},
            (*self.pip, *other.pip),
            self.is_open or other.is_open,
            (*self.on_pypi, *other.on_pypi),
        )

    def solved(self) -> "CondaFile":
        """What still counts once every package has its build."""
        return CondaFile(self.channels, homes=self.homes)


@dataclass(frozen=True)
class LockedFile:
    """A wheel or an sdist. A lock may give only some of this."""

    name: str = ""
    url: str = ""
    #: As in `sha256:…`.
    hash: str = ""
    size: int = 0


@dataclass(frozen=True)
class Locked:
    """One package, as exactly as its file states it."""

    name: str
    #: Empty for a folder, whose version only a build can tell.
    version: str
    #: The index that it came from, if the file says.
    index: str = ""
    files: tuple[LockedFile, ...] = ()
    #: For what comes from no index: an archive, `git+URL@COMMIT`, or the `file:` URL of a folder.
    url: str = ""
    is_folder: bool = False
    #: Empty where it holds for every cell.
    marker: str = ""
    #: A conda package's record. It has a name, a version and a build, and may lack the rest.
    conda: Mapping[str, Any] | None = None
    #: For an installed package, whose file is not known: a digest of its Python modules.
    modules: str = ""

    @property
    def hashes(self) -> set[str]:
        return {file.hash for file in self.files if file.hash}

    @property
    def marks(self) -> set[str]:
        """What tells its files from others: their hashes, or else where they are."""
        found = {file.hash or file.url for file in self.files} - {""}
        return found or {self.modules} - {""}

    @functools.cached_property
    def project(self) -> Project:
        """A folder, as it was when first asked for. What checks write there is no new version."""
        path = path_of(self.url)
        return Project(path, "", project_digest(path))

    @property
    def is_exact(self) -> bool:
        """Whether it says more than a version."""
        return bool(self.files or self.url or self.conda)


@dataclass(frozen=True)
class PackageSource:
    """Where a project takes a dependency from: one index, or else a URL."""

    name: str
    #: Empty where it holds for every cell.
    marker: str = ""
    index: str = ""
    #: An archive, `git+URL`, or the `file:` URL of a folder.
    url: str = ""
    #: Its name with its extras, if the URL has to replace one that a wheel declares.
    replaces: str = ""
    #: Whether it is a folder of which only the dependencies are installed.
    is_virtual: bool = False

    @property
    def path(self) -> Path | None:
        if self.url.startswith("file:"):
            return path_of(self.url)
        return None


@dataclass(frozen=True)
class Environment:
    #: What it installs.
    packages: tuple[Locked, ...] = ()
    #: Installed only where something needs them, such as the packages of another extra.
    spare: tuple[Locked, ...] = ()
    #: Whether `packages` is all of it, so that nothing has to be solved.
    is_whole: bool = False
    #: What is left to the solver, as PEP 508 requirements.
    requirements: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    #: Each takes the place of whatever any package declares of that name.
    overrides: tuple[str, ...] = ()
    projects: tuple[Project, ...] = ()
    #: Of those for one name, the first whose marker holds counts.
    sources: tuple[PackageSource, ...] = ()
    indexes: Indexes = field(default_factory=Indexes)
    #: The folder whose settings its own tool would use.
    root: Path | None = None
    #: The packages on which its owner has set declared pins aside.
    overridden: tuple[str, ...] = ()
    #: The packages that it names and that are not on this machine. No index may stand in.
    absent: tuple[str, ...] = ()
    conda: CondaFile = field(default_factory=CondaFile)

    @property
    def every_locked(self) -> tuple[Locked, ...]:
        return (*self.packages, *self.spare)

    @property
    def locked_names(self) -> set[str]:
        return {locked.name for locked in self.every_locked}

    @property
    def local_paths(self) -> list[Path]:
        """The folders and files on this machine from which it may install."""
        paths = [project.path for project in self.projects]
        for locked in self.every_locked:
            for url in (locked.url, *(file.url for file in locked.files)):
                if url.startswith("file:"):
                    paths.append(path_of(url))
        for source in self.sources:
            if source.path and source.path.exists():
                paths.append(source.path)
            elif source.index.startswith("/"):
                paths.append(Path(source.index))
        return list(dict.fromkeys(paths))

    @property
    def has_conda(self) -> bool:
        return self.conda != CondaFile() or any(one.conda for one in self.every_locked)

    def joined(self, other: "Environment") -> "Environment":
        """`other`, with what this one says of the packages that `other` does not name."""
        named = other.locked_names
        spare = []
        for locked in self.every_locked:
            if locked.name not in named:
                spare.append(locked)
        return replace(
            other,
            spare=(*other.spare, *spare),
            requirements=(*self.requirements, *other.requirements),
            constraints=(*self.constraints, *other.constraints),
            overrides=(*self.overrides, *other.overrides),
            projects=(*self.projects, *other.projects),
            sources=(*other.sources, *self.sources),
            indexes=self.indexes.joined(other.indexes),
            root=other.root or self.root,
            overridden=tuple(sorted({*self.overridden, *other.overridden})),
            absent=tuple(sorted({*self.absent, *other.absent})),
            conda=self.conda.joined(other.conda),
        )


@dataclass(frozen=True)
class Choice:
    """Which of a lock's extras and groups to install, in uv's terms."""

    extras: tuple[str, ...] = ()
    all_extras: bool = False
    groups: tuple[str, ...] = ()
    no_default_groups: bool = False

    def flags(self) -> list[str]:
        words = []
        for extra in self.extras:
            words += ["--extra", extra]
        if self.all_extras:
            words.append("--all-extras")
        for group in self.groups:
            words += ["--group", group]
        if self.no_default_groups:
            words.append("--no-default-groups")
        return words
