"""The scheduler and the job runner, on made-up steps in one process."""

import random
import threading
from pathlib import Path

import pytest

from compatrix.model.case import Case
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.outcome import Outcome
from compatrix.model.result import WHOLE, Result
from compatrix.routes import registry
from compatrix.runner.execute.jobs import JobRunner
from compatrix.runner.execute.retry import RetryPolicy
from compatrix.runner.plan import Host, plan
from compatrix.runner.schedule import Scheduler, batches

FIXED = {"source": "pypi", "platform": "linux-64", "python": "3.11", "cuda": "default"}
HOST = Host("linux-64", False, None, False)
ROUTES = registry.by_name()
SUITE = Check(Case("suite", "command", Path(), argv=("pytest",)), {}, ROUTES["command"])
PASS = Result(Outcome.PASS)


def cell(**pins):
    return Cell.of({**FIXED, **pins})


@pytest.mark.parametrize("seed", range(10))
def test_each_job_runs_once_and_after_what_it_waits_for(seed):
    chance = random.Random(seed)
    checks = []
    for number in range(chance.choice([1, 3, 70])):
        for route in ("eager", "inductor", "onnx-dynamo"):
            checks.append(Check(Case(f"m{number}", "model", Path()), {}, ROUTES[route]))
    plans = [plan(cell(torch=f"2.{n}.0"), checks, HOST) for n in range(chance.randint(1, 8))]
    ended, early = [], []

    def run(jobs):
        for job in jobs:
            if job.check and (job.cell, job.after or plans[0][0].key) not in ended:
                early.append(job)
            ended.append((job.cell, job.key))

    scheduler = Scheduler((batches(jobs, run) for jobs in plans), lambda _: None)
    threads = [threading.Thread(target=scheduler.work) for _ in range(chance.randint(1, 4))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not early
    assert len(ended) == len(set(ended)) == len(plans) * (len(checks) + 1)


def test_a_command_runs_beside_the_cell_that_is_least_like_its_own():
    cells = [cell(lib=lib, unused=unused) for lib in "12" for unused in "12"]
    commands = [batches(plan(one, [SUITE], HOST), print).followers[0] for one in cells]
    scheduler = Scheduler(commands, lambda _: None)
    assert [scheduler._take().jobs[0].cell for _ in range(2)] == [cells[0], cells[3]]


def test_a_thread_keeps_to_its_cell_and_out_of_anothers():
    checks = []
    for route in ("inductor", "onnx-torchscript", "onnx-dynamo"):
        checks.append(Check(Case("m", "model", Path()), {}, ROUTES[route]))
    cells = [cell(torch="2.5.1"), cell(torch="2.6.0")]
    routes = [batch for one in cells for batch in batches(plan(one, checks, HOST), print).followers]
    scheduler = Scheduler(routes, lambda _: None)
    first, second = scheduler._take(), scheduler._take()
    assert [first.cell, second.cell] == cells
    scheduler._running.remove(second)
    scheduler._ready.insert(0, second)
    assert second.route == first.route != scheduler._take(second.cell).route
    scheduler._running.clear()
    assert scheduler._take(second.cell).cell == second.cell


class Suite:
    """A command with tests a and b. Each time it runs, b ends in the next of these ways."""

    def __init__(self, *causes):
        self.causes, self.runs, self.is_distrusted = iter(causes), [], False

    def run(self, call, mode):
        self.runs.append(call.only_tests)
        cause = next(self.causes)
        outcome = Outcome.FAIL if cause else Outcome.PASS
        results = {WHOLE: PASS, "b": Result(outcome, cause=cause, sped_up=not mode.isolated)}
        return results if call.only_tests else {"a": PASS, **results}

    def distrust(self, call):
        self.is_distrusted = True


@pytest.mark.parametrize(
    ("causes", "outcome", "runs"),
    [
        ([None], "pass", [()]),
        (["at 0x1f", "at 0x2e"], "fail", [(), ("b",)]),
        # It needs the test before it, or alone it fails for another reason.
        (["wrong", None, "wrong"], "fail", [(), ("b",), ()]),
        (["wrong", "no fixture", "wrong"], "fail", [(), ("b",), ()]),
        # It fails only beside other cells, and does so every time.
        (["busy", None, None, None, "busy"], "pass", [(), ("b",), (), (), ()]),
        (["chance", None, None, None, None], "flaky", [(), ("b",), (), (), ()]),
    ],
)
def test_a_failure_is_believed_when_it_is_seen_twice(causes, outcome, runs):
    suite = Suite(*causes)
    results = JobRunner(suite, RetryPolicy(), 1).run(plan(cell(), [SUITE], HOST)[1])
    assert (results["a"].outcome, results["b"].outcome) == ("pass", outcome)
    assert suite.runs == runs
    assert suite.is_distrusted == (outcome == "flaky")
