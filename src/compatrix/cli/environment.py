"""The matrix for `run --env`: one environment in place of the file's cells."""

import argparse
from dataclasses import replace

from compatrix.answers.stacks import read_stack
from compatrix.answers.trials import Trials
from compatrix.cli import flags
from compatrix.cli.output import say
from compatrix.config.checks import checks_of
from compatrix.config.load import load
from compatrix.config.overrides import DEFAULT_FILE
from compatrix.model import axes
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name
from compatrix.runner.listener import Listener


def matrix_for_environment(arguments: argparse.Namespace) -> Matrix:
    """`--axis` varies one of its packages, and holds the others as they are."""
    given = flags.overrides(arguments)
    file = arguments.matrix or (DEFAULT_FILE if DEFAULT_FILE.exists() else None)
    before = load(file, arguments.profile, given)
    trials = Trials(before, flags.run_options(arguments), Listener(), checks_of(before))
    stack = read_stack(trials, arguments.env, trials.runner.resolver.cells(keep=False))
    for note in stack.notes:
        say(f"note: {note}")
    varied = {package_name(name) for name in given.axes}
    held = {name: [value] for name, value in stack.cell.axes.items() if name not in varied}
    # Loaded again, as the packages decide which built-in cases and routes apply.
    packages = [*given.packages, *stack.requirements]
    matrix = flags.matrix(arguments, replace(given, axes={**held, **given.axes}, packages=packages))
    wanted = {*held, *varied, *axes.FIXED}
    return replace(
        replace(stack, requirements=()).added_to(matrix),
        axes={name: axis for name, axis in matrix.axes.items() if name in wanted},
        zip=(),
        include=(),
        exclude=(),
        # A whole environment holds packages that nobody imports, or that need a screen.
        check_imports=not stack.versions,
        origin=replace(before.origin, env=arguments.env),
    )
