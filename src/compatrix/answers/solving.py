"""From an argument to a stack in which every package has its files."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from packaging.requirements import Requirement

from compatrix.answers.answer import Undecided
from compatrix.answers.stacks import Stack, as_locked, stated_stack
from compatrix.answers.trials import Trials
from compatrix.config.environments.read import FORMS
from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.errors import InputError, suggest
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.environment import Choice, Environment
from compatrix.model.markers import holds
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name
from compatrix.sources.lock import Lock
from compatrix.sources.policy import Unsolvable
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.index import Index
from compatrix.sources.pypi.requirements import solve_file
from compatrix.sources.pypi.settings import Settings, settings_of
from compatrix.sources.pypi.solver import cause_of
from compatrix.system.urls import usable_url


class Uninstallable(Undecided):
    """An environment's own pins cannot be installed together."""

    def __init__(self, stack: Stack, refused: Refused) -> None:
        super().__init__(f"{stack.name} cannot be installed: {refused.outcome}: {refused.cause}")
        self.stack = stack


def read_stack(
    trials: Trials, text: str, cells: Sequence[Cell], choice: Choice | None = None
) -> Stack:
    """Any environment. What it does not state is as in `cells`, which are the matrix's."""
    for cell in cells:
        if cell.id == text:
            return Stack(text, cell.axes)
    first, origin = cells[0], trials.matrix.origin
    given = set(map(package_name, origin.axes))
    choice = choice or _choice(trials)
    out = trials.options.out
    stack = stated_stack(text, first.axes, out, trials.needs(first), given=given, choice=choice)
    if stack is None:
        hint = suggest(text, [cell.id for cell in cells[:2000]], f"expected {FORMS}")
        raise InputError(f"{text}: no such file, and no cell of that name; {hint}")
    if choice != Choice() and not (stack.spec and stack.spec.takes_choice):
        raise InputError(f"{choice.flags()[0]}: {text} has no extras or groups to choose from")
    if stack.spec:
        stack.spec.require_installable()
        if stack.spec.conda and stack.spec.unnamed:
            stack = _with_names(trials, stack, stack.spec)
        for requirement in _overruled(stack, origin.packages):
            raise InputError(
                f"--with {requirement}: {text} has {requirement.name} "
                f"{stack.versions[requirement.name]}; `run --axis` varies a package"
            )
        notes = list(stack.notes)
        for requirement in _overruled(stack, trials.matrix.packages):
            version = stack.versions[requirement.name]
            notes.append(
                f"{text} has {requirement.name} {version}, not the matrix's {requirement}."
            )
        stack = replace(stack, notes=notes)
    if not stack.versions and stack.environment == Environment():
        # Values change the matrix's cell, where a file replaces it.
        shared = {}
        for axis, value in first.axes.items():
            if all(cell.axes.get(axis) == value for cell in cells):
                shared[axis] = value
        stack = replace(stack, axes={**shared, **stack.axes})
    return stack


def read_earlier_stack(trials: Trials, text: str, cells: Sequence[Cell]) -> Stack:
    """The old side of a change, which may lack an extra or a group that was asked for."""
    choice = _choice(trials)
    with contextlib.suppress(InputError):
        return read_stack(trials, text, cells)
    plain = read_stack(trials, text, cells, Choice())
    spec = plain.spec
    if not (spec and spec.takes_choice):
        return plain
    if not spec.conda:
        extras = [name for name in choice.extras if package_name(name) in spec.extras]
        groups = [name for name in choice.groups if package_name(name) in spec.groups]
        choice = replace(choice, extras=tuple(extras), groups=tuple(groups))
    return read_stack(trials, text, cells, choice)


def _choice(trials: Trials) -> Choice:
    origin = trials.matrix.origin
    return Choice(origin.extras, origin.all_extras, origin.groups, origin.no_default_groups)


