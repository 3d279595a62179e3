"""Cells on the workers of a Dask cluster. Solving, and the store, stay on this machine."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from compatrix.config.checks import checks_of
from compatrix.errors import InputError, MachineError
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.matrix import Matrix
from compatrix.model.row import Row
from compatrix.results.store import Store
from compatrix.runner.dispatch import Dispatch
from compatrix.runner.options import RunOptions
from compatrix.runner.run import Listener, Runner
from compatrix.system.redact import without_credentials


class ClusterRunner(Runner):
    def __init__(
        self,
        address: str,
        matrix: Matrix,
        options: RunOptions,
        listener: Listener,
        note: Callable[[str], None],
    ) -> None:
        """`note` is told of workers that are lost or of no use."""
        super().__init__(matrix, options, listener)
        self._address, self._note = address, note

    def run(self, cells: Sequence[Cell], checks: Sequence[Check] | None = None) -> list[Row]:
        checks = checks_of(self.matrix) if checks is None else checks
        self._listener.planned(len(cells) * (len(checks) + 1))
        with _connected(self._address) as (client, patience), Store(self.options.out) as store:
            dispatch = Dispatch(self, checks, client, store, self._listener, self._note)
            try:
                left, lost = dispatch.run(cells, patience)
            finally:
                dispatch.close()
        # These have no worker, or nothing to run. Their rows say what solving them showed.
        self._listener.planned(-len(left) * (len(checks) + 1))
        here = Runner(self.matrix, replace(self.options, solve_only=True), self._listener)
        rows = [*dispatch.rows, *here.run(left, checks)]
        for cell, cause in lost.items():
            rows += self.give_up(cell, checks, cause)
        order = {cell.id: position for position, cell in enumerate(cells)}
        return sorted(rows, key=lambda row: (order[row.cell], row.key))


@contextlib.contextmanager
def _connected(address: str) -> Iterator[tuple[Any, float]]:
    """A client, and the seconds for which Dask waits for a peer."""
    try:
        import dask
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'compatrix[dask]'") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    shown = without_credentials(address)
    try:
        client = distributed.Client(address, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler {shown}: {error}") from None
    except OSError as error:
        raise MachineError(f"no Dask scheduler answers at {shown}: {error}") from None
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        timeout = dask.config.get("distributed.comm.timeouts.connect")
        yield client, dask.utils.parse_timedelta(timeout)
