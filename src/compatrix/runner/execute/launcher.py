"""Starts the probe on this machine, in a new process or a fork, with its share of the memory."""

import contextlib
import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.model.result import Results
from compatrix.model.route import Process
from compatrix.runner.execute import probing, variables
from compatrix.runner.execute.forks import ServerBroken, ServerKey, Servers, Startup
from compatrix.runner.execute.memory import MemoryBudget
from compatrix.runner.execute.probing import Launch
from compatrix.runner.execute.retry import RunMode
from compatrix.runner.execute.starting import Start, how_to_start
from compatrix.runner.execute.turns import Turns
from compatrix.runner.plan import StepCall
from compatrix.sources.protocol import Environment
from compatrix.system import cache, machine, processes
from compatrix.system.limits import Finished, Limits
from compatrix_sdk.protocol import JobFile, ViewSettings

_log = logging.getLogger(__name__)
_SLOWDOWN_WHEN_EMULATED = 20

#: A cell, a step and its needs.
_Place = tuple[str, Path, tuple[str, ...]]


def handovers() -> Path:
    return cache.folder("exports")


class Launcher:
    def __init__(
        self, env_vars: Mapping[str, str], memory: MemoryBudget, *, has_views: bool, hidden: bool
    ) -> None:
        """`hidden` passes on none of the user's variables."""
        self._hidden = hidden
        self._env_vars = env_vars
        self._memory = memory
        self._turns = Turns(env_vars, has_views=has_views)
        self._servers = Servers(memory.shares)
        #: What a batch under way calls more than once, and the server that each has come to have.
        self._repeated: dict[_Place, ServerKey | None] = {}

    @contextlib.contextmanager
    def batch(self, calls: Sequence[StepCall]) -> Iterator[None]:
        """While these calls run, those of one step and environment share a warmed server."""
        counts = Counter(_place_of(call) for call in calls)
        places = [place for place, count in counts.items() if count > 1]
        for place in places:
            self._repeated.setdefault(place)
        try:
            yield
        finally:
            for place in places:
                key = self._repeated.pop(place, None)
                if key:
                    self._servers.end_step(key)

    def close(self) -> None:
        self._servers.close()

    def run(
        self,
        call: StepCall,
        env: Environment,
        mode: RunMode,
        compiler_salt: str | None,
        *,
        is_stand_in: bool = False,
    ) -> Results:
        """`is_stand_in` says that it runs for another cell, as it will for many more."""
        place = _place_of(call)
        is_repeated = is_stand_in or place in self._repeated
        start = how_to_start(
            call, env, mode, self._env_vars, compiler_salt, is_repeated=is_repeated
        )
        _log.debug("%s in %s: %s", call.step.name, call.cell.id, start)
        # A server that holds no torch and no case is small, and goes on to serve other cells.
        if start.warm and place in self._repeated and (call.loads_case or start.preloads):
            self._repeated[place] = self._server_key(call, env, start)
        alone = mode.alone or call.step.process is Process.ALONE

        def run_in(view: ViewSettings | None) -> Results:
            with _turn_at_gpu(call), self._memory.reserve(alone=alone) as memory:
                if start.is_fork:
                    with contextlib.suppress(ServerBroken):
                        return self._run(call, env, start, view, memory)
                if alone or (call.loads_case and call.step.process is not Process.FORKED):
                    # It may need the memory.
                    self._servers.end_bases()
                return self._run(call, env, replace(start, preloads=(), warm=False), view, memory)

        if call.case and call.case.argv:
            return self._turns.run(call.case, run_in, alone=mode.isolated)
        return run_in(None)

    def _server_key(self, call: StepCall, env: Environment, start: Start) -> ServerKey:
        step = call.step.file if start.warm else None
        return ServerKey(env.prefix, variables.hides_gpu(call), start.preloads, step)

    def _run(
        self, call: StepCall, env: Environment, start: Start, view: ViewSettings | None, memory: int
    ) -> Results:
        argv = [env.python, probing.PROBE / "start.py"]
        server_folders: dict[str, str] = {}

        def start_server(key: ServerKey, folder: Path) -> Startup:
            # A later job may need to know what the server used, even if this one does not.
            job = self._setup(call, env, folder, replace(start, trace=True), None)
            if not key.step:
                job["preloads"] = list(key.preloads)
            return Startup(argv, self._variables(call, env, folder), job)

        def run_job(job: Path, limits: Limits) -> Finished:
            if not start.is_fork:
                child = self._variables(call, env, job.parent)
                return processes.run([*argv, job], env=child, cwd=job.parent, limits=limits)
            with self._servers.borrow(self._server_key(call, env, start), start_server) as server:
                server_folders[str(server.scratch)] = "$TMPDIR"
                return server.run(job, limits)

        with cache.scratch() as scratch:
            setup = self._setup(call, env, scratch, start, view)
            slowdown = _SLOWDOWN_WHEN_EMULATED if env.emulated else 1
            launch = Launch(run_job, scratch, handovers(), setup, env.prefix, memory, slowdown)
            results = probing.without_paths(probing.run_probe(call, launch), server_folders)
        # Sharing a process with other items is a speed-up too.
        sped_up = start.share_kernels or bool(call.items)
        return {k: replace(r, sped_up=sped_up, forked=start.is_fork) for k, r in results.items()}

    def _variables(self, call: StepCall, env: Environment, scratch: Path) -> dict[str, str]:
        env_vars = variables.for_step(call, self._env_vars)
        return variables.for_process(env, env_vars, scratch, hidden=self._hidden)

    def _setup(
        self,
        call: StepCall,
        env: Environment,
        scratch: Path,
        start: Start,
        view: ViewSettings | None,
    ) -> JobFile:
        # It may be a link to a folder that several caches share.
        bytecode = cache.folder("bytecode").resolve()
        job = probing.setup(call, scratch, bytecode)
        site = str(env.site_packages)
        if view:
            job["view"] = view
        if start.preloads:
            job["own_folders"] = {}
            for name, value in self._variables(call, env, scratch).items():
                if value.startswith(str(scratch)):
                    job["own_folders"][name] = value
        if start.trace:
            ours = [cache.root(), bytecode, probing.PROBE, probing.SDK, call.step.file.parent]
            job["trace"] = {
                "site": site,
                "ours": list(map(str, ours)),
                "maps": machine.has_proc(),
                "view": view["root"] if view else "",
            }
        # An import check compiles nothing, and a command does so in a process of its own.
        may_compile = call.case and not call.case.argv and (env.site_packages / "torch").exists()
        if start.compiler_salt and may_compile:
            job["compiler_cache"] = {
                "folder": str(cache.folder("objects")),
                "salt": start.compiler_salt,
                "site": site,
                "scratch": str(scratch),
                "kernels": start.share_kernels,
            }
        return job


def _place_of(call: StepCall) -> _Place:
    return call.cell.id, call.step.file, call.needs


def _turn_at_gpu(call: StepCall) -> contextlib.AbstractContextManager[object]:
    return cache.locked("gpu") if call.options.get("device") == "cuda" else contextlib.nullcontext()
