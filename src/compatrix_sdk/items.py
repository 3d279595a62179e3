"""A case's items: many small checks in one file."""

from __future__ import annotations

import pickle
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from . import case, causes
from .job import Job, Verdict
from .outcome import Outcome

MAX_ITEMS = 1_000_000
_PICKLES = "items.pickle"


def names_of(job: Job) -> list[str]:
    """In the order in which `items()` gives them. A Mapping is not asked for its values."""
    given = _given(job)
    if not isinstance(given, Mapping):
        return list(_by_name(given))
    return _wanted(job, given) or list(_by_name((name, None) for name in given))


def values_of(job: Job) -> Mapping[str, Any]:
    """For looking items up. A Mapping of the case's own is asked only for those that run."""
    if "pickled_items" in job.data:
        # A value may be of a class that the case defines.
        case.load(job)
        return _Pickled(Path(job.data["pickled_items"], _PICKLES))
    given = _given(job)
    if isinstance(given, Mapping) and not isinstance(given, dict):
        return given
    return _by_name(given)


def leave_pickles(job: Job) -> list[str]:
    """As `names_of`, and hand every value on, so that no later step has to make it."""
    given = _given(job)
    wanted = _wanted(job, given)
    if wanted:
        given = {name: given[name] for name in wanted}
    pickles = {}
    for name, value in _by_name(given).items():
        try:
            pickles[name] = pickle.dumps(value)
        except Exception as error:
            cause = f"pickle-items is set, but {name!r} cannot be pickled: {causes.describe(error)}"
            raise Verdict(Outcome.BLOCKED, cause) from error
    (job.handover / _PICKLES).write_bytes(pickle.dumps(pickles))
    return list(pickles)


class _Pickled(Mapping):  # type: ignore[type-arg]
    """What `leave_pickles` handed on. Only the values that are asked for are built."""

    def __init__(self, file: Path) -> None:
        try:
            self._pickles: dict[str, bytes] = pickle.loads(file.read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise Verdict(Outcome.ERROR, f"the cache has lost the items: {error}") from error

    def __getitem__(self, name: str) -> Any:
        data = self._pickles[name]
        try:
            return pickle.loads(data)
        except Exception as error:
            cause = f"pickle-items is set, but it cannot be unpickled: {causes.describe(error)}"
            raise Verdict(Outcome.BLOCKED, cause) from error

    def __contains__(self, name: object) -> bool:
        return name in self._pickles

    def __iter__(self) -> Iterator[str]:
        return iter(self._pickles)

    def __len__(self) -> int:
        return len(self._pickles)


def _given(job: Job) -> Any:
    case.seed()
    return case.call(case.load(job).items, job.options)


def _wanted(job: Job, given: Any) -> list[str]:
    """The items that were named, if a self-contained case's own Mapping has them all.

    Going through such a Mapping may take far longer than running a few of its items.
    """
    is_lazy = isinstance(given, Mapping) and not isinstance(given, dict)
    if not is_lazy or not job.data["self_contained"]:
        return []
    names = list(dict.fromkeys(job.data.get("wanted_items", ())))
    try:
        return names if all(name in given for name in names) else []
    except Exception:
        # The item's own run reports it.
        return []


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
