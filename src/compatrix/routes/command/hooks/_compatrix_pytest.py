# mypy: allow-untyped-decorators
"""A pytest plugin that reports each test as an item, as it starts and once it is torn down.

A test that has started and has no outcome is the one that took the process down. Under xdist the
controller reports, and a worker only selects tests and marks the faults of downloads.
"""

from __future__ import annotations

import importlib
import json
import os
import re
import subprocess
from typing import Any, Iterator

import pytest

_faults = importlib.import_module("_compatrix_faults")

#: The characters of a log that are kept: many for a failure, until the run's share is spent.
_LONG_LOG = 64 * 1024
_SHORT_LOG = 2 * 1024
_ALL_LONG_LOGS = 16 * 2**20
_MAX_CAUSE = 2000
#: The phase of the report with which xdist and pytest-forked say that a test's process died.
_DIED = "???"

# Taken out, so that a pytest which the tests themselves start does not report.
_SETTINGS = os.environ.pop("COMPATRIX_PYTEST", "")
_PLUGINS = os.environ.pop("PYTEST_PLUGINS", "")
if __name__ != _PLUGINS:
    os.environ["PYTEST_PLUGINS"] = _PLUGINS.rpartition(",")[0]


def pytest_addoption(parser: Any, pluginmanager: Any) -> None:
    # The command line sets it, and --strict-config refuses a setting that no plugin has.
    if pluginmanager.is_blocked("cacheprovider"):
        parser.addini("cache_dir", "not used")


def pytest_configure(config: Any) -> None:
    if not _SETTINGS:
        return
    with open(_SETTINGS, encoding="utf-8") as stream:
        settings = json.load(stream)
    config.pluginmanager.register(Running(settings["only"], settings["root"]))
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Reporting(settings))


def _name(nodeid: str, root: str) -> str:
    """A test may have a path among its parameters, and each cell's view has another root."""
    return nodeid.replace(root.encode("unicode_escape").decode(), "").replace(root, "")


class Running:
    """The hooks of a process that collects and runs tests."""

    def __init__(self, only: list[str] | None, root: str) -> None:
        self._only, self._root = only, root

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Iterator[None]:
        """After a crash only some tests are left. Other plugins select from them all, as before."""
        yield
        if self._only is not None:
            only = set(self._only)
            items[:] = [item for item in items if _name(item.nodeid, self._root) in only]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Any:
        made = yield
        if call.excinfo and _faults.is_download_fault(call.excinfo.value):
            made.get_result().compatrix_download_fault = True


