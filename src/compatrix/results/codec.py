"""One row as JSON, and back. msgspec checks each value against the types of `Row`.

Besides its time and its log, a row has three parts. Its stack says where it ran, and is the same in
most rows of a cell. Its kind says which check ended how, and is the same in many cells. Its body is
the rest.
"""

import dataclasses
import functools
import json
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import msgspec

from compatrix.errors import InputError
from compatrix.model.origin import Origin
from compatrix.model.row import FIELDS, SCHEMA, Row
from compatrix.results.masking import masked
from compatrix.results.migration import needs_upgrade, upgraded
from compatrix.system.redact import may_hold_secret

MAX_ROW_BYTES = 16 * 2**20
#: In one file, as JSONL.
MAX_ROWS = 5_000_000
MAX_BYTES = 16 * 2**30

#: Most of a row's text and memory. Each is decoded once, and shared between rows.
_SHARED = (
    *("origin", "made_with", "axes", "packages", "builds", "other_packages"),
    *("patches", "relaxed", "tightened", "from_pypi"),
)
STACK = (*_SHARED, "cell", "lock", "machine", "gpu", "execution")
KIND = (
    *("schema", "case", "case_hash", "route", "stage", "outcome", "known", "link", "probe"),
    *("inputs", "witness", "blocked_by", "out_of_date", "outcome_was", "sketch", "options"),
)
BODY = tuple(name for name in FIELDS if name not in (*STACK, *KIND, "time", "log"))
OWN = (*BODY, "time", "log")
_IN_PARTS = (*STACK, *KIND, *OWN)
#: A `Row` that is made in Python has a default for the first two.
REQUIRED = ("schema", "time", "cell", "axes", "route", "outcome")
#: What msgspec raises for text that `_decode_loosely` may still take.
_NOT_STRICT = (msgspec.DecodeError, UnicodeError, RecursionError)

stack_of = operator.attrgetter(*STACK)
kind_of = operator.attrgetter(*KIND)
own_of = operator.attrgetter(*OWN)
as_json = msgspec.json.Encoder().encode

Value = TypeVar("Value")


class BadRow(ValueError):
    """The text is no row. The caller adds the place."""


def decode_each(
    numbered: Iterable[tuple[int, bytes]], place: str, decode: Callable[[bytes], Value]
) -> Iterator[Value]:
    """An error starts with `place` and the line's number."""
    for number, line in numbered:
        try:
            yield decode(line)
        except BadRow as error:
            raise InputError(f"{place}{number}: {error}") from None


def _struct_of(names: Sequence[str], raw: Sequence[str] = (), *, kw_only: bool = True) -> Any:
    """It is written without the values that go unsaid. The `raw` fields stay JSON."""
    fields: list[Any] = []
    for name in names:
        kind: Any = msgspec.Raw if name in raw else Row.__annotations__[name]
        default = default_of(name)
        if default is dataclasses.MISSING:
            fields.append((name, kind))
        elif name in raw:
            fields.append((name, kind, msgspec.Raw(json.dumps(default))))
        else:
            fields.append((name, kind, default))
    return msgspec.defstruct("Row", fields, kw_only=kw_only, omit_defaults=True, gc=False)


def default_of(name: str) -> Any:
    field = Row.__dataclass_fields__[name]
    if name in REQUIRED:
        return dataclasses.MISSING
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    # JSON has no tuples, and a field that is left out must equal one that is written empty.
    return [] if field.default == () else field.default


def _encoder_of(names: Sequence[str]) -> Callable[[Row], bytes]:
    names = sorted(names, key=lambda name: name not in REQUIRED)
    struct, values_of = _struct_of(names, kw_only=False), operator.attrgetter(*names)
    return lambda row: encode(struct(*values_of(row)))


def _decoder_of(names: Sequence[str]) -> Callable[[bytes], tuple[Any, ...]]:
    struct = _struct_of(names)
    strict = msgspec.json.Decoder(struct)

    def decode(data: bytes) -> tuple[Any, ...]:
        try:
            return msgspec.structs.astuple(strict.decode(data))
        except _NOT_STRICT:
            return msgspec.structs.astuple(_decode_loosely(data, struct))

    return decode


