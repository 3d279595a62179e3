"""Rows as Parquet, the form in which they are published and queried."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from compatrix.errors import InputError
from compatrix.model.row import Row
from compatrix.results import codec
from compatrix.results.database import (
    Database,
    Unreadable,
    column_types,
    is_among,
    quoted,
    read_jsonl,
)
from compatrix.results.shelf import Shelf

_MAGIC = b"PAR1"
#: The axes that also get a plain column, as `axis_torch`.
_AXIS_NAME = re.compile(r"[a-z0-9][a-z0-9_.:-]*")
_MAX_AXIS_COLUMNS = 100
#: Of JSONL. DuckDB holds a few groups in memory as it writes.
_ROW_GROUP_BYTES = 32 * 2**20


def is_parquet(path: Path) -> bool:
    # A pipe can be read only once.
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return stream.read(len(_MAGIC)) == _MAGIC
    return False


def write_rows(rows: Iterable[Row], db: Database) -> Path:
    """A Parquet file of the rows, which lasts as long as `db`."""
    shelf = Shelf(db.new_file())
    shelf.add(rows)
    return write(shelf, db)


def write(shelf: Shelf, db: Database) -> Path:
    """As `write_rows`, for rows that are on a shelf."""
    axes = sorted(filter(_AXIS_NAME.fullmatch, shelf.axes))[:_MAX_AXIS_COLUMNS]
    source = read_jsonl(db.literal(shelf.path))
    query = f"SELECT {', '.join(_with_defaults())} FROM {source}"
    if axes:
        shape = quoted(json.dumps(dict.fromkeys(axes, "VARCHAR")))
        plain = ", ".join(f'axis."{name}" AS "axis_{name}"' for name in axes)
        both = f"SELECT *, json_transform(axes, {shape}) AS axis FROM ({query})"
        query = f"SELECT * EXCLUDE (axis), {plain} FROM ({both})"
    group = max(1, _ROW_GROUP_BYTES * shelf.count // (shelf.path.stat().st_size or 1))
    file = db.new_file()
    options = f"FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE {group}"
    with named(shelf.path):
        db.all(f"COPY ({query}) TO {quoted(str(file))} ({options})")
    return file


def _with_defaults() -> Iterator[str]:
    """Each column. A shelf leaves out the fields that have their default."""
    for field in dataclasses.fields(Row):
        name, default = field.name, codec.default_of(field)
        if default in (None, dataclasses.MISSING):
            yield f'"{name}"'
        else:
            text = quoted(default if isinstance(default, str) else json.dumps(default))
            yield f'coalesce("{name}", CAST({text} AS {column_types()[name]})) AS "{name}"'


def read_rows(path: Path, wanted: Callable[[str | None], bool] | None = None) -> Iterator[Row]:
    """In the file's order. `wanted` is asked once about each `case`."""
    with Database() as db, named(path):
        view = view_of(db, path)
        condition = "true"
        if wanted:
            cases = db.all(f'SELECT DISTINCT "case" FROM {view}')
            chosen = [case or "" for (case,) in cases if wanted(case)]
            condition = is_among("""coalesce("case", '')""", chosen)
        for _, line in lines(db, view, condition):
            yield codec.decode_line(line)


def view_of(db: Database, path: Path) -> str:
    """The name of a view with each field's type, whatever pandas or SQL has made of the file."""
    source = f"read_parquet({db.literal(path)}, file_row_number = true, hive_partitioning = false)"
    present = {name for name, *_ in db.all(f"DESCRIBE FROM {source}")}
    for name in codec.REQUIRED:
        if name not in present:
            raise Unreadable(f"it has no column `{name}`")
    ((count,),) = db.all(f"SELECT count(*) FROM {source}")
    if count > codec.MAX_ROWS:
        raise InputError(f"{path}: more than the limit of {codec.MAX_ROWS:,} rows; split it")
    columns = []
    for name, kind in column_types().items():
        value = f'"{name}"' if name in present else "NULL"
        columns.append(f'CAST({value} AS {kind}) AS "{name}"')
    columns.append("file_row_number AS line")
    view = db.new_name()
    db.all(f"CREATE VIEW {view} AS SELECT {', '.join(columns)} FROM {source}")
    return view


def lines(db: Database, view: str, condition: str) -> Iterator[tuple[str, bytes]]:
    """For each row that meets the condition, its cell and its line of JSONL."""
    fields = ", ".join(f'"{name}" := "{name}"' for name in column_types())
    line = f"encode(to_json(struct_pack({fields})) || chr(10))"
    size = 0
    for cell, data in db.each(f"SELECT cell, {line} FROM {view} WHERE {condition}"):
        size += len(data)
        if size > codec.MAX_BYTES:
            raise Unreadable(f"it holds more than the limit of {codec.MAX_BYTES // 2**30} GiB")
        yield cell, data


@contextlib.contextmanager
def named(path: Path) -> Iterator[None]:
    try:
        yield
    except (Unreadable, codec.BadRow) as error:
        raise InputError(f"{path}: cannot be read as rows: {error}") from None
