"""Runs a comparison: each environment alone, then across the two, then timed, then blamed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from compatrix.answers import linking
from compatrix.answers.answer import Undecided
from compatrix.answers.compare.additions import with_needed_additions
from compatrix.answers.compare.culprits import find_culprits
from compatrix.answers.compare.entries import REGRESSIONS, Entry, Side, Status, crossed, paired
from compatrix.answers.compare.other_lists import changes_in_other_lists, skips_for_other_lists
from compatrix.answers.compare.staleness import why_stale
from compatrix.answers.compare.timing import Effort, measure
from compatrix.answers.compare.unfit import skipped_in_both, why_unfit
from compatrix.answers.compare.untested import untested_changes, untested_users
from compatrix.answers.culprits import Break
from compatrix.answers.grading import Standard, grade
from compatrix.answers.mixes import Mixes, between
from compatrix.answers.session import Session
from compatrix.answers.solving import Uninstallable
from compatrix.answers.stacks import Stack
from compatrix.answers.trials import Trial, Trials, changes
from compatrix.config.by_name.names import companion
from compatrix.config.checks import checks_of
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.keys import ENV_KEY, LINK_KEY, CheckKey
from compatrix.model.outcome import Outcome
from compatrix.routes import registry, upgrade

#: Off by default in a run, but whether saved files still load is half of an upgrade.
_SAVED_FORMATS = ("state-dict", "torchscript", "pt2")


@dataclass(frozen=True)
class Comparison:
    entries: Sequence[Entry]
    #: Each package that moved, with its old and its new version.
    changes: dict[str, list[str | None]]
    notes: Sequence[str]
    #: Why the new environment's own pins do not hold together, if they do not.
    clash: str = ""
    #: Why the checks cannot vouch for the new environment, whatever they did.
    doubts: Sequence[str] = ()
    breaks: Sequence[Break] = ()
    #: Why the new environment's binaries do not link, where the old one's did.
    unlinked: str = ""
    #: The cards and systems that it gives up.
    drops: Mapping[str, Any] = field(default_factory=dict)
    #: The platform and the Python, which a lock may have several of.
    setting: str = ""

    @property
    def verdict(self) -> Status:
        if self.clash or self.unlinked:
            return Status.BROKEN
        found = {entry.status for entry in self.entries}
        for status in (*REGRESSIONS, Status.UNDECIDED):
            if status in found:
                return status
        if self.doubts:
            return Status.UNDECIDED
        return Status.SAME

    @property
    def culprits(self) -> list[str]:
        blamed = set()
        for entry in self.entries:
            blamed.update(entry.culprits)
        for one in self.breaks:
            if LINK_KEY in one.fault.checks:
                blamed.update(one.culprits)
        return sorted(blamed)


def with_saved_formats(trials: Trials) -> list[Check]:
    """Its checks, and for each model that names no routes, those that save and load it."""
    checks = {check.key: check for check in trials.checks}
    models = set()
    for key, one in checks.items():
        if one.case.kind == "model":
            models.add(key._replace(route=""))
    if models and not trials.matrix.routes:
        for check in checks_of(replace(trials.matrix, routes=_SAVED_FORMATS)):
            if check.key._replace(route="") in models:
                checks.setdefault(check.key, check)
    return list(checks.values())


def compare(
    session: Session,
    old: Stack,
    new: Stack,
    effort: Effort,
    *,
    time_compiled: bool = False,
    allow_untested: bool = False,
) -> Comparison:
    try:
        mixes = between(session, old, new)
    except Uninstallable as error:
        if error.stack.name == old.name:
            raise
        return Comparison([], changes(old.versions, new.versions), [], str(error))
    changed, trials = mixes.changed, mixes.session.trials
    doubts = list(filter(None, [why_stale(new), mixes.doubt]))
    untested = [untested_changes(old, new, mixes), changes_in_other_lists(old, new, mixes)]
    mixes = with_needed_additions(mixes)
    notes = mixes.notes
    if changed:
        before, after = mixes.run_ends()
        skipped = skipped_in_both(before, after)
        untested.append(untested_users(old, new, mixes, skipped))
        untested.append(skips_for_other_lists(new, mixes, skipped))
        doubts += filter(None, [why_unfit(new, before, after)])
    for text in filter(None, untested):
        if allow_untested:
            notes.append(f"{text}.")
        else:
            doubts.append(f"{text}. To approve it anyway, give --allow-untested")
    setting = f"{new.axes['platform']} with Python {new.axes['python']}"
    if not changed:
        return Comparison([], {}, notes, doubts=doubts, setting=setting)
    notes += old_clash(mixes, before)
    if not after.passed:
        doubts.append(f"no check passes in {new.name}")
    entries = paired({check.key: check for check in trials.checks}, before, after)
    entries += _across(mixes.session, entries, before, after)
    for entry in entries:
        if effort.rounds and _is_timed(entry, time_compiled):
            trials.listener.note(f"timing {entry.title}, in turns")
            try:
                entry.take(measure(trials, entry.check, before.cell, after.cell, effort))
            except Undecided as error:
                notes.append(f"{entry.title} could not be timed: {error}")
                if entry.status is Status.SAME:
                    entry.status, entry.cause = Status.UNDECIDED, f"it could not be timed: {error}"
    unlinked = _unlinked(new.name, before, after)
    breaks = find_culprits(mixes, entries, effort, notes, is_unlinked=bool(unlinked))
    notes += linking.notes(before, after)
    for name in sorted({e.check.case.name for e in entries if e.row.inputs == "generated"}):
        notes.append(
            f"The inputs of {name} were made up, and may hide a change; "
            f"save real ones as {companion(name, 'inputs')}."
        )
    for entry in entries:
        is_same = entry.row.route == upgrade.OUTPUTS and entry.status is not Status.CHANGED
        if is_same and "rounding" in entry.row.metrics:
            moved = f"{entry.row.metrics['rounding']:.3g}"
            notes.append(f"Rounding alone moves the outputs of {entry.row.label} by up to {moved}.")
    entries.sort(key=lambda entry: (entry.row.label, entry.saved_by is not None))
    clash = _new_clash(new.name, before, after)
    drops = linking.dropped(before, after)
    return Comparison(entries, changed, notes, clash, doubts, breaks, unlinked, drops, setting)


def _unlinked(name: str, before: Trial, after: Trial) -> str:
    for row in grade(after, Standard(before).narrowed([LINK_KEY])).failures:
        if row.check == LINK_KEY:
            return f"in {name}, {row.cause}"
    return ""


def old_clash(mixes: Mixes, before: Trial) -> list[str]:
    """A note, if the old environment's own pins do not hold together."""
    row = before.by_check[ENV_KEY]
    if row.failed:
        return [f"{mixes.old.name} is not sound as it is: {row.cause}"]
    return []


