"""For each regression, the packages to blame among those that moved."""

from collections.abc import Sequence

from compatrix.answers.answer import Undecided
from compatrix.answers.compare.entries import Entry, Side, Status
from compatrix.answers.compare.intervals import Shift
from compatrix.answers.compare.timing import Effort, measure
from compatrix.answers.culprits import Break, Search
from compatrix.answers.grading import Standard, grade
from compatrix.answers.mixes import Mixes
from compatrix.model.check import Check
from compatrix_sdk._explain.shrinking import shrunk


def find_culprits(
    mixes: Mixes, entries: Sequence[Entry], effort: Effort, notes: list[str], *, is_unlinked: bool
) -> list[Break]:
    """Fills in each entry's `culprits`, and adds a note for each search that has no answer."""
    failing = []
    for entry in entries:
        if entry.status in (Status.BROKEN, Status.CHANGED):
            failing.append(entry)
    breaks = []
    if failing or is_unlinked:
        breaks = _of_failures(mixes, notes)
    forward, backward = _crossing(failing)
    if forward:
        breaks += _of_failures(mixes.on(forward), notes)
    if backward:
        breaks += _of_failures(mixes.on(backward).backwards(), notes)
    blamed = {}
    for one in breaks:
        keys = [*one.fault.checks, *(row.check for row in one.fault.rows)]
        blamed.update(dict.fromkeys(keys, one.culprits))
    for entry in failing:
        entry.culprits = blamed.get(entry.row.check, [])
    for entry in entries:
        if entry.status in (Status.SLOWER, Status.LARGER):
            try:
                entry.culprits = _of_growth(mixes, entry, effort)
            except Undecided as error:
                notes.append(f"No package could be blamed for {entry.title}: {error}")
    return breaks


def _crossing(entries: Sequence[Entry]) -> tuple[list[Check], list[Check]]:
    """The checks of what the old environment made, and of what the new one did."""
    forward, backward = {}, {}
    for entry in entries:
        if entry.saved_by is Side.NEW:
            backward[entry.check.key] = entry.check
        elif entry.check.maker:
            forward[entry.check.key] = entry.check
    return list(forward.values()), list(backward.values())


def _of_failures(mixes: Mixes, notes: list[str]) -> list[Break]:
    before, after = mixes.run_ends()
    found = grade(after, Standard(before))
    faults = found.faults
    if not faults:
        return []
    standard = Standard(before).narrowed(found.failing)

    def breaks() -> list[Break]:
        search = Search(mixes, standard, faults)
        search.find_every_cause()
        return search.breaks

    try:
        mixes.require_steady_ends(standard)
        return mixes.session.search(breaks)
    except Undecided as error:
        notes.append(f"No package could be blamed: {error}")
        return [Break(fault, mixes) for fault in faults]


def _of_growth(mixes: Mixes, entry: Entry, effort: Effort) -> list[str]:
    if len(mixes.changed) == 1:
        return list(mixes.changed)
    mixes.session.say(f"Looking for the package that makes {entry.title} {entry.status}")
    trials = mixes.relaxed.trials

    def shows(names: Sequence[str]) -> bool:
        try:
            found = measure(trials, entry.check, mixes.cell([]), mixes.cell(names), effort)
        except Undecided:
            return False
        return any(found[quantity].shift is Shift.MORE for quantity in entry.grown)

    names = shrunk(list(mixes.changed), shows)
    if len(names) == len(mixes.changed):
        raise Undecided("no part of the changes shows it beyond the noise")
    return names
