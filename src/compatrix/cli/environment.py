"""The matrix for `run --env`: one environment in place of the file's cells."""

import argparse
from collections.abc import Collection, Sequence
from dataclasses import replace

from compatrix.answers.solving import as_its_tool_solves, read_stack
from compatrix.answers.stacks import Stack
from compatrix.answers.trials import Trials
from compatrix.cli import flags
from compatrix.cli.output import say
from compatrix.config.checks import checks_of
from compatrix.config.load import load
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.environment import Environment
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name, requirement_name
from compatrix.model.row import Row
from compatrix.model.words import listed
from compatrix.runner.listener import Listener


def matrix_for_environment(arguments: argparse.Namespace) -> Matrix:
    """`--axis` varies one of its packages, and holds the others as they are."""
    given = flags.overrides(arguments)
    file = flags.matrix_file(arguments)
    before = load(file, arguments.profile, given)
    trials = Trials(before, flags.run_options(arguments), Listener(), checks_of(before))
    varied = [package_name(name) for name in given.axes]
    stacks = _stacks(trials, arguments.env, varied)
    notes: list[str] = []
    for stack in stacks:
        notes += stack.notes
    for note in dict.fromkeys(notes):
        say(f"note: {note}")

    # Loaded again, as the packages decide which built-in cases and routes apply.
    named = {}
    for stack in stacks:
        for name in _names(stack):
            named[name] = ["auto"]
    matrix = flags.matrix(arguments, replace(given, axes={**named, **given.axes}))
    first, *others = [stack.cell_in(matrix).axes for stack in stacks]
    held = {name: axes.Axis((value,), arguments.env) for name, value in first.items()}
    moved = {}
    for name in varied:
        if name not in axes.FIXED:
            moved[name] = matrix.axes[name]
    matrix = replace(
        matrix,
        axes={**held, **moved},
        zip=(),
        include=(),
        exclude=(),
        as_of=None,
        # A whole environment holds packages that nobody imports, or that need a screen.
        check_imports=not stacks[0].versions,
        origin=replace(before.origin, env=arguments.env),
    )
    include = []
    if others:
        for cell in trials.of(matrix).runner.resolver.cells(keep=False):
            values = {name: cell.axes[name] for name in moved}
            include += [{**other, **values} for other in others]
    return replace(matrix, include=tuple(include))


def added_note(matrix: Matrix, rows: Sequence[Row]) -> str:
    """What the checks needed and the environment has nowhere. Empty if nothing."""
    added = set()
    for row in rows:
        environment = matrix.environments.get(row.axes.get(axes.ENV_AXIS, ""), Environment())
        if environment.is_whole:
            own = environment.locked_names
            for name in row.packages.keys() - own - row.axes.keys():
                added.add(f"{name} {row.packages[name]}")
    if added:
        return f"added to {matrix.origin.env}: {listed(sorted(added), 20)}"
    return ""


def _stacks(trials: Trials, text: str, varied: Collection[str]) -> list[Stack]:
    """One for each source, platform, Python and CUDA that the command line names."""
    # No index is asked about the matrix's own ranges, whose place the environment takes.
    single = {}
    for name, axis in trials.matrix.axes.items():
        if all(isinstance(value, str) for value in axis.values):
            single[name] = axis
    cells = trials.of(
        replace(trials.matrix, axes=single, zip=(), exclude=())
    ).runner.resolver.cells()
    targets: dict[tuple[str, ...], list[Cell]] = {}
    for cell in cells:
        chosen = tuple(cell.axes[axis] for axis in axes.FIXED if axis in varied)
        targets.setdefault(chosen, []).append(cell)
    stacks = []
    for its_cells in targets.values():
        stack = read_stack(trials, text, its_cells)
        for name in varied:
            if name in stack.packages and stack.packages[name].url:
                raise InputError(f"--axis {name}: {text} takes it from no index, so it cannot vary")
        if not any(map(axes.is_package, varied)):
            stack = as_its_tool_solves(trials, stack)
        stacks.append(stack)
    return stacks


def _names(stack: Stack) -> list[str]:
    environment = stack.environment
    names = [*stack.cell.pins, *map(requirement_name, environment.requirements)]
    if environment.conda.specs and stack.spec:
        names += [package.requirement.name for package in stack.spec.packages]
    for locked in environment.packages:
        if locked.url:
            names.append(locked.name)
    return [name for name in names if axes.is_package(name)]
