"""Rows of schema 1 kept two facts in prose that later ones keep in fields."""

import re

from compatrix.model.keys import ENV
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row

_BLOCKED = re.compile(r"(?:the (environment)|the (baseline)|its (\S+) route) ended in ")
_FACT = re.compile(r"^fact: (\w+)=(\d{1,4})$", re.MULTILINE)


def from_schema_1(row: Row) -> Row:
    """Fill in `blocked_by` and `metrics`. Every field that the row had stays as it is."""
    if row.outcome == Outcome.BLOCKED:
        match = _BLOCKED.match(row.cause or "")
        if match:
            row.blocked_by = ENV if match[1] else match[2] or match[3]
    if not row.metrics:
        row.metrics = {name: int(value) for name, value in _FACT.findall(row.log)}
    return row
