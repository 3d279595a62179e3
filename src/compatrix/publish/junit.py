"""Rows as JUnit XML: a suite for each cell."""

import itertools
from collections import Counter
from collections.abc import Iterable
from typing import TextIO
from xml.sax.saxutils import escape, quoteattr

from compatrix.model.row import Row
from compatrix.system.redact import printable

_LOG_TAIL = 20_000


def write(rows: Iterable[Row], stream: TextIO) -> None:
    """Rows come cell by cell. What did not run, or is a known failure, is skipped: never passed."""
    stream.write('<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="compatrix">\n')
    for cell, group in itertools.groupby(rows, key=lambda row: row.cell):
        cases = [(row, _element(row)) for row in group]
        counts, name = Counter(element for _, element in cases), _quoted(cell)
        stream.write(
            f'<testsuite name={name} tests="{len(cases)}" failures="{counts["failure"]}" '
            f'errors="{counts["error"]}" skipped="{counts["skipped"]}">\n'
        )
        for row, element in cases:
            title = _quoted(f"{row.label} {row.route}".strip())
            stream.write(f'<testcase classname={name} name={title} time="{row.seconds}">')
            if element:
                message = _quoted(f"{'known ' * row.known}{row.outcome}: {row.cause}")
                text = escape(printable(f"{row.command}\n\n{row.log[-_LOG_TAIL:]}"))
                stream.write(f"<{element} message={message}>{text}</{element}>")
            stream.write("</testcase>\n")
        stream.write("</testsuite>\n")
    stream.write("</testsuites>\n")


def _element(row: Row) -> str | None:
    if row.outcome in ("pass", "error"):
        return None if row.outcome == "pass" else "error"
    return "failure" if row.failed and not row.known else "skipped"


def _quoted(text: str) -> str:
    return quoteattr(text if text.isprintable() else printable(text))