def as_its_tool_solves(trials: Trials, stack: Stack) -> Stack:
    """Requirements or an environment.yml, as uv or conda would install it. Any other stack stays.

    So does one that has no solution. Its cell then has the finding, or the matrix's patches and
    `--relax` lift the clash and say so.
    """
    spec = stack.spec
    if stack.environment.conda.specs:
        return _as_conda_solves(trials, stack)
    if not spec or spec.requirements is None or stack.environment.is_whole:
        return stack
    if (stack.axes["source"], stack.axes["cuda"]) != ("pypi", "default") or spec.conda:
        return stack
    cell = stack.cell_in(trials.matrix)
    index = Index(pypi_settings(trials.matrix, stack))
    try:
        return stack.holding(solve_file(spec, index, cell.axes["platform"], cell.axes["python"]))
    except Unsolvable as error:
        cause = cause_of(error.log)
    except Refused as error:
        cause = error.cause
    trials.runner.resolver.require_released([cell])
    try:
        lock = trials.runner.resolver.locks(cell).base()
    except Refused:
        return stack
    if lock.relaxed or lock.patches:
        return stack
    raise InputError(f"{stack.name}: uv cannot install it: {cause}")


def _with_names(trials: Trials, stack: Stack, spec: EnvironmentSpec) -> Stack:
    """Only a build tells which package a bare URL under `pip:` holds."""
    index = Index(pypi_settings(trials.matrix, stack))
    bare = replace(spec, requirements="\n".join(map(usable_url, spec.unnamed)))
    try:
        found = solve_file(bare, index, stack.axes["platform"], stack.axes["python"], no_deps=True)
    except Unsolvable as error:
        raise InputError(f"{stack.name}: uv cannot install it: {cause_of(error.log)}") from None
    except Refused as refused:
        raise Uninstallable(stack, refused) from None
    named = tuple(f"{locked.name} @ {locked.url}" for locked in found)
    environment = stack.environment
    if stack.axes["source"] == "pypi":
        environment = replace(environment, requirements=(*environment.requirements, *named))
    else:
        conda = replace(environment.conda, pip=(*environment.conda.pip, *named))
        environment = replace(environment, conda=conda)
    return replace(stack, environment=environment)


def _as_conda_solves(trials: Trials, stack: Stack) -> Stack:
    alone = trials.of(replace(trials.matrix, packages=(), projects=(), as_of=None))
    try:
        lock = alone.runner.resolver.locks(stack.cell_in(alone.matrix)).base()
    except Refused:
        return stack
    if lock.relaxed or lock.patches or trials.matrix.recipes:
        return stack
    return as_in(stack, lock, alone.matrix)


def solved(trials: Trials, stack: Stack) -> Stack:
    """With one release for each package that it names by a range, or by a value such as 1.17."""
    stack = as_its_tool_solves(trials, stack)
    cell, resolver = stack.cell_in(trials.matrix), trials.runner.resolver
    resolver.require_released([cell])
    try:
        lock = resolver.locks(cell).base()
    except Refused as refused:
        raise Uninstallable(stack, refused) from None
    if stack.environment.is_whole:
        return stack
    notes = list(stack.notes)
    if lock.relaxed or lock.patches != lock.tightened:
        lifted = ", ".join([*lock.relaxed, *lock.patches])
        notes.append(f"{stack.name} goes against declared pins, which were lifted: {lifted}.")
    return replace(as_in(stack, lock, trials.matrix), notes=notes)


def as_in(stack: Stack, lock: Lock, matrix: Matrix) -> Stack:
    """With the packages of a lock that was solved for it. The matrix's projects stay its own."""
    stated = {one.name: one for one in (*stack.environment.spare, *stack.environment.packages)}
    projects = {project.path.as_uri() for project in matrix.projects}
    packages = []
    for artifact in lock.artifacts:
        locked = stated.get(artifact.name)
        if artifact.url in projects:
            continue
        if locked and (locked.conda or artifact.origin == "conda"):
            # A list may have named only its build.
            locked = None
        if not locked or locked.version not in ("", artifact.version) or not locked.is_exact:
            locked = as_locked(artifact)
        packages.append(locked)
    return stack.holding(packages)


def pypi_settings(matrix: Matrix, stack: Stack) -> Settings:
    """With the indexes that the stack's own file names."""
    return settings_of(matrix.within(stack.cell_in(matrix).axes[axes.ENV_AXIS]))


def _overruled(stack: Stack, further: Sequence[str]) -> list[Requirement]:
    """The requirements that cannot take effect, as nothing but an axis moves what a stack has."""
    found = []
    for text in further:
        try:
            requirement = Requirement(text)
        except ValueError:
            continue
        if not holds(requirement.marker, stack.axes["platform"], stack.axes["python"]):
            continue
        requirement.name = package_name(requirement.name)
        version = stack.versions.get(requirement.name)
        if version and (requirement.url or not requirement.specifier.contains(version, True)):
            found.append(requirement)
    return found
