"""A pytest plugin that reports each test as it starts and ends, so a crash loses none."""

from __future__ import annotations

import json
import os
from typing import Any

# Taken out, so that a pytest which the tests themselves start does not report.
_REPORT = os.environ.pop("COMPATRIX_PYTEST_REPORT", None)
os.environ.pop("PYTEST_PLUGINS", None)


def _tell(**event: Any) -> None:
    if _REPORT:
        with open(_REPORT, "a", encoding="utf-8") as stream:
            stream.write(json.dumps(event) + "\n")


def _cause(report: Any) -> str:
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[2])
    chain = getattr(report.longrepr, "chain", None)
    crash = chain[0][1] if chain else getattr(report.longrepr, "reprcrash", None)
    lines = report.longreprtext.splitlines()
    marked = [line[1:].strip() for line in lines if line.startswith("E  ")]
    return str(crash.message if crash else (marked or lines or ["failed"])[-1]).split("\n")[0]


def pytest_collection_finish(session: Any) -> None:
    _tell(collected=[item.nodeid for item in session.items])


def pytest_runtest_logstart(nodeid: str) -> None:
    _tell(test=nodeid, outcome="started")


def pytest_collectreport(report: Any) -> None:
    if not report.passed:
        pytest_runtest_logreport(report)


def pytest_runtest_logreport(report: Any) -> None:
    if report.passed and report.when != "call":
        return
    _tell(
        test=report.nodeid,
        outcome=report.outcome,
        cause=None if report.passed else _cause(report),
        log=report.longreprtext + "".join(f"\n--- {t} ---\n{text}" for t, text in report.sections),
        seconds=getattr(report, "duration", 0.0),
    )
