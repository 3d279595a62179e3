"""One row as JSON, and back. msgspec checks each value against the types of `Row`."""

import json
import math
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from compatrix.model.row import SCHEMA, Row

T = TypeVar("T")


class BadRow(ValueError):
    """The text is no row. The caller adds the place."""


class Head(msgspec.Struct, gc=False):
    """What files a row without decoding the rest. Only a `Row` made in Python has defaults."""

    schema: int
    time: str
    cell: str
    case: str | None = None
    case_hash: str | None = None
    #: Still JSON; empty where it is not known.
    packages: msgspec.Raw = msgspec.Raw()


_encode = msgspec.json.Encoder().encode
_decode_row = msgspec.json.Decoder(Row).decode
_decode_head = msgspec.json.Decoder(Head).decode


def encode(row: Any) -> bytes:
    """A `Row`, or a struct with some of its fields, as ASCII."""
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


def _finite(values: Mapping[str, Any]) -> bool:
    for value in values.values():
        if isinstance(value, float) and not math.isfinite(value):
            return False
    return True


def decode(data: bytes) -> Row:
    try:
        return _decode_row(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return _convert(_loosely(data), Row)


def decode_head(data: bytes) -> Head:
    try:
        head = _decode_head(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        values = _loosely(data)
        values.pop("packages", None)
        head = _convert(values, Head)
    _refuse_newer(head.schema)
    return head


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
    if isinstance(values.get("schema"), int):
        _refuse_newer(values["schema"])
    # Half of a surrogate pair is no text that SQLite or a terminal can take.
    values = json.loads(json.dumps(values, ensure_ascii=False).encode(errors="replace"))
    if isinstance(values.get("peak_memory"), float) and math.isfinite(values["peak_memory"]):
        values["peak_memory"] = round(values["peak_memory"])
    return {name: value for name, value in values.items() if value is not None}


def _convert(values: dict[str, Any], kind: type[T]) -> T:
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        raise BadRow(f"not a row: {error}") from None


def _refuse_newer(schema: int) -> None:
    if schema > SCHEMA:
        raise BadRow(
            f"row schema {schema} is newer than this compatrix reads ({SCHEMA}); upgrade compatrix"
        )
