"""Checking reuse against the real thing."""

import random
from collections.abc import Sequence
from dataclasses import replace

from compatrix.config.checks import checks_of
from compatrix.model.cell import Cell
from compatrix.model.check import with_references
from compatrix.model.row import Row
from compatrix.model.selection import Selection
from compatrix.runner.run import Runner


def audit(runner: Runner, rows: Sequence[Row], count: int) -> list[tuple[Row, Row]]:
    """Run some reused checks isolated. Returns each with the row that it really gets."""
    reused = [row for row in rows if row.reused_from]
    options = replace(runner.options, fresh=True, reuse=False)
    isolated = Runner(runner.matrix, options, runner.listener, runner.resolver)
    pairs = []
    for row in random.sample(reused, min(count, len(reused))):
        checks = with_references(
            [row.check], checks_of(runner.matrix, Selection(routes=(row.route,)))
        )
        for again in isolated.run([Cell.of(row.axes)], checks):
            if again.key == row.key:
                pairs.append((row, again))
    return pairs
