"""One cell's rows: which stored ones still count, and saving new ones."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from compatrix.model.case import as_text
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.keys import ENV, ENV_KEY, CheckKey
from compatrix.model.matrix import Matrix
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.results.store import Reads, Store
from compatrix.runner.options import DEFAULT_OUT, RunOptions
from compatrix.runner.result import Result
from compatrix.runner.reuse import read_digest, unchanged
from compatrix.sources import emulation
from compatrix.sources.lock import Lock
from compatrix.system import machine
from compatrix.system.redact import one_line, storable


@dataclass(frozen=True)
class Context:
    """What every row of a run shares."""

    matrix: Matrix
    options: RunOptions
    store: Store
    machine: str
    #: Stands for the probe's code, the variables and the memory budget.
    probe: str
    #: Told of the rows of each check as it ends, and whether they are new.
    report: Callable[[Sequence[Row], bool], None]


class CellRecord:
    def __init__(self, context: Context, cell: Cell) -> None:
        self._context, self._cell = context, cell
        self._stored: dict[CheckKey, list[tuple[Row, Reads]]] = {}
        for row, reads in context.store.of_cell(cell.id):
            self._stored.setdefault(row.check.whole, []).append((row, reads))

    def current(self, check: Check | None, lock: Lock, stamp: str = "") -> list[Row]:
        """The check's stored rows, if they ran and nothing that they depend on has changed."""
        context, options = self._context, self._context.options
        stored = self._earlier(check, lock, stamp)
        if options.fresh or options.repeat > 1:
            return []
        for row, reads in stored:
            stale = row.outcome == "error" or (row.reused_from and not options.reuse)
            if stale or row.machine != context.machine or not unchanged(reads or {}):
                return []
        return [row for row, _ in stored]

    def keep(self, check: Check | None, rows: Sequence[Row]) -> list[Row]:
        kept = [self._with_known(check, row) for row in rows]
        for row, before in zip(kept, rows, strict=True):
            if (row.known, row.link) != (before.known, before.link):
                self._context.store.set_known(row)
        self._context.report(kept, False)
        return kept

    def save(
        self,
        check: Check | None,
        lock: Lock | None,
        results: Result | Mapping[str, Result],
        stamp: str = "",
    ) -> list[Row]:
        """`results` may map a command's tests to theirs. `stamp` is a further input's hash."""
        by_test = {"": results} if isinstance(results, Result) else results
        rows = [self._row(check, lock, test, result, stamp) for test, result in by_test.items()]
        if not any(row.execution for row in rows):
            stored = [row for row, _ in self._stored.get(_key(check), ())]
            if rows[0].outcome == "not-run" and lock and self._earlier(check, lock, stamp):
                # A run that cannot execute a check takes nothing from one that did.
                return self.keep(check, stored)
            if [_gist(row) for row in stored] == [_gist(row) for row in rows]:
                return self.keep(check, stored)
        reads = {path: hash for r in by_test.values() for path, hash in r.reads.items()}
        # A plain run watches nothing, so it keeps the list that an earlier run made.
        earlier = self._stored.get(_key(check), ())
        reads = reads or {path: read_digest(path) for _, old in earlier for path in old or ()}
        self._context.store.add(rows, reads)
        self._context.report(rows, True)
        return rows

    def unsampled(self) -> list[Row]:
        """Stand for a cell that a sample left out, with no claim about it."""
        row = self._row(None, None, "", Result("not-run", cause="left out of the sample"), "")
        if not self._stored:
            self._context.store.add([row])
        return [row]

    def _earlier(self, check: Check | None, lock: Lock, stamp: str) -> list[tuple[Row, Reads]]:
        stored = self._stored.get(_key(check), [])
        wanted = (lock.id, check and check.case.hash + stamp, self._context.probe)
        same = all((row.lock, row.case_hash, row.probe) == wanted for row, _ in stored)
        return stored if same and any(row.execution for row, _ in stored) else []

    def _row(
        self, check: Check | None, lock: Lock | None, test: str, result: Result, stamp: str
    ) -> Row:
        context, cell = self._context, self._cell
        artifacts = lock.artifacts if lock else ()
        native = cell.axes["platform"] == machine.subdir()
        emulated = result.executed and not native
        if emulated and (excuse := emulation.excuse(result.outcome, result.cause, result.log)):
            result = replace(result, outcome=excuse[0], cause=excuse[1])
            result = replace(result, executed=result.outcome != "not-run")
        on_gpu = check and result.executed and check.options.get("device") == "cuda"
        row = Row(
            cell=cell.id,
            axes=cell.axes,
            packages=lock.versions if lock else {},
            patches=list(lock.patches) if lock else [],
            case="::".join(filter(None, (check.case.name, test))) if check else None,
            options=check.options if check else {},
            route=check.route.name if check else ENV,
            stage=result.stage or ("run" if check else "solve"),
            outcome=Outcome(result.outcome),
            blocked_by=result.blocked_by,
            cause=result.cause and one_line(result.cause),
            execution=("native" if native else "emulated") if result.executed else None,
            reused_from=result.reused_from if result.outcome == "pass" else None,
            lock=lock.id if lock else None,
            case_hash=check.case.hash + stamp if check else None,
            machine=context.machine,
            seconds=round(result.seconds, 3),
            peak_memory=result.peak_memory,
            log=storable(result.log),
            command=self._command(check),
            relaxed=list(lock.relaxed) if lock else [],
            tightened=list(lock.tightened) if lock else [],
            builds={a.name: a.build for a in artifacts if a.build},
            from_pypi=[a.name for a in artifacts if a.origin == "pypi" != cell.axes["source"]],
            gpu=machine.gpu() if on_gpu else None,
            reuse=result.reuse if result.outcome == "pass" else None,
            probe=context.probe,
        )
        return self._with_known(check, row)

    def _with_known(self, check: Check | None, row: Row) -> Row:
        link = check.case.header.link if check else None
        for entry in self._context.matrix.known:
            if entry.explains(row.outcome, row.cause) and entry.concerns(
                row.case, row.route, row.options, row.axes, row.packages
            ):
                return replace(row, known=True, link=entry.link or link)
        return replace(row, known=False, link=link) if row.known or row.link != link else row

    def _command(self, check: Check | None) -> str:
        matrix, options, cell = self._context.matrix, self._context.options, self._cell
        words = ["compatrix", "run", *matrix.arguments]
        if options.python:
            words += ["--python", str(options.python)]
        else:
            # A search makes cells that its matrix does not list.
            for name, value in cell.axes.items() if cell.axes not in matrix.include else ():
                if name not in matrix.axes or value not in matrix.axes[name].values:
                    words += ["--axis", f"{name}={value}"]
            words += ["--cell", cell.id]
        words += ["--case", check.case.name] if check else []
        words += ["--route", check.route.name if check else ENV]
        for name, option in check.options.items() if check else ():
            words += ["--option", f"{name}={as_text(option)}"]
        words += ["--out", str(options.out)] if options.out != DEFAULT_OUT else []
        words += ["--emulate"] if options.emulate else []
        words += ["--fresh", "--no-reuse"]
        return shlex.join([*words, *(["--", *matrix.command] if matrix.command else [])])


def _key(check: Check | None) -> CheckKey:
    return check.key if check else ENV_KEY


def _gist(row: Row) -> tuple[object, ...]:
    return row.outcome, row.stage, row.cause, row.lock, row.case_hash, row.execution, row.machine
