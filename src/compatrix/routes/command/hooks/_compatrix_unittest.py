"""Reports each test of `python -m unittest` as an item, named MODULE::CLASS::METHOD."""

from __future__ import annotations

import importlib
import json
import os
import re
import traceback
import unittest
from typing import Any

_faults = importlib.import_module("_compatrix_faults")

#: The characters of a traceback that are kept, from its end.
_MAX_LOG = 16 * 1024
_MAX_CAUSE = 2000
#: What unittest calls the setup or teardown of a class or a module.
_FIXTURE = re.compile(r"\w+(Class|Module) \((.*)\)")


def install(settings_file: str) -> None:
    with open(settings_file, encoding="utf-8") as stream:
        settings = json.load(stream)
    plain_run = unittest.TextTestRunner.run

    def run(runner: Any, suite: Any) -> Any:
        # A runner that the tests themselves start does not report.
        unittest.TextTestRunner.run = plain_run  # type: ignore[method-assign]
        if settings["only"] is not None:
            _select(suite, set(settings["only"]))
        bases = (_Reporting, runner.resultclass)
        report, names = _Report(settings["report"]), _names(suite)
        runner.resultclass = type("Result", bases, {"report": report, "metric": settings["metric"]})
        result = plain_run(runner, suite)
        if result.shouldStop:
            report.write({"listed": names})
        return result

    unittest.TextTestRunner.run = run  # type: ignore[method-assign,assignment]


def _select(suite: Any, only: set[str]) -> None:
    """A module that failed to load stays, as it is why its tests are missing."""
    kept = []
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            _select(test, only)
            kept.append(test)
        elif _is_unloaded(test) or _name(test) in only:
            kept.append(test)
    suite._tests = kept


def _names(suite: Any) -> list[str]:
    names = []
    for test in suite:
        names += _names(test) if isinstance(test, unittest.TestSuite) else [_name(test)]
    return names


def _is_unloaded(test: Any) -> bool:
    """The loader makes up a test for a module that fails to import, or that skips itself."""
    return type(test).__module__ == "unittest.loader"


def _name(test: Any) -> str:
    if _is_unloaded(test):
        return str(test._testMethodName)
    name = str(test.id())
    fixture = _FIXTURE.fullmatch(name)
    if fixture:
        return "::".join(fixture[2].rsplit(".", 1)) if fixture[1] == "Class" else fixture[2]
    return "::".join(name.rsplit(".", 2))


class _Report:
    def __init__(self, path: str) -> None:
        # Bound now, as a test may replace the functions that open and write files.
        self._write, self._dumps = os.write, json.dumps
        self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._pid = os.getpid()
        self._outcomes: dict[str, str | None] = {}

    def tell(self, test: Any, outcome: str | None, cause: str | None = None, log: str = "") -> None:
        """No outcome says that it has started. A failure stands."""
        name = _name(test)
        if self._outcomes.get(name) in ("fail", "error"):
            return
        self._outcomes[name] = outcome
        self.write({"item": name, "started": True, "outcome": outcome, "cause": cause, "log": log})

    def write(self, event: dict[str, Any]) -> None:
        # A child that a test forked must not report in its name.
        if os.getpid() == self._pid:
            self._write(self._file, self._dumps(event).encode() + b"\n")

    def is_running(self, test: Any) -> bool:
        return self._outcomes.get(_name(test), "") is None

    def failure(self, test: Any, error: Any) -> None:
        lines = traceback.format_exception_only(*error[:2])[-1].strip().split("\n")
        # The loader's own error quotes the real one last.
        cause = lines[-1] if _is_unloaded(test) else lines[0]
        outcome = "error" if _faults.is_download_fault(error[1]) else "fail"
        log = "".join(traceback.format_exception(*error))
        self.tell(test, outcome, cause[:_MAX_CAUSE], log[-_MAX_LOG:])


class _Reporting(unittest.TestResult):
    """Goes before the runner's own class of result."""

    report: _Report
    metric: str

    def startTest(self, test: Any) -> None:
        #: For each subtest that did not fail, whether it ran.
        self._subtests: list[bool] = []
        self._has_subtests = False
        self.report.tell(test, None)
        super().startTest(test)

    def stopTest(self, test: Any) -> None:
        # unittest gives no outcome to a test that skipped a subtest.
        if self.report.is_running(test) and self._subtests:
            if any(self._subtests):
                self.report.tell(test, "pass")
            else:
                self.report.tell(test, "not-run", "Skipped: each of its subtests")
        if self._has_subtests:
            self.report.write({"item": _name(test), "metrics": {self.metric: sum(self._subtests)}})
        super().stopTest(test)

    def addSuccess(self, test: Any) -> None:
        self.report.tell(test, "pass")
        super().addSuccess(test)

    def addFailure(self, test: Any, err: Any) -> None:
        self.report.failure(test, err)
        super().addFailure(test, err)

    def addError(self, test: Any, err: Any) -> None:
        self.report.failure(test, err)
        super().addError(test, err)

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        self._has_subtests = True
        if err:
            self.report.failure(test, err)
        else:
            self._subtests.append(True)
        super().addSubTest(test, subtest, err)

    def addSkip(self, test: Any, reason: str) -> None:
        if type(test).__name__ == "_SubTest":
            self._has_subtests = True
            self._subtests.append(False)
        else:
            self.report.tell(test, "not-run", f"Skipped: {reason}"[:_MAX_CAUSE])
        super().addSkip(test, reason)

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.report.tell(test, "not-run", "expected to fail")
        super().addExpectedFailure(test, err)

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.report.tell(test, "fail", "it passed, and was expected to fail")
        super().addUnexpectedSuccess(test)
