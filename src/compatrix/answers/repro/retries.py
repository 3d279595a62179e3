"""Running a report's script, and again on other stacks that the reporter may have had."""

import re
from collections.abc import Sequence
from dataclasses import replace

from compatrix.answers.answer import listed
from compatrix.answers.repro.experiments import Comparison, compare, find_regression
from compatrix.answers.repro.plan import Plan
from compatrix.answers.repro.runs import Run, Seen
from compatrix.answers.trials import Trials, require_same, stack_text
from compatrix.model.cell import Cell

#: `onnx.helper` stamps a model with onnx's own versions, which ONNX Runtime may not know yet.
_TOO_NEW = re.compile(r"Unsupported model IR version|Opset \d+ is under development")
#: How often a quick script that draws random numbers is run again before it is called fixed.
_DRAWS = 6
_QUICK_SECONDS = 10


def try_stacks(trials: Trials, plan: Plan) -> tuple[Plan, Comparison]:
    """The runs that say the most, and the plan with their stacks."""
    cells = trials.runner.resolver.cells()
    comparison = _run(trials, [cells[0], cells[-1]], plan)
    plan, comparison = _with_earlier_onnx(trials, plan, comparison)
    if comparison.old.seen == Seen.UNRUN and comparison.new.seen != Seen.UNRUN:
        plan, comparison = _with_a_near_stack(trials, plan, comparison)
    if comparison.old.seen == Seen.PASSES and Seen.BUG not in comparison.seen:
        plan, comparison = _with_optional_packages(trials, plan, comparison)
    if Seen.BUG not in comparison.seen and comparison.new.seen != Seen.UNRUN:
        plan, comparison = _with_another_release(trials, plan, comparison)
    if comparison.seen == (Seen.BUG, Seen.PASSES):
        plan, comparison = _with_more_draws(trials, plan, comparison)
    if Seen.BUG in comparison.seen and Seen.PASSES in comparison.seen:
        _confirm(trials, plan, comparison)
    return plan, comparison


def _run(trials: Trials, cells: Sequence[Cell], plan: Plan, *, anew: bool = False) -> Comparison:
    # One after the other, since a bug may depend on the machine's load.
    ran = [trials.run_all([cell], anew=anew)[0] for cell in cells]
    return compare(ran, plan, trials.checks[0].case.header)


def _noted(plan: Plan, note: str) -> Plan:
    return replace(plan, notes=[*plan.notes, note])


def _is_too_new(run: Run) -> bool:
    return run.seen != Seen.BUG and bool(_TOO_NEW.search(run.row.log))


def _with_earlier_onnx(
    trials: Trials, plan: Plan, comparison: Comparison
) -> tuple[Plan, Comparison]:
    """With an onnx whose models ONNX Runtime takes, on each stack where it refused the script's."""
    old, new, stack = comparison.old.trial.cell, comparison.new.trial.cell, plan.stack
    for version in stack.onnx_before_reported:
        if _is_too_new(comparison.old):
            stack = stack.corrected({"onnx": version}, "ONNX Runtime refuses a later one's models")
            old = Cell.of({**old.axes, "onnx": version})
            comparison = _run(trials, [old, new], plan)
    for version in stack.onnx_before_today:
        if _is_too_new(comparison.new):
            stack = replace(stack, today=stack.today | {"onnx": version})
            new = Cell.of({**new.axes, "onnx": version})
            comparison = _run(trials, [old, new], plan)
    return replace(plan, stack=stack), comparison


def _with_a_near_stack(
    trials: Trials, plan: Plan, comparison: Comparison
) -> tuple[Plan, Comparison]:
    """Where the reporter's stack cannot be installed: the first near one that shows the symptom."""
    old, new = comparison.old.trial.cell, comparison.new.trial.cell
    for values in plan.stack.near:
        stack = plan.stack.corrected(values, "the reporter's stack cannot be installed")
        tried = _noted(replace(plan, stack=stack), f"The reporter's stack: {comparison.old.cause}.")
        again = _run(trials, [Cell.of({**old.axes, **values}), new], tried)
        if _shows_the_reported(again):
            return tried, again
        if again.old.seen != Seen.UNRUN:
            note = f"The bug does not show with the near {stack_text(again.old.trial)}."
            return _noted(plan, note), comparison
    return plan, comparison


def _shows_the_reported(comparison: Comparison) -> bool:
    """Another stack than the reporter's may fail for other reasons, which do not count."""
    symptom = comparison.symptom
    return comparison.old.seen == Seen.BUG and symptom is not None and symptom.is_quoted


def _with_optional_packages(
    trials: Trials, plan: Plan, comparison: Comparison
) -> tuple[Plan, Comparison]:
    """The plan and the runs with those packages, if the bug shows then."""
    old, new, stack = comparison.old.trial, comparison.new.trial, plan.stack
    added = {name: value for name, value in stack.optional.items() if name not in old.packages}
    if not added:
        return plan, comparison
    for_today = dict.fromkeys(added, "auto")
    cells = [Cell.of({**old.cell.axes, **added}), Cell.of({**new.cell.axes, **for_today})]
    again = _run(trials, cells, plan)
    if Seen.BUG not in again.seen:
        return _noted(plan, f"It was tried with {listed(added)} too."), comparison
    stack = stack.corrected(added, "the bug shows only with it installed")
    plan = replace(plan, stack=replace(stack, today=stack.today | for_today))
    note = f"The bug shows only with {listed(added)} installed, which the script does not import."
    return _noted(plan, note), again


def _with_another_release(
    trials: Trials, plan: Plan, comparison: Comparison
) -> tuple[Plan, Comparison]:
    """The plan and the runs with the first other release that shows the report's symptom."""
    old, new, stack = comparison.old.trial.cell, comparison.new.trial.cell, plan.stack
    if comparison.old.lacks_something or comparison.old.timed_out:
        return plan, comparison
    for other in stack.others:
        if old.axes.get(other.name) != stack.reported[other.name]:
            # The user has corrected the matrix.
            break
        tried = replace(plan, stack=stack.corrected(other.axes, "the bug shows with this release"))
        again = _run(trials, [Cell.of({**old.axes, **other.axes}), new], tried)
        if _shows_the_reported(again):
            return tried, again
        symptom = find_regression(comparison, again.old, plan)
        if symptom:
            plan = replace(_noted(plan, f"With {other} it prints another value."), symptom=symptom)
            return plan, _run(trials, [old, new], plan)
        plan = _noted(plan, f"It was tried with {other} too.")
    return plan, comparison


def _confirm(trials: Trials, plan: Plan, first: Comparison) -> None:
    """A difference between the stacks must show again in new processes."""
    second = _run(trials, [first.old.trial.cell, first.new.trial.cell], plan, anew=True)
    for before, after in ((first.old, second.old), (first.new, second.new)):
        require_same(before.seen, after.seen, before.trial, after.trial)


def _with_more_draws(trials: Trials, plan: Plan, comparison: Comparison) -> tuple[Plan, Comparison]:
    """The runs in which today's stack shows the bug after all, if chance has hidden it so far."""
    old, new = comparison.old, comparison.new
    # sympy shuffles the order in which it asks about assumptions.
    draws = plan.script.is_random or "sympy" in plan.script.modules
    if not draws or new.row.seconds > _QUICK_SECONDS:
        return plan, comparison
    for _ in range(_DRAWS):
        (trial,) = trials.run_all([new.trial.cell], anew=True)
        again = compare([old.trial, trial], plan, trials.checks[0].case.header)
        if again.new.seen == Seen.BUG:
            return _noted(plan, "With today's stack the bug shows only in some runs."), again
    return plan, comparison
