"""Run a bundle's checks in this interpreter, and print their rows for `compatrix merge`."""

from __future__ import annotations

import argparse
import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Mapping, Sequence

from compatrix.errors import InputError
from compatrix.model.case import Case, Header, RealInputs
from compatrix.model.check import Check, with_references
from compatrix.model.ending import Checked, ending
from compatrix.model.keys import ENV, ENV_KEY, CheckKey
from compatrix.model.outcome import Outcome
from compatrix.model.result import WHOLE, Result, Results, reported
from compatrix.model.route import Route, Step
from compatrix.remote.bundled import FORMAT, CheckEntry, Contents
from compatrix.remote.bundled.host import Interpreter
from compatrix.remote.bundled.rows import print_rows
from compatrix.remote.bundled.steps import BundledSteps
from compatrix.runner.execute import blocking, variables
from compatrix.runner.execute.imports import import_each, with_pip_check
from compatrix.runner.execute.jobs import JobRunner
from compatrix.runner.execute.retry import RetryPolicy
from compatrix.runner.plan import Job, plan
from compatrix.system.redact import one_line


def main(folder: str) -> int:
    """`folder` holds the unpacked bundle."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--case", action="append", default=[], metavar="NAME", help="only this case")
    add("--route", action="append", default=[], metavar="NAME", help="only this route")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    home = Path(folder).resolve()
    contents: Contents = json.loads((home / "bundle.json").read_bytes())
    if contents["format"] != FORMAT:
        parser.error(f"its format is {contents['format']}, and its runner's is {FORMAT}")
    try:
        checks = [_check(entry, home) for entry in contents["checks"]]
        checked = _run(home, contents, _selected(checks, arguments.case, arguments.route))
    except InputError as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        return 130
    except (OSError, subprocess.SubprocessError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 3
    status, reason = ending(checked, routes=arguments.route)
    if reason:
        print(one_line(reason), file=sys.stderr)
    return status


def _run(home: Path, contents: Contents, checks: Sequence[Check]) -> list[Checked]:
    env_vars = _variables(contents["env"])
    here = Interpreter(home, contents["axes"], env_vars)
    runner = JobRunner(BundledSteps(home, env_vars), RetryPolicy(speedups=False), threads=1)
    done: dict[CheckKey, Results] = {}
    for job in plan(here.cell, checks, here.host):
        if job.check is None:
            done[job.key] = {WHOLE: _check_environment(here, contents["packages"], runner)}
        else:
            done[job.key] = _run_job(job, done, here, runner)
        print_rows(contents["schema"], here, job, done[job.key])
    checked = []
    for key, results in done.items():
        for result in reported(results).values():
            checked.append(Checked(key.route, result.outcome, result.cause, result.failed))
    return checked


def _check_environment(here: Interpreter, packages: Sequence[str], runner: JobRunner) -> Result:
    clash, said = here.clashes()
    modules = {name: here.modules(name) for name in (*here.cell.pins, *packages)}
    result = import_each(here.cell, modules, runner)
    log = f"testing {sys.executable} as it is\n{said}{result.log}"
    return with_pip_check(replace(result, log=log, executed=True), clash)


def _run_job(
    job: Job, done: Mapping[CheckKey, Results], here: Interpreter, runner: JobRunner
) -> Results:
    reference = done[job.after] if job.after else None
    lacking = here.lacks(job.needs)
    unrun = (
        blocking.by_environment(job, done[ENV_KEY][WHOLE])
        or blocking.by_reference(job, reference)
        or (Result(Outcome.NOT_RUN, "solve", lacking) if lacking else job.skip)
    )
    if unrun:
        return {WHOLE: unrun}
    return runner.run(job, reference)


def _check(entry: CheckEntry, home: Path) -> Check:
    case, route = dict(entry["case"]), dict(entry["route"])
    case.update(path=home / case["path"], header=Header(**case["header"]))
    if case["real_inputs"]:
        case["real_inputs"] = RealInputs(home / case["real_inputs"]["file"])
    route["steps"] = [Step(**{**step, "file": home / step["file"]}) for step in route["steps"]]
    return Check(Case(**case), entry["options"], Route(**route), only_items=tuple(entry["items"]))


def _selected(checks: list[Check], cases: list[str], routes: list[str]) -> list[Check]:
    keys = [check.key for check in checks]
    for name in set(cases) - {key.case for key in keys}:
        raise InputError(f"--case: the bundle has no case named {name!r}")
    for name in set(routes) - {ENV, *(key.route for key in keys)}:
        raise InputError(f"--route: the bundle has no route named {name!r}")
    if cases:
        keys = [key for key in keys if key.case in cases]
    if routes:
        keys = [key for key in keys if key.route in routes]
    return with_references(set(keys), checks)


def _variables(declared: Mapping[str, str]) -> dict[str, str]:
    path = [os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)]
    env_vars = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "PATH": os.pathsep.join(path)}
    if os.environ.get("PYTHONPATH"):
        # A check works in a folder of its own.
        folders = map(os.path.abspath, os.environ["PYTHONPATH"].split(os.pathsep))
        env_vars["PYTHONPATH"] = os.pathsep.join(folders)
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        env_vars["CONDA_PREFIX"] = sys.prefix
    return {**env_vars, **variables.result_affecting(declared)}
