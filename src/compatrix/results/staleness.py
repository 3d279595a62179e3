"""Which rows are out of date. Every command that shows stored rows asks here.

A row is held against the matrix that made it, where that is in the working folder, and
otherwise against the newer rows of its case. Nothing is solved, and the index is never asked.
"""

import functools
import itertools
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.config.by_name.names import COMMIT, is_model_name, parse
from compatrix.config.overrides import DEFAULT_FILE, Overrides
from compatrix.errors import CompatrixError
from compatrix.model.axes import Axis, Range
from compatrix.model.case import Case
from compatrix.model.expand import expand
from compatrix.model.keys import COMMAND, case_of
from compatrix.model.matrix import Matrix
from compatrix.model.origin import Origin
from compatrix.model.row import Outdated, Row, case_version
from compatrix.model.selector import Selector
from compatrix.results import environments
from compatrix.results.counting import moment
from compatrix.results.outline import Checks, Passes
from compatrix.results.rowset import RowList, RowSet, newest_times

REASONS = {
    Outdated.CASE_EDITED: "the case was edited after it ran",
    Outdated.CASE_REMOVED: "the case is no longer in the matrix",
    Outdated.CELL_REMOVED: "the cell is no longer in the matrix",
    Outdated.MAKER_REMOVED: "the maker is no longer in the matrix",
    Outdated.UNREADABLE: "its matrix or case can no longer be read",
    Outdated.SUPERSEDED: "newer rows ran another version of the case",
}

_log = logging.getLogger("compatrix")


def marked(rows: Sequence[Row]) -> list[Row]:
    """The latest rows of some checks, each held against the newer rows of its case alone."""
    return list(map(Staleness(RowList(rows), matrices=False).mark, rows))


class Staleness:
    """Judges the rows of some sets, one at a time. With no set, each stays as it is.

    `file` stands in for the matrix file that a row names, as `-m` does.
    """

    def __init__(self, *sets: RowSet, matrices: bool = True, file: Path | None = None) -> None:
        self._sets, self._use_matrices, self._file = sets, matrices and bool(sets), file
        self._present: dict[tuple[object, ...], _Present | None] = {}
        self._versions: dict[tuple[str, str], set[str]] = {}
        for rows in sets:
            for case, command, case_hash in rows.case_hashes():
                self._versions.setdefault((case, command), set()).add(case_version(case_hash))
        self._names = {case for case, _ in self._versions}
        # Many cells pass the same checks.
        self._of_case = functools.lru_cache(2**14)(self._judge_case)
        self._cases_are_current = functools.lru_cache(256)(self._judge_cases)

    @functools.cached_property
    def _newest(self) -> dict[tuple[str, str], str]:
        """Of each case, the version that ran last. Finding that takes a pass over all rows."""
        times, newest = newest_times(self._sets), {}
        for case, command, case_hash in sorted(times, key=lambda key: (moment(times[key]), key)):
            newest[case, command] = case_version(case_hash)
        return newest

    @functools.cached_property
    def _replaced(self) -> set[tuple[str, str]]:
        return environments.replaced(itertools.chain(*map(environments.rows_of_files, self._sets)))

    def mark(self, row: Row) -> Row:
        reason = self.reason(row)
        return row if reason == row.out_of_date else replace(row, out_of_date=reason)

    def are_current(self, passes: Passes) -> bool:
        row = passes.row
        if self.reason(row):
            return False
        present = self._present_for(row)
        call = row.origin.variant_of(COMMAND).command if row.origin else ""
        return self._cases_are_current(present, call, passes.checks)

    def _judge_cases(self, present: "_Present | None", call: str, checks: Checks) -> bool:
        for name, case_hash, is_command in checks.versions:
            if self._of_case(present, name, call if is_command else "", case_hash, None):
                return False
        return True

    def reason(self, row: Row) -> Outdated | None:
        if environments.is_of_a_file(row) and (row.cell, row.variant.setup) in self._replaced:
            return Outdated.CELL_REMOVED
        present = self._present_for(row)
        if present is not None:
            if present.matrix is None:
                return Outdated.UNREADABLE
            if present.lacks_cell(row):
                return Outdated.CELL_REMOVED
            if present.lacks_maker(row):
                return Outdated.MAKER_REMOVED
        name, command = case_of(row.case), row.variant.command
        return self._of_case(present, name, command, row.case_hash, row.out_of_date)

    def _judge_case(
        self,
        present: "_Present | None",
        name: str,
        command: str,
        case_hash: str | None,
        found: Outdated | None,
    ) -> Outdated | None:
        """What another machine `found` stays, where nothing here says otherwise."""
        if present is not None:
            if not name:
                return None
            case = present.cases.get(name)
            if case is None and present.has_every_case:
                return Outdated.CASE_REMOVED
            # Only the Hub could say where a branch is now, so a model's newest rows stand for that.
            if case is not None and case_hash and case.pinned:
                if _is_of_another_commit(case, case_hash):
                    return Outdated.CASE_EDITED
            elif case is not None and case_hash:
                return Outdated.CASE_EDITED if _was_edited(case, case_hash) else None
        key, version = (name, command), case_version(case_hash)
        has_others = bool(case_hash) and self._versions.get(key, {version}) != {version}
        if has_others and self._newest.get(key, version) != version:
            return Outdated.SUPERSEDED
        return found

    def _present_for(self, row: Row) -> "_Present | None":
        origin = row.origin
        if origin is None or not self._use_matrices:
            return None
        key = (
            origin.file,
            origin.profile,
            origin.tags,
            origin.cases,
            origin.command,
            origin.chose_cells,
            origin.out,
        )
        if key not in self._present:
            self._present[key] = self._read(origin)
        return self._present[key]

    def _read(self, origin: Origin) -> "_Present | None":
        """None where the row's matrix is not in this folder."""
        from_file = not (origin.cases or origin.command)
        named = self._file or Path(origin.file or DEFAULT_FILE)
        paths = [Path(text) for text in origin.cases if _is_path(text)]
        if not all(map(os.path.exists, paths)):
            return None
        if not self._file and self._are_of_another_folder([named] if from_file else paths):
            return None
        file = named if os.path.isfile(named) else None
        if file is None and (from_file or origin.profile):
            return None
        # It is slow to import, and other people's rows do not need it.
        from compatrix.config.load import load

        given = Overrides(
            cases=origin.cases,
            command=origin.command,
            tags=origin.tags,
            names=list(self._names),
            offline=True,
        )
        try:
            matrix = load(file, origin.profile, given)
        except CompatrixError as error:
            if origin.chose_cells and not origin.cases:
                # The file may be whole only with the axes that the command line added.
                return None
            _log.warning("note: %s", error)
            return _Present(origin, None)
        if from_file and not self._file and not self._is_related(matrix):
            return None
        return _Present(origin, matrix)

    def _are_of_another_folder(self, paths: Sequence[Path]) -> bool:
        """Whether the rows never ran here, but in a folder that has such files of its own."""
        folders = [folder for rows in self._sets for folder in rows.working_folders]
        if Path.cwd() in folders:
            return False
        for folder in filter(os.path.isdir, folders):
            if all(os.path.exists(folder / path) for path in paths):
                return True
        return False

    def _is_related(self, matrix: Matrix) -> bool:
        """A matrix.yaml that merely lies in this folder may have nothing to do with the rows."""
        if any(case.name in self._names for case in matrix.cases):
            return True
        try:
            cells = expand(matrix, lambda source, name, wanted: [])
        except CompatrixError:
            return False
        ids = {cell.id for cell in cells}
        return any(ids.intersection(rows.cell_ids()) for rows in self._sets)


