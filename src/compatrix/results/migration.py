"""What compatrix 0.1 stored: rows of schema 1, and a store of format 1."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from compatrix.model.keys import ENV
from compatrix.model.outcome import Outcome
from compatrix.model.row import FIELDS, Row

_BLOCKED = re.compile(r"(?:the (environment)|the (baseline)|its (\S+) route) ended in ")
_FACT = re.compile(r"^fact: (\w+)=(\d{1,4})$", re.MULTILINE)
# In format 1 these columns hold the number of a shared JSON text.
_SHARED = ("axes", "packages", "patches", "options", "relaxed", "tightened", "builds", "from_pypi")


def from_schema_1(row: Row) -> Row:
    """Fill in the two facts that schema 1 kept in prose. Every field that it had stays as it is."""
    if row.outcome == Outcome.BLOCKED and not row.blocked_by:
        match = _BLOCKED.match(row.cause or "")
        if match:
            row.blocked_by = ENV if match[1] else match[2] or match[3]
    if not row.metrics and "fact: " in row.log:
        row.metrics = {name: int(value) for name, value in _FACT.findall(row.log)}
    return row


def from_store_1(record: Mapping[str, Any], shared_text: Callable[[int], str]) -> Row:
    """Format 1 had a column for each field."""
    values = {name: record[name] for name in FIELDS if name in record}
    for name in _SHARED:
        values[name] = json.loads(shared_text(values[name]))
    values["log"] = shared_text(values["log"])
    values["known"] = bool(values["known"])
    values["outcome"] = Outcome(values["outcome"])
    return from_schema_1(Row(**values))
