"""Rows as JUnit XML: a suite for each cell."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, TextIO
from xml.sax.saxutils import escape, quoteattr

from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.publish.agreement import disagreement
from compatrix.publish.words import LINKS, word
from compatrix.results.agreement import Agreement
from compatrix.results.outline import Outline
from compatrix.results.staleness import REASONS
from compatrix.results.summary import is_failure
from compatrix.results.variants import as_cells
from compatrix.system.redact import printable

_LOG_TAIL = 20_000


class _Case(NamedTuple):
    name: str
    seconds: float
    #: `failure`, `error`, `skipped`, or None for a pass.
    element: str | None
    message: str = ""
    text: str = ""


def write(rows: Iterable[Row], stream: TextIO) -> None:
    """Rows come cell by cell. What did not run, is known or is out of date is skipped."""
    stream.write('<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="compatrix">\n')
    agreement = Agreement()
    for _, group in itertools.groupby(rows, key=lambda row: row.cell):
        for shown, _ in as_cells(Outline(list(group))):
            _write_suite(shown[0].cell, list(map(_case, shown)), stream)
            agreement.add(shown)
    # Disagreements belong to no cell, and so get a suite of their own.
    apart = []
    for split in agreement.splits():
        if split.is_failure:
            element = "skipped" if split.known else "failure"
            apart.append(_Case(split.row.title, 0, element, disagreement([split])))
    if apart:
        _write_suite("across cells", apart, stream)
    stream.write("</testsuites>\n")


def _write_suite(title: str, cases: list[_Case], stream: TextIO) -> None:
    counts, suite = Counter(case.element for case in cases), _quoted(title)
    stream.write(
        f'<testsuite name={suite} tests="{len(cases)}" failures="{counts["failure"]}" '
        f'errors="{counts["error"]}" skipped="{counts["skipped"]}">\n'
    )
    for name, seconds, element, message, text in cases:
        stream.write(f'<testcase classname={suite} name={_quoted(name)} time="{seconds}">')
        if element:
            stream.write(f"<{element} message={_quoted(message)}>{escape(text)}</{element}>")
        stream.write("</testcase>\n")
    stream.write("</testsuite>\n")


def _case(row: Row) -> _Case:
    element, message = "skipped", f"{word(row).rstrip('*')}: {row.cause}"
    if row.out_of_date:
        message = f"out of date: {REASONS[row.out_of_date]}"
    elif word(row) == LINKS:
        message = f"{LINKS}: its binaries were read, and nothing ran"
    elif row.outcome == Outcome.PASS:
        return _Case(row.title, row.seconds, None)
    elif row.known:
        message = f"known {message}"
    elif is_failure(row):
        element = "failure"
    if row.outcome == Outcome.ERROR and not row.out_of_date:
        element = "error"
    text = printable(f"{row.command}\n\n{row.log[-_LOG_TAIL:]}")
    return _Case(row.title, row.seconds, element, message, text)


@functools.lru_cache(maxsize=4096)
def _quoted(text: str) -> str:
    return quoteattr(text if text.isprintable() else printable(text))
