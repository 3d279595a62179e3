"""How often a check is tried before its result is believed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Callable, Optional, Sequence

from compatrix.model.causes import cause_signature
from compatrix.model.outcome import Outcome
from compatrix.model.result import WHOLE, Result, Results


@dataclass(frozen=True)
class RunMode:
    #: In its own cell and a new process, with no tracing, no reuse and no shared C++.
    isolated: bool
    #: With all of the memory, while no other step runs.
    alone: bool = False
    #: The isolated run that confirms a failure. It need not repeat what another isolated run has
    #: shown, in a cell where a step made the same file, or read the same and failed the same way.
    confirming: bool = False
    #: False runs the step even where an earlier pass of it holds.
    reuses: bool = True


@dataclass(frozen=True)
class RetryPolicy:
    #: False makes every attempt an isolated one.
    speedups: bool = True
    #: Above 1: make this many isolated attempts, whatever they give.
    repeat: int = 1
    #: False leaves it to the caller to see a failure twice.
    confirms: bool = True


#: Runs a check in a mode: on these items in this order, or for None on all.
Attempt = Callable[[RunMode, Optional[Sequence[str]]], Results]


def run_with_retries(attempt: Attempt, policy: RetryPolicy, *, is_command: bool = False) -> Results:
    """A failure is believed only once it has been seen twice, the second time in isolation.

    `is_command` says that the items are a program's tests, whose order may matter.
    """
    alone = False
    first: Results = {}

    def run(
        isolated: bool, items: Sequence[str] | None = None, confirming: bool = False
    ) -> Results:
        nonlocal alone
        if items and WHOLE in items:
            items = None
        results = attempt(RunMode(isolated, alone, confirming), items)
        if not alone and any(result.out_of_memory for result in results.values()):
            alone = True
            results = attempt(RunMode(isolated, alone, confirming), items)
        return _named_as(first, results) if is_command and items is None else results

    first = run(policy.repeat > 1 or not policy.speedups)
    if policy.repeat > 1:
        return _combine_runs([first, *(run(True) for _ in range(policy.repeat - 1))])
    doubtful = [name for name, result in first.items() if _needs_confirming(result)]
    if not doubtful or not policy.confirms:
        return first
    # Backwards, so that an item which another one broke now comes before that one.
    again = _with_earlier_tests(doubtful, first) if is_command else doubtful
    second = run(True, again[::-1], confirming=True)
    if is_command and WHOLE not in doubtful:
        if all(_fail_alike(first[name], second.get(name)) for name in doubtful):
            second = {name: second[name] for name in doubtful}
        else:
            second = run(True, confirming=True)
    final = _combine_runs([first, second])
    recovered = []
    for name in doubtful:
        if name not in second:
            continue
        if first[name].outcome is Outcome.TIMEOUT:
            # A fork can hang where a new process does not.
            final[name] = second[name]
        elif first[name].sped_up and second[name].passed:
            recovered.append(name)
    if recovered:
        # Either it is flaky or a speed-up broke it. Only a speed-up does so every time.
        third = run(True, None if is_command else recovered)
        recovered = [name for name in recovered if name in third and third[name].passed]
    if recovered:
        fourth = run(not policy.speedups)
        for name in recovered:
            if name in fourth and fourth[name].failed:
                final[name] = second[name]
    # Only the first run was watched, and its record holds only for the path that it took.
    if all(final[name].outcome is first[name].outcome for name in doubtful):
        final[WHOLE] = replace(final[WHOLE], reads=first[WHOLE].reads)
    return final


def _named_as(first: Results, again: Results) -> Results:
    """A test may have an address or a random value in its name. Its place says which it is."""
    gone: dict[str, list[str]] = {}
    for name in first:
        if name not in again:
            gone.setdefault(name.partition("[")[0], []).append(name)
    renamed = {}
    for name, result in again.items():
        earlier = gone.get(name.partition("[")[0]) if name not in first else None
        renamed[earlier.pop(0) if earlier else name] = result
    return renamed


def _with_earlier_tests(doubtful: list[str], first: Results) -> list[str]:
    """A test that another cell disturbed may fail alone too, for want of one before it."""
    if WHOLE in doubtful or not any(first[name].overlapped for name in doubtful):
        return doubtful
    last_of_file = {name.partition("::")[0]: name for name in doubtful}
    tests = []
    for name, result in first.items():
        file = name.partition("::")[0]
        if file in last_of_file and (result.passed or name in doubtful):
            tests.append(name)
            if name == last_of_file[file]:
                del last_of_file[file]
    return tests


def _needs_confirming(result: Result) -> bool:
    """Waiting out a timeout twice is too dear, unless the fork may be to blame."""
    return result.failed and (result.outcome is not Outcome.TIMEOUT or result.forked)


def _fail_alike(first: Result, again: Result | None) -> bool:
    if again is None or again.outcome is not first.outcome:
        return False
    return cause_signature(again.cause) == cause_signature(first.cause)


def _combine_runs(runs: Sequence[Results]) -> Results:
    seen: dict[str, list[Result]] = {}
    for results in runs:
        for name, result in results.items():
            seen.setdefault(name, []).append(result)
    return {name: _combine(results) for name, results in seen.items()}


def _combine(results: list[Result]) -> Result:
    reached = [result for result in results if not result.unreached]
    # Two runs can each stop at another failure, and neither takes the other's back.
    if not all(result.sped_up for result in reached):
        results = reached
    failures = [result for result in results if result.failed]
    undecided = [result for result in results if not result.failed and not result.passed]
    if undecided:
        return undecided[-1]
    if not failures or len(failures) == len(results):
        return results[-1]
    cause = f"failed {len(failures)} of {len(results)} runs: {failures[-1].cause}"
    return replace(failures[-1], outcome=Outcome.FLAKY, cause=cause, reused_from=None, reuse=None)
