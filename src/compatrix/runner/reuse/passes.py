"""When a step that passed in one cell holds in another.

A pass holds where every package that the step read is the same artifact, every package that it
only looked for is equally present or absent, and every other file that it read is unchanged.
"""

import contextlib
import logging
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from compatrix.model.outcome import Outcome
from compatrix.model.result import WHOLE, Result, Results
from compatrix.results.store import Store
from compatrix.runner.execute.launcher import handovers
from compatrix.runner.reuse.owners import PackageOwners
from compatrix.runner.reuse.reads import first_change
from compatrix.system.processes import pause
from compatrix.system.redact import masked_data, storable

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Pass:
    step: str
    cell: str
    #: A hash of the packages that its trace names, as they were in that cell.
    signature: str
    #: With its trace and its reads.
    result: Result
    #: Those of the tests that a command ran.
    tests: Results = field(default_factory=dict)


class PassCache:
    """The steps that have passed, in this run and (unless `fresh`) in earlier ones."""

    def __init__(self, store: Store, *, fresh: bool) -> None:
        self._store = store
        self._fresh = fresh
        self._known: dict[str, list[Pass]] = {}
        self._of_this_run: set[Pass] = set()
        #: The steps that are running: each one's key and packages, by the event of its end.
        self._running: dict[threading.Event, tuple[str, PackageOwners]] = {}
        self._mutex = threading.Lock()

    def find(self, key: str, cell: str, owners: PackageOwners) -> Results | None:
        for found in self._of(key):
            reason = _why_not(found, owners)
            if reason:
                _log.debug("%s in %s: not reused from %s: %s", found.step, cell, found.cell, reason)
                continue
            _log.debug("%s in %s: reused from %s", found.step, cell, found.cell)
            results = {**found.tests, WHOLE: found.result}
            # One that this run has just made in this cell, as for another route, did run here.
            if found.cell != cell or found not in self._of_this_run:
                why = _why(found, owners)
                for name, result in results.items():
                    results[name] = replace(result, reused_from=found.cell, reuse=why)
            return results
        return None

    @contextlib.contextmanager
    def after_its_twin(self, key: str, owners: PackageOwners) -> Iterator[bool]:
        """Wraps a run of a step. It first waits for another cell's, if that may pass for both.

        The step's newest pass says which packages it is likely to use. A step waits only once,
        so the cells in which it fails still run side by side. Gives whether it has waited.
        """
        passes, ended = self._of(key), threading.Event()
        trace = passes[0].result.trace if passes else None
        signature, twins = trace and owners.signature(trace), []
        with self._mutex:
            for event, (its_key, others) in self._running.items():
                if trace and its_key == key and others.signature(trace) == signature:
                    twins.append(event)
            if not twins:
                self._running[ended] = key, owners
        try:
            while twins and not twins[0].wait(0.2):
                pause(0)
            yield bool(twins)
        finally:
            with self._mutex:
                self._running.pop(ended, None)
            ended.set()

    def add(self, key: str, step: str, cell: str, owners: PackageOwners, results: Results) -> None:
        whole = results[WHOLE]
        if not whole.passed or whole.trace is None or whole.reads is None:
            return
        if any(one.outcome not in (Outcome.PASS, Outcome.NOT_RUN) for one in results.values()):
            return
        storables = {}
        for name, result in results.items():
            storables[name] = replace(result, forked=False, log=storable(result.log))
        kept = Pass(step, cell, owners.signature(whole.trace), storables.pop(WHOLE), storables)
        self._of_this_run.add(kept)
        self._of(key).insert(0, kept)
        data = msgspec.to_builtins(kept)
        # With a secret masked in the name of a file or an item, it would vouch for another.
        if masked_data(data) is data:
            self._store.add_pass(key, data)

    def forget(self, key: str) -> None:
        """A step that has been seen to disagree with itself proves nothing for other cells."""
        with self._mutex:
            self._known[key] = []
        self._store.forget_passes(key)

    def _of(self, key: str) -> list[Pass]:
        """Newest first."""
        with self._mutex:
            if key not in self._known:
                stored = [] if self._fresh else self._store.passes(key)
                self._known[key] = msgspec.convert(stored[::-1], list[Pass])
            return self._known[key]


def _why_not(found: Pass, owners: PackageOwners) -> str | None:
    result = found.result
    assert result.trace is not None and result.reads is not None
    if owners.signature(result.trace) != found.signature:
        if result.trace["everything"]:
            return f"some package differs here, and {result.trace['everything']}"
        return f"a package that it used differs here; it used {_listed(owners.used(result.trace))}"
    changed = first_change(result.reads)
    if changed:
        return f"it {changed}, which has changed"
    if result.handover and not (handovers() / result.handover).is_dir():
        return "the files that it made have left the cache"
    return None


def _why(found: Pass, owners: PackageOwners) -> str:
    trace = found.result.trace
    assert trace is not None
    used = owners.used(trace)
    versions = [f"{name} {owners.lock.versions[name]}" for name in used]
    text = f"{found.step} passed in {found.cell}, using only what is the same here: "
    text += _listed(versions) or "the standard library"
    looked_for = []
    for name, manifest in sorted(owners.manifests.items()):
        if name not in used and not set(manifest.roots).isdisjoint(trace["looked"]):
            looked_for.append(name)
    if looked_for:
        text += f"; it looked for {_listed(looked_for)} without reading them"
    return text


def _listed(names: Sequence[str]) -> str:
    shown = [name for name in names if not name.startswith(("nvidia-", "lib", "_"))]
    if len(shown) < len(names):
        shown.append(f"{len(names) - len(shown)} native libraries")
    return ", ".join(shown)
