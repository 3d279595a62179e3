"""An environment that was given as an argument, as it is for one source, platform and Python."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.answers.answer import Undecided, listed
from compatrix.answers.trials import Trials
from compatrix.config.environments.read import FORMS, MAX_BYTES, is_present, read_environment
from compatrix.config.environments.spec import EnvironmentSpec, Origin, Package
from compatrix.config.locations import read_location, read_project
from compatrix.envs.locks import lock_path, read_lock_file
from compatrix.errors import InputError, suggest
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.matrix import Matrix, Project
from compatrix.model.names import requirement_name
from compatrix.sources.lock import Lock
from compatrix.sources.markers import holds
from compatrix.sources.protocol import Refused
from compatrix.system import cache
from compatrix.system.files import read_text

_PYTHON_MINORS = range(8, 20)


@dataclass(frozen=True)
class Stack:
    """To run checks in one, use `stack.cell` with the matrix `stack.added_to(matrix)`."""

    #: The argument that named it.
    name: str
    #: Source, platform, python and cuda, and any package given as an axis value such as 1.17.
    axes: Mapping[str, str]
    #: The packages that it holds at one release.
    versions: Mapping[str, str] = field(default_factory=dict)
    #: The others, as PEP 508 requirements: ranges, extras and URLs.
    requirements: Sequence[str] = ()
    projects: Sequence[Project] = ()
    indexes: Sequence[str] = ()
    #: Those of `versions` that conda had installed, and that are now to come from PyPI.
    from_conda: Collection[str] = ()
    #: What cannot be installed here, such as an editable project.
    left_out: Sequence[str] = ()

    @property
    def cell(self) -> Cell:
        exact = {name: axes.exact(version) for name, version in self.versions.items()}
        return Cell.of({**self.axes, **exact})

    def added_to(self, matrix: Matrix) -> Matrix:
        """With what a cell's axes cannot say."""
        return replace(
            matrix,
            packages=(*matrix.packages, *self.requirements),
            projects=(*matrix.projects, *self.projects),
            indexes=tuple(dict.fromkeys([*matrix.indexes, *self.indexes])),
        )

    @property
    def notes(self) -> list[str]:
        """How it differs from the environment that was written down."""
        notes = []
        if self.left_out:
            notes.append(f"Left out of {self.name}: {listed(self.left_out, 4)}.")
        if self.from_conda:
            notes.append(
                f"The Python packages of {self.name} come from PyPI; "
                "--axis source=conda-forge takes conda's builds."
            )
        return notes


def read_stack(trials: Trials, text: str, cells: Sequence[Cell]) -> Stack:
    """Any environment. What it does not state is as in `cells`, which are the matrix's."""
    for cell in cells:
        if cell.id == text:
            return Stack(text, cell.axes)
    first = cells[0]
    stack = stated_stack(text, first.axes, trials.options.out, trials.needs(first))
    if stack is None:
        hint = suggest(text, [cell.id for cell in cells[:2000]])
        hint = hint if hint.startswith("did") else f"expected {FORMS}"
        raise InputError(f"{text}: no such file, and no cell of that name; {hint}")
    if not (stack.versions or stack.requirements or stack.projects):
        # Values change the matrix's cell, where a file replaces it.
        shared = {}
        for axis, value in first.axes.items():
            if all(cell.axes.get(axis) == value for cell in cells):
                shared[axis] = value
        stack = replace(stack, axes={**shared, **stack.axes})
    runner = trials.of(stack.added_to(trials.matrix)).runner
    if not runner.matrix.indexes:
        # PyPI has no 2.5.1+cu121, which is how torch prints its version.
        stack = replace(stack, versions={n: _public(v) for n, v in stack.versions.items()})
    for name in stack.from_conda:
        releases = runner.resolver.source("pypi").releases(name)
        if Version(stack.versions[name]) not in [release.version for release in releases]:
            others = {n: v for n, v in stack.versions.items() if n != name}
            left_out = [*stack.left_out, f"{name} {stack.versions[name]} (not on PyPI)"]
            stack = replace(stack, versions=others, left_out=left_out)
    runner.resolver.require_released([stack.cell])
    return stack


def stated_stack(
    text: str,
    defaults: Mapping[str, str],
    out: Path,
    needs: Sequence[str] | None = None,
    *,
    keep_local: bool = False,
) -> Stack | None:
    """Without asking any index. None if `text` is in none of the forms.

    Of a cell that is stored under `out`, it takes what `needs` brought in, or else everything.
    """
    stored = lock_path(out, text)
    if not is_present(text) and "/" not in text and is_present(str(stored)):
        return _of_own_lock(text, stored, needs)
    is_json = text.endswith(".json") and is_present(text)
    if is_json and read_text(Path(text), MAX_BYTES).lstrip().startswith("{"):
        return _of_own_lock(text, Path(text), needs)
    spec = read_environment(text, defaults["platform"])
    return applied(spec, defaults, keep_local=keep_local) if spec else None


