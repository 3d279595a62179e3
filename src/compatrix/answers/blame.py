"""Which of the changes between two environments turn good into bad?"""

from collections.abc import Collection, Sequence

from compatrix.answers.answer import Answer, Undecided, counted, listed
from compatrix.answers.ends import standard_between
from compatrix.answers.mixes import Mixes
from compatrix.answers.stacks import Stack
from compatrix.answers.trials import (
    Trial,
    Trials,
    Verdict,
    change_text,
    changes,
    name_of,
)
from compatrix.model.causes import cause_signature
from compatrix.model.keys import CheckKey
from compatrix_sdk._explain.shrinking import shrunk

_UNDONE = {
    Verdict.GOOD: " With only that undone, the bad environment passes.",
    Verdict.BAD: " With only that undone, the bad environment still fails.",
    Verdict.UNTESTED: "",
}


def blame(trials: Trials, good: Stack, bad: Stack) -> Answer:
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
    lines += mixes.notes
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
