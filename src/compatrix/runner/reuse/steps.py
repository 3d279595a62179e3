"""Runs a step, unless it has already passed where nothing that it used was different."""

import time
from collections.abc import Callable
from dataclasses import replace

from compatrix.envs.resolver import Resolver
from compatrix.errors import MachineError
from compatrix.model.names import requirement_name
from compatrix.model.result import WHOLE, Results
from compatrix.runner.execute.launcher import Launcher
from compatrix.runner.execute.probing import code_digest
from compatrix.runner.execute.retry import RunMode
from compatrix.runner.plan import StepCall
from compatrix.runner.reuse import exports
from compatrix.runner.reuse.confirmations import Confirmations
from compatrix.runner.reuse.owners import PackageOwners
from compatrix.runner.reuse.passes import PassCache
from compatrix.runner.reuse.reads import record_reads
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Refused, as_result
from compatrix.system.hashing import digest

_MAX_OWNERS = 256


class ReusingSteps:
    """Wraps the launcher in what is known from other cells: passes, and confirmations."""

    def __init__(
        self,
        resolver: Resolver,
        launcher: Launcher,
        passes: PassCache | None,
        context_hash: str,
        on_failure: Callable[[str], None] | None = None,
    ) -> None:
        """No `passes` means no speed-up at all. `context_hash` covers machine and variables.

        `on_failure` gets the key of each step that fails.
        """
        self._on_failure = on_failure
        self._resolver = resolver
        self._launcher = launcher
        self._passes = passes
        self._context_hash = context_hash
        self._owners: dict[str, PackageOwners] = {}
        self._stand_ins: dict[str, StepCall] = {}
        self._confirmations = Confirmations()

    def run(self, call: StepCall, mode: RunMode) -> Results:
        try:
            return self._reuse_or_launch(call, mode)
        except (Refused, MachineError, OSError) as error:
            return {WHOLE: as_result(error, "install")}

    def distrust(self, call: StepCall) -> None:
        if self._passes:
            self._passes.forget(self._key(call))
            self._confirmations.distrust(self._key(call))

    def owners(self, lock: Lock, *, install: bool = True) -> PackageOwners | None:
        """Installs the lock only if it holds an artifact that has never been seen."""
        owners = self._owners.get(lock.id)
        if owners:
            return owners
        manifests = self._resolver.manifests(lock, install=install)
        if manifests is None:
            return None
        if len(self._owners) > _MAX_OWNERS:
            self._owners.clear()
        return self._owners.setdefault(lock.id, PackageOwners(lock, manifests))

    def _reuse_or_launch(self, call: StepCall, mode: RunMode) -> Results:
        may_reuse = mode.reuses and call.is_reusable and call.items is None
        if not self._passes or not may_reuse or (mode.isolated and not mode.confirming):
            return self._launch(call, mode)
        owners = self.owners(self._resolver.lock(call.cell, call.needs))
        assert owners is not None
        key, cell = self._key(call), call.cell.id
        found = self._passes.find(key, cell, owners)
        if mode.confirming:
            return self._confirm(call, mode, owners, found)
        results = found or self._run_first(call, mode, owners, self._passes)
        # A command's tests are confirmed in each cell.
        if len(results) == 1:
            self._confirmations.note_first(key, cell, results[WHOLE])
        return results

    def _run_first(
        self, call: StepCall, mode: RunMode, owners: PackageOwners, passes: PassCache
    ) -> Results:
        key, cell = self._key(call), call.cell.id
        with passes.after_its_twin(key, owners) as has_waited:
            found = passes.find(key, cell, owners) if has_waited else None
            stand_in = None if found else self._stand_in(call, owners)
            if stand_in:
                self._launch(stand_in, mode, is_stand_in=True)
                found = passes.find(key, cell, owners)
            return found or self._launch(call, mode)

    def _confirm(
        self, call: StepCall, mode: RunMode, owners: PackageOwners, found: Results | None
    ) -> Results:
        """Run in isolation, unless that is known to give the same files or the same failure.

        So a file that fails on ten runtimes is exported twice, and not eleven times.
        """
        key, cell = self._key(call), call.cell.id
        if found and self._confirmations.is_made_in_isolation(key, found[WHOLE].handover):
            return found
        failure = self._confirmations.confirmed_failure(key, cell, owners)
        if failure:
            return {WHOLE: failure}
        results = self._launch(call, mode)
        self._confirmations.note_second(key, cell, owners, results[WHOLE])
        return results

    def _stand_in(self, call: StepCall, owners: PackageOwners) -> StepCall | None:
        """The call in an environment that is installed already, and has the same `needs`.

        A step that does not load the case probably uses nothing else. Its trace has the last word.
        """
        if call.loads_case or not call.step.needs:
            return None
        lock = owners.lock
        names = {requirement_name(need) for need in call.step.needs}
        names |= {f"{name}-gpu" for name in names}
        key = digest(
            call.step.file, lock.source, lock.platform, lock.python, owners.identities(names)
        )
        first = self._stand_ins.setdefault(key, call)
        if (first.cell, first.needs) == (call.cell, call.needs):
            return None
        return replace(call, cell=first.cell, needs=first.needs)

    def _launch(self, call: StepCall, mode: RunMode, *, is_stand_in: bool = False) -> Results:
        lock = self._resolver.lock(call.cell, call.needs)
        env = self._resolver.install(lock)
        owners = self.owners(lock) if self._passes else None
        salt = None
        if owners:
            salt = digest(self._context_hash, code_digest(None), owners.compiler_salt())
        began = time.time()
        results = self._launcher.run(call, env, mode, salt, is_stand_in=is_stand_in)
        whole = replace(results[WHOLE], reads=record_reads(call, results[WHOLE].trace, began))
        if whole.handover:
            exports.note_latest(call, lock, whole.handover)
        results = {**results, WHOLE: whole}
        if self._on_failure and any(result.failed for result in results.values()):
            self._on_failure(self._key(call))
        if self._passes and owners and call.items is None:
            name = call.step.name if call.case else f"import {call.options['modules'][0]}"
            self._passes.add(self._key(call), name, call.cell.id, owners, results)
        return results

    def _key(self, call: StepCall) -> str:
        code = (call.step.name, code_digest(call.step.file.parent))
        case = call.case and (call.case.hash, call.case.path, call.case.header.self_contained)
        given = (call.options, call.rtol, call.atol, call.received, call.fingerprint)
        return digest(self._context_hash, code, case, given, call.only_tests)
