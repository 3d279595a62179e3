"""The keys of many rows at once."""

from collections.abc import Sequence

from compatrix.model.keys import CheckKey, case_of
from compatrix.model.row import Row


def keys_of(rows: Sequence[Row]) -> list[CheckKey]:
    """Each row's `check`. Options and makers are slow to write as JSON, so each is written once."""
    keys = []
    samples: dict[tuple[object, ...], CheckKey] = {}
    for row in rows:
        if not row.options and not row.made_with:
            keys.append(row.check)
            continue
        # By repr, since 1, 1.0 and True are equal and name different checks.
        alike = (repr(row.options), *(row.made_with or {}).items())
        sample = samples.get(alike)
        if sample is None:
            sample = samples[alike] = row.check
        keys.append(CheckKey(row.case or "", sample.options, row.route, sample.made_with))
    return keys


def wholes_of(keys: Sequence[CheckKey]) -> list[CheckKey]:
    """Each key's `whole`, which is made once for all the items of a check."""
    wholes = []
    known: dict[tuple[str, ...], CheckKey] = {}
    for key in keys:
        if ":" not in key.case:
            wholes.append(key)
            continue
        parts = (case_of(key.case), key.options, key.route, key.made_with)
        if parts not in known:
            known[parts] = key.whole
        wholes.append(known[parts])
    return wholes
