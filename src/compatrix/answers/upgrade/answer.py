"""What to take, what to hold back, and why."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.version import Version

from compatrix.answers import linking
from compatrix.answers.answer import Answer, Undecided
from compatrix.answers.compare.comparison import old_clash, outputs_check
from compatrix.answers.culprits import Break, break_lines
from compatrix.answers.grading import Standard, flaws
from compatrix.answers.mixes import for_whole_stacks, untested
from compatrix.answers.session import OutOfTime, Session
from compatrix.answers.stacks import Stack
from compatrix.answers.trials import Trial, change_text
from compatrix.answers.upgrade.candidates import Candidate, Candidates, Forks, Solution, Tool
from compatrix.answers.upgrade.holding import Holding
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.names import requirement_name
from compatrix.model.words import counted, listed
from compatrix.sources.protocol import Refused

_NOT_SEARCHED = "The search ended before it found the cause of this"


@dataclass(frozen=True)
class Wishes:
    #: Constraints that every candidate is under.
    holds: Sequence[str] = ()
    #: Whether the session has a budget.
    is_hurried: bool = False
    verbose: bool = False
    forks: Forks = field(default_factory=Forks)


def upgrade(
    session: Session, tool: Tool, old: Stack, wishes: Wishes
) -> tuple[Answer, Solution | None]:
    """Also the solution that it recommends, if that changes anything. `old` is solved."""
    session = for_whole_stacks(session)
    candidates = Candidates(session, tool, old, wishes.holds, wishes.forks)
    old_cell = candidates.old.cell_in(session.matrix)
    checks = _with_crossings(session.trials.checks, old_cell)
    candidates.session = session = session.of(session.matrix, checks)
    try:
        session.say("Solving for the upgrade")
        newest = candidates.under([])
        if not newest.mixes.changed and not newest.mixes.doubt:
            return _same(session, newest), None
        before = newest.mixes.run_ends()[0]
        _require_witness(old, before)
    except (Undecided, Refused) as error:
        return undecided(session, error), None

    notes = _of_old(newest, before)
    standard = Standard(before, stays_green=True)
    holding = Holding(candidates, standard, is_hurried=wishes.is_hurried)
    try:
        holding.run()
    except (Undecided, Refused) as error:
        if not holding.best:
            return undecided(session, error, holding.breaks, notes), None
        holding.refuted = {}
        reason = "The time ran out" if isinstance(error, OutOfTime) else f"It stopped: {error}"
        notes.append(f"{reason}. What is held back may be able to go further.")
    assert holding.best
    best = holding.best.candidate
    if best.mixes.doubt:
        return undecided(session, Undecided(best.mixes.doubt), holding.breaks), None
    notes += linking.notes(before, holding.best.grade.trial)
    return _verified(session, tool, wishes, holding, notes), best.solution


def _with_crossings(checks: Sequence[Check], old: Cell) -> list[Check]:
    """Outputs are held to the old environment's, and the files that it saved have to load."""
    every = list(checks)
    for check in checks:
        outputs = outputs_check(check, old)
        if outputs:
            every.append(outputs)
        if check.route.uses_maker:
            every.append(replace(check, maker=old))
    return every


def _require_witness(old: Stack, before: Trial) -> None:
    if before.refusal:
        raise Undecided(f"{old.name} cannot be installed: {before.refusal}")
    if not before.passed:
        raise Undecided(f"nothing passes in {old.name}, before any upgrade: {flaws(before).why}")
    before.require_all_reached()


def _of_old(newest: Candidate, before: Trial) -> list[str]:
    """What the old environment leaves without a witness."""
    notes = old_clash(newest.mixes, before)
    failing = [row for row in before.failures if row.case]
    if failing:
        names = listed(dict.fromkeys(row.label for row in failing), 3)
        notes.append(f"Left out, as they fail before the upgrade too: {names}.")
    return notes


def _same(session: Session, newest: Candidate) -> Answer:
    fields = _fields(session, "same", [])
    fields |= {"packages": dict(newest.mixes.old.versions), "constraints": newest.constraints}
    return Answer(fields, _untested(newest), "same: there is nothing newer to take.")


def _verified(
    session: Session, tool: Tool, wishes: Wishes, holding: Holding, notes: Sequence[str]
) -> Answer:
    assert holding.best
    candidate, trial = holding.best.candidate, holding.best.grade.trial
    changed, versions = candidate.mixes.changed, candidate.mixes.new.versions
    limits = candidate.constraints[len(wishes.holds) :]
    commands = tool.commands(candidate.constraints, candidate.solution)

    lines = break_lines(holding.breaks, _NOT_SEARCHED)
    if lines:
        lines.append("")
    for text in limits:
        name = requirement_name(text)
        line = f"Hold {text}: takes {versions.get(name, 'none')}"
        if name in holding.refuted:
            line += f", as {_reason(text, holding.refuted[name])}"
        lines.append(line)
    if wishes.verbose:
        lines += [f"Take {change_text(name, pair)}" for name, pair in changed.items()]
    lines += [*notes, *candidate.mixes.notes, *_untested(candidate)]
    if commands:
        lines += ["", *(f"    {command}" for command in commands)]
    elif changed and candidate.solution.text:
        lines.append("No command that was tried locks to this; --write does.")

    verdict = "held-back" if limits else "upgraded"
    fields = _fields(session, verdict, holding.breaks)
    fields |= {
        "packages": trial.packages,
        "constraints": list(candidate.constraints),
        "changes": changed,
        "commands": commands,
        "needs": linking.needs_of(trial),
    }
    passed = sum(1 for key in trial.passed if not key.made_with)
    sentence = f"{verdict}: {counted(len(changed), 'package')} can change"
    if limits:
        sentence += f", under {listed(candidate.constraints)}"
    sentence += (
        f". Nothing got worse, with {counted(passed, 'check')} passing; "
        f"it took {counted(session.environments, 'environment')}."
    )
    return Answer(fields, lines, sentence)


def _reason(limit: str, refuted: Version) -> str:
    (bound,) = Requirement(limit).specifier
    if bound.operator == "==" or Version(bound.version) == refuted:
        return f"{refuted} does not work"
    return f"{bound.version} does not solve with the rest, and {refuted} does not work"


def undecided(
    session: Session,
    error: Undecided | Refused,
    breaks: Sequence[Break] = (),
    notes: Sequence[str] = (),
) -> Answer:
    why = f"the upgrade does not solve: {error.cause}" if isinstance(error, Refused) else str(error)
    if isinstance(error, OutOfTime):
        lines = break_lines(breaks, _NOT_SEARCHED)
    else:
        lines = break_lines(breaks)
    fields, lines = _fields(session, "undecided", breaks), [*lines, *notes]
    return Answer(fields, lines, f"undecided: {why.rstrip('.')}.", status=1)


def _fields(session: Session, verdict: str, breaks: Sequence[Break]) -> dict[str, object]:
    return {
        "verdict": verdict,
        "packages": None,
        "constraints": [],
        "breaks": [one.fields() for one in breaks],
        "environments": session.environments,
        "whole_runs": session.whole_runs,
        "changes": {},
        "commands": [],
        "needs": None,
    }


def _untested(candidate: Candidate) -> list[str]:
    return untested(candidate.mixes.old, candidate.solution.stack, candidate.mixes.new.packages)
