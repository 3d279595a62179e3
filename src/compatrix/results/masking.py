"""Rows without secrets. Every row comes through here, when it is made and when it is read."""

from dataclasses import fields, replace
from typing import Any

from compatrix.model.origin import Origin
from compatrix.model.row import FIELDS, Row
from compatrix.system.redact import masked_data, masked_item, may_hold_secret, without_secrets

#: These say which packages ran. No secret gets into them, and a mask would make another cell.
_NAMES = ("cell", "axes", "packages", "builds", "made_with", "other_packages", "route", "outcome")


def masked_origin(origin: Origin) -> Origin:
    """The same object, if it has nothing to mask."""
    if not may_hold_secret(origin.text):
        return origin
    values = {field.name: getattr(origin, field.name) for field in fields(origin)}
    clean = masked_data(values)
    return origin if clean is values else Origin(**clean)


_MASKS: dict[str, Any] = {
    **{name: masked_data for name in FIELDS if name not in _NAMES},
    "case": masked_item,
    "cause": without_secrets,
    "log": without_secrets,
    "origin": masked_origin,
}


def masked(row: Row) -> Row:
    """The same object, if it has nothing to mask."""
    changes = {}
    for name, mask in _MASKS.items():
        value = getattr(row, name)
        if value and (clean := mask(value)) != value:
            changes[name] = clean
    return replace(row, **changes) if changes else row
