"""A site's history as it is stored.

Beside the publications it names two Parquet files: the rows of the last one, and `held`, the last
verdict of each check that had none among those.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from compatrix.publish.site import migration
from compatrix.publish.site.current import Current
from compatrix.publish.site.files import Files
from compatrix.publish.site.folder import Folder
from compatrix.publish.site.history import History, Publication
from compatrix.publish.site.verdicts import Verdicts
from compatrix.results.database import Database
from compatrix.results.indexed import ParquetFile


class _Stored(msgspec.Struct):
    id: str
    publications: list[Publication]
    #: The cells of `rows` that have not left the matrix.
    cells: list[str]
    rows: str
    held: str


@dataclass
class Earlier:
    history: History
    verdicts: Verdicts
    #: The files in which they are stored.
    names: list[str]


def add(files: Files, history: History, cells: list[str], rows: Path, held: Path) -> str:
    """Returns the name of the file that names the others."""
    names = [files.add_data("rows", "parquet", [path.read_bytes()]) for path in (rows, held)]
    stored = _Stored(history.id, history.publications, cells, *names)
    return files.add_data("history", "json", [msgspec.json.encode(stored)])


@contextlib.contextmanager
def opened(site: Folder) -> Iterator[Earlier]:
    """Of a site that has a history."""
    assert site.history
    content = site.stored(site.history).read_bytes()
    with Database() as db:
        # The name says the format: a kill may leave a new manifest beside an old history.
        if site.history.endswith(".gz"):
            yield Earlier(*migration.from_format_1_or_2(content, db), [site.history])
            return
        stored = msgspec.json.decode(content, type=_Stored)
        rows = Current(ParquetFile(db, site.stored(stored.rows)), stored.cells)
        verdicts = Verdicts(rows, ParquetFile(db, site.stored(stored.held)))
        names = [site.history, stored.rows, stored.held]
        yield Earlier(History(stored.id, stored.publications), verdicts, names)
