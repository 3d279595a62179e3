"""Runs the steps that a route's explainer asks for."""

import json
from dataclasses import replace

from compatrix.errors import MachineError
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.keys import item_of
from compatrix.model.outcome import Outcome
from compatrix.model.result import WHOLE, Result
from compatrix.model.route import Finding, Step
from compatrix.model.row import Row
from compatrix.routes.made_graph import WRITE_GRAPH
from compatrix.runner.context import RunContext
from compatrix.runner.execute.jobs import with_pickled_items
from compatrix.runner.execute.launcher import handovers
from compatrix.runner.execute.retry import RunMode
from compatrix.runner.plan import plan
from compatrix_sdk.job import item_folder

# A search runs the case many times.
_PATIENCE = 5


class Laboratory:
    """The `Experiments` for one failing row. Each step runs anew, with all of the memory."""

    def __init__(self, context: RunContext, cell: Cell, check: Check, row: Row) -> None:
        self.row = row
        self.route = check.route
        self._context = context
        self._check = check
        self._job = plan(cell, [check], context.host)[1]
        self._item = item_of(row.case)
        if check.case.header.pickle_items:
            self._job = with_pickled_items(self._job, context.jobs.list_items(self._job))
        # The failure shows with the speed-ups too, if its route has them.
        isolated = not all(step.reusable for step in check.route.steps)
        self._mode = RunMode(isolated, alone=True, reuses=False)

    def run(self, step: Step, received: str | None = None, **settings: object) -> Result:
        check, job = self._check, self._job
        if received is None and WRITE_GRAPH in check.route.steps and step != WRITE_GRAPH:
            received = self.run(WRITE_GRAPH).handover
            step = replace(step, loads_case=False)
        call = job.elsewhere[-1] if check.is_elsewhere(step) else job.calls[0]
        header = replace(check.case.header, timeout=check.case.header.timeout * _PATIENCE)
        call = replace(
            call,
            step=step,
            needs=tuple(sorted({*call.needs, *check.needs_of([step], call.cell.pins)})),
            case=replace(check.case, header=header),
            loads_case=check.loads_case(step),
            options={**call.options, "explain": settings} if settings else call.options,
            items=(self._item,) if self._item else None,
            received=received,
        )
        results = self._context.steps.run(call, self._mode)
        result = results[self._item] if results[WHOLE].passed else results[WHOLE]
        if result.outcome is Outcome.ERROR:
            raise MachineError(result.cause or "the probe failed", result.log)
        return result

    def find(self, step: Step, received: str | None = None, **settings: object) -> Finding:
        result = self.run(step, received, **settings)
        if not result.passed or not result.handover:
            return {"where": None, "text": f"the search ended early: {result.cause}"}
        folder = handovers() / result.handover
        if self._item:
            folder /= item_folder(self._item)
        finding: Finding = json.loads((folder / "finding.json").read_bytes())
        if (folder / "case.py").exists():
            finding["folder"] = folder
        return finding
