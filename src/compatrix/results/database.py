"""DuckDB, in a temporary folder, under a memory limit and with no network."""

import contextlib
import functools
import itertools
import os
import re
import tempfile
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import msgspec
from msgspec import inspect

from compatrix.errors import InputError, MachineError
from compatrix.model.row import Row
from compatrix.system.temporary import temporary_folder

if TYPE_CHECKING:
    import duckdb

_MEMORY = "384MiB"
_SETTINGS: dict[str, Any] = {
    "memory_limit": _MEMORY,
    "threads": min(os.cpu_count() or 1, 4),
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "enable_external_file_cache": False,
}
_OWN_FILE = re.compile(r"(?:[Ff]ile )?\S*compatrix-[\w-]+/rows_\d+['\"]?")
_BATCH = 256
_QUIET = "SET enable_progress_bar = false"
Value = TypeVar("Value")
_SQL_TYPES: dict[type, str] = {
    inspect.StrType: "VARCHAR",
    inspect.EnumType: "VARCHAR",
    inspect.BoolType: "BOOLEAN",
    inspect.IntType: "BIGINT",
    inspect.FloatType: "DOUBLE",
    inspect.ListType: "VARCHAR[]",
    inspect.DictType: "JSON",
    inspect.DataclassType: "JSON",
}


class Unreadable(InputError):
    """DuckDB cannot take a file as rows. The caller adds the place."""


class Database:
    """Nothing is imported, started or made on the disk until it is first needed."""

    def __init__(self) -> None:
        self._stack = contextlib.ExitStack()
        self._numbers = itertools.count()
        #: A connection holds the result of only its last query.
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @functools.cached_property
    def _folder(self) -> Path:
        return self.keep_open(temporary_folder())

    @functools.cached_property
    def _connection(self) -> "duckdb.DuckDBPyConnection":
        import duckdb

        spill = str(self.new_file())
        connection = duckdb.connect(config={**_SETTINGS, "temp_directory": spill})
        self.keep_open(connection)
        connection.execute(_QUIET)
        return connection

    def keep_open(self, resource: contextlib.AbstractContextManager[Value]) -> Value:
        return self._stack.enter_context(resource)

    def new_name(self) -> str:
        return f"rows_{next(self._numbers)}"

    def new_file(self) -> Path:
        return self._folder / self.new_name()

    def new_folder(self) -> Path:
        folder = self.new_file()
        folder.mkdir()
        return folder

    def literal(self, path: Path) -> str:
        """The file in SQL. DuckDB would take a user's name for a pattern, or for an address."""
        link = self.new_file()
        link.symlink_to(path.absolute())
        return quoted(str(link))

    def all(self, query: str) -> list[Any]:
        with self._lock, _translated():
            return self._connection.execute(query).fetchall()

    def one(self, query: str) -> Any:
        return self.all(query)[0][0]

    def column(self, query: str) -> list[Any]:
        return [value for (value,) in self.all(query)]

    def create(self, kind: str, query: str) -> str:
        """The name of a new `TABLE` or `VIEW`."""
        name = self.new_name()
        self.all(f"CREATE {kind} {name} AS {query}")
        return name

    @contextlib.contextmanager
    def writing_in_parallel(self) -> Iterator[None]:
        """For a COPY that only streams. DuckDB gives it a thread for each 700 MiB of the limit."""
        self.all("SET memory_limit = '1536MiB'")
        try:
            yield
        finally:
            self.all(f"SET memory_limit = '{_MEMORY}'")

    def each(self, query: str) -> Iterator[Any]:
        """For a result that memory cannot hold. Other queries may run meanwhile."""
        with _translated(), self._connection.cursor() as cursor:
            result = cursor.execute(_QUIET).execute(query)
            while batch := result.fetchmany(_BATCH):
                yield from batch


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.Error as error:
        reason = str(error).partition("\n")[0]
        if isinstance(error, duckdb.OutOfMemoryException) or "No space left" in reason:
            raise MachineError(f"DuckDB, in {tempfile.gettempdir()}: {reason}") from None
        raise Unreadable(_OWN_FILE.sub("the file", reason)) from None
    except RuntimeError as error:
        if isinstance(error.__cause__, KeyboardInterrupt):
            raise error.__cause__ from None
        raise


@functools.cache
def column_types() -> dict[str, str]:
    """For each field of a row."""
    row: Any = inspect.type_info(Row)
    types = {}
    for field in row.fields:
        kind = field.type.types[0] if isinstance(field.type, inspect.UnionType) else field.type
        types[field.name] = _SQL_TYPES[type(kind)]
    return types


def columns(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def as_json(names: Iterable[str], *more: str) -> str:
    """An object with these columns, as bytes."""
    return f"encode(to_json(struct_pack({', '.join([columns(names), *more])})))"


def array(values: Iterable[object], kind: str = "VARCHAR") -> str:
    """The values go as one JSON text, which is far quicker than a parameter each."""
    return f"CAST(JSON {quoted(msgspec.json.encode(list(values)).decode())} AS {kind}[])"


def is_among(expression: str, values: Iterable[object], kind: str = "VARCHAR") -> str:
    return f"{expression} IN (SELECT unnest({array(values, kind)}))"


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