def _new_clash(name: str, before: Trial, after: Trial) -> str:
    """Why the new environment cannot be installed, or breaks a declared pin that the old kept."""
    if after.refusal and not before.refusal:
        return f"{name} cannot be installed: {after.refusal}"
    faults = grade(after, Standard(before).narrowed([ENV_KEY])).faults
    if faults:
        return f"{name} cannot be installed as it is: {faults[0].cause}"
    return ""


def outputs_check(check: Check, old: Cell) -> Check | None:
    """The one that holds a case's outputs to those in `old`, given its reference check."""
    if check.is_reference and check.case.kind in upgrade.KINDS_WITH_OUTPUTS:
        return replace(check, route=upgrade.outputs_route(check.case.kind), maker=old)
    return None


def _across(session: Session, entries: Sequence[Entry], old: Trial, new: Trial) -> list[Entry]:
    """Outputs on the same weights and inputs, and each side's files in the other."""
    outputs: dict[CheckKey, Check] = {}
    forward: dict[CheckKey, Check] = {}
    backward: dict[CheckKey, Check] = {}
    for entry in entries:
        check = entry.check
        in_both = entry.old == entry.new == Outcome.PASS
        held_to_old = outputs_check(check, old.cell) if in_both else None
        if held_to_old:
            outputs[check.key] = held_to_old
        if check.route.uses_maker and entry.old == Outcome.PASS:
            forward[check.key] = replace(check, maker=old.cell)
        if check.route.uses_maker and in_both:
            backward[check.key] = replace(check, maker=new.cell)
    found = _run_in(session, new.cell, list(outputs.values()), None)
    found = [entry for entry in found if not upgrade.compared_nothing(entry.row)]
    found += _run_in(session, new.cell, list(forward.values()), Side.OLD)
    found += _run_in(session, old.cell, list(backward.values()), Side.NEW)
    unsaid = []
    for entry in found:
        if not _repeats(entry, new if entry.saved_by is Side.NEW else old):
            unsaid.append(entry)
    return unsaid


def _repeats(entry: Entry, maker: Trial) -> bool:
    """An item that does not pass in its maker has an entry that says so already."""
    key = entry.row.check
    if entry.row.blocked_by is None or key == key.whole:
        return False
    route = entry.row.route if entry.saved_by else registry.of_kind(entry.check.case.kind)[0].name
    return key._replace(route=route, made_with="") not in maker.passed


def _run_in(
    session: Session, cell: Cell, checks: list[Check], saved_by: Side | None
) -> list[Entry]:
    if not checks:
        return []
    by_key = {check.key: check for check in checks}
    rows = session.of(session.matrix, checks).run([cell])[0].by_subject
    return [crossed(by_key[key.whole], row, saved_by) for key, row in rows.items()]


def _is_timed(entry: Entry, time_compiled: bool) -> bool:
    if entry.check.case.has_items or entry.status not in (Status.SAME, Status.CHANGED):
        return False
    if entry.check.case.kind not in upgrade.KINDS:
        return False
    route = entry.check.route.name
    return route == upgrade.OUTPUTS or (time_compiled and route == "inductor")
