"""Time and memory in two environments: in turns, in new processes, and alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from compatrix.answers.answer import Undecided
from compatrix.answers.compare.intervals import FEWEST_ROUNDS, Estimate, Shift, estimate
from compatrix.answers.trials import Trials
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.result import WHOLE, Result
from compatrix.model.route import Step
from compatrix.routes import upgrade
from compatrix.runner.context import RunContext
from compatrix.runner.execute.retry import RunMode
from compatrix.runner.plan import StepCall, plan

RUN, LOAD, COMPILE, MEMORY = "run_seconds", "load_seconds", "compile_seconds", "peak_bytes"
#: For each quantity, the absolute change below which no ratio matters.
_FLOORS = {RUN: 0.0, LOAD: 0.25, COMPILE: 1.0, MEMORY: 32.0 * 2**20}
#: Each further look at the numbers is another chance to be wrong, so there are few.
_ROUNDS_BETWEEN_LOOKS = 4
_ALONE = RunMode(isolated=True, alone=True)

Estimates = Mapping[str, Estimate]


@dataclass(frozen=True)
class Effort:
    #: The most rounds to take while noise hides the answer. Zero takes none.
    rounds: int = 24
    #: The share by which a time or the memory has to grow to count.
    margin: float = 0.1


def measure(trials: Trials, check: Check, old: Cell, new: Cell, effort: Effort) -> Estimates:
    """`check` is a case's `outputs` check, or its `inductor` one. Raises Undecided if it fails."""
    samples: tuple[list[Mapping[str, float]], ...] = ([], [])
    with trials.runner.context() as context:
        calls = _calls(context, check, old, new)
        # The first process on each side fills the caches of bytecode and of the disk.
        for call in calls:
            _run(context, call)
        while True:
            done = len(samples[0]) + 1
            trials.listener.working([f"timing {check.case.name}, round {done}"])
            # Each side goes first in every other round, so that a drift favours neither.
            for side in (0, 1) if done % 2 else (1, 0):
                samples[side].append(_run(context, calls[side]).metrics)
            is_last = done >= effort.rounds
            if done >= FEWEST_ROUNDS and (is_last or done % _ROUNDS_BETWEEN_LOOKS == 0):
                estimates = _estimates(samples[0], samples[1], effort.margin)
                if is_last or not _wants_more(estimates, effort.margin):
                    return estimates


def _calls(context: RunContext, check: Check, old: Cell, new: Cell) -> list[StepCall]:
    kind = check.case.kind
    outputs = Check(check.case, check.options, upgrade.outputs_route(kind), maker=old)
    record = plan(old, [outputs], context.host)[1].elsewhere[0]
    recorded = _passed(context.jobs.run_call(record))
    step = upgrade.timing_step(kind, compiled=check.route.question == "compile")
    return [_in_cell(record, check, step, cell, recorded.handover) for cell in (old, new)]


def _in_cell(
    call: StepCall, check: Check, step: Step, cell: Cell, received: str | None
) -> StepCall:
    needs = check.needs_of([step], cell.pins)
    return replace(call, step=step, cell=cell, needs=needs, received=received)


def _run(context: RunContext, call: StepCall) -> Result:
    return _passed(context.steps.run(call, _ALONE)[WHOLE])


def _passed(result: Result) -> Result:
    if not result.passed:
        raise Undecided(f"{result.outcome}: {result.cause}")
    return result


def _estimates(
    old: list[Mapping[str, float]], new: list[Mapping[str, float]], margin: float
) -> Estimates:
    estimates = {}
    for name, floor in _FLOORS.items():
        if name in old[0]:
            before, after = [one[name] for one in old], [one[name] for one in new]
            estimates[name] = estimate(before, after, margin, floor)
    return estimates


def _wants_more(estimates: Estimates, margin: float) -> bool:
    """Inference time is always pursued; the others only where they look like a regression."""
    for name, found in estimates.items():
        if found.shift is Shift.NOISY and (name == RUN or found.ratio > 1 + margin):
            return True
    return False
