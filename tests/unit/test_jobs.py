"""What one job may take over from another."""

from pathlib import Path

from compatrix.model.case import Case, Header
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.outcome import Outcome
from compatrix.model.result import WHOLE, Result
from compatrix.model.route import Route, Step
from compatrix.runner.execute.jobs import JobRunner
from compatrix.runner.execute.retry import RetryPolicy
from compatrix.runner.plan import Host, plan


class ItemsAreTheNeeds:
    """A case that lists what is installed beside it."""

    def __init__(self):
        self.listings = 0

    def run(self, call, mode):
        if call.items is None:
            self.listings += 1
            return {WHOLE: Result(Outcome.PASS, listed=call.needs)}
        return dict.fromkeys([WHOLE, *call.items], Result(Outcome.PASS))


def test_only_routes_with_the_same_needs_share_a_listing():
    case = Case("case", "items", Path("case.py"), Header(pickle_items=True), functions=("items",))
    cell = Cell.of({"python": "3.11", "platform": "linux-64", "source": "pypi", "cuda": "cpu"})
    checks = []
    for name, need in (("first", "a"), ("second", "b"), ("third", "a")):
        checks.append(Check(case, {}, Route(name, "items", [Step("step.py", [need])])))
    steps = ItemsAreTheNeeds()
    runner = JobRunner(steps, RetryPolicy(), threads=1)
    found = [list(runner.run(job)) for job in plan(cell, checks, Host("linux-64"))[1:]]
    assert found == [[WHOLE, "a"], [WHOLE, "b"], [WHOLE, "a"]]
    assert steps.listings == 2