def applied(
    spec: EnvironmentSpec, defaults: Mapping[str, str], *, keep_local: bool = False
) -> Stack:
    """Apply its markers. `keep_local` counts an editable project as the version that it states."""
    values = _settings(defaults)
    values["python"] = nearest_python(spec.requires_python, values["python"], spec.name)
    values |= spec.axes
    on_pypi = values["source"] == "pypi"
    versions: dict[str, str] = {}
    requirements, from_conda, left_out = [], [], list(spec.left_out)
    for package in spec.packages:
        name, version = package.requirement.name, package.version
        if not _applies(package, values) or not axes.is_package(name):
            continue
        if package.origin is Origin.NATIVE and on_pypi:
            continue
        if package.origin is Origin.LOCAL and not keep_local:
            left_out.append(name)
            continue
        # On conda-forge an axis is a conda package, so what pip installed cannot be one.
        if version and _is_version(version) and (on_pypi or package.origin is not Origin.INDEX):
            if Version(versions.setdefault(name, str(Version(version)))) != Version(version):
                raise InputError(f"{package.place}: {name} is also at {versions[name]}")
            if package.origin is Origin.CONDA and on_pypi:
                from_conda.append(name)
            if not package.requirement.extras:
                continue
        unmarked = Requirement(str(package.requirement))
        unmarked.marker = None
        requirements.append(str(unmarked))
    return Stack(
        spec.name,
        values,
        versions,
        requirements,
        [read_project(node, Path.cwd()) for node in spec.projects],
        list(dict.fromkeys(read_location(node, Path.cwd()) for node in spec.indexes)),
        list(dict.fromkeys(from_conda)),
        left_out,
    )


def nearest_python(requires_python: str, wanted: str, place: str) -> str:
    specifier = SpecifierSet(requires_python)
    minor = int(wanted.partition(".")[2])
    for other in sorted(_PYTHON_MINORS, key=lambda number: abs(number - minor)):
        if any(specifier.contains(f"3.{other}.{patch}") for patch in (0, 99)):
            return f"3.{other}"
    for clause in specifier:
        # One patch release, such as ==3.11.7.
        if clause.operator == "==" and clause.version.startswith("3."):
            return ".".join(clause.version.split(".")[:2])
    raise InputError(f"{place}: it needs Python {requires_python}; compatrix tests 3.8 and later")


def solved(trials: Trials, stack: Stack) -> Stack:
    """With one release for each package that it names by a range, or by a value such as 1.17."""
    if stack.versions and not stack.requirements:
        return stack
    cell, own = stack.cell, trials.of(stack.added_to(trials.matrix))
    try:
        if stack.requirements:
            # Not stored: other requirements can have a cell of the same name.
            with cache.in_use():
                lock = own.runner.resolver.source(cell.axes["source"]).solve(cell)
        else:
            lock = own.lock(cell)
    except Refused as refused:
        cause = f"{refused.outcome}: {refused.cause}"
        raise Undecided(f"{stack.name} cannot be tested: {cause}") from None
    versions = pinnable(lock)
    by_url = [r for r in stack.requirements if requirement_name(r) not in versions]
    left_out, settings = [*stack.left_out, *by_url], _settings(cell.axes)
    return replace(stack, axes=settings, versions=versions, requirements=(), left_out=left_out)


def _settings(values: Mapping[str, str]) -> dict[str, str]:
    """The axes that still say something once every package has its version."""
    return {k: v for k, v in values.items() if not axes.is_package(k) and k != "as-of"}


def pinnable(lock: Lock) -> dict[str, str]:
    """The packages that an axis can hold: not a local project, nor conda's `_openmp_mutex`."""
    versions = {}
    for artifact in lock.artifacts:
        if artifact.url or artifact.name.startswith(("_", "conda-")):
            continue
        if axes.is_package(artifact.name) and _is_version(artifact.version):
            versions[artifact.name] = artifact.version
    return versions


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
    versions = pinnable(base)
    needed = {requirement_name(need) for need in needs or ()}
    # Each case has its own extension. Only those that the cases in question could have used count.
    for added in sorted(data.extensions, key=len):
        extension = data.extensions[added].lock
        is_used = needs is None or needed.issuperset(map(requirement_name, added.split("\n")))
        if extension and is_used:
            versions |= pinnable(extension)
    return Stack(name, {axis: getattr(base, axis) for axis in axes.FIXED}, versions)


def _public(version: str) -> str:
    return version.partition("+")[0]


def _is_version(text: str) -> bool:
    try:
        Version(text)
    except ValueError:
        return False
    return True
