"""Checking reuse against the real thing."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from compatrix.config.checks import checks_of
from compatrix.model.cell import Cell
from compatrix.model.check import with_references
from compatrix.model.keys import RowKey
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.model.selection import Selection
from compatrix.runner.run import Runner


def audit(runner: Runner, rows: Sequence[Row], count: int) -> list[tuple[Row, Row]]:
    """Run some reused checks isolated. Returns each with the row that it really gets."""
    reused = [row for row in rows if row.reused_from]
    options = replace(runner.options, fresh=True, reuse=False)
    isolated = Runner(runner.matrix, options, runner.listener, runner.resolver)
    # The tests of a command are run together, so one run serves all of its rows.
    samples: dict[RowKey, dict[RowKey, Row]] = defaultdict(dict)
    for row in random.sample(reused, min(count, len(reused))):
        samples[row.key.whole][row.key] = row
    pairs = []
    for whole, sample in samples.items():
        every_check = checks_of(runner.matrix, Selection(routes=(whole.check.route,)))
        cell = Cell.of(next(iter(sample.values())).axes)
        found = isolated.run([cell], with_references([whole.check], every_check))
        by_key = {again.key: again for again in found}
        for key, row in sample.items():
            # A test that has no row now was kept from running.
            again = by_key.get(key) or by_key.get(whole)
            pairs.append((row, again or replace(row, outcome=Outcome.NOT_RUN, reused_from=None)))
    return pairs
