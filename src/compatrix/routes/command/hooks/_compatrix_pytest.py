"""A pytest plugin that reports each test as an item, as it starts and ends."""

from __future__ import annotations

import importlib
import json
import os
from typing import Any

_faults = importlib.import_module("_compatrix_faults")
_OUTCOMES = {"passed": "pass", "skipped": "not-run"}
_settings: dict[str, Any] = {}
#: Tests whose outcome no later phase may improve, and those that a download broke.
_failed: set[str] = set()
_download_faults: set[str] = set()
#: How the subtests of the test that is running ended.
_subtest_outcomes: set[str] = set()

# Taken out, so that a pytest which the tests themselves start does not report.
os.environ.pop("PYTEST_PLUGINS", None)
if "COMPATRIX_PYTEST" in os.environ:
    with open(os.environ.pop("COMPATRIX_PYTEST"), encoding="utf-8") as _stream:
        _settings = json.load(_stream)


def _tell(**event: Any) -> None:
    if _settings:
        with open(_settings["report"], "a", encoding="utf-8") as stream:
            stream.write(json.dumps(event) + "\n")


def _cause(report: Any) -> str:
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[2])
    chain = getattr(report.longrepr, "chain", None)
    crash = chain[0][1] if chain else getattr(report.longrepr, "reprcrash", None)
    lines = report.longreprtext.splitlines()
    marked = [line[1:].strip() for line in lines if line.startswith("E  ")]
    return str(crash.message if crash else (marked or lines or ["failed"])[-1]).split("\n")[0]


def pytest_collection_modifyitems(items: list[Any]) -> None:
    """After a crash, only the tests behind the one that died are left to run."""
    if _settings.get("only") is not None:
        only = set(_settings["only"])
        items[:] = [item for item in items if item.nodeid in only]


def pytest_collection_finish(session: Any) -> None:
    _tell(listed=[item.nodeid for item in session.items])


def pytest_runtest_logstart(nodeid: str) -> None:
    _failed.discard(nodeid)
    _subtest_outcomes.clear()
    _tell(item=nodeid, started=True, stage="run", outcome=None)


def pytest_runtest_makereport(item: Any, call: Any) -> None:
    if call.excinfo and _faults.is_download_fault(call.excinfo.value):
        _download_faults.add(item.nodeid)


def pytest_collectreport(report: Any) -> None:
    if not report.passed:
        pytest_runtest_logreport(report)


def pytest_runtest_logreport(report: Any) -> None:
    if report.nodeid in _failed or (report.passed and report.when != "call"):
        return
    if hasattr(report, "context"):
        _subtest_outcomes.add(report.outcome)
    elif report.passed and _subtest_outcomes == {"skipped"}:
        # pytest passes a test whose subtests were all skipped. The last skip stays as its outcome.
        return
    outcome = _OUTCOMES.get(report.outcome, "fail")
    if outcome == "fail":
        _failed.add(report.nodeid)
        if report.nodeid in _download_faults:
            outcome = "error"
    sections = [f"\n--- {title} ---\n{text}" for title, text in report.sections]
    _tell(
        item=report.nodeid,
        stage="run",
        outcome=outcome,
        cause=None if report.passed else _cause(report),
        log=report.longreprtext + "".join(sections),
        seconds=getattr(report, "duration", 0.0),
    )
