"""An environment that was given as an argument, as it is for one source, platform and Python."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from compatrix.config.environments.conda_environment import conda_environment
from compatrix.config.environments.interpreter import MODULES
from compatrix.config.environments.read import MAX_BYTES, is_present, read_environment
from compatrix.config.environments.spec import EnvironmentSpec, Package, Target
from compatrix.config.paths import read_project
from compatrix.envs.locks import lock_path, read_lock_file
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.conda_names import cuda_of, pypi_project
from compatrix.model.environment import Choice, CondaFile, Environment, Locked, LockedFile
from compatrix.model.markers import admits_python, holds
from compatrix.model.matrix import Matrix
from compatrix.model.names import requirement_name
from compatrix.sources.lock import Artifact
from compatrix.system.files import read_text
from compatrix.system.hashing import digest
from compatrix.system.urls import path_of


@dataclass(frozen=True)
class Stack:
    """To run checks in one, use `stack.cell_in(matrix)`."""

    #: The argument that named it.
    name: str
    #: Source, platform, python and cuda, and any package given as an axis value such as 1.17.
    axes: Mapping[str, str]
    #: The packages that it holds at one release of an index or a channel.
    versions: Mapping[str, str] = field(default_factory=dict)
    environment: Environment = field(default_factory=Environment)
    #: How it differs from the environment that was written down.
    notes: Sequence[str] = ()
    #: What its file says, if it has one.
    spec: EnvironmentSpec | None = None

    @cached_property
    def cell(self) -> Cell:
        values = dict(self.axes)
        for name, version in self.versions.items():
            values[name] = axes.exact(version)
        if self.environment != Environment():
            values[axes.ENV_AXIS] = _id(self.environment)
        return Cell.of(values)

    @property
    def packages(self) -> dict[str, Locked]:
        return {locked.name: locked for locked in self.environment.packages}

    def cell_in(self, matrix: Matrix) -> Cell:
        """Its cell, whose environment the matrix knows from now on."""
        if axes.ENV_AXIS in self.cell.axes:
            matrix.environments[self.cell.axes[axes.ENV_AXIS]] = self.environment
        return self.cell

    def holding(self, packages: Sequence[Locked], *, is_whole: bool = True) -> "Stack":
        """With these packages, and nothing left of ranges or of values such as 1.17."""
        names = {locked.name for locked in packages}
        environment = replace(
            self.environment,
            packages=tuple(sorted(packages, key=lambda locked: locked.name)),
            spare=tuple(one for one in self.environment.spare if one.name not in names),
            is_whole=is_whole,
            requirements=(),
            projects=(),
            conda=self.environment.conda.solved(),
        )
        versions = {}
        for locked in environment.packages:
            if locked.conda and pypi_project(locked.conda) != locked.name:
                # A native library, or one half of a package, is held all the same.
                continue
            if not locked.url and can_be_axis(locked.name, locked.version):
                versions[locked.name] = locked.version
        return replace(self, axes=settings(self.axes), versions=versions, environment=environment)


def stated_stack(
    text: str,
    defaults: Mapping[str, str],
    out: Path,
    needs: Sequence[str] | None = None,
    *,
    given: Collection[str] = (),
    choice: Choice | None = None,
) -> Stack | None:
    """Without asking any index. None if `text` is in none of the forms.

    `given` names those of `defaults` that the user has chosen, which a file does not change. Of
    a cell that is stored under `out`, it takes what `needs` brought in, or else everything.
    """
    stored = lock_path(out, text)
    if not is_present(text) and "/" not in text and is_present(str(stored)):
        return _of_own_lock(text, stored, needs)
    if text.endswith(".json") and is_present(text):
        content = read_text(Path(text), MAX_BYTES)
        if content.lstrip().startswith("{") and '"checksum"' in content:
            return _of_own_lock(text, Path(text), needs)
    python, may_move = defaults["python"], "python" not in given
    spec = read_environment(
        text, Target(defaults["platform"], python, may_move, choice or Choice())
    )
    return applied(spec, defaults, given) if spec else None


def applied(
    spec: EnvironmentSpec, defaults: Mapping[str, str], given: Collection[str] = ()
) -> Stack:
    """A file's packages, with its markers applied."""
    values = settings(defaults)
    if spec.conda:
        values |= {"source": "conda-forge", "cuda": "default"}
        if "source" not in given or defaults["source"] != "pypi":
            values["cuda"] = cuda_of(spec.records)
    elif spec.locked or spec.requirements:
        # A file of wheels says which builds it has, whatever the matrix's cells do.
        values |= {"source": "pypi", "cuda": "default"}
    values["python"] = spec.python_for(Target(values["platform"], values["python"]))
    values |= spec.axes
    if spec.root or spec.locked or spec.packages or spec.conda:
        values |= {axis: defaults[axis] for axis in given if axis in values}
    if not admits_python(spec.requires_python, values["python"]):
        raise InputError(f"{spec.name}: its requires-python rules out Python {values['python']}")
    spec = spec.on(values["source"])

    environment = Environment(
        spare=(*spec.spare, *spec.hashed()),
        constraints=tuple(spec.constraints),
        projects=tuple(read_project(node, Path.cwd()) for node in spec.projects),
        indexes=spec.indexes,
        root=spec.root,
        overridden=tuple(spec.overridden),
        absent=tuple(spec.absent),
    )
    stack = Stack(spec.name, values, {}, environment, spec.notes, spec)
    if spec.conda and values["source"] == "conda-forge":
        return _on_conda(stack, spec)
    if spec.conda:
        return _on_pypi(stack, spec)
    if (spec.locked or spec.takes_choice) and not spec.packages and values["source"] == "pypi":
        return stack.holding(spec.locked)
    versions, requirements = _declared(spec, values)
    return replace(
        stack, versions=versions, environment=replace(environment, requirements=requirements)
    )


