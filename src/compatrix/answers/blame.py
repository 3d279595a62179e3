"""Which of the changes between two environments turn good into bad?"""

from compatrix.answers.answer import Answer, Undecided
from compatrix.answers.culprits import Search, break_lines
from compatrix.answers.ends import standard_between
from compatrix.answers.mixes import Mixes, between
from compatrix.answers.session import Session
from compatrix.answers.stacks import Stack
from compatrix.answers.trials import Trial, Verdict, change_text, changes, name_of
from compatrix.model.words import counted, listed

_UNDONE = {
    Verdict.GOOD: " With only that undone, what broke passes again.",
    Verdict.BAD: " With only that undone, some of what broke still fails.",
    Verdict.UNTESTED: "",
}


def blame(session: Session, good: Stack, bad: Stack, *, verbose: bool = False) -> Answer:
    mixes = between(session, good, bad)
    changed = mixes.changed
    if not changed:
        raise Undecided("the ends do not differ: both have the same version of every package")
    start, end = mixes.run_ends()
    standard = standard_between(start, end, ("--good", "--bad"))
    faults = mixes.grade([changed], standard)[0].faults
    mixes.require_steady_ends(standard)

    def answer() -> Answer:
        search = Search(mixes, standard, faults)
        search.find_every_cause()
        return _report(mixes, search, start, verbose)

    return session.search(answer)


def _report(mixes: Mixes, search: Search, start: Trial, verbose: bool) -> Answer:
    changed = mixes.changed
    breaks = sorted(search.breaks, key=lambda one: len(one.sets[0]))
    sets: dict[tuple[str, ...], None] = {}
    for one in breaks:
        sets |= dict.fromkeys(map(tuple, one.sets))
    culprits, *others = map(list, sets)
    rest = []
    for name in changed:
        if name not in culprits:
            rest.append(name)
    guilty, undone = (seen.grade for seen in search.look([culprits, rest]))
    mixes.relaxed.vouch([undone])

    lines = break_lines(breaks)
    blamed = set[str]().union(*sets)
    for name, pair in changed.items():
        if verbose and name not in blamed:
            lines.append(f"Not to blame: {change_text(name, pair)}")
    lines += mixes.notes
    along = []
    for name in changes(start.packages, guilty.trial.packages):
        if name in rest:
            along.append(name)
    if along:
        lines.append(f"The change brings {listed(along)} with it.")
    if any(row.relaxed for row in guilty.trial.rows):
        lines.append("Alone, the change goes against declared pins, which were lifted.")
    count = mixes.session.environments
    lines.append(f"Ran {counted(count, 'environment')}; confirmed the ends and the culprits anew.")
    if any(len(names) > 1 for names in sets):
        lines.append("Of changes that break together, none can be left out; not every set was run.")
    failure = breaks[0].fault.rows[0]
    verb = "alone makes" if len(culprits) == 1 else "together make"
    sentence = (
        f"Of {counted(len(changed), 'change')}, {mixes.described(culprits)} {verb} "
        f"{name_of(failure)} fail: {failure.cause}.{_UNDONE[undone.verdict]}"
    )
    if others:
        sentence += f" Also to blame: {listed(sorted(blamed.difference(culprits)) or others[0])}."
    fields = {
        "culprits": culprits,
        "breaks": [one.fields() for one in breaks],
        "changes": changed,
        "also_sufficient": others,
        "undone": undone.verdict,
        "cause": failure.cause,
        "environments": count,
        "cells": {"good": start.cell.id, "bad": guilty.trial.cell.id},
    }
    return Answer(fields, lines, sentence)
