"""A site's history as it is stored.

Beside the publications it names two Parquet files: the rows of the last one, and `held`, the last
verdict of each check that had none among those. Formats 1 and 2 were one file of JSON.
"""

import gzip
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from compatrix.model.outcome import Outcome
from compatrix.model.row import Row, now
from compatrix.publish.site.folder import Draft, Folder
from compatrix.publish.site.history import Finding, History, Publication
from compatrix.publish.site.survey import Survey
from compatrix.publish.site.verdicts import Today, Verdicts
from compatrix.publish.words import check_name
from compatrix.results import parquet, rowsets
from compatrix.results.database import Database
from compatrix.results.rowset import RowList, RowSet
from compatrix.results.sides import Side, what_may_differ

#: For this many publications, the verdicts of a cell that has no rows are kept.
MAX_ABSENCES = 30
# Format 1 stored these fields of a row, and did not name them.
_PLAIN_1 = (
    *("time", "cell", "case", "route", "outcome", "cause", "known"),
    *("execution", "lock", "case_hash", "machine", "patches", "relaxed"),
)
_SHARED_1 = ("axes", "packages", "builds", "options")


class _Stored(msgspec.Struct):
    id: str
    publications: list[Publication]
    #: The cells of `rows` that have not left the matrix.
    cells: list[str]
    rows: str
    held: str
    #: The cells that only `held` has, and for how many publications.
    absent: dict[str, int] = {}


@dataclass
class Earlier:
    history: History
    rows: Path
    cells: Collection[str]
    held: RowSet
    #: The files in which they are stored.
    names: list[str]
    absent: Mapping[str, int] = field(default_factory=dict)


def add(
    draft: Draft, survey: Survey, site: Folder, db: Database, packed: Path
) -> tuple[History, str]:
    """The history with this publication, and the name of its file. `packed` has the rows."""
    digest, cells = draft.hashes["rows.parquet"][:16], sorted(survey.cell_ids)
    history, counts, findings, absent = History(), None, list[Finding](), dict[str, int]()
    held: Iterable[Row] = []
    if site.history:
        earlier = read(site, db)
        history = earlier.history
        if history.publications[0].digest == digest:
            for name in earlier.names:
                draft.add(name, site.stored(name).read_bytes())
            return history, site.history
        sides = Side(db, earlier.rows), Side(db, packed)
        old, latest = what_may_differ(*sides, whole=earlier.held.cell_ids())
        verdicts = Verdicts(Today(old, earlier.cells), earlier.held)
        today = Today(latest, cells)
        counts, findings = verdicts.news(today, survey.address_of)
        # A cell that is seen to have left the matrix is forgotten. One whose shard was lost is not.
        for cell in sorted({*verdicts.cell_ids(), *earlier.absent} - set(latest.cell_ids())):
            if earlier.absent.get(cell, 0) < MAX_ABSENCES:
                absent[cell] = earlier.absent.get(cell, 0) + 1
        held = verdicts.to_hold(today, {*survey.waiting, *absent})
    cases = survey.case_counts()
    history = history.after(Publication(now(), digest, counts, findings, cases, survey.total))
    rows_name = draft.add_data("rows", "parquet", packed.read_bytes())
    held_name = draft.add_data("rows", "parquet", parquet.write_rows(held, db).read_bytes())
    stored = _Stored(history.id, history.publications, cells, rows_name, held_name, absent)
    return history, draft.add_data("history", "json", msgspec.json.encode(stored))


def read(site: Folder, db: Database) -> Earlier:
    """Of a site that has a history. Its rows last as long as `db`."""
    assert site.history
    content = site.stored(site.history).read_bytes()
    # The name says the format: a kill may leave a new manifest beside an old history.
    if site.history.endswith(".gz"):
        return from_format_1_or_2(content, site.history, db)
    stored = msgspec.json.decode(content, type=_Stored)
    history = History(stored.id, stored.publications)
    names = [site.history, stored.rows, stored.held]
    held = rowsets.opened(db, [site.stored(stored.held)])
    return Earlier(history, site.stored(stored.rows), stored.cells, held, names, stored.absent)


def from_format_1_or_2(content: bytes, name: str, db: Database) -> Earlier:
    data = json.loads(gzip.decompress(content))
    if "plain_fields" not in data:
        _to_format_2(data)
    rows = [_unpacked(values, data) for values in data["rows"]]
    held = RowList(_unpacked(values, data) for values in data.get("held", ()))
    history = msgspec.convert({key: data[key] for key in ("id", "publications")}, History)
    return Earlier(history, parquet.spooled(db, rows), {row.cell for row in rows}, held, [name])


def _unpacked(values: Sequence[Any], data: Mapping[str, Any]) -> Row:
    """A row is the values of its plain fields, and then positions in `shared`."""
    fields = dict(zip(data["plain_fields"], values, strict=False))
    for name, number in zip(data["shared_fields"], values[len(fields) :], strict=True):
        fields[name] = data["shared"][number]
    fields["outcome"] = Outcome(fields["outcome"])
    return Row(**fields)


def _to_format_2(data: dict[str, Any]) -> None:
    data["plain_fields"] = _PLAIN_1
    data["shared_fields"] = _SHARED_1
    data["shared"] = list(map(json.loads, data["shared"]))
    for publication in data["publications"]:
        for finding in publication["findings"]:
            examples = finding["examples"]
            finding["examples"] = [[cell, check_name(*check)] for cell, *check in examples]