class Reporting:
    """The hooks of the process that sees every report."""

    def __init__(self, settings: dict[str, Any]) -> None:
        # Bound now, as a test may replace the functions that open and write files.
        self._write = os.write
        self._report = os.open(settings["report"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._pid = os.getpid()
        self._resumed = settings["only"] is not None
        self._root, self._metric = settings["root"], settings["metric"]
        #: The reports so far of each test that has started and has no outcome.
        self._running: dict[str, list[Any]] = {}
        self._outcomes: dict[str, str] = {}
        #: The exit status of each xdist worker that died.
        self._worker_codes: dict[Any, int] = {}
        self._is_listed = False
        self._room_for_logs = _ALL_LONG_LOGS
        #: Why pytest stopped early, unless a failure that has a row of its own is why.
        self._stop: str | None = None
        self._session: Any = None

    def pytest_collection_finish(self, session: Any) -> None:
        self._tell(listed=[item.nodeid for item in session.items])

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._conclude(report.nodeid, report, [report])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._running[nodeid] = []
        if not self._has_failed(nodeid):
            self._tell(item=nodeid, started=True, stage="run", outcome=None)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        reports = self._running.setdefault(report.nodeid, [])
        if report.outcome not in ("passed", "failed", "skipped"):
            # A retry plugin has set this attempt aside, as `rerun` or `retried`.
            reports.clear()
            return
        reports.append(report)
        deciding = _deciding(reports) if report.when in ("teardown", _DIED) else None
        if deciding:
            self._conclude(report.nodeid, deciding, self._running.pop(report.nodeid))

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        # `Interrupted` is how pytest stops for a collection error, and xdist for -x.
        if excinfo.typename != "Interrupted":
            self._stop = f"pytest was stopped by {excinfo.typename}: {excinfo.value}".strip(": ")

    def pytest_internalerror(self, excinfo: Any) -> None:
        self._stop = f"pytest's internal error: {excinfo.typename}: {excinfo.value}"

    def pytest_unconfigure(self) -> None:
        # Another plugin may have changed the status since.
        if self._session:
            self._tell(exit_status=int(self._session.exitstatus))

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        self._session = session
        stop = (self._stop or "").split("\n")[0][:_MAX_CAUSE]
        for nodeid, reports in self._running.items():
            deciding = _deciding(reports)
            if deciding:
                self._conclude(nodeid, deciding, reports)
            elif not self._has_failed(nodeid):
                cause = stop or "pytest did not run it to its end"
                self._tell(item=nodeid, outcome="blocked", cause=cause)
        self._tell(tests_reported=True, exit_status=int(exitstatus))
        # What ran before a crash is not known here, and the crash is a verdict itself.
        is_judged = (self._resumed and not exitstatus) or set(self._outcomes.values()) - {"not-run"}
        if stop and exitstatus:
            self._tell(raised={"outcome": "fail", "cause": stop})
        elif exitstatus in (0, 5) and not is_judged:
            count = f"{len(self._outcomes)} skipped or expected to fail"
            cause = stop or f"no test was found, or every test was skipped: {count}"
            self._tell(raised={"outcome": "blocked", "cause": cause})

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: list[Any]) -> None:
        for spec in specs:
            # A worker on another machine has neither file.
            if spec.popen:
                spec.env.update(PYTEST_PLUGINS=_PLUGINS, COMPATRIX_PYTEST=_SETTINGS)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        if not self._is_listed:
            self._tell(listed=list(ids))
        self._is_listed = True

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if not error:
            return
        if hasattr(node, "workeroutput"):
            # It did not die: it said goodbye, as after pytest.exit().
            self._stop = "pytest was stopped in an xdist worker"
            return
        # xdist does not say how a worker ended, and only execnet's insides know.
        process = getattr(getattr(node.gateway, "_io", None), "popen", None)
        try:
            self._worker_codes[node] = process.wait(5) if process else 0
        except subprocess.TimeoutExpired:
            self._worker_codes[node] = 0

    def _has_failed(self, nodeid: str) -> bool:
        """A test can run twice, and a failure that pytest has counted stands."""
        return self._outcomes.get(nodeid) in ("fail", "error")

    def _conclude(self, nodeid: str, deciding: Any, reports: list[Any]) -> None:
        if self._has_failed(nodeid):
            return
        outcome = {"passed": "pass", "skipped": "not-run", "failed": "fail"}[deciding.outcome]
        if deciding.failed and getattr(deciding, "compatrix_download_fault", False):
            outcome = "error"
        self._outcomes[nodeid] = outcome
        limit = _SHORT_LOG
        if deciding.failed and self._room_for_logs > 0:
            limit = _LONG_LOG
        log = _log(reports, limit)
        if deciding.failed:
            self._room_for_logs -= len(log)
        event: dict[str, Any] = {"outcome": outcome, "cause": _cause(deciding), "log": log}
        subtests = [report.passed for report in reports if hasattr(report, "context")]
        if subtests:
            event["metrics"] = {self._metric: sum(subtests)}
        if getattr(deciding, "when", None) == _DIED:
            event.update(self._death(deciding))
        self._tell(item=nodeid, stage="run", seconds=getattr(deciding, "duration", 0.0), **event)

    def _death(self, report: Any) -> dict[str, Any]:
        """The keys of an event for a test whose own process ended."""
        code = self._worker_codes.get(getattr(report, "node", None), 0)
        forked = re.search(r"CRASHED with signal (\d+)", report.longreprtext)
        if forked:
            code = -int(forked[1])
        if code < 0:
            return {"signal": -code}
        # xdist's own text names the worker, which differs from run to run.
        return {"cause": "the process ended during this item"}

    def _tell(self, **event: Any) -> None:
        if "item" in event:
            event["item"] = _name(event["item"], self._root)
        if "listed" in event:
            event["listed"] = [_name(nodeid, self._root) for nodeid in event["listed"]]
        # A child that a test forked must not report in its name.
        if os.getpid() == self._pid:
            self._write(self._report, json.dumps(event).encode() + b"\n")


def _deciding(reports: list[Any]) -> Any:
    """The report that gives an attempt its outcome. None where a retry plugin kept that back."""
    failures = [report for report in reports if report.failed]
    if failures:
        return failures[-1] if failures[-1].when == _DIED else failures[0]
    subtests = [report for report in reports if hasattr(report, "context")]
    for report in reports:
        if hasattr(report, "context") or report.when == "teardown":
            continue
        if report.skipped:
            return report
        if report.when == "call":
            # pytest passes a test whose subtests were all skipped, though it tested nothing.
            is_idle = subtests and all(subtest.skipped for subtest in subtests)
            return subtests[-1] if is_idle else report
    return None


def _cause(report: Any) -> str | None:
    if report.passed:
        return None
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[2])[:_MAX_CAUSE]
    chain = getattr(report.longrepr, "chain", None)
    crash = chain[0][1] if chain else getattr(report.longrepr, "reprcrash", None)
    if crash:
        text = str(crash.message)
    else:
        lines = report.longreprtext.splitlines()
        marked = [line[1:].strip() for line in lines if line.startswith("E  ")]
        text = (marked or lines or ["failed"])[-1]
    if report.skipped and hasattr(report, "wasxfail"):
        text = f"expected to fail: {report.wasxfail or text}"
    return text[:_MAX_CAUSE].split("\n")[0]


def _log(reports: list[Any], limit: int) -> str:
    """The tracebacks, and then what was captured. Each gets half of `limit`."""
    tracebacks = []
    for report in reports:
        if not report.passed:
            tracebacks.append(_clipped(report.longreprtext, limit // 2))
    captured = []
    # The last report repeats the sections of the phases before it.
    for title, text in reports[-1].sections:
        captured.append(f"\n--- {title} ---\n{_clipped(text, limit // 2)}")
    return _clipped("\n".join(tracebacks), limit // 2) + _clipped("".join(captured), limit // 2)


def _clipped(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 4]}\n[the middle is left out]\n{text[-limit * 3 // 4 :]}"
