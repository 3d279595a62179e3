"""Which workers of a cluster can run cells, and what to ask of Dask for each cell."""

from collections.abc import Sequence
from typing import Any

from compatrix.errors import MachineError
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.remote import worker
from compatrix.remote.worker import Offer
from compatrix.runner.run import Runner
from compatrix.sources import emulation


class Workers:
    def __init__(self, client: Any, runner: Runner, checks: Sequence[Check]) -> None:
        self._client = client
        self._runner = runner
        self._routes = sorted({check.route.name for check in checks})
        self._version = worker.version(self._routes)
        self._uses_gpu = any(check.options.get("device") == "cuda" for check in checks)
        #: By address. A worker that has gone stays here, as it may be restarted.
        self.offers: dict[str, Offer] = {}
        self.unfit: dict[str, str] = {}
        self.present: set[str] = set()

    def refresh(self) -> None:
        """Enrol those that have joined."""
        if self._client.status != "running":
            raise MachineError("the scheduler was lost: its connection was closed")
        try:
            self.present = set(self._client.nthreads())
        except OSError as error:
            raise MachineError(f"the scheduler was lost: {error}") from None
        for address in sorted(self.present - self.offers.keys() - self.unfit.keys()):
            problem = self._enrol(address)
            if problem:
                self.unfit[address] = problem
                self._runner.listener.note(f"the worker {address} {problem}")

    def wanted_by(self, cell: Cell) -> Offer | None:
        """The kind of worker that suits the cell, if the cluster has had one."""
        platforms = [cell.axes["platform"]]
        if self._runner.options.emulate and platforms == [emulation.GUEST]:
            platforms.append(emulation.HOST)
        for platform in platforms:
            offers = []
            for offer in self.offers.values():
                if offer.platform == platform:
                    offers.append(offer)
            if offers:
                wants_gpu = self._uses_gpu and cell.axes["cuda"] != "cpu"
                return Offer(self._version, platform, wants_gpu and any(o.gpu for o in offers))
        return None

    def can_run(self, wanted: Offer) -> bool:
        """Whether such a worker is there now."""
        offers = [self.offers[address] for address in self.present & self.offers.keys()]
        return any(wanted.resources.keys() <= offer.resources.keys() for offer in offers)

    def _enrol(self, address: str) -> str | None:
        try:
            offer = self._client.run(worker.offer, self._routes, workers=[address])[address]
        except Exception as error:
            return f"cannot start compatrix ({error!r})"
        if offer.version != self._version:
            return f"has compatrix and routes {offer.version}, and this is {self._version}"
        self.offers[address] = offer
        return None
