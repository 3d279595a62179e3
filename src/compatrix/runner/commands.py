"""Command cases. pytest gives a result for each test."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from compatrix.config.cases import runs_pytest
from compatrix.model.case import Case
from compatrix.runner import variables
from compatrix.runner.judging import blame_machine, ending
from compatrix.runner.probing import PROBE
from compatrix.runner.result import Result
from compatrix.runner.verdicts import cut_short, read_events
from compatrix.sources.protocol import Environment
from compatrix.system import cache, processes
from compatrix.system.output import last_line

_PLUGIN = "_compatrix_pytest"


def run_command(
    case: Case, env: Environment, chosen: Mapping[str, str], memory: int
) -> dict[str, Result]:
    """Results by test id. The empty id is the command as a whole."""
    limits = processes.Limits(case.header.timeout, memory)
    with cache.scratch() as scratch:
        child = variables.for_process(env, chosen, scratch)
        # Nothing of the run is left in the user's project.
        child["PYTHONPYCACHEPREFIX"] = str(cache.folder("bytecode", "commands"))
        words = list(case.command)
        if pytest := runs_pytest(words):
            (scratch / "plugin").mkdir()
            shutil.copy(PROBE / "pytest_plugin.py", scratch / "plugin" / f"{_PLUGIN}.py")
            path = filter(None, (child.get("PYTHONPATH"), str(scratch / "plugin")))
            child |= {"PYTHONPATH": ":".join(path), "PYTEST_PLUGINS": _PLUGIN}
            child["COMPATRIX_PYTEST_REPORT"] = str(scratch / "report")
            words += ["-o", f"cache_dir={scratch / 'pytest'}"] if "--" not in words else []
        argv = [*env.launcher, *_inside(env, words)]
        finished = processes.run(argv, env=child, cwd=case.path, limits=limits)
        events = read_events(scratch / "report")
    log = finished.output.replace(str(env.prefix), "$PREFIX")
    outcome, cause = cut_short(ending(finished, limits)) or ("pass", None)
    if outcome == "pass" and finished.code:
        outcome, cause = "fail", f"exit status {finished.code}: {last_line(log)}"
    whole = Result(outcome, "run", cause, log, finished.seconds, finished.peak_memory, True)
    whole = replace(whole, starved=finished.exceeded == "memory")
    results = _tests(events, whole, finished.code) if pytest else {"": whole}
    return {test: blame_machine(r) if r.failed else r for test, r in results.items()}


def _inside(env: Environment, words: list[str]) -> Sequence[str | Path]:
    """The cell's own Python and pytest, never ones that happen to be on PATH."""
    if words[0] in ("pytest", "py.test") and not (env.prefix / "bin/pytest").exists():
        return [env.python, "-m", "pytest", *words[1:]]
    if words[0] in ("pytest", "py.test"):
        return [env.python, env.prefix / "bin/pytest", *words[1:]]
    return [env.python, *words[1:]] if words[0] in ("python", "python3", sys.executable) else words


def _tests(events: Sequence[Mapping[str, Any]], whole: Result, code: int) -> dict[str, Result]:
    unreached = Result("blocked", cause="pytest stopped before this test")
    tests = {test: unreached for event in events for test in event.get("collected", ())}
    for event in (event for event in events if "test" in event):
        test = event["test"]
        if event["outcome"] == "started":
            # It stays so only if the process ends inside this test.
            ended = whole if whole.failed else replace(whole, cause="pytest ended during this test")
            tests[test] = replace(ended, outcome=whole.outcome if whole.failed else "fail")
            continue
        outcome = {"passed": "pass", "skipped": "not-run"}.get(event["outcome"], "fail")
        if tests.get(test, unreached).stage == "done" and tests[test].failed:
            continue
        tests[test] = Result(
            outcome, "done", event["cause"], event["log"], event["seconds"], whole.peak_memory, True
        )
    tests = {test: replace(r, stage=r.stage and "run") for test, r in tests.items()}
    outcomes = {result.outcome for result in tests.values()}
    if any(result.failed for result in tests.values()):
        return tests
    if code in (0, 5) and "pass" not in outcomes:
        cause = "every test was skipped" if tests else "pytest found no test"
        return {**tests, "": replace(whole, outcome="blocked", cause=cause)}
    if code == 4 and "Error" not in whole.log:
        return {"": replace(whole, outcome="error", cause=f"pytest: {last_line(whole.log)}")}
    return {**tests, "": whole} if whole.failed else tests
