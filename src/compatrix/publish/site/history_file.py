"""A site's history as it is stored, in today's format and in the earlier ones.

Beside the publications it holds the rows of the last one, and `held`: the last verdict of each
check that had none among those.
"""

import contextlib
import functools
import gzip
import io
import itertools
import json
import operator
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import IO, Any

import msgspec

from compatrix.model.origin import Origin
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.publish.site import long_json
from compatrix.publish.site.history import Finding, History, Publication
from compatrix.publish.site.long_json import SPACED, Array
from compatrix.publish.site.numbering import JsonNumbering
from compatrix.publish.site.verdicts import Verdicts
from compatrix.results.codec import origin_from
from compatrix.results.shelf import Shelf

# Format 1 stored these fields of a row, and did not name them.
_PLAIN_1 = (
    *("time", "cell", "case", "route", "outcome", "cause", "known"),
    *("execution", "lock", "case_hash", "machine", "patches", "relaxed"),
)
_SHARED_1 = ("axes", "packages", "builds", "options")

#: All that `diff` reads of a row. The mappings that rows share are each stored once.
_PLAIN = (*_PLAIN_1, "blocked_by")
_SHARED = (*_SHARED_1, "made_with", "other_packages", "origin")
_plain_values = operator.attrgetter(*_PLAIN)
_shared_values = operator.attrgetter(*_SHARED)
#: Where both formats have a row's cell.
_CELL = _PLAIN_1.index("cell")
#: With this, zlib writes a gzip file.
_GZIP = 16 + zlib.MAX_WBITS


class Writer:
    """Takes the rows one cell at a time. They wait in `waiting`, a temporary file."""

    def __init__(self, waiting: IO[str]) -> None:
        self._waiting = waiting
        self._shared = JsonNumbering(SPACED)

    def add(self, rows: Sequence[Row]) -> None:
        self._waiting.write(self._packed(rows) + "\n")

    def chunks(self, history: History, held: Iterable[Sequence[Row]]) -> Iterator[bytes]:
        """The file. `held` has some rows of one cell at a time."""
        self._waiting.seek(0)
        members = {
            "id": history.id,
            "publications": [asdict(publication) for publication in history.publications],
            "plain_fields": _PLAIN,
            "shared_fields": _SHARED,
            "rows": Array(line.rstrip() for line in self._waiting),
            "held": Array(self._packed(rows) for rows in held if rows),
            "shared": self._shared.array,
        }
        packer = zlib.compressobj(6, wbits=_GZIP)
        for piece in long_json.pieces(members, SPACED):
            yield packer.compress(piece.encode())
        yield packer.flush()

    def _packed(self, rows: Sequence[Row]) -> str:
        """The rows as elements of a JSON array."""
        numbers: dict[object, int] = {}
        packed = []
        for row in rows:
            values = list(_plain_values(row))
            for mapping in _shared_values(row):
                # Rows share their mappings, but for the empty ones.
                key = id(mapping) if mapping else mapping is None
                if key not in numbers:
                    plain = mapping.as_dict() if isinstance(mapping, Origin) else mapping
                    numbers[key] = self._shared.number(plain)
                values.append(numbers[key])
            packed.append(values)
        return msgspec.json.encode(packed).decode()[1:-1]


class _StoredRows(Shelf):
    """Rows as the file has them. It lists their mappings after them, so they are unpacked late."""

    def describe(self, plain: Sequence[str], shared: Sequence[str], texts: Sequence[str]) -> None:
        self._plain, self._shared, self._texts = plain, shared, texts
        self._mapping = functools.lru_cache(maxsize=256)(self._read_mapping)

    def _read_mapping(self, name: str, number: int) -> Any:
        mapping = json.loads(self._texts[number])
        return origin_from(mapping) if name == "origin" else mapping

    def unpack(self, values: Sequence[Any]) -> Row:
        fields = dict(zip(self._plain, values, strict=False))
        for name, number in zip(self._shared, values[len(self._plain) :], strict=True):
            fields[name] = self._mapping(name, number)
        fields["outcome"] = Outcome(fields["outcome"])
        return Row(**fields)


@contextlib.contextmanager
def opened(content: bytes) -> Iterator[tuple[History, Verdicts]]:
    with _StoredRows() as rows, _StoredRows() as held:
        data, texts = _read(content, {"rows": rows, "held": held})
        # The file says its format itself: a kill may leave a new manifest beside an old one.
        if "plain_fields" not in data:
            _migrate_from_1(data)
        for shelf in (rows, held):
            shelf.describe(data["plain_fields"], data["shared_fields"], texts)
        publications = []
        for entry in data["publications"]:
            findings = [Finding(**finding) for finding in entry.pop("findings")]
            publications.append(Publication(**entry, findings=findings))
        yield History(data["id"], publications), Verdicts(rows, held)


def _read(content: bytes, shelves: Mapping[str, Shelf]) -> tuple[dict[str, Any], list[str]]:
    """Fill the shelves. Returns the file's other members, and each shared mapping as JSON."""
    data = {}
    texts = []
    with gzip.open(io.BytesIO(content), "rt", encoding="utf-8") as stream:
        members = long_json.members(stream, [*shelves, "shared"])
        for name, group in itertools.groupby(members, key=operator.itemgetter(0)):
            values = map(operator.itemgetter(1), group)
            if name in shelves:
                for cell, rows in itertools.groupby(values, key=operator.itemgetter(_CELL)):
                    shelves[name].add_packed(cell, list(rows))
            elif name == "shared":
                for value in values:
                    # Format 1 has them as JSON already.
                    texts.append(value if isinstance(value, str) else json.dumps(value))
            else:
                data[name] = next(values)
    return data, texts


def _migrate_from_1(data: dict[str, Any]) -> None:
    data["plain_fields"] = _PLAIN_1
    data["shared_fields"] = _SHARED_1
    for publication in data["publications"]:
        for finding in publication["findings"]:
            examples = []
            for cell, label, route in finding["examples"]:
                examples.append([cell, f"{label} · {route}" if label else route])
            finding["examples"] = examples
