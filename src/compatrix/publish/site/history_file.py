"""A site's history as it is stored, in today's format and in the first."""

import gzip
import json
from dataclasses import asdict
from typing import Any

from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.publish.site.history import Finding, History, Publication
from compatrix.publish.site.numbering import Numbering

# Format 1 stored these fields of a row, and did not name them.
_PLAIN_1 = (
    *("time", "cell", "case", "route", "outcome", "cause", "known"),
    *("execution", "lock", "case_hash", "machine", "patches", "relaxed"),
)
_SHARED_1 = ("axes", "packages", "builds", "options")

#: All that `diff` reads of a row. The mappings that rows share are each stored once.
_PLAIN = (*_PLAIN_1, "blocked_by")
_SHARED = (*_SHARED_1, "made_with", "other_packages")


def dumps(history: History) -> bytes:
    shared = Numbering()
    numbers: dict[int, int] = {}

    def pack(row: Row) -> list[object]:
        packed = [getattr(row, name) for name in _PLAIN]
        for name in _SHARED:
            mapping = getattr(row, name)
            if id(mapping) not in numbers:
                numbers[id(mapping)] = shared.number(mapping)
            packed.append(numbers[id(mapping)])
        return packed

    data = {
        "id": history.id,
        "publications": [asdict(publication) for publication in history.publications],
        "plain_fields": _PLAIN,
        "shared_fields": _SHARED,
        "rows": [pack(row) for row in history.rows],
        "held": [pack(row) for row in history.held],
        "shared": shared.values,
    }
    return gzip.compress(json.dumps(data).encode(), 6, mtime=0)


def loads(content: bytes) -> History:
    data = json.loads(gzip.decompress(content))
    # The file says its format itself: a killed publication leaves a new manifest beside an old one.
    if "plain_fields" not in data:
        _migrate_from_1(data)
    names = [*data["plain_fields"], *data["shared_fields"]]

    def unpack(values: list[Any]) -> Row:
        fields = dict(zip(names, values, strict=True))
        for name in data["shared_fields"]:
            fields[name] = data["shared"][fields[name]]
        fields["outcome"] = Outcome(fields["outcome"])
        return Row(**fields)

    publications = []
    for entry in data["publications"]:
        findings = [Finding(**finding) for finding in entry.pop("findings")]
        publications.append(Publication(**entry, findings=findings))
    rows = [unpack(values) for values in data["rows"]]
    held = [unpack(values) for values in data["held"]]
    return History(data["id"], publications, rows, held)


def _migrate_from_1(data: dict[str, Any]) -> None:
    data["plain_fields"] = _PLAIN_1
    data["shared_fields"] = _SHARED_1
    data["shared"] = [json.loads(text) for text in data["shared"]]
    for publication in data["publications"]:
        for finding in publication["findings"]:
            examples = []
            for cell, label, route in finding["examples"]:
                examples.append([cell, f"{label} · {route}" if label else route])
            finding["examples"] = examples
