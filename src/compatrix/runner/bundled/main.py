"""Run a bundle's checks in this interpreter, and print their rows for `compatrix merge`."""

from __future__ import annotations

import argparse
import datetime
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any, Iterator, Mapping

from compatrix.runner.bundled import FORMAT
from compatrix.runner.bundled.host import Host
from compatrix.runner.bundled.steps import FAILURES, Result, attempt
from compatrix.runner.verdicts import Verdict, standing_on
from compatrix.system.redact import one_line, storable


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--case", action="append", default=[], metavar="NAME", help="only this case")
    add("--route", action="append", default=[], metavar="NAME", help="only this route")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with zipfile.ZipFile(sys.argv[0]) as archive, tempfile.TemporaryDirectory() as folder:
        plan = json.loads(archive.read("bundle.json"))
        try:
            if plan["format"] != FORMAT:
                raise ValueError(f"its format is {plan['format']}, and its runner's is {FORMAT}")
            checks = _selected(plan["checks"], arguments.case, arguments.route)
            variables = _variables(plan["env"])
        except ValueError as error:
            parser.error(str(error))
        try:
            archive.extractall(folder)
            outcomes = set(_Run(Path(folder).resolve(), plan, variables).outcomes(checks))
        except KeyboardInterrupt:
            return 130
        except (OSError, subprocess.SubprocessError) as error:
            print(f"{parser.prog}: {error}", file=sys.stderr)
            return 3
    return 1 if outcomes.intersection(FAILURES) else 3 if "error" in outcomes else 0


def _selected(checks: list[Any], cases: list[str], routes: list[str]) -> list[Any]:
    for key, names in (("case", cases), ("route", routes)):
        for name in set(names) - {check[key] for check in checks} - {"env"}:
            raise ValueError(f"--{key}: the bundle has no {key} named {name!r}")
    checks = [check for check in checks if not cases or check["case"] in cases]
    asked = {check["case"] for check in checks if not routes or check["route"] in routes}
    return [
        check
        for check in checks
        if check["case"] in asked and (check["reference"] or not routes or check["route"] in routes)
    ]


def _variables(declared: Mapping[str, str]) -> dict[str, str]:
    def fill(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise ValueError(f"env: {match[0]} is used, but {match[1]} is not set")
        return os.environ[match[1]]

    path = [os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)]
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "PATH": os.pathsep.join(path)}
    if os.environ.get("PYTHONPATH"):
        # A check works in a folder of its own.
        folders = map(os.path.abspath, os.environ["PYTHONPATH"].split(os.pathsep))
        variables["PYTHONPATH"] = os.pathsep.join(folders)
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        variables["CONDA_PREFIX"] = sys.prefix
    return {**variables, **{k: re.sub(r"\$\{(\w+)\}", fill, v) for k, v in declared.items()}}


class _Run:
    def __init__(self, home: Path, plan: Mapping[str, Any], variables: Mapping[str, str]) -> None:
        self._home, self._plan, self._variables = home, plan, variables
        self._host = Host(home, plan, variables)

    def outcomes(self, checks: list[Any]) -> Iterator[str]:
        """Prints each row as its check ends."""
        env = self._environment()
        yield self._print({"route": "env"}, env)
        usable = env.outcome == "pass" or env.stage == "pip-check"
        standing = None
        for check in checks:
            if not usable:
                result = _standing_on(env, "env")
            elif standing and not check["reference"]:
                result = standing
            elif obstacle := self._host.obstacle(check):
                result = Result(obstacle[0], "solve", obstacle[1])
            else:
                result = self._settle(check)
            if check["reference"]:
                passed = result.outcome == "pass"
                standing = None if passed else _standing_on(result, check["route"])
            yield self._print(check, result)

    def _environment(self) -> Result:
        host, (clash, said) = self._host, self._host.clashes()
        result = Result("pass", "import", log=f"testing {sys.executable} as it is\n{said}")
        for name in dict.fromkeys([*host.axes, *self._plan["packages"]]):
            if modules := host.survey["packages"].get(name, {}).get("modules"):
                options = {"modules": modules, "cuda": host.axes["cuda"]}
                check = {"steps": ["imports"], "options": options, "timeout": self._plan["timeout"]}
                result = result.then(self._settle(check))
                if result.outcome != "pass":
                    return result._replace(stage="import", cause=f"import {name}: {result.cause}")
        if clash:
            result = result._replace(outcome="fail", stage="pip-check", cause=clash)
        return result._replace(executed=True)

    def _settle(self, check: Mapping[str, Any]) -> Result:
        """A failure is run once more, unless it is a timeout."""
        first = attempt(self._home, check, self._variables)
        if first.outcome not in FAILURES or first.outcome == "timeout":
            return first
        second = attempt(self._home, check, self._variables)
        if second.outcome != "pass":
            return second
        return first._replace(outcome="flaky", cause=f"failed 1 of 2 runs: {first.cause}")

    def _print(self, check: Mapping[str, Any], result: Result) -> str:
        host, case, options = self._host, check.get("case"), check.get("options", {})
        words = [sys.executable, sys.argv[0], *(["--case", case] if case else [])]
        time = datetime.datetime.now(datetime.timezone.utc)
        row = {
            "schema": self._plan["schema"],
            "time": time.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "cell": host.cell,
            "axes": host.axes,
            "packages": host.packages,
            "patches": [],
            "case": case,
            "options": options,
            "route": check["route"],
            "stage": result.stage,
            "outcome": result.outcome,
            "cause": result.cause and one_line(result.cause),
            "known": False,
            "execution": "native" if result.executed else None,
            "reused_from": None,
            "lock": host.lock,
            "case_hash": check.get("hash"),
            "machine": host.machine,
            "seconds": round(result.seconds, 3),
            "peak_memory": result.peak_memory or None,
            "log": storable(result.log),
            "command": shlex.join([*words, "--route", check["route"]]),
            "gpu": host.gpu if result.executed and options.get("device") == "cuda" else None,
            "link": check.get("link"),
            "probe": self._plan["probe"],
        }
        print(json.dumps(row), flush=True)
        print(*filter(None, (result.outcome, case, check["route"])), file=sys.stderr)
        return result.outcome


def _standing_on(result: Result, route: str) -> Result:
    outcome, cause = standing_on(Verdict(result.outcome, result.cause), route)
    return Result(outcome, result.stage, cause)
