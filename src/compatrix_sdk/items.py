"""A case's items: many small checks in one file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import case
from .job import Job, Verdict
from .outcome import Outcome

MAX_ITEMS = 1_000_000


def names_of(job: Job) -> list[str]:
    """In the order in which `items()` gives them. A Mapping is not asked for its values."""
    given = _given(job)
    if isinstance(given, Mapping):
        given = ((name, None) for name in given)
    return list(_by_name(given))


def values_of(job: Job) -> Mapping[str, Any]:
    """For looking items up. A Mapping of the case's own is asked only for those that run."""
    given = _given(job)
    if isinstance(given, Mapping) and not isinstance(given, dict):
        return given
    return _by_name(given)


def _given(job: Job) -> Any:
    case.seed()
    return case.call(case.load(job).items, job.options)


def _by_name(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        given = given.items()
    items: dict[str, Any] = {}
    for entry in given:
        name, value = _named(entry)
        if not name or name in items:
            raise Verdict(Outcome.BLOCKED, f"items() gives an empty or repeated name: {name!r}")
        if len(items) == MAX_ITEMS:
            raise Verdict(Outcome.BLOCKED, f"items() gives more than the limit of {MAX_ITEMS:,}")
        items[name] = value
    if not items:
        raise Verdict(Outcome.BLOCKED, "items() gives nothing, so nothing was tested")
    return items


def _named(entry: Any) -> tuple[str, Any]:
    if isinstance(entry, (str, int)):
        return str(entry), entry
    if isinstance(entry, (tuple, list)) and len(entry) == 2 and isinstance(entry[0], (str, int)):
        return str(entry[0]), entry[1]
    if callable(entry) and hasattr(entry, "__name__"):
        return entry.__name__, entry
    cause = f"items() gives a {type(entry).__name__}; give names, or (name, value) pairs"
    raise Verdict(Outcome.BLOCKED, cause)
