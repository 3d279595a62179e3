"""The lines that someone might paste into the search box, and the rows that printed them."""

import json
import re
from collections.abc import Sequence
from typing import Any

from compatrix.model.keys import ENV
from compatrix.model.outcome import FAILURES, Outcome
from compatrix.model.row import Row
from compatrix.publish.site.long_json import COMPACT, Array
from compatrix.publish.site.numbering import Numbering

MAX_LINE = 1000
#: Of each end of a log: a warning that explains a crash is at the start, and the error at the end.
LINES_KEPT = 15

# A traceback indents its frames and its source lines, and no message. pytest marks one with `E`.
_MESSAGE = re.compile(r"^(?:E +)?(\S.*)", re.MULTILINE)
_SEARCHED = (*FAILURES, Outcome.CONFLICT, Outcome.UNAVAILABLE)


class Wordings:
    """Takes each cell's rows, in the order of the full table."""

    def __init__(self) -> None:
        self._lines = Numbering()
        self._printed_by_passes: set[str] = set()
        self._rows: list[str] = []
        self._position = 0

    def add(self, rows: Sequence[Row]) -> None:
        of_log: dict[str, list[int]] = {}
        passing_lines = set()
        for position, row in enumerate(rows, self._position):
            if row.outcome in _SEARCHED:
                if row.log not in of_log:
                    messages = _messages(row.log)
                    kept = dict.fromkeys(messages[:LINES_KEPT] + messages[-LINES_KEPT:])
                    of_log[row.log] = [self._lines.number(line) for line in kept]
                cause = self._lines.number((row.cause or "")[:MAX_LINE])
                numbers = [position, cause, *of_log[row.log]]
                self._rows.append(json.dumps(numbers, separators=COMPACT))
            elif row.log and row.outcome == Outcome.PASS and row.route != ENV:
                passing_lines.update(row.log.split("\n"))
        self._position += len(rows)
        self._printed_by_passes.update(_messages("\n".join(passing_lines)))

    def members(self) -> dict[str, Any]:
        """`rows` holds a row's position in the full table, then its cause's line and its log's."""
        lines = list(self._lines)
        # What a case also prints when it passes is no sign of a failure.
        harmless = [number for number, line in enumerate(lines) if line in self._printed_by_passes]
        return {"lines": lines, "rows": Array(self._rows), "harmless": harmless}


def _messages(log: str) -> list[str]:
    return [line[:MAX_LINE].rstrip() for line in _MESSAGE.findall(log)]
