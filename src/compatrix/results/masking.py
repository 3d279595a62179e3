"""Rows without secrets. Every row comes through here, when it is made and when it is read."""

import operator
from dataclasses import fields

from compatrix.model.origin import Origin
from compatrix.model.row import FIELDS, Row
from compatrix.results.row_values import Values, row_of, values_of
from compatrix.system.redact import masked_data, masked_item, may_hold_secret, without_secrets

#: These say which packages ran. No secret gets into them, and a mask would make another cell.
_NAMES = ("cell", "axes", "packages", "builds", "made_with", "other_packages", "route", "outcome")
_CASE, _CAUSE, _LOG, _ORIGIN = map(FIELDS.index, ("case", "cause", "log", "origin"))
_MASKED = [number for number, name in enumerate(FIELDS) if name not in (*_NAMES, "log", "origin")]
_masked_fields = operator.itemgetter(*_MASKED)


def masked(row: Row) -> Row:
    """The same object, if it has nothing to mask."""
    values = values_of(row)
    clean = masked_values(values)
    return row if clean is values else row_of(clean)


def masked_origin(origin: Origin) -> Origin:
    """The same object, if it has nothing to mask."""
    if not may_hold_secret(origin.text):
        return origin
    values = {field.name: getattr(origin, field.name) for field in fields(origin)}
    clean = masked_data(values)
    return origin if clean is values else Origin(**clean)


def masked_values(values: Values) -> Values:
    texts = repr(tuple(filter(None, _masked_fields(values))))
    origin = values[_ORIGIN]
    if origin:
        texts += origin.text
    if not may_hold_secret(texts) and not may_hold_secret(values[_LOG]):
        return values
    clean = list(values)
    for number in _MASKED:
        if values[number] and number not in (_CASE, _CAUSE):
            clean[number] = masked_data(values[number])
    for number in (_CAUSE, _LOG):
        clean[number] = values[number] and without_secrets(values[number])
    clean[_CASE] = values[_CASE] and masked_item(values[_CASE])
    clean[_ORIGIN] = origin and masked_origin(origin)
    return values if clean == list(values) else tuple(clean)
