"""All that the pages say of the rows, gathered one cell at a time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from compatrix.errors import InputError
from compatrix.model.axes import is_package
from compatrix.model.keys import LINK, RowKey, case_of
from compatrix.model.outcome import FAILURES, Outcome
from compatrix.model.pairs import has_verdict
from compatrix.model.row import Row
from compatrix.publish.advice import axis_order
from compatrix.publish.findings import Findings, Place, as_of_today
from compatrix.publish.site.folder import Draft
from compatrix.publish.site.full_table import FullTable
from compatrix.publish.site.links import Links, beside_links
from compatrix.publish.site.pins import Pin, pins_in
from compatrix.publish.site.wordings import Wordings
from compatrix.publish.words import check_name, without_label
from compatrix.results.dependence import MAKER, Versions, tried_in
from compatrix.results.merge import Gaps
from compatrix.results.outline import Outline
from compatrix.results.variants import as_cells, have_one_call, told_apart


class Survey:
    def __init__(self, outlines: Iterable[Outline], draft: Draft) -> None:
        self.findings, self.wordings, self.links = Findings(), Wordings(), Links()
        self.table = FullTable(self.findings, draft)
        self.pins: set[Pin] = set()
        #: For each case, the hashes with which it ran.
        self.hashes: dict[str, set[str]] = defaultdict(set)
        #: Some on which something ran, the first and the last among them.
        self.days: set[str] = set()
        #: The ids of the cells as they are stored, and of those that have a check with no verdict.
        self.cell_ids: set[str] = set()
        self.waiting: set[str] = set()
        self.total = 0
        self._gaps = Gaps()
        #: What a stored cell with one setup is shown as, and a check with one command line.
        self._cells: dict[tuple[str, str], str] = {}
        self._labels: dict[RowKey, str] = {}
        self._read(outlines)
        #: For each cell, its axes as they are shown.
        self.cells = shown_axes(self.findings.places)
        for place in self.findings.places:
            place.axes = {**place.axes, **self.cells[place.cell]}
        tried = tried_in(self.cells.values())
        #: Each axis with its values in order; packages first.
        self.axes = {axis: tried[axis] for axis in sorted(tried, key=axis_order)}

    def _read(self, outlines: Iterable[Outline]) -> None:
        inspected = []
        for outline in outlines:
            self.links.add(outline.rows)
            current = as_of_today(outline.rows)
            self.total += Outline(current, outline.passes).size
            for row in current:
                self.cell_ids.add(row.cell)
                if not has_verdict(row):
                    self.waiting.add(row.cell)
            # `link` rows ran nothing, and have a page of their own.
            ran = beside_links(current)
            if ran:
                self._add(Outline(ran, outline.passes))
            else:
                inspected.append(Outline([row for row in current if row.route != LINK]))
        # They would only fill the grids with gaps, but a site needs some cell.
        if not self.findings.places:
            for outline in inspected:
                self._add(outline)
        if not self.findings.places:
            why = ": all have left the matrix" if inspected else ""
            raise InputError(f"there are no rows to publish{why}")
        for checks in self.findings.groups:
            self._note_hashes(checks.others)
        for gaps in filter(None, map(self._gaps.rows_in, self._gaps.cell_ids())):
            self._show(Outline(gaps))

    def _add(self, outline: Outline) -> None:
        self.pins.update(pins_in(outline.rows))
        self._note_hashes(outline.rows)
        for row in outline.rows:
            if row.execution and (row.failed or row.outcome == Outcome.PASS):
                self.days.add(row.time[:10])
        if not have_one_call(outline.rows):
            for row, renamed in zip(outline.rows, told_apart(outline.rows), strict=True):
                if renamed.label != row.label:
                    self._labels[row.key] = renamed.label
        for passes in outline.passes:
            if passes.row.execution:
                self.days.update(passes.days)
        for shown in as_cells(outline):
            self._gaps.add(*shown)
            self._show(shown)
            self._cells[outline.rows[0].cell, shown.rows[0].variant.setup] = shown.rows[0].cell

    def _note_hashes(self, rows: Iterable[Row]) -> None:
        for row in rows:
            if row.case and row.case_hash and not row.out_of_date:
                self.hashes[case_of(row.case)].add(row.case_hash)

    def _show(self, outline: Outline) -> None:
        entries = self.findings.add(outline, outline.rows[0].axes)
        self.table.add(outline, entries)
        for row, (_, _, part) in zip(outline.rows, entries, strict=True):
            if part:
                self.wordings.add(row, part)

    def case_counts(self) -> dict[str, list[int]]:
        """For each case, how many of its checks passed, failed and did not run."""
        counts: dict[str, list[int]] = {}
        for check, kind, places in self.findings.endings():
            own = counts.setdefault(case_of(check.case) or check.route, [0, 0, 0])
            if kind.outcome == Outcome.PASS:
                own[0] += places.bit_count()
            else:
                own[1 if kind.outcome in FAILURES else 2] += places.bit_count()
        return counts

    def address_of(self, row: Row) -> list[str]:
        """What a link holds to the place where this row's check is shown."""
        cell = self._cells.get((row.cell, row.variant.setup), row.cell)
        return [cell, check_name(self._labels.get(row.key, row.label), row.route, row.maker)]


def shown_axes(places: Sequence[Place]) -> dict[str, Versions]:
    """Each cell's axes, with the version that was solved in place of `2.10`, `latest` or `auto`."""
    cells: dict[str, dict[str, str]] = {}
    solved: dict[tuple[str, str], set[str]] = defaultdict(set)
    meanings: dict[tuple[str, str], set[str]] = defaultdict(set)
    for place in places:
        cells[place.cell] = {axis: value for axis, value in place.axes.items() if axis != MAKER}
        for axis, value in cells[place.cell].items():
            if axis in place.packages and is_package(axis) and "+" not in value:
                solved[place.cell, axis].add(without_label(place.packages[axis]))
                meanings[axis, value].add(without_label(place.packages[axis]))
    for cell, axes in cells.items():
        for axis, value in axes.items():
            versions = solved.get((cell, axis))
            # One that did not solve stands beside those that did, if its value has one meaning.
            if not versions and value != "auto":
                versions = meanings.get((axis, value))
            if versions and len(versions) == 1:
                (axes[axis],) = versions
    return dict(cells)
