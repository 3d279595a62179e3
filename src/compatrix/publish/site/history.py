"""What each publication changed, kept beside the site for the next one to go on from."""

import gzip
import json
import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

from compatrix.model.keys import RowKey
from compatrix.model.row import Row, now
from compatrix.results.diff import Change, diff, grouped, suspects
from compatrix.results.merge import NO_VERDICT

MAX_PUBLICATIONS = 100
MAX_FINDINGS = 100
MAX_EXAMPLES = 12

# All that `diff` reads of a row, besides the mappings that rows share.
_PLAIN = (
    *("time", "cell", "case", "route", "outcome", "cause", "known"),
    *("execution", "lock", "case_hash", "machine", "patches", "relaxed"),
)
_SHARED = ("axes", "packages", "builds", "options")


@dataclass(frozen=True)
class Finding:
    """Changes of one kind, with one cause."""

    kind: str
    before: str | None
    after: str | None
    cause: str | None
    known: bool
    moved: list[str]
    checks: int
    cells: int
    cases: list[str]
    #: Some of the checks, each as [cell, label, route].
    examples: list[list[str]]


@dataclass(frozen=True)
class Publication:
    time: str
    #: Of the rows, so that publishing them twice is one publication.
    digest: str
    #: The number of changed checks of each kind; None for the first publication.
    counts: dict[str, int] | None
    findings: list[Finding]
    #: For each case, how many of its checks passed, failed and did not run.
    cases: dict[str, list[int]]


@dataclass(frozen=True)
class History:
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    #: The newest first.
    publications: list[Publication] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    #: The last verdict of each check that had none in `rows`.
    held: list[Row] = field(default_factory=list)

    def verdicts(self) -> list[Row]:
        """What a new run is compared with: a night of errors must not swallow a regression."""
        return list({row.key: row for row in (*self.rows, *self.held)}.values())

    def after(self, rows: Sequence[Row], digest: str) -> "History":
        if self.publications and self.publications[0].digest == digest:
            return self
        verdicts = self.verdicts()
        reported = {row.key for row in self.held}
        changes = [
            change
            for change in (diff(verdicts, rows) if self.publications else ())
            if change.kind != "lost" or change.row.key not in reported
        ]
        counts: dict[str, int] = defaultdict(int)
        for change in changes:
            counts[change.kind] += 1
        publication = Publication(
            now(),
            digest,
            dict(counts) if self.publications else None,
            [_finding(group) for group in grouped(changes)[:MAX_FINDINGS]],
            _cases(rows),
        )
        return replace(
            self,
            publications=[publication, *self.publications][:MAX_PUBLICATIONS],
            rows=list(rows),
            held=_held(verdicts, rows),
        )

    def dumps(self) -> bytes:
        shared: dict[str, int] = {}
        numbers: dict[int, int] = {}

        def number(value: object) -> int:
            if id(value) not in numbers:
                numbers[id(value)] = shared.setdefault(json.dumps(value), len(shared))
            return numbers[id(value)]

        def packed(row: Row) -> list[object]:
            return [*(getattr(row, n) for n in _PLAIN), *(number(getattr(row, n)) for n in _SHARED)]

        data = {
            "id": self.id,
            "publications": [asdict(publication) for publication in self.publications],
            "rows": [packed(row) for row in self.rows],
            "held": [packed(row) for row in self.held],
            "shared": list(shared),
        }
        return gzip.compress(json.dumps(data).encode(), 6, mtime=0)

    @classmethod
    def loads(cls, content: bytes) -> "History":
        data = json.loads(gzip.decompress(content))
        shared = [json.loads(text) for text in data["shared"]]
        rows, held = (
            [
                Row(
                    **dict(zip(_PLAIN, values, strict=False)),
                    **{n: shared[v] for n, v in zip(_SHARED, values[len(_PLAIN) :], strict=True)},
                )
                for values in data[name]
            ]
            for name in ("rows", "held")
        )
        publications = [
            Publication(**{**entry, "findings": [Finding(**f) for f in entry["findings"]]})
            for entry in data["publications"]
        ]
        return cls(data["id"], publications, rows, held)


def _held(verdicts: Sequence[Row], rows: Sequence[Row]) -> list[Row]:
    outcomes: dict[RowKey, str] = {row.key: row.outcome for row in rows}
    # A cell that has left the matrix is forgotten; one whose shard was lost is not.
    waiting = {row.cell for row in rows if row.outcome in NO_VERDICT}
    return [
        row
        for row in verdicts
        if row.cell in waiting
        and row.outcome not in NO_VERDICT
        and outcomes.get(row.key, "not-run") in NO_VERDICT
    ]


def _finding(group: Sequence[Change]) -> Finding:
    first, rows = group[0], [change.row for change in group]
    return Finding(
        first.kind,
        *first.outcomes,
        first.cause,
        first.row.known,
        suspects(group)[:20],
        len(group),
        len({row.cell for row in rows}),
        sorted({case_name(row) for row in rows}),
        [[row.cell, row.label, row.route] for row in rows[:MAX_EXAMPLES]],
    )


def case_name(row: Row) -> str:
    """The tests of a command are one case, and a cell's own row stands under its route."""
    return row.case.partition("::")[0] if row.case else row.route


def _cases(rows: Sequence[Row]) -> dict[str, list[int]]:
    cases: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    for row in rows:
        cases[case_name(row)][0 if row.outcome == "pass" else 1 if row.failed else 2] += 1
    return dict(cases)