encode_stack, encode_body, encode_own = _encoder_of(STACK), _encoder_of(BODY), _encoder_of(OWN)
#: With the maker, which is part of the check's key.
encode_kind = _encoder_of((*KIND, "made_with"))
decode_body, decode_own = _decoder_of(BODY), _decoder_of(OWN)
_decode_all, _decode_kind_and_own = _decoder_of(_IN_PARTS), _decoder_of((*KIND, *OWN))
_split = msgspec.json.Decoder(_struct_of(_IN_PARTS, raw=_SHARED)).decode
_SharedTypes: Any = tuple[*(Row.__annotations__[name] for name in _SHARED[1:])]  # type: ignore[misc]
_decode_shared = functools.lru_cache(256)(msgspec.json.Decoder(_SharedTypes).decode)
_decode_origin = functools.lru_cache(256)(msgspec.json.Decoder(Origin | None).decode)
# By name, a row's fields are set four times as slowly.
_set_fields: Any = dataclasses.make_dataclass("Fields", _IN_PARTS).__init__  # type: ignore[misc]


def assembled(*values: Any) -> Row:
    """From the fields of its stack, its kind and its body, and then its time and its log."""
    row = object.__new__(Row)
    _set_fields(row, *values)
    return row


def encode(row: Any) -> bytes:
    """A `Row`, or a struct with some of its fields, as ASCII."""
    metrics = getattr(row, "metrics", None)
    try:
        data = as_json(row)
    except UnicodeEncodeError:
        pass
    else:
        if data.isascii() and _finite(getattr(row, "options", None)) and _finite(metrics):
            return data
    # msgspec escapes nothing, and writes infinity as null, which would rename a check.
    values = msgspec.to_builtins(row)
    if metrics:
        values["metrics"] = {name: value for name, value in metrics.items() if math.isfinite(value)}
    return json.dumps(values).encode()


def _finite(values: Mapping[str, Any] | None) -> bool:
    if values:
        for value in values.values():
            if isinstance(value, float) and not math.isfinite(value):
                return False
    return True


def decode_line(line: bytes) -> Row:
    """JSON of any schema, as a row of today's with no secret."""
    return _converted(_as_written(line), line)


def decode_in(stack: Sequence[Any], data: bytes) -> Row:
    """As `decode_line`, for JSON that leaves out its stack."""
    return _converted(assembled(*stack, *_decode_kind_and_own(data)), data)


def needs_converting(line: bytes) -> bool:
    """Whether it has a secret, or lacks what later schemas added. Raises BadRow for no row."""
    row = _as_written(line)
    if needs_upgrade(row):
        return True
    return not shows_no_secret(line.decode("latin-1")) and masked(row) is not row


def _as_written(line: bytes) -> Row:
    if len(line) > MAX_ROW_BYTES:
        raise BadRow(f"longer than the limit of {MAX_ROW_BYTES // 2**20} MiB for a row")
    try:
        values = msgspec.structs.astuple(_split(line))
        shared = _decode_shared(b"[%b]" % b",".join(values[1 : len(_SHARED)]))
        row = assembled(_decode_origin(bytes(values[0])), *shared, *values[len(_SHARED) :])
    except _NOT_STRICT:
        row = assembled(*_decode_all(line))
    if row.schema > SCHEMA:
        raise _too_new(row.schema)
    return row


def _converted(row: Row, text: bytes) -> Row:
    if row.outcome_was and row.out_of_date:
        # The reverse of `Row.exported`: here its case may still be as it was.
        row.outcome = row.outcome_was
    row.outcome_was = None
    if needs_upgrade(row):
        return masked(upgraded(row))
    return row if shows_no_secret(text.decode("latin-1")) else masked(row)


def shows_no_secret(text: str) -> bool:
    """One search of JSON lets most rows by. It reads only unescaped ASCII."""
    if not text.isascii() or may_hold_secret(text):
        return False
    # A search for one character is many times as quick as one for two.
    return "\\" not in text or ("\\u" not in text and "\\/" not in text)


def origin_from(values: Mapping[str, Any] | None) -> Origin | None:
    """The reverse of `Origin.as_dict`."""
    try:
        return None if values is None else msgspec.convert(values, Origin)
    except msgspec.ValidationError as error:
        raise BadRow(f"not an origin: {error}") from None


def _decode_loosely(data: bytes, struct: Any) -> Any:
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
