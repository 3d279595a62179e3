"""What each publication changed, kept beside the site for the next one to go on from."""

import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from compatrix.model.keys import RowKey, case_of
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row, now
from compatrix.publish.site.cells import address
from compatrix.results.diff import Change, diff, grouped, suspects
from compatrix.results.merge import NO_VERDICT

MAX_PUBLICATIONS = 100
MAX_FINDINGS = 100
MAX_EXAMPLES = 12
MAX_MOVED = 20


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
    #: Some of the checks, each as its cell and its name.
    examples: list[list[str]]


@dataclass(frozen=True)
class Publication:
    """One run of `publish`, and how its rows differ from those before."""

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
    """What a site remembers: its publications, and the rows that the next is compared with."""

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
        changes = []
        counts = None
        if self.publications:
            reported = {row.key for row in self.held}
            for change in diff(verdicts, rows):
                if change.kind != "lost" or change.row.key not in reported:
                    changes.append(change)
            counts = dict(Counter(change.kind for change in changes))
        findings = [_finding(group) for group in grouped(changes)[:MAX_FINDINGS]]
        publication = Publication(now(), digest, counts, findings, _cases(rows))
        return replace(
            self,
            publications=[publication, *self.publications][:MAX_PUBLICATIONS],
            rows=list(rows),
            held=_held(verdicts, rows),
        )


def _held(verdicts: Sequence[Row], rows: Sequence[Row]) -> list[Row]:
    outcomes: dict[RowKey, str] = {row.key: row.outcome for row in rows}
    # A cell that has left the matrix is forgotten; one whose shard was lost is not.
    waiting = {row.cell for row in rows if row.outcome in NO_VERDICT}
    held = []
    for row in verdicts:
        lost = outcomes.get(row.key, Outcome.NOT_RUN) in NO_VERDICT
        if lost and row.cell in waiting and row.outcome not in NO_VERDICT:
            held.append(row)
    return held


def _finding(group: Sequence[Change]) -> Finding:
    first = group[0]
    before, after = first.outcomes
    rows = [change.row for change in group]
    return Finding(
        kind=first.kind,
        before=before,
        after=after,
        cause=first.cause,
        known=first.row.known,
        moved=suspects(group)[:MAX_MOVED],
        checks=len(group),
        cells=len({row.cell for row in rows}),
        cases=sorted({_case_name(row) for row in rows}),
        examples=[address(row) for row in rows[:MAX_EXAMPLES]],
    )


def _case_name(row: Row) -> str:
    """The items of a case count as that case, and a cell's own row stands under its route."""
    return case_of(row.case) or row.route


def _cases(rows: Sequence[Row]) -> dict[str, list[int]]:
    passed: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for row in rows:
        name = _case_name(row)
        passed[name] += row.outcome == Outcome.PASS
        failed[name] += row.failed
        total[name] += 1
    return {n: [passed[n], failed[n], total[n] - passed[n] - failed[n]] for n in total}
