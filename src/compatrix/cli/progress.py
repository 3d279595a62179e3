"""Progress on stderr: a live display on a terminal, and a line for each check elsewhere."""

import logging
import re
import sys
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from compatrix.cli.output import say
from compatrix.model.cell import Cell
from compatrix.model.result import is_wholly_reused
from compatrix.model.row import Row
from compatrix.model.words import counted
from compatrix.publish.words import word
from compatrix.results import summary
from compatrix.runner.listener import Listener

if TYPE_CHECKING:
    from rich.console import Group

_log = logging.getLogger(__name__)
_CELL_ID = re.compile(r"\S+_cuda-\S+")


class Progress(Listener):
    """Use it as a context manager around a run."""

    def __init__(self) -> None:
        self._total = self._done = self.new = self.reused = 0
        self._titles: Sequence[str] = ()
        self._mutex = threading.Lock()
        self._live = None
        #: By the id of a cell, what tells it from the others of the run.
        self._names: dict[str, str] = {}
        #: A search says what it tries, in place of a line for each check.
        self._is_search = False
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(stderr=True), transient=True, get_renderable=self._view
            )

    def __enter__(self) -> "Progress":
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def among(self, cells: Sequence[Cell]) -> None:
        """From now on, call each of these by the axes in which they differ."""
        shared = set(cells[0].axes.items()) if cells else set()
        for cell in cells:
            shared.intersection_update(cell.axes.items())
        for cell in cells:
            words = []
            for item in cell.axes.items():
                if item not in shared:
                    words.append(" ".join(item))
            self._names[cell.id] = ", ".join(words)

    def planned(self, checks: int) -> None:
        self._total += checks

    def working(self, titles: Sequence[str]) -> None:
        self._titles = [_CELL_ID.sub(self._name_of, title) for title in titles]

    def _name_of(self, cell: re.Match[str]) -> str:
        return self._names.get(cell[0]) or cell[0]

    def step(self, text: str) -> None:
        self._is_search = True
        say(text)

    def note(self, text: str) -> None:
        say(f"note: {text}")

    def ended(self, rows: Sequence[Row], new: bool) -> None:
        outcome = summary.worst(row.outcome for row in rows)
        row = next(row for row in rows if row.outcome == outcome)
        with self._mutex:
            self._done += 1
            if new:
                self.new += sum(1 for one in rows if one.execution)
                self.reused += sum(is_wholly_reused(one.reused_from, one.reuse) for one in rows)
            # What did not run is left to the table, unless it is a whole cell or a fault.
            quiet = row.case and not row.execution and outcome != "error"
            if not new or quiet or (self._live and outcome == "pass"):
                return
            if self._is_search and not _log.isEnabledFor(logging.DEBUG):
                return
            cost = f"{sum(one.seconds for one in rows):.1f} s"
            if is_wholly_reused(row.reused_from, row.reuse):
                cost = "reused"
            others = ""
            if len(rows) > 1:
                others = f" and {counted(len(rows) - 1, 'more item')}"
            check = f"{row.label}{others} {row.route}".strip()
            words = [word(row), check, self._names.get(row.cell, row.cell), cost]
            say(f"[{self._done}/{self._total}] {'  '.join(filter(None, words))}")

    def _view(self) -> "Group":
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.spinner import Spinner
        from rich.text import Text

        lines = [Text(title, no_wrap=True, overflow="ellipsis") for title in self._titles]
        return Group(
            Text(f"{self._done} of {self._total} checks"),
            ProgressBar(total=self._total or None, completed=self._done, width=40),
            Text(),
            *(Spinner("dots", line) for line in lines),
        )
