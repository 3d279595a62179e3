"""How often a check is tried before its result is believed."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from compatrix.runner.attempts import Way
from compatrix.runner.result import Result
from compatrix.system import processes


class Memory:
    """A budget that checks share evenly. One that needs more than its share runs alone."""

    def __init__(self, total: int, jobs: int) -> None:
        self._total, self._jobs = total, jobs
        self._shares = threading.Semaphore(jobs)
        self._queue = threading.Lock()

    @contextlib.contextmanager
    def reserve(self, *, alone: bool) -> Iterator[int]:
        with contextlib.ExitStack() as held:
            with self._queue:
                for _ in range(self._jobs if alone else 1):
                    while not self._shares.acquire(timeout=0.1):
                        processes.pause(0)
                    held.callback(self._shares.release)
            yield self._total if alone else self._total // self._jobs


def settle(
    attempt: Callable[[Way], Result], memory: Memory, *, shortcuts: bool, fork: bool, repeat: int
) -> Result:
    """A failure is believed only when it has been seen the plain way."""
    alone = False

    def run(with_shortcuts: bool = False) -> Result:
        nonlocal alone
        with memory.reserve(alone=alone) as limit:
            result = attempt(Way(with_shortcuts, limit, fork, probes=shortcuts))
        if result.starved and not alone:
            alone = True
            return run(with_shortcuts)
        return result

    if repeat > 1:
        return _combined([run() for _ in range(repeat)])
    first = run(shortcuts)
    if not first.failed or (first.outcome == "timeout" and not first.forked):
        return first
    second = replace(run(), reads=first.reads)
    if first.outcome == "timeout":
        return second
    if second.outcome == "pass" and shortcuts:
        # Either the check is flaky or a shortcut broke it. Only a shortcut fails every time.
        third = run()
        if third.outcome == "pass" and run(True).failed:
            return second
    return _combined([first, second])


def settle_tests(
    attempt: Callable[[int], Mapping[str, Result]], memory: Memory, repeat: int
) -> dict[str, Result]:
    """The same for a command, which gives a result for each of its tests."""
    runs: list[Mapping[str, Result]] = []
    alone, wanted = False, repeat
    while len(runs) < wanted:
        with memory.reserve(alone=alone) as limit:
            results = attempt(limit)
        if not alone and any(result.starved for result in results.values()):
            alone = True
            continue
        runs.append(results)
        outcomes = {result.outcome for result in results.values() if result.failed}
        wanted = max(wanted, 2 if outcomes and "timeout" not in outcomes else 1)
    tests = dict.fromkeys(test for results in runs for test in results)
    # A run with no row for the command as a whole is one in which that did not fail.
    absent = {"": [Result("pass", "run", executed=True)]}
    return {
        test: _combined(
            [r for run in runs for r in ([run[test]] if test in run else absent.get(test, []))]
        )
        for test in tests
    }


def _combined(results: list[Result]) -> Result:
    failures = [result for result in results if result.failed]
    others = [result for result in results if not result.failed and result.outcome != "pass"]
    if others:
        return others[-1]
    if not failures or len(failures) == len(results):
        return results[-1]
    cause = f"failed {len(failures)} of {len(results)} runs: {failures[-1].cause}"
    return replace(failures[-1], outcome="flaky", cause=cause, reused_from=None, reuse=None)
