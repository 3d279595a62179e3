"""From a cell, its checks and a description of the host to jobs. Nothing here does any I/O."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

from compatrix.model.case import Case
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.keys import ENV_KEY, CheckKey
from compatrix.model.outcome import Outcome
from compatrix.model.result import Result
from compatrix.model.route import Role, Step


@dataclass(frozen=True)
class Host:
    """What decides which jobs can run here."""

    platform: str
    has_gpu: bool = False
    #: The other platform whose cells run under an emulator.
    emulated: str | None = None
    solve_only: bool = False


@dataclass(frozen=True)
class StepCall:
    """One step, with all that it is given."""

    step: Step
    #: Its environment is this cell's lock, extended by these requirements.
    cell: Cell
    needs: tuple[str, ...] = ()
    case: Case | None = None
    loads_case: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    rtol: float | None = None
    atol: float | None = None
    #: Of the tests that a program finds, or the items that a listing does, only these are wanted.
    only_tests: tuple[str, ...] = ()

    # The plan leaves the rest empty, as it comes from what has run before.
    items: tuple[str, ...] | None = None
    #: The hash of the folder in which the listing left the items' values, if it did.
    pickled_items: str | None = None
    #: The hash of the folder that the step before left.
    received: str | None = None
    #: The reference step's hash of what the case computes.
    fingerprint: str | None = None

    @property
    def is_reusable(self) -> bool:
        """Nothing says which of its folder's files a command depends on, unless the user does."""
        if self.case and self.case.argv:
            return self.case.header.self_contained
        return self.step.reusable


@dataclass(frozen=True)
class Job:
    """One check in one cell."""

    cell: Cell
    #: None for the check of the cell's own environment.
    check: Check | None = None
    #: Steps that run first, in another environment, whose role is `other_role`.
    elsewhere: tuple[StepCall, ...] = ()
    other_role: Role | None = None
    #: Steps that run in the cell, and what they add to its lock.
    calls: tuple[StepCall, ...] = ()
    needs: tuple[str, ...] = ()
    #: The reference check that has to pass first. Every check also waits for the environment.
    after: CheckKey | None = None
    #: Its result, if that is known without running it.
    skip: Result | None = None
    #: Which of the cell's own checks it is, where it has no `check`.
    cell_check: CheckKey = ENV_KEY

    @property
    def key(self) -> CheckKey:
        return self.check.key if self.check else self.cell_check


def plan(cell: Cell, checks: Sequence[Check], host: Host) -> list[Job]:
    """The environment's job, and then one for each check that applies to the cell."""
    references = {}
    for check in checks:
        if check.is_reference:
            references[_case_key(check)] = check.key
    jobs = [Job(cell, skip=_not_run(_why_not_cell(cell, host)))]
    for check in checks:
        if check.applies_to(cell):
            after = None if check.is_reference else references.get(_case_key(check))
            jobs.append(_job(cell, check, after, host))
    return jobs


def _case_key(check: Check) -> CheckKey:
    return check.key._replace(route="")


def _job(cell: Cell, check: Check, after: CheckKey | None, host: Host) -> Job:
    needs = check.needs(cell.pins)
    own = [step for step in check.route.steps if not check.is_elsewhere(step)]
    others = [step for step in check.route.steps if check.is_elsewhere(step)]
    role = others[0].role if others else None
    other = check.cell_for(role, cell) if role else cell
    options = {**_opset(cell), **_opset(other), **check.options}

    def call(step: Step, where: Cell, its_needs: tuple[str, ...]) -> StepCall:
        header = check.case.header
        rtol = check.route.rtol if header.rtol is None else header.rtol
        atol = check.route.atol if header.atol is None else header.atol
        loads_case = check.loads_case(step)
        tests = check.only_items if check.case.argv else ()
        return StepCall(step, where, its_needs, check.case, loads_case, options, rtol, atol, tests)

    elsewhere = []
    if check.reference:
        # The same call whatever route and opset follow it, so that it runs once for them all.
        its_needs = check.needs_of(check.reference.steps, other.pins)
        for step in check.reference.steps:
            header = check.case.header
            elsewhere.append(
                StepCall(
                    step,
                    other,
                    its_needs,
                    check.case,
                    True,
                    check.options,
                    header.rtol,
                    header.atol,
                )
            )
    for step in others:
        elsewhere.append(call(step, other, check.needs_of(others, other.pins)))
    calls = tuple(call(step, cell, needs) for step in own)
    skip = _skip(check, cell, other, host)
    return Job(cell, check, tuple(elsewhere), role, calls, needs, after, skip)


def _opset(cell: Cell) -> dict[str, int]:
    return {"opset": int(cell.axes["opset"])} if "opset" in cell.axes else {}


def _skip(check: Check, cell: Cell, other: Cell, host: Host) -> Result | None:
    header = check.case.header
    for step in check.route.steps:
        where = other if check.is_elsewhere(step) else cell
        if check.loads_case(step) and where.axes["python"] in header.unfit_pythons:
            cause = f"the case needs Python {header.requires_python}"
            return Result(Outcome.CONFLICT, "solve", cause)
    for where in (cell, other):
        reason = _why_not_cell(where, host) or _why_not_check(check, where, host)
        if reason:
            return _not_run(reason, "run")
    return None


def _why_not_cell(cell: Cell, host: Host) -> str | None:
    platform = cell.axes["platform"]
    if platform not in (host.platform, host.emulated):
        return f"this machine is {host.platform}, not {platform}"
    if platform == host.emulated and cell.axes["source"] != "pypi":
        return "only PyPI cells can be emulated"
    return "solved, and not yet run" if host.solve_only else None


def _why_not_check(check: Check, cell: Cell, host: Host) -> str | None:
    emulated = cell.axes["platform"] == host.emulated
    if check.options.get("device") == "cuda":
        if emulated or not host.has_gpu:
            return "this machine has no CUDA device"
        # A script would raise "not compiled with CUDA", and that would count as a failure.
        if cell.axes["source"] == "conda-forge" and cell.axes["cuda"] in ("default", "cpu"):
            return "this cell has conda-forge's CPU builds; give the cuda axis a version"
        if cell.axes["cuda"] == "cpu" and check.case.needs_torch:
            return "this build of torch is for the CPU only"
    if emulated and check.route.question == "compile":
        return f"the emulator has no compiler for {host.emulated}"
    opset = _opset(cell).get("opset")
    if opset and check.options.get("opset", opset) != opset:
        return f"the case asks for opset {check.options['opset']}, and the axis for {opset}"
    return None


def _not_run(reason: str | None, stage: str = "solve") -> Result | None:
    return Result(Outcome.NOT_RUN, stage, reason) if reason else None
