"""Keeping rows that are out of date apart from the verdicts."""

from collections.abc import Iterable
from dataclasses import replace

from compatrix.model.outcome import Outcome
from compatrix.model.row import GONE, Row
from compatrix.results.staleness import REASONS


def as_of_today(rows: Iterable[Row]) -> list[Row]:
    """A check that has left the matrix is left out. One that is due to run again has not run."""
    current = []
    for row in rows:
        if not row.out_of_date:
            current.append(row)
        elif row.out_of_date not in GONE:
            cause = f"out of date: {REASONS[row.out_of_date]}"
            withdrawn = replace(row, outcome=Outcome.NOT_RUN, cause=cause, known=False, log="")
            current.append(replace(withdrawn, execution=None, stage=None, metrics={}, witness=None))
    return current
