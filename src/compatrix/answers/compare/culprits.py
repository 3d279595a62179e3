"""For each regression, the packages to blame among those that moved."""

from collections.abc import Sequence

from compatrix.answers.answer import Undecided
from compatrix.answers.blame import blame
from compatrix.answers.compare.entries import REGRESSIONS, Entry, Side, Status
from compatrix.answers.compare.intervals import Shift
from compatrix.answers.compare.timing import Effort, measure
from compatrix.answers.mixes import Mixes
from compatrix.answers.stacks import Stack
from compatrix.model.check import with_references
from compatrix_sdk._explain.shrinking import shrunk


def find_culprits(mixes: Mixes, entries: Sequence[Entry], effort: Effort) -> list[str]:
    """Fills in each entry's `culprits`, and returns a note for each search that had no answer."""
    regressions = [entry for entry in entries if entry.status in REGRESSIONS]
    if len(mixes.changed) == 1:
        for entry in regressions:
            entry.culprits = list(mixes.changed)
        return []
    # With every version that the two were run on, so that each search has the same ends.
    old, new = mixes.old, mixes.new
    notes = []
    for group in _by_cause(regressions):
        first = group[0]
        mixes.trials.listener.note(f"looking for the package behind {first.title}")
        try:
            if first.status in (Status.SLOWER, Status.LARGER):
                names = _of_growth(mixes, first, effort)
            elif first.saved_by is Side.NEW:
                names = _of_failure(mixes, first, good=new, bad=old)
            else:
                names = _of_failure(mixes, first, good=old, bad=new)
        except Undecided as error:
            notes.append(f"No package could be blamed for {first.title}: {error}")
            continue
        for entry in group:
            entry.culprits = names
    return notes


def _by_cause(entries: Sequence[Entry]) -> list[list[Entry]]:
    """One search serves the checks of a case that fail in the very same words."""
    groups: dict[object, list[Entry]] = {}
    for entry in entries:
        key = (entry.check.case.name, entry.saved_by is Side.NEW, entry.cause or entry.title)
        groups.setdefault(key, []).append(entry)
    return list(groups.values())


def _of_failure(mixes: Mixes, entry: Entry, good: Stack, bad: Stack) -> list[str]:
    checks = [entry.check]
    if not entry.check.maker:
        checks = with_references({entry.check.key}, mixes.trials.checks)
    fields = blame(mixes.trials.of(mixes.trials.matrix, checks), good, bad).fields
    names = list(fields["culprits"])
    for others in fields["also_sufficient"]:
        names += others
    return names


def _of_growth(mixes: Mixes, entry: Entry, effort: Effort) -> list[str]:
    old = mixes.run([]).cell

    def shows(names: Sequence[str]) -> bool:
        try:
            found = measure(mixes.trials, entry.check, old, mixes.run(names).cell, effort)
        except Undecided:
            return False
        return any(found[quantity].shift is Shift.MORE for quantity in entry.grown)

    names = shrunk(list(mixes.changed), shows)
    if len(names) == len(mixes.changed):
        raise Undecided("no part of the changes shows it beyond the noise")
    return names
