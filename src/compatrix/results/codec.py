"""One row as JSON, and back. msgspec checks each value against the types of `Row`."""

import dataclasses
import functools
import json
import math
import operator
from collections.abc import Mapping
from typing import Any

import msgspec

from compatrix.model.origin import Origin
from compatrix.model.row import FIELDS, SCHEMA, Row
from compatrix.results.masking import masked, masked_origin
from compatrix.results.migration import upgraded
from compatrix.system.redact import may_hold_secret

MAX_ROW_BYTES = 16 * 2**20
#: In one file, as JSONL.
MAX_ROWS = 5_000_000
MAX_BYTES = 16 * 2**30

#: Most of a row's text and memory, and the same in many rows. So each is decoded once, and shared.
_MAPPINGS = ("axes", "packages", "builds", "made_with", "other_packages", "origin")
_SHARED = ("patches", "relaxed", "tightened", "from_pypi", *_MAPPINGS)
#: A `Row` that is made in Python has a default for the first two.
REQUIRED = ("schema", "time", "cell", "axes", "route", "outcome")


class BadRow(ValueError):
    """The text is no row. The caller adds the place."""


def _struct_like_row(raw: tuple[str, ...] = ()) -> Any:
    """msgspec handles a struct twice as fast as a dataclass. The `raw` fields stay JSON."""
    fields: list[Any] = []
    for field in dataclasses.fields(Row):
        kind: Any = msgspec.Raw if field.name in raw else field.type
        default = _default_of(field)
        if default is dataclasses.MISSING:
            fields.append((field.name, kind))
        elif field.name in raw:
            fields.append((field.name, kind, msgspec.Raw(json.dumps(default))))
        else:
            fields.append((field.name, kind, default))
    return msgspec.defstruct("Row", fields, kw_only=True, gc=False)


def _default_of(field: dataclasses.Field[Any]) -> Any:
    if field.name in REQUIRED:
        return dataclasses.MISSING
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    # JSON has no tuples, and a field that is left out must equal one that is written empty.
    return [] if field.default == () else field.default


def _struct_without_defaults() -> Any:
    """It takes a row's values in their order, and is written without the ones that go unsaid."""
    fields = []
    for field in dataclasses.fields(Row):
        default = _default_of(field)
        fields.append((field.name, Any, None if default is dataclasses.MISSING else default))
    return msgspec.defstruct("Row", fields, omit_defaults=True, gc=False)


_Whole = _struct_like_row()
_Brief = _struct_without_defaults()
_encode = msgspec.json.Encoder().encode
_decode_but_shared = msgspec.json.Decoder(_struct_like_row(raw=_SHARED)).decode
# `Row` takes its forty fields by name, which is four times as slow as taking them in order.
_set_fields: Any = vars(dataclasses.make_dataclass("Fields", FIELDS))["__init__"]
_values_of = operator.attrgetter(*FIELDS)
_shared_fields = operator.attrgetter(*_SHARED)
_SharedTypes: Any = tuple[*(Row.__annotations__[name] for name in _SHARED)]  # type: ignore[misc]


def encode(row: Any) -> bytes:
    """A `Row`, or a struct with its fields, as ASCII."""
    if _finite(row.options) and _finite(row.metrics):
        try:
            data = _encode(row)
        except UnicodeEncodeError:
            pass
        else:
            if data.isascii():
                return data
    # msgspec escapes nothing, and writes infinity as null, which would rename a check.
    values = msgspec.to_builtins(row)
    values["metrics"] = {name: value for name, value in row.metrics.items() if math.isfinite(value)}
    return json.dumps(values).encode()


def encode_body(row: Row) -> bytes:
    """For the store, which keeps packages, origin and log apart. Empty fields are left out."""
    body = _Brief(*_values_of(row))
    body.packages, body.builds, body.other_packages, body.log = {}, {}, {}, ""
    body.origin = None
    return encode(body)


