"""Take the newest of everything, and hold back only what breaks."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from compatrix.answers.answer import Answer
from compatrix.answers.mixes import require_comparable
from compatrix.answers.project import describe, first_matrix
from compatrix.answers.session import Session
from compatrix.answers.solving import Uninstallable, read_stack, solved
from compatrix.answers.stacks import Stack
from compatrix.answers.upgrade.answer import Wishes, undecided, upgrade
from compatrix.answers.upgrade.candidates import Forks
from compatrix.answers.upgrade.lockfile import LockFile
from compatrix.answers.upgrade.tools import Solver, lock_here, own_tool
from compatrix.cli import asking, flags
from compatrix.cli.output import say
from compatrix.cli.progress import Progress
from compatrix.config.environments.read import FORMS
from compatrix.config.load import load
from compatrix.config.nodes import wrap
from compatrix.config.suite import with_cases
from compatrix.errors import InputError, suggest
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name
from compatrix.system import cache


def configure(parser: argparse.ArgumentParser) -> None:
    asking.configure(parser, relax=False)
    flags.add_repeatable(parser, "--gpu")
    parser.set_defaults(has_environment=True)
    add = parser.add_argument
    add("--old", metavar="ENV", help=f"default: the project's lock; or {FORMS}")
    add("--new", metavar="ENV", help="default: the newest that the project's bounds allow")
    text = "upgrade only this, and what it needs"
    add("--package", action="append", default=[], metavar="NAME", help=text)
    add("--hold", action="append", default=[], metavar="NAME", help="keep this as it is")
    add("--write", action="store_true", help="update the lock to what passed")
    add("--budget", type=float, metavar="MINUTES", help="then end with the best answer so far")


def run(arguments: argparse.Namespace) -> int:
    _refuse_idle_flags(arguments)
    name = arguments.old or lock_here()
    with Progress() as progress, cache.scratch() as scratch:
        trials = asking.trials_for_two(arguments, progress, _matrix(arguments, name))
        cells = asking.cells(arguments, trials)
        ends = []
        for text in (name, arguments.new):
            if text:
                ends.append(read_stack(trials, text, cells))
        trials = asking.kept_apart(arguments, trials, "upgrade")
        session = Session(trials, arguments.budget and arguments.budget * 60)
        try:
            answer = _answer(arguments, session, ends, scratch)
        except Uninstallable as error:
            answer = undecided(session, error)
    return asking.print_answer(arguments, answer)


def _answer(
    arguments: argparse.Namespace, session: Session, ends: list[Stack], scratch: Path
) -> Answer:
    trials = session.trials
    require_comparable(trials, *ends)
    old = solved(trials, ends[0])
    _refuse_idle_bounds(flags.overrides(arguments).packages, old)
    only = _names(old, "--package", arguments.package)
    new = solved(trials, ends[1]) if arguments.new else None
    lock = None if new else own_tool(trials, old, only, scratch)
    _require_lock(arguments, old.name, lock)
    if lock:
        lock.declares = not arguments.write
    holds = [_hold(old, one, lock) for one in _names(old, "--hold", arguments.hold)]

    forks = lock.forks if lock else Forks()
    wishes = Wishes(holds, arguments.budget is not None, arguments.verbose, forks)
    answer, solution = upgrade(session, lock or Solver(trials, old, new), old, wishes)
    if lock:
        answer = replace(answer, lines=[*lock.notes, *answer.lines])
    if lock and solution and arguments.write:
        lock.write(solution)
        answer = replace(answer, sentence=f"{answer.sentence} Wrote {os.path.relpath(lock.path)}.")
    return answer


def _refuse_idle_flags(arguments: argparse.Namespace) -> None:
    if arguments.budget is not None and not 0 < arguments.budget < float("inf"):
        raise InputError("--budget: expected minutes above 0, such as 20")
    for name in set(map(package_name, arguments.package)) & set(map(package_name, arguments.hold)):
        raise InputError(f"--package {name} and --hold {name} contradict each other")


def _refuse_idle_bounds(texts: Sequence[str], old: Stack) -> None:
    for text in texts:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            # A folder or a file.
            continue
        name = package_name(requirement.name)
        if requirement.specifier and name in old.packages:
            raise InputError(
                f"--with {text}: {old.name} has {name}, and --with only adds what it lacks; "
                f"declare the bound in the project, or give --hold {name}"
            )


def _require_lock(arguments: argparse.Namespace, name: str, lock: LockFile | None) -> None:
    for flag in ("package", "write"):
        if getattr(arguments, flag) and not lock:
            why = "--new takes its place" if arguments.new else f"{name} is none"
            raise InputError(f"--{flag} needs a project's own lock and tool, and {why}")
    if lock and arguments.write and lock.path.resolve() != Path(name).expanduser().resolve():
        raise InputError(f"--write: {name} is a copy of the project's lock; leave --old out")


def _matrix(arguments: argparse.Namespace, old: str) -> Matrix:
    """With no case and no matrix.yaml, the checks are those that `init` would write."""
    given = flags.overrides(arguments)
    if given.cases or given.command or flags.matrix_file(arguments):
        return flags.matrix(arguments)
    project = describe(Path.cwd())
    keys, choices = first_matrix(project)
    if not keys["cases"]:
        raise InputError("no test or model file was found; name a file, or give `-- COMMAND`")
    for choice in choices:
        if choice.startswith("case"):
            say(choice)
    if project.is_package and old.endswith(".txt"):
        # A lock installs its project, and a list of requirements mostly does not.
        given = replace(given, packages=[*given.packages, "."])
    matrix = replace(load(None, arguments.profile, given), notes=())
    return with_cases(matrix, {"cases": wrap(keys["cases"], "the project")}, given)


def _names(old: Stack, flag: str, texts: list[str]) -> list[str]:
    known = sorted(old.environment.locked_names)
    names = list(dict.fromkeys(map(package_name, texts)))
    for name in names:
        if name not in known:
            raise InputError(f"{flag} {name}: {old.name} does not have it; {suggest(name, known)}")
    return names


def _hold(old: Stack, name: str, lock: LockFile | None) -> str:
    every = old.environment.every_locked
    locked = next(one for one in every if one.name == name)
    if locked.url:
        raise InputError(f"--hold {name}: it comes from no index; pin it where it is declared")
    if lock and name in lock.forks.packages:
        return f'{name}=={locked.version}; python_version == "{old.axes["python"]}"'
    return f"{name}=={locked.version}"
