"""One row as JSON, and back. msgspec checks each value against the types of `Row`."""

import dataclasses
import functools
import json
import math
import operator
from collections.abc import Callable, Mapping, Sequence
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
_LISTS = ("patches", "relaxed", "tightened", "from_pypi")
_SHARED = (*_LISTS, "axes", "packages", "builds", "made_with", "other_packages", "origin")
_OWN = tuple(name for name in FIELDS if name not in _SHARED)
#: A `Row` that is made in Python has a default for the first two.
REQUIRED = ("schema", "time", "cell", "axes", "route", "outcome")


class BadRow(ValueError):
    """The text is no row. The caller adds the place."""

    #: Among the lines that were decoded together.
    position = 0


def struct_of(names: Sequence[str], raw: Sequence[str] = ()) -> Any:
    """For these fields of a row, as msgspec handles a struct twice as fast as a dataclass.

    It is written without the values that go unsaid. The `raw` fields stay JSON.
    """
    fields: list[Any] = []
    for name in names:
        field = Row.__dataclass_fields__[name]
        kind: Any = msgspec.Raw if name in raw else field.type
        default = default_of(field)
        if default is dataclasses.MISSING:
            fields.append((name, kind))
        elif name in raw:
            fields.append((name, kind, msgspec.Raw(json.dumps(default))))
        else:
            fields.append((name, kind, default))
    in_any_order = any(name in REQUIRED for name in names[len(REQUIRED) :])
    return msgspec.defstruct("Row", fields, kw_only=in_any_order, omit_defaults=True, gc=False)


def default_of(field: dataclasses.Field[Any]) -> Any:
    if field.name in REQUIRED:
        return dataclasses.MISSING
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    # JSON has no tuples, and a field that is left out must equal one that is written empty.
    return [] if field.default == () else field.default


def field_setter(names: Sequence[str]) -> Callable[..., None]:
    """It takes a blank row, and all fields in this order. By name they are four times as slow."""
    assert sorted(names) == sorted(FIELDS)
    fields: Any = dataclasses.make_dataclass("Fields", names, repr=False, eq=False)
    return fields.__init__  # type: ignore[no-any-return]


_Whole = struct_of((*_OWN, *_SHARED))
_BRIEF = (*REQUIRED, *(name for name in FIELDS if name not in REQUIRED))
_Brief, _brief_values_of = struct_of(_BRIEF), operator.attrgetter(*_BRIEF)
_encode = msgspec.json.Encoder().encode
_decode_but_shared = msgspec.json.Decoder(struct_of((*_OWN, *_SHARED), raw=_SHARED)).decode
_set_fields = field_setter((*_OWN, *_SHARED))
_SharedTypes: Any = tuple[*(Row.__annotations__[name] for name in _SHARED)]  # type: ignore[misc]


def encode(row: Any) -> bytes:
    """A `Row`, or a struct with some of its fields, as ASCII."""
    try:
        data = _encode(row)
    except UnicodeEncodeError:
        pass
    else:
        if data.isascii() and _finite(getattr(row, "options", None)) and _finite(row.metrics):
            return data
    # msgspec escapes nothing, and writes infinity as null, which would rename a check.
    values = msgspec.to_builtins(row)
    values["metrics"] = {name: value for name, value in row.metrics.items() if math.isfinite(value)}
    return json.dumps(values).encode()


def encode_briefly(row: Row) -> bytes:
    """Without the fields that have their default."""
    return encode(_Brief(*_brief_values_of(row)))


def encode_part(row: Row, names: Sequence[str]) -> bytes:
    """A row that has only these of the row's fields."""
    values = {"schema": SCHEMA, "time": "", "cell": "", "axes": {}, "route": "", "outcome": "pass"}
    for name in names:
        values[name] = getattr(row, name)
    return encode(_Whole(**values))


def _finite(values: Mapping[str, Any] | None) -> bool:
    if values:
        for value in values.values():
            if isinstance(value, float) and not math.isfinite(value):
                return False
    return True


def decode_line(line: bytes) -> Row:
    return decode_lines([line])[0]


def decode_lines(lines: Sequence[bytes], *, has_no_secret: bool = False) -> list[Row]:
    """JSONL of any schema, as today's rows. They are masked, unless there is no need."""
    rows: list[Row] = []
    searched = []
    # Neighbours mostly have the same shared fields, or take turns between two makers.
    texts = other_texts = shared = other_shared = ()
    count = len(_OWN)
    try:
        for line in lines:
            if len(line) > MAX_ROW_BYTES:
                raise BadRow(f"longer than the limit of {MAX_ROW_BYTES // 2**20} MiB for a row")
            row = object.__new__(Row)
            try:
                values = msgspec.structs.astuple(_decode_but_shared(line))
                its_texts = values[count:]
                if its_texts != texts:
                    if its_texts != other_texts:
                        other_texts, other_shared = its_texts, _decode_shared(b",".join(its_texts))
                    texts, other_texts = other_texts, texts
                    shared, other_shared = other_shared, shared
                own = values[:count]
                _set_fields(row, *own, *shared)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                own = ()
                _set_fields(row, *msgspec.structs.astuple(decode_loosely(line, _Whole)))
                row = masked(row)
            if row.schema != SCHEMA or row.outcome_was:
                _bring_up_to_date(row)
            rows.append(row)
            searched.append((own, shared[: len(_LISTS)]))
    except BadRow as error:
        error.position = len(rows)
        raise
    if not has_no_secret and not shows_no_secret(_encode(searched).decode()):
        for position, row in enumerate(rows):
            if not shows_no_secret(_encode(searched[position]).decode()):
                rows[position] = masked(row)
    return rows


def _bring_up_to_date(row: Row) -> None:
    if row.schema > SCHEMA:
        raise _too_new(row.schema)
    if row.outcome_was and row.out_of_date:
        # The reverse of `Row.exported`: here its case may still be as it was.
        row.outcome = row.outcome_was
    row.outcome_was = None
    if upgraded(row).origin:
        row.origin = masked_origin(row.origin)  # type: ignore[arg-type]


def shows_no_secret(text: str) -> bool:
    """One search of JSON lets most rows by. It reads only unescaped ASCII."""
    if not text.isascii() or may_hold_secret(text):
        return False
    # A search for one character is many times as quick as one for two.
    return "\\" not in text or "\\u" not in text


@functools.lru_cache(maxsize=256)
def _decode_shared(texts: bytes) -> Any:
    *values, origin = msgspec.json.decode(b"[%b]" % texts, type=_SharedTypes)
    return *values, origin and masked_origin(origin)


def origin_from(values: Mapping[str, Any] | None) -> Origin | None:
    """The reverse of `Origin.as_dict`."""
    try:
        return None if values is None else msgspec.convert(values, Origin)
    except msgspec.ValidationError as error:
        raise BadRow(f"not an origin: {error}") from None


def decode_loosely(data: bytes, struct: Any) -> Any:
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
    values = {name: value for name, value in values.items() if value is not None}
    try:
        return msgspec.convert(values, struct)
    except msgspec.ValidationError as error:
        raise BadRow(f"not a row: {error}") from None


def _too_new(schema: int) -> BadRow:
    return BadRow(
        f"row schema {schema} is newer than this compatrix reads ({SCHEMA}); upgrade compatrix"
    )
