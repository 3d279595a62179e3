"""Rows as Parquet, the form in which they are published and queried."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from compatrix.errors import InputError
from compatrix.model.row import FIELDS, Row
from compatrix.results import codec
from compatrix.results.codec import Value
from compatrix.results.database import (
    Database,
    Unreadable,
    as_json,
    column_types,
    columns,
    is_among,
    quoted,
)
from compatrix.results.rowset import Source

_MAGIC = b"PAR1"
#: The axes that also get a plain column, as `axis_torch`.
_AXIS_NAME = re.compile(r"[a-z0-9][a-z0-9_.:-]*")
_MAX_AXIS_COLUMNS = 100
#: Of JSON. DuckDB holds a few groups in memory as it writes.
_ROW_GROUP_BYTES = 24 * 2**20
_SAMPLES, _SAMPLE_BYTES = 64, 2**16
#: Without these, the rows of many checks would be taken for runs of one.
_NAMING = ("case", "options", "made_with")


def is_parquet(path: Path) -> bool:
    # A pipe can be read only once.
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return stream.read(len(_MAGIC)) == _MAGIC
    return False


class File(Source):
    """Each field gets its type, whatever pandas or SQL has made of the file."""

    def __init__(self, db: Database, path: Path) -> None:
        self._db, self.path = db, path
        literal = db.literal(path)
        source = f"read_parquet({literal}, file_row_number = true, hive_partitioning = false)"
        with self._named():
            present = {name: kind for name, kind, *_ in db.all(f"DESCRIBE FROM {source}")}
            for name in (*codec.REQUIRED, *_NAMING):
                if name not in present:
                    raise Unreadable(f"it has no column `{name}`")
            if db.one(f"SELECT count(*) FROM {source}") > codec.MAX_ROWS:
                limit = f"{codec.MAX_ROWS:,} rows"
                raise InputError(f"{path}: more than the limit of {limit}; split it")
        fields = []
        for name, kind in column_types().items():
            value = f'"{name}"' if name in present else "NULL"
            if present.get(name, "").startswith("STRUCT"):
                # pandas gives each row's mapping the keys of all rows, with null where it had none.
                value = f"json_merge_patch('{{}}', to_json({value}))"
            fields.append(f'CAST({value} AS {kind}) AS "{name}"')
        #: With a column for each field, and `line`.
        self.relation = f"(SELECT {', '.join(fields)}, file_row_number AS line FROM {source})"

    def staged(self) -> Path:
        return self.path

    def indexed(self, columns: str) -> str:
        return self._db.create("VIEW", f"SELECT {columns}, line FROM {self.relation}")

    def rows(self, wanted: Callable[[str | None], bool] | None = None) -> Iterator[Row]:
        """`wanted` is asked once about each `case`."""
        condition = "true"
        if wanted:
            with self._named():
                cases = self._db.column(f'SELECT DISTINCT "case" FROM {self.relation}')
            chosen = [case or "" for case in cases if wanted(case)]
            condition = is_among("""coalesce("case", '')""", chosen)
        return codec.decode_each(self._lines(condition), f"{self.path}: row ", codec.decode_line)

    def read_at(
        self, index: str, condition: str, decode: Callable[[bytes], Value]
    ) -> Iterator[Value]:
        lines = self._lines(f"line IN (SELECT line FROM {index} WHERE {condition})")
        return codec.decode_each(lines, f"{self.path}: row ", decode)

    def _lines(self, condition: str) -> Iterator[tuple[int, bytes]]:
        query = f"SELECT line + 1, {as_json(FIELDS)} FROM {self.relation} WHERE {condition}"
        size = 0
        with self._named():
            for number, data in self._db.each(query):
                size += len(data)
                if size > codec.MAX_BYTES:
                    limit = f"{codec.MAX_BYTES // 2**30} GiB"
                    raise Unreadable(f"it holds more than the limit of {limit}")
                yield number, data + b"\n"

    @contextlib.contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except Unreadable as error:
            raise InputError(f"{self.path}: cannot be read as rows: {error}") from None


def write_rows(rows: Iterable[Row], db: Database) -> Path:
    """A file to hand out, which lasts as long as `db`. The rows keep their order."""
    file = staged(db, [spooled(db, map(Row.exported, rows))])
    return published(db, File(db, file).relation)


def spooled(db: Database, rows: Iterable[Row]) -> Path:
    """A JSONL file."""
    file = db.new_file()
    with file.open("wb") as stream:
        for row in rows:
            stream.write(codec.encode(row) + b"\n")
    return file


def read_jsonl(db: Database, files: Sequence[Path]) -> str:
    """A relation with a column for each field, and its rows in the order of the lines."""
    types = ", ".join(f"{quoted(name)}: {quoted(kind)}" for name, kind in column_types().items())
    return (
        f"read_json([{', '.join(map(db.literal, files))}], format = 'newline_delimited', "
        f"columns = {{{types}}}, maximum_object_size = {codec.MAX_ROW_BYTES + 2**20}, "
        "hive_partitioning = false)"
    )


def staged(db: Database, files: Sequence[Path]) -> Path:
    """JSONL files as one Parquet file, which is a hundred times as quick to query."""
    query = f"SELECT {_with_defaults()} FROM {read_jsonl(db, files)}"
    with db.writing_in_parallel():
        return _copied(db, query, max(map(_line_length, files)))


def written(db: Database, relation: str) -> Path:
    return _copied(db, f"SELECT {columns(FIELDS)} FROM {relation}", _row_length(db, relation))


def published(db: Database, relation: str, order: str = "") -> Path:
    """As `written`, with a column for each axis."""
    names = f"SELECT DISTINCT unnest(json_keys(axes)) FROM (SELECT DISTINCT axes FROM {relation})"
    axes = sorted(filter(_AXIS_NAME.fullmatch, db.column(names)))[:_MAX_AXIS_COLUMNS]
    shape = quoted(json.dumps(dict.fromkeys(axes or ["none"], "VARCHAR")))
    fields = [_with_defaults(), *(f'axis."{name}" AS "axis_{name}"' for name in axes)]
    rows = f"SELECT *, json_transform(axes, {shape}) AS axis FROM {relation}"
    query = f"SELECT {', '.join(fields)} FROM ({rows}) {order}"
    return _copied(db, query, _row_length(db, relation))


def _copied(db: Database, query: str, row_length: float) -> Path:
    file, group = db.new_file(), max(1, int(_ROW_GROUP_BYTES / row_length))
    options = f"FORMAT parquet, COMPRESSION zstd, WRITE_BLOOM_FILTER false, ROW_GROUP_SIZE {group}"
    db.all(f"COPY ({query}) TO {quoted(str(file))} ({options})")
    return file


def _line_length(file: Path) -> float:
    """An estimate of the average."""
    size, read, lines = file.stat().st_size, 1, 1
    with file.open("rb") as stream:
        for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
            stream.seek(start)
            sample = stream.read(_SAMPLE_BYTES)
            read, lines = read + len(sample), lines + sample.count(b"\n")
    return read / lines


def _row_length(db: Database, relation: str) -> float:
    length = "coalesce(strlen(log), 0) + coalesce(strlen(packages), 0)"
    return 1000 + float(db.one(f"SELECT coalesce(avg({length}), 0) FROM {relation}"))


def _with_defaults() -> str:
    """The columns of the fields. A line may leave out those that have their default."""
    fields = []
    for name, kind in column_types().items():
        value, default = f'"{name}"', codec.default_of(name)
        if default not in (None, dataclasses.MISSING):
            text = quoted(default if isinstance(default, str) else json.dumps(default))
            value = f"coalesce({value}, CAST({text} AS {kind})) AS {value}"
        fields.append(value)
    return ", ".join(fields)
