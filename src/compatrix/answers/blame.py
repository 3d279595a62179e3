"""Which of the changes between two environments turn good into bad?"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from compatrix.answers.answer import Answer, Undecided, counted, listed
from compatrix.answers.search import minimal
from compatrix.answers.stacks import Stack, pinnable
from compatrix.answers.trials import (
    Trial,
    Trials,
    change_text,
    changes,
    differing,
    name_of,
)
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.keys import CheckKey
from compatrix.results.summary import cause_signature
from compatrix.sources.protocol import Refused

#: Each package's version, and the values of source, platform, python and cuda.
Values = Mapping[str, str]


def blame(trials: Trials, base: Cell, good: Stack, bad: Stack) -> Answer:
    fixed = {name: base.axes[name] for name in axes.FIXED}
    labels = bool(trials.matrix.indexes)
    stated = [{**fixed, **stack.fixed, **_versions(stack, labels)} for stack in (good, bad)]
    for axis in ("source", "platform"):
        if stated[0][axis] != stated[1][axis]:
            raise Undecided(f"the two differ in {axis}, so their packages cannot be mixed")
    old, new = (_completed(_unbound(trials, values), values, ()) for values in stated)
    changed = changes(old, new)
    if not changed:
        raise Undecided("the ends do not differ: both have the same version of every package")
    trials = _unbound(trials, {*old, *new})
    tried: dict[frozenset[str], Trial] = {}

    def mix(names: Collection[str]) -> Trial:
        """The good environment, with these changes."""
        if frozenset(names) not in tried:
            values = {k: v for k, v in old.items() if k not in names}
            values |= {k: v for k, v in new.items() if k in names}
            tried[frozenset(names)] = trials.run(_cell(_completed(trials, values, (new, old))))
        return tried[frozenset(names)]

    subjects = differing(mix(()), mix(changed), ("--good", "--bad"))
    trials.narrow(subjects)
    symptoms = _symptoms(mix(changed), subjects)

    def shows(names: Sequence[str]) -> bool:
        # A mix that nobody ever installed can fail in ways of its own, which are no evidence.
        trial = mix(names)
        return trial.verdict(subjects) == "bad" and bool(_symptoms(trial, subjects) & symptoms)

    causes, rest = [], list(changed)
    while rest and shows(rest):
        causes.append(minimal(rest, shows))
        rest = [name for name in rest if name not in causes[-1]]
    culprits = min(causes, key=len)
    others = [cause for cause in causes if cause is not culprits]
    guilty = mix(culprits)
    trials.confirm([mix(()), guilty], subjects)
    undone = mix([name for name in changed if name not in culprits]).verdict(subjects)
    failure = guilty.breaks(subjects)[0]
    along = [n for n in changes(mix(()).packages, guilty.packages) if n not in culprits]
    forced = any(row.relaxed for row in guilty.rows)

    def described(names: Sequence[str]) -> str:
        return listed(change_text(name, changed[name]) for name in names)

    lines = [
        f"{'*' if n in culprits else ' '} {change_text(n, pair)}" for n, pair in changed.items()
    ]
    for flag, stack, values in (("--good", good, old), ("--bad", bad, new)):
        if stack.left_out:
            lines.append(f"Left out of {flag}, for want of a version: {listed(stack.left_out, 3)}.")
        if added := [f"{n} {v}" for n, v in values.items() if n not in {*stack.versions, *fixed}]:
            lines.append(f"Not in {flag}, so chosen by the solver: {listed(added)}.")
    lines += [f"Also enough to make it fail: {described(cause)}." for cause in others]
    if along:
        lines.append(f"The change brings {listed(along)} with it.")
    if forced:
        lines.append("Alone, the change goes against declared pins, which were lifted.")
    count = len({trial.cell for trial in tried.values()})
    lines.append(f"Ran {counted(count, 'environment')}; confirmed --good, and --good with *, anew.")
    if len(culprits) > 1:
        lines.append("None of the marked changes can be left out; not every other set was run.")
    sentence = (
        f"Of {counted(len(changed), 'change')}, {described(culprits)} "
        f"{'alone makes' if len(culprits) == 1 else 'together make'} {name_of(failure)} fail: "
        f"{failure.cause}."
    ) + {
        "good": " With only that undone, the bad environment passes.",
        "bad": " With only that undone, the bad environment still fails.",
        "untested": "",
    }[undone]
    fields = {
        "culprits": culprits,
        "changes": changed,
        "also_sufficient": others,
        "undone": undone,
        "cause": failure.cause,
        "environments": count,
        "cells": {"good": mix(()).cell.id, "bad": guilty.cell.id},
    }
    return Answer(fields, lines, sentence)


def _versions(stack: Stack, labels: bool) -> dict[str, str]:
    """PyPI has no 2.5.1+cu121, which is how torch prints its version."""
    return {n: v if labels else v.partition("+")[0] for n, v in stack.versions.items()}


def _unbound(trials: Trials, names: Collection[str]) -> Trials:
    """A mix of two environments need not obey declared pins, and only the case judges it."""
    matrix, relax = trials.matrix, tuple(sorted(filter(axes.is_package, names)))
    arguments = (*matrix.arguments, "--relax", ",".join(relax))
    return trials.of(
        replace(matrix, relax=relax, arguments=arguments, as_of=None, check_imports=False)
    )


def _cell(values: Values) -> Cell:
    return Cell.of({k: axes.exact(v) if axes.is_package(k) else v for k, v in values.items()})


def _completed(trials: Trials, values: Values, sides: Sequence[Values]) -> Values:
    """With what the packages and the cases need besides, at the version that a side has."""
    cell = _cell(values)
    try:
        solved = pinnable(trials.runner.locks(cell).extended(trials.needs(cell)))
    except Refused:
        # Its row will say why.
        return values
    if not sides:
        return {**values, **solved}
    known = {name: version for side in reversed(sides) for name, version in side.items()}
    added = {name: known[name] for name in solved if name not in values and name in known}
    return _completed(trials, {**values, **added}, sides) if added else values


def _symptoms(trial: Trial, subjects: Collection[CheckKey]) -> set[tuple[CheckKey, str]]:
    return {(row.check, cause_signature(row.cause)) for row in trial.breaks(subjects)}