class _Present:
    """What an origin's arguments give today. `matrix` is None if they give an error."""

    def __init__(self, origin: Origin, matrix: Matrix | None) -> None:
        self.matrix = matrix
        self.cases = {case.name: case for case in matrix.cases} if matrix else {}
        # `--axis torch=…` brings in built-in cases that the file alone leaves out.
        self.has_every_case = bool(origin.cases or origin.command) or not origin.chose_cells
        self._has_every_cell = bool(matrix and matrix.file) and not origin.chose_cells
        self._lacks: dict[str, bool] = {}

    def lacks_cell(self, row: Row) -> bool:
        if self.matrix is None or not self._has_every_cell:
            return False
        if row.cell not in self._lacks:
            self._lacks[row.cell] = not _has_cell(self.matrix, row.axes)
        return self._lacks[row.cell]

    def lacks_maker(self, row: Row) -> bool:
        if self.matrix is None or not self._has_every_cell or not row.made_with:
            return False
        key = row.check.made_with
        if key not in self._lacks:
            makers = Matrix(self.matrix.root, self.matrix.made_with)
            self._lacks[key] = not (makers.axes and _has_cell(makers, row.made_with))
        return self._lacks[key]


def _is_path(case: str) -> bool:
    return not (case.startswith("builtin:") or is_model_name(case))


def _is_of_another_commit(case: Case, case_hash: str) -> bool:
    revision = parse(case.pinned).revision
    return bool(COMMIT.fullmatch(revision)) and not case_hash.startswith(revision)


def _was_edited(case: Case, case_hash: str) -> bool:
    # In schema 1, a command's hash had only its first half.
    return case_version(case_hash) not in case.hash.split("-")


def _has_cell(matrix: Matrix, values: Mapping[str, str]) -> bool:
    """Whether the matrix gives this cell, on whichever machine reads it."""
    values = dict(values)
    for name in ("platform", "python"):
        default = matrix.axes[name]
        if default.where == Axis(()).where and name in values:
            values[name] = str(default.values[0])
    if values in matrix.include:
        return True
    zipped = {name for group in matrix.zip for name in group}
    narrowed = dict(matrix.axes)
    for name, axis in matrix.axes.items():
        if name not in zipped and name in values:
            if not any(_admits(name, item, values[name]) for item in axis.values):
                return False
            narrowed[name] = Axis((values[name],))
    try:
        cells = expand(replace(matrix, axes=narrowed, include=()), lambda *_: [])
    except CompatrixError:
        return False
    return any(cell.axes == values for cell in cells)


def _admits(name: str, item: str | Range, value: str) -> bool:
    if isinstance(item, Range):
        return Selector({name: (item.specifier or ">=0",)}).matches({name: value})
    return item == value
