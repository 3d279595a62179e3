"""Rows as JSON Lines, the form in which they travel."""

import gzip
import json
import lzma
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from compatrix.errors import InputError
from compatrix.model.outcome import OUTCOMES, Outcome
from compatrix.model.row import FIELDS, SCHEMA, Row
from compatrix.results.migration import from_schema_1
from compatrix.results.store import Store

_REQUIRED = ("schema", "time", "cell", "axes", "route", "outcome")
_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(FIELDS, str),
    **dict.fromkeys(("axes", "packages", "options", "builds"), dict),
    **dict.fromkeys(("made_with", "other_packages", "metrics"), dict),
    **dict.fromkeys(("patches", "relaxed", "tightened", "from_pypi"), list),
    **dict.fromkeys(("seconds", "peak_memory"), (int, float)),
    "schema": int,
    "known": bool,
}
_SHARED = ("axes", "packages", "builds")
_OWN = tuple(name for name in FIELDS if name not in _SHARED)


def lines(rows: Iterable[Row]) -> Iterator[str]:
    encode = json.JSONEncoder(check_circular=False).encode
    # Rows share these mappings, and encoding them is most of the work.
    encoded: dict[tuple[int, ...], tuple[str, Row]] = {}
    for row in rows:
        key = (id(row.axes), id(row.packages), id(row.builds))
        if key not in encoded:
            if len(encoded) > 1000:
                encoded.clear()
            # The row is kept so that its mappings' ids cannot be given to other objects.
            encoded[key] = encode({name: getattr(row, name) for name in _SHARED})[1:], row
        own = encode({name: getattr(row, name) for name in _OWN})
        yield f"{own[:-1]}, {encoded[key][0]}\n"


def read_rows(path: Path) -> Iterator[Row]:
    """Rows from a JSONL file (plain, .gz or .xz), or the latest of an `--out` folder."""
    if path.is_dir():
        with Store(path, create=False) as store:
            yield from store.rows()
        return
    shared: dict[tuple[Any, ...], dict[str, str]] = {}
    try:
        with _open(path) as stream:
            for number, line in enumerate(stream, 1):
                if line.strip():
                    yield _parse(line, f"{path}:{number}", shared)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, EOFError, UnicodeError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read as rows: {error}") from None


def _open(path: Path) -> IO[str]:
    if path.suffix == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig")
    if path.suffix == ".xz":
        return lzma.open(path, "rt", encoding="utf-8-sig")
    wide = False
    if path.is_file():
        # PowerShell's `>` writes UTF-16.
        with path.open("rb") as stream:
            wide = stream.read(2) in (b"\xff\xfe", b"\xfe\xff")
    return path.open(encoding="utf-16" if wide else "utf-8-sig")


def _parse(line: str, place: str, shared: dict[tuple[Any, ...], dict[str, str]]) -> Row:
    try:
        data = json.loads(line)
    except (ValueError, RecursionError) as error:
        cut = "" if line.endswith("\n") else "; the file seems to be cut short"
        if line.strip() == "[":
            raise InputError(
                f"{place}: a JSON array; `results --format jsonl` writes rows"
            ) from None
        raise InputError(f"{place}: not JSON ({error}){cut}") from None
    if not isinstance(data, dict):
        raise InputError(f"{place}: expected one JSON object on each line")
    if isinstance(data.get("schema"), int) and data["schema"] > SCHEMA:
        raise InputError(
            f"{place}: row schema {data['schema']} is newer than this compatrix reads "
            f"({SCHEMA}); upgrade compatrix"
        )
    values = {k: v for k, v in data.items() if k in _TYPES and v is not None}
    for name in _REQUIRED:
        if name not in values:
            raise InputError(f"{place}: not a row: it has no {name!r}")
    for name, value in values.items():
        if not isinstance(value, _TYPES[name]) or (
            isinstance(value, list) and not all(isinstance(item, str) for item in value)
        ):
            raise InputError(f"{place}: {name}: a value of the wrong type")
    if values["outcome"] not in OUTCOMES:
        raise InputError(f"{place}: outcome: unknown outcome {values['outcome']!r}")
    for name in _SHARED:
        mapping = values.get(name, {})
        if not set(map(type, mapping.values())) <= {str}:
            raise InputError(f"{place}: {name}: values must be text")
        values[name] = shared.setdefault((*mapping, *mapping.values()), mapping)
    values["outcome"] = Outcome(values["outcome"])
    row = Row(**values)
    return from_schema_1(row) if row.schema == 1 else row
