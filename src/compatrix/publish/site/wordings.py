"""The lines that someone might paste into the search box, and the rows that printed them."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

from compatrix.model.keys import ENV
from compatrix.model.outcome import Outcome
from compatrix.publish.site.cells import CellRows
from compatrix.publish.site.numbering import Numbering

MAX_LINE = 1000
#: Of each end of a log: a warning that explains a crash is at the start, and the error at the end.
LINES_KEPT = 15

# A traceback indents its frames and its source lines, and no message. pytest marks one with `E`.
_MESSAGE = re.compile(r"^(?:E +)?(\S.*)", re.MULTILINE)
_SEARCHED = (Outcome.CONFLICT, Outcome.UNAVAILABLE)


def wordings(cells: Sequence[CellRows]) -> dict[str, Any]:
    """`rows` holds a row's position in the full table, then its cause's line, then its log's."""
    lines = Numbering()
    of_log: dict[str, list[int]] = {}
    passing_logs = set()
    rows = []
    every_row = itertools.chain.from_iterable(cell.rows for cell in cells)
    for position, row in enumerate(every_row):
        if row.failed or row.outcome in _SEARCHED:
            if row.log not in of_log:
                messages = _messages(row.log)
                kept = dict.fromkeys(messages[:LINES_KEPT] + messages[-LINES_KEPT:])
                of_log[row.log] = [lines.number(line) for line in kept]
            cause = lines.number((row.cause or "")[:MAX_LINE])
            rows.append([position, cause, *of_log[row.log]])
        elif row.outcome == Outcome.PASS and row.route != ENV:
            passing_logs.add(row.log)

    # What a case also prints when it passes is no sign of a failure.
    printed_by_passes = set()
    for log in passing_logs:
        printed_by_passes.update(_messages(log))
    harmless = [number for number, line in enumerate(lines.values) if line in printed_by_passes]
    return {"lines": lines.values, "rows": rows, "harmless": harmless}


def _messages(log: str) -> list[str]:
    return [line[:MAX_LINE].rstrip() for line in _MESSAGE.findall(log)]
