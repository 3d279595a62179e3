"""Which of the changes between two environments turn good into bad?"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from compatrix.answers.answer import Answer, Undecided, counted, listed
from compatrix.answers.ends import standard_between
from compatrix.answers.stacks import Stack, pinnable, solved
from compatrix.answers.trials import (
    Trial,
    Trials,
    Verdict,
    change_text,
    changes,
    name_of,
)
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.keys import CheckKey
from compatrix.results.summary import cause_signature
from compatrix.sources.protocol import Refused
from compatrix_sdk._explain.shrinking import shrunk

#: Each package's version, and the values of source, platform, python and cuda.
Values = Mapping[str, str]

_UNDONE = {
    Verdict.GOOD: " With only that undone, the bad environment passes.",
    Verdict.BAD: " With only that undone, the bad environment still fails.",
    Verdict.UNTESTED: "",
}


class Mixes:
    """The environments between two: the old one, with any part of the changes made."""

    def __init__(self, trials: Trials, old: Stack, new: Stack) -> None:
        for axis in ("source", "platform"):
            if old.axes[axis] != new.axes[axis]:
                raise Undecided(f"the two differ in {axis}, so their packages cannot be mixed")
        # A project is in every mix or in none, and the user chooses which with --with.
        indexes = tuple(dict.fromkeys([*trials.matrix.indexes, *old.indexes, *new.indexes]))
        trials = trials.of(replace(trials.matrix, indexes=indexes))
        self.old, self.new = _whole(trials, old), _whole(trials, new)
        self.changed = changes(self.old, self.new)
        self.trials = _unbound(trials, {*self.old, *self.new})
        self.tried: dict[frozenset[str], Trial] = {}

    def run(self, names: Collection[str]) -> Trial:
        if frozenset(names) not in self.tried:
            values = {name: value for name, value in self.old.items() if name not in names}
            values |= {name: value for name, value in self.new.items() if name in names}
            cell = _cell(self._with_dependencies(values))
            self.tried[frozenset(names)] = self.trials.run(cell)
        return self.tried[frozenset(names)]

    def described(self, names: Sequence[str]) -> str:
        return listed(change_text(name, self.changed[name]) for name in names)

    def _with_dependencies(self, values: Values) -> Values:
        """What a changed package newly needs comes at a version that one of the two has."""
        known = {**self.old, **self.new}
        while True:
            needed = _solver_choices(self.trials, values)
            added = {name: known[name] for name in needed if name in known and name not in values}
            if not added:
                return values
            values = {**values, **added}


def blame(trials: Trials, good: Stack, bad: Stack) -> Answer:
    good, bad = solved(trials, good), solved(trials, bad)
    mixes = Mixes(trials, good, bad)
    changed = mixes.changed
    if not changed:
        raise Undecided("the ends do not differ: both have the same version of every package")
    start = mixes.run([])
    subjects = standard_between(start, mixes.run(changed), ("--good", "--bad")).only or frozenset()
    mixes.trials.narrow(subjects)
    culprits, *others = _sufficient_sets(mixes, subjects)
    guilty = mixes.run(culprits)
    mixes.trials.confirm([start, guilty], subjects)
    undone = mixes.run([name for name in changed if name not in culprits]).verdict(subjects)
    failure = guilty.breaks(sorted(subjects))[0]
    count = len({trial.cell for trial in mixes.tried.values()})

    lines = []
    for name, pair in changed.items():
        lines.append(f"{'*' if name in culprits else ' '} {change_text(name, pair)}")
    lines += _notes("--good", good, mixes.old) + _notes("--bad", bad, mixes.new)
    for names in others:
        lines.append(f"Also enough to make it fail: {mixes.described(names)}.")
    along = [name for name in changes(start.packages, guilty.packages) if name not in culprits]
    if along:
        lines.append(f"The change brings {listed(along)} with it.")
    if any(row.relaxed for row in guilty.rows):
        lines.append("Alone, the change goes against declared pins, which were lifted.")
    lines.append(f"Ran {counted(count, 'environment')}; confirmed --good, and --good with *, anew.")
    if len(culprits) > 1:
        lines.append("None of the marked changes can be left out; not every other set was run.")
    verb = "alone makes" if len(culprits) == 1 else "together make"
    sentence = (
        f"Of {counted(len(changed), 'change')}, {mixes.described(culprits)} {verb} "
        f"{name_of(failure)} fail: {failure.cause}.{_UNDONE[undone]}"
    )
    fields = {
        "culprits": culprits,
        "changes": changed,
        "also_sufficient": others,
        "undone": undone,
        "cause": failure.cause,
        "environments": count,
        "cells": {"good": start.cell.id, "bad": guilty.cell.id},
    }
    return Answer(fields, lines, sentence)


def _sufficient_sets(mixes: Mixes, subjects: Collection[CheckKey]) -> list[list[str]]:
    """Sets of changes that each make it fail and share no change, the smallest first."""
    symptoms = _symptoms(mixes.run(mixes.changed), subjects)

    def shows(names: Sequence[str]) -> bool:
        # A mix that nobody ever installed can fail in ways of its own, which are no evidence.
        trial = mixes.run(names)
        is_bad = trial.verdict(subjects) == Verdict.BAD
        return is_bad and bool(_symptoms(trial, subjects) & symptoms)

    found, rest = [], list(mixes.changed)
    while rest and shows(rest):
        # A package and its native dependency may work only when both move.
        found.append(shrunk(rest, shows, coupled=True))
        rest = [name for name in rest if name not in found[-1]]
    return sorted(found, key=len)


def _symptoms(trial: Trial, subjects: Collection[CheckKey]) -> set[tuple[CheckKey, str]]:
    return {(row.check, cause_signature(row.cause)) for row in trial.breaks(subjects)}


def _notes(flag: str, stack: Stack, values: Values) -> list[str]:
    notes = stack.notes
    if stack.projects:
        folders = listed(str(project.path) for project in stack.projects)
        notes.append(f"Left out of {stack.name}: {folders}; --with puts a project in every mix.")
    added = []
    for name, version in values.items():
        if name not in stack.versions and name not in stack.axes:
            added.append(f"{name} {version}")
    if added:
        notes.append(f"Not in {flag}, so chosen by the solver: {listed(added)}.")
    return notes


def _whole(trials: Trials, stack: Stack) -> Values:
    """With what its packages and the cases need besides."""
    values = {**stack.axes, **stack.versions}
    return {**values, **_solver_choices(_unbound(trials, values), values)}


def _unbound(trials: Trials, names: Collection[str]) -> Trials:
    """A mix of two environments need not obey declared pins, and only the case judges it."""
    matrix, relax = trials.matrix, tuple(sorted(filter(axes.is_package, names)))
    origin = replace(matrix.origin, relax=relax)
    return trials.of(replace(matrix, relax=relax, origin=origin, as_of=None, check_imports=False))


def _cell(values: Values) -> Cell:
    exact = {name: axes.exact(value) for name, value in values.items() if axes.is_package(name)}
    return Cell.of({**values, **exact})


def _solver_choices(trials: Trials, values: Values) -> Values:
    try:
        return pinnable(trials.lock(_cell(values)))
    except Refused:
        # Its row will say why.
        return {}
