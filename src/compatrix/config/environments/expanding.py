"""A file among `packages`, or given to `--with`, stands for the packages that it lists."""

import copy
import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.markers import Marker

from compatrix.config.environments.conda_environment import conda_environment
from compatrix.config.environments.spec import EnvironmentSpec, Target
from compatrix.config.nodes import Node, wrap
from compatrix.config.paths import locate, read_project
from compatrix.errors import InputError
from compatrix.model.axes import Axis
from compatrix.model.conda_names import cuda_of
from compatrix.model.environment import Choice, Environment, Locked
from compatrix.model.markers import marker_for
from compatrix.model.matrix import Matrix
from compatrix.system import machine
from compatrix.system.urls import path_of

_INCLUDE = re.compile(r"(?:-r|--requirement)[=\s]*(.+)")
_LIST_SUFFIXES = (".txt", ".in", ".lock", ".toml", ".yml", ".yaml", ".json")


def file_named(node: Node, folder: Path) -> Path | None:
    """None for an entry that is a requirement or a project."""
    text = node.text()
    include = _INCLUDE.fullmatch(text)
    is_list = text.endswith(_LIST_SUFFIXES) and not text.startswith("ruamel.")
    # A bare word is a package, even beside a script of that name.
    is_file = "/" in text and os.path.isfile(folder / text)
    if include:
        text = include[1]
    elif "://" in text or text.endswith((".whl", ".tar.gz", ".zip")) or not (is_list or is_file):
        return None
    return Path(os.path.relpath(locate(wrap(text, node.where), folder)))


def implied_axes(files: Sequence[Path], platform: str, choice: Choice) -> dict[str, Axis]:
    """A file of conda's brings its source, Python and CUDA, for a matrix that names none."""
    values = {}
    for path in files:
        from compatrix.config.environments.read import read_conda_file

        spec = read_conda_file(path, Target(platform, machine.PYTHON, True, choice))
        if spec and spec.target:
            python = spec.python_for(spec.target)
            values = {"source": "conda-forge", "python": python, "cuda": cuda_of(spec.records)}
    return {name: Axis((value,)) for name, value in values.items()}


def with_file(matrix: Matrix, path: Path, choice: Choice) -> Matrix:
    """Markers are kept, as each cell applies them for itself."""
    # Most matrices name no file, and the readers take a while to import.
    from compatrix.config.environments.read import read_environment_file

    specs = {}
    for platform, python in targets(matrix):
        spec = read_environment_file(path, Target(platform, python, False, choice))
        for source in matrix.sources:
            spec.on(source).require_installable()
        specs[marker_for(platform, python)] = spec
    if any(one.projects != spec.projects for one in specs.values()):
        raise InputError(
            f"{path}: a marker gives the cells different folders; test each with --env"
        )
    if spec.unnamed:
        url = spec.unnamed[0]
        raise InputError(f"{path}: say which package this is, as in `name @ {url[:80]}`")
    packages = _requirements(specs)
    projects = [read_project(node, path.parent) for node in spec.projects]
    held = spec.hashed()
    for marker, one in specs.items():
        if len(specs) == 1:
            marker = ""
        held += [replace(locked, marker=marker) for locked in (*one.locked, *one.spare)]
        for locked in one.locked:
            if locked.is_folder:
                projects.append(read_project(wrap(str(path_of(locked.url)), one.name), Path.cwd()))
            else:
                packages.append(f"{_pin(locked)} ; {marker}" if marker else _pin(locked))
    own = Environment(
        spare=tuple(held),
        constraints=tuple(spec.constraints),
        indexes=spec.indexes,
        root=spec.root,
        overridden=tuple(spec.overridden),
        absent=tuple(spec.absent),
    )
    if spec.conda:
        own = _with_conda(own, specs, packages)
    notes = []
    for source in matrix.sources:
        notes += spec.on(source).notes
    return replace(
        matrix,
        packages=(*matrix.packages, *packages),
        projects=tuple(dict.fromkeys([*matrix.projects, *projects])),
        environment=matrix.environment.joined(own),
        notes=(*matrix.notes, *dict.fromkeys(notes)),
    )


def _requirements(specs: Mapping[str, EnvironmentSpec]) -> list[str]:
    """By marker. A file of conda's may have other packages on each platform."""
    first, *others = specs.values()
    if all(other.declared == first.declared for other in others):
        return list(map(str, first.declared))
    texts = []
    for marker, spec in specs.items():
        for requirement in map(copy.copy, spec.declared):
            own = requirement.marker
            requirement.marker = Marker(f"({own}) and {marker}" if own else marker)
            texts.append(str(requirement))
    return texts


def _with_conda(
    own: Environment, specs: Mapping[str, EnvironmentSpec], on_pypi: Sequence[str]
) -> Environment:
    """Each conda package is held as a spare one, and asked for by its name."""
    spare, pip = list(own.spare), list[str]()
    wanted: dict[str, tuple[str, ...]] = {}
    for marker, spec in specs.items():
        environment = conda_environment(spec)
        names = []
        for locked in environment.every_locked:
            if locked.conda:
                spare.append(replace(locked, marker=marker))
        for locked in environment.packages:
            if locked.conda:
                names.append(locked.conda["name"])
            elif not locked.is_folder:
                pip.append(f"{_pin(locked)} ; {marker}")
        wanted[marker] = (*environment.conda.specs, *names)
    conda = replace(
        environment.conda,
        specs=(),
        specs_where=wanted,
        pip=(*environment.conda.pip, *pip),
        on_pypi=tuple(on_pypi),
    )
    return replace(own, spare=tuple(spare), conda=conda)


def _pin(locked: Locked) -> str:
    if locked.url:
        return locked.name
    return f"{locked.name}=={locked.version}"


def targets(matrix: Matrix) -> Iterable[tuple[str, str]]:
    """Each platform and Python that a cell or a maker may have."""
    found: list[tuple[str, str]] = []
    for axes in filter(None, (matrix.axes, matrix.made_with)):
        found += itertools.product(
            map(str, axes["platform"].values), map(str, axes["python"].values)
        )
    found += [(cell["platform"], cell["python"]) for cell in matrix.include]
    return dict.fromkeys(found)