def _finite(values: Mapping[str, Any]) -> bool:
    for value in values.values():
        if isinstance(value, float) and not math.isfinite(value):
            return False
    return True


def decode_line(data: bytes, *, has_no_secret: bool = False) -> Row:
    """A line of JSONL of any schema, as today's row."""
    if len(data) > MAX_ROW_BYTES:
        raise BadRow(f"longer than the limit of {MAX_ROW_BYTES // 2**20} MiB for a row")
    row = decode(data, has_no_secret=has_no_secret)
    return upgraded(row) if row.schema < SCHEMA else row


def decode(data: bytes, *, has_no_secret: bool = False) -> Row:
    """It is masked, unless the caller knows that there is no need."""
    try:
        own = _decode_but_shared(data)
        lists, mappings = _decode_shared(b",".join(_shared_fields(own)))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        own, has_no_secret = _convert(_loosely(data)), False
    else:
        own.patches, own.relaxed, own.tightened, own.from_pypi = lists
        if not has_no_secret:
            own.axes = own.packages = own.builds = own.made_with = own.other_packages = None
            own.origin = None
            has_no_secret = shows_no_secret(_encode(msgspec.structs.astuple(own)))
        own.axes, own.packages, own.builds, own.made_with, own.other_packages, own.origin = mappings
    if own.schema > SCHEMA:
        raise _too_new(own.schema)
    if own.outcome_was and own.out_of_date:
        # The reverse of `Row.exported`: here its case may still be as it was.
        own.outcome = own.outcome_was
    own.outcome_was = None
    row = Row.__new__(Row)
    _set_fields(row, *msgspec.structs.astuple(own))
    return row if has_no_secret else masked(row)


def shows_no_secret(data: bytes) -> bool:
    """One search of what `encode` wrote lets most rows by. It reads only unescaped ASCII."""
    return data.isascii() and not may_hold_secret(data.decode()) and b"\\u" not in data


@functools.lru_cache(maxsize=256)
def _decode_shared(texts: bytes) -> Any:
    *values, origin = msgspec.json.decode(b"[%b]" % texts, type=_SharedTypes)
    values.append(origin and masked_origin(origin))
    return values[: -len(_MAPPINGS)], values[-len(_MAPPINGS) :]


def origin_from(values: Mapping[str, Any] | None) -> Origin | None:
    """The reverse of `Origin.as_dict`."""
    try:
        return None if values is None else msgspec.convert(values, Origin)
    except msgspec.ValidationError as error:
        raise BadRow(f"not an origin: {error}") from None


def _loosely(data: bytes) -> dict[str, Any]:
    """Rows may also hold null for an empty field, and the `Infinity` that Python writes."""
    try:
        values = json.loads(data.decode())
    except (ValueError, RecursionError) as error:
        if data.lstrip().startswith(b"["):
            raise BadRow("a JSON array; `results --format jsonl` writes rows") from None
        cut = "" if data.endswith(b"\n") else "; the file seems to be cut short"
        raise BadRow(f"not JSON ({error}){cut}") from None
    if not isinstance(values, dict):
        raise BadRow("expected one JSON object on each line")
    if isinstance(values.get("schema"), int) and values["schema"] > SCHEMA:
        raise _too_new(values["schema"])
    # Half of a surrogate pair is no text that SQLite or a terminal can take.
    values = json.loads(json.dumps(values, ensure_ascii=False).encode(errors="replace"))
    if isinstance(values.get("peak_memory"), float) and math.isfinite(values["peak_memory"]):
        values["peak_memory"] = round(values["peak_memory"])
    return {name: value for name, value in values.items() if value is not None}


def _convert(values: dict[str, Any]) -> Any:
    try:
        return msgspec.convert(values, _Whole)
    except msgspec.ValidationError as error:
        raise BadRow(f"not a row: {error}") from None


def _too_new(schema: int) -> BadRow:
    return BadRow(
        f"row schema {schema} is newer than this compatrix reads ({SCHEMA}); upgrade compatrix"
    )
