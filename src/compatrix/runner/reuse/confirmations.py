"""What an isolated run has already shown, so that it need not be shown again in every cell.

Each cell runs a failing step itself. The isolated run after it only asks whether chance or a
speed-up was to blame, and one answer holds for all the cells in which the step read the same.
"""

from dataclasses import replace

from compatrix.model.result import Result
from compatrix.runner.reuse.owners import PackageOwners
from compatrix.system.hashing import digest


class Confirmations:
    """For one run. A `key` is a hash of the step and all that it is given, besides its packages."""

    def __init__(self) -> None:
        #: Failures that wait for their second run, by key and cell.
        self._waiting: dict[tuple[str, str], Result] = {}
        #: For each key, the cell that confirmed a failure, by that failure's `_identity`.
        self._confirmed: dict[str, dict[str, str]] = {}
        #: The keys, each with a folder that an isolated run has handed on.
        self._made: set[tuple[str, str]] = set()
        self._distrusted: set[str] = set()

    def note_first(self, key: str, cell: str, result: Result) -> None:
        """Only a failure whose record is whole can be told to be another cell's too."""
        if result.failed and result.trace and result.reads is not None:
            self._waiting[key, cell] = result
        else:
            self._waiting.pop((key, cell), None)

    def note_second(self, key: str, cell: str, owners: PackageOwners, result: Result) -> None:
        first = self._waiting.pop((key, cell), None)
        if result.passed and result.handover:
            self._made.add((key, result.handover))
        if not first:
            return
        if result.passed:
            self.distrust(key)
        elif (first.outcome, first.cause) == (result.outcome, result.cause):
            self._confirmed.setdefault(key, {})[_identity(first, owners)] = cell

    def confirmed_failure(self, key: str, cell: str, owners: PackageOwners) -> Result | None:
        """The cell's own failure, if an isolated run has given the same one for the same reads."""
        first = self._waiting.get((key, cell))
        if not first or key in self._distrusted:
            return None
        other = self._confirmed.get(key, {}).get(_identity(first, owners))
        if not other:
            return None
        self._waiting.pop((key, cell), None)
        note = f"an isolated run confirmed this in {other}, where the step read the same\n"
        return replace(first, log=first.log + note)

    def is_made_in_isolation(self, key: str, handover: str | None) -> bool:
        return key not in self._distrusted and (key, handover) in self._made

    def distrust(self, key: str) -> None:
        """The step has disagreed with itself, so from now on each cell confirms its own."""
        self._distrusted.add(key)


def _identity(failure: Result, owners: PackageOwners) -> str:
    assert failure.trace is not None and failure.reads is not None
    used = owners.signature(failure.trace)
    return digest(used, sorted(failure.reads.items()), failure.outcome, failure.cause)