def _on_conda(stack: Stack, spec: EnvironmentSpec) -> Stack:
    own = conda_environment(spec)
    spare = (*stack.environment.spare, *own.spare)
    stack = replace(stack, environment=replace(stack.environment, spare=spare, conda=own.conda))
    if not own.is_whole:
        return stack
    return stack.holding(own.packages)


def _on_pypi(stack: Stack, spec: EnvironmentSpec) -> Stack:
    """Its wheels stay the very files, beside what stands for its conda packages."""
    versions, requirements = _declared(replace(spec, locked=[]), stack.axes)
    held = stack.holding(spec.locked, is_whole=False)
    environment = replace(
        held.environment, requirements=requirements, projects=stack.environment.projects
    )
    return replace(held, versions={**versions, **held.versions}, environment=environment)


def _declared(
    spec: EnvironmentSpec, values: Mapping[str, str]
) -> tuple[dict[str, str], tuple[str, ...]]:
    """The packages that a list pins to one release, and its other requirements."""
    on_pypi = values["source"] == "pypi"
    versions: dict[str, str] = {}
    requirements = []
    for locked in spec.locked:
        requirements.append(
            f"{locked.name} @ {locked.url}" if locked.url else f"{locked.name}=={locked.version}"
        )
    for package in spec.packages:
        name, version = package.requirement.name, package.version
        if not _applies(package, values):
            continue
        # On conda-forge an axis is a conda package, so what pip installed cannot be one.
        is_axis = version and can_be_axis(name, version) and name not in versions
        if version and is_axis and (on_pypi or package.is_conda):
            versions[name] = str(Version(version))
            if not package.requirement.extras:
                continue
        elif version and name in versions and Version(version) != Version(versions[name]):
            raise InputError(f"{package.place}: {name} is also at {versions[name]}")
        unmarked = Requirement(str(package.requirement))
        unmarked.marker = None
        requirements.append(str(unmarked))
    return versions, tuple(requirements)


def settings(values: Mapping[str, str]) -> dict[str, str]:
    """The axes that still say something once every package has its version."""
    kept = {}
    for axis, value in values.items():
        if not axes.is_package(axis) and axis not in ("as-of", axes.ENV_AXIS):
            kept[axis] = value
    return kept


def can_be_axis(name: str, version: str) -> bool:
    """Not conda's `_openmp_mutex`, nor its jpeg 9e."""
    if name.startswith(("_", "conda-")) or not axes.is_package(name):
        return False
    try:
        Version(version)
    except ValueError:
        return False
    return True


def as_locked(artifact: Artifact) -> Locked:
    """A solver's choice, to be held from now on."""
    name, version = artifact.name, artifact.version
    if artifact.origin == "conda":
        return Locked(name, version, conda=artifact.record["package"])
    if "files" in artifact.record:
        files = tuple(LockedFile(**file) for file in artifact.record["files"])
        return Locked(name, version, artifact.record["index"], files)
    files = tuple(LockedFile(hash=one) for one in artifact.hashes if one.startswith("sha"))
    is_folder = artifact.url.startswith("file:") and path_of(artifact.url).is_dir()
    modules = "".join(one for one in artifact.hashes if one.startswith(MODULES))
    index = artifact.record.get("index", "")
    return Locked(name, version, index, files, artifact.url, is_folder, modules=modules)


def _id(environment: Environment) -> str:
    """The same on every machine, and whatever is edited in a folder that it installs."""

    def place(url: str) -> str:
        if url.startswith("file:"):
            return os.path.relpath(path_of(url))
        return url

    parts: list[object] = [environment.requirements, environment.constraints, environment.is_whole]
    parts += [(os.path.relpath(one.path), one.extras) for one in environment.projects]
    parts.append(repr(environment.indexes).replace(str(Path.cwd()), "."))
    if environment.conda != CondaFile():
        parts.append(repr(environment.conda).replace(str(Path.cwd()), "."))
    for group in (environment.packages, environment.spare):
        for locked in group:
            files = sorted(map(place, locked.marks)) or locked.index
            parts.append((locked.name, locked.version, place(locked.url), files, locked.conda))
        parts.append(None)
    return digest(parts)[:10]


def _applies(package: Package, values: Mapping[str, str]) -> bool:
    marker = package.requirement.marker
    try:
        return holds(marker, values["platform"], values["python"])
    except (ValueError, KeyError) as error:
        raise InputError(f"{package.place}: `{marker}` cannot be decided: {error}") from None


def _of_own_lock(name: str, path: Path, needs: Sequence[str] | None) -> Stack:
    data = read_lock_file(path)
    if not data or not data.base or not data.base.lock:
        raise InputError(f"{path}: not a solved lock of compatrix, or changed since it was written")
    base = data.base.lock
    artifacts = dict(base.by_name)
    needed = {requirement_name(need) for need in needs or ()}
    # Each case has its own extension. Only those that the cases in question could have used count.
    for added in sorted(data.extensions, key=len):
        extension = data.extensions[added]
        is_used = needs is None or needed.issuperset(map(requirement_name, added.split("\n")))
        if extension.lock and is_used:
            artifacts |= extension.lock.by_name
            for removed in extension.removed:
                artifacts.pop(removed, None)
    stack = Stack(name, {axis: getattr(base, axis) for axis in axes.FIXED})
    return stack.holding(list(map(as_locked, artifacts.values())))
