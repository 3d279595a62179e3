"""Starts the probe on this machine: in which process, with how much memory, and how sped up."""

import contextlib
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from compatrix.model.result import Results
from compatrix.model.route import Process
from compatrix.runner.execute import probing, variables
from compatrix.runner.execute.forks import ServerBroken, Servers, Startup
from compatrix.runner.execute.memory import MemoryBudget
from compatrix.runner.execute.probing import Launch
from compatrix.runner.execute.retry import RunMode
from compatrix.runner.execute.turns import Turns
from compatrix.runner.plan import StepCall
from compatrix.sources.protocol import Environment
from compatrix.system import cache, machine, processes
from compatrix.system.limits import Finished, Limits
from compatrix_sdk.protocol import JobFile, ViewSettings

_log = logging.getLogger(__name__)
_CHANGES_SET_UP = re.compile(r"environ\b|putenv|sys\.modules|onnxscript")
_SLOWDOWN_WHEN_EMULATED = 20


@dataclass(frozen=True)
class Speedups:
    """What one process gets beyond shared bytecode. The default is nothing."""

    #: Share Inductor's C++ under this hash of all that it depends on besides source and flags.
    compiler_salt: str | None = None
    #: False shares only Inductor's CPU-feature tests, which cannot change a result.
    share_kernels: bool = False
    trace: bool = False
    fork: bool = False
    view: ViewSettings | None = None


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
        self.servers = Servers()

    def run(self, call: StepCall, env: Environment, speedups: Speedups, mode: RunMode) -> Results:
        speedups = replace(speedups, fork=speedups.fork and self._may_fork(call, env))
        _log.debug("%s in %s: %s", call.step.name, call.cell.id, speedups)
        alone = mode.alone or call.step.process is Process.ALONE

        def run_in(view: ViewSettings | None) -> Results:
            given = replace(speedups, view=view)
            with _turn_at_gpu(call), self._memory.reserve(alone=alone) as memory:
                if given.fork:
                    with contextlib.suppress(ServerBroken):
                        return self._run(call, env, given, memory)
                return self._run(call, env, replace(given, fork=False), memory)

        if call.case and call.case.argv:
            return self._turns.run(call.case, run_in, alone=mode.isolated)
        return run_in(None)

    def _may_fork(self, call: StepCall, env: Environment) -> bool:
        """A fork has torch loaded before the case starts, which some cases would notice."""
        case = call.case
        if call.step.process is not Process.FORKED or not case:
            return False
        if env.emulated or not machine.has_proc():
            return False
        # A fork hangs once its parent has run a parallel operation, or has touched CUDA.
        if self._env_vars["OMP_NUM_THREADS"] != "1" or call.options.get("device") == "cuda":
            return False
        if not call.loads_case:
            return True
        imports = [name for name in case.imports if name != "numpy"]
        if case.kind == "model" and imports and imports[0] not in ("torch", "torchvision"):
            return False
        has_helpers = any(file.suffix == ".py" or file.is_dir() for file in case.files)
        return not has_helpers and not _CHANGES_SET_UP.search(case.source)

    def _run(self, call: StepCall, env: Environment, speedups: Speedups, memory: int) -> Results:
        argv = [env.python, probing.PROBE / "start.py"]
        env_vars = variables.for_step(call, self._env_vars)
        server_folders: dict[str, str] = {}

        def startup(folder: Path) -> Startup:
            child = variables.for_process(env, env_vars, folder, hidden=self._hidden)
            return Startup(argv, child, _setup(call, env, folder, speedups))

        def start(job: Path, limits: Limits) -> Finished:
            if not speedups.fork:
                child = startup(job.parent).variables
                return processes.run([*argv, job], env=child, cwd=job.parent, limits=limits)
            with self.servers.borrow((env.prefix.name, call.step.file), startup) as server:
                server_folders[str(server.scratch)] = "$TMPDIR"
                return server.run(job, limits)

        with cache.scratch() as scratch:
            setup = _setup(call, env, scratch, speedups)
            slowdown = _SLOWDOWN_WHEN_EMULATED if env.emulated else 1
            launch = Launch(start, scratch, handovers(), setup, env.prefix, memory, slowdown)
            results = probing.without_paths(probing.run_probe(call, launch), server_folders)
        # Sharing a process with other items is a speed-up too.
        sped_up = speedups.trace or speedups.fork or speedups.share_kernels or bool(call.items)
        return {k: replace(r, sped_up=sped_up, forked=speedups.fork) for k, r in results.items()}


def _turn_at_gpu(call: StepCall) -> contextlib.AbstractContextManager[object]:
    return cache.locked("gpu") if call.options.get("device") == "cuda" else contextlib.nullcontext()


def _setup(call: StepCall, env: Environment, scratch: Path, speedups: Speedups) -> JobFile:
    job = probing.setup(call, scratch, cache.folder("bytecode"))
    site = str(env.site_packages)
    if speedups.view:
        job["view"] = speedups.view
    if speedups.trace:
        ours = [cache.root(), probing.PROBE, probing.SDK, call.step.file.parent]
        job["trace"] = {
            "site": site,
            "ours": list(map(str, ours)),
            "maps": machine.has_proc(),
            "view": speedups.view["root"] if speedups.view else "",
        }
    if speedups.compiler_salt:
        job["compiler_cache"] = {
            "folder": str(cache.folder("objects")),
            "salt": speedups.compiler_salt,
            "site": site,
            "scratch": str(scratch),
            "kernels": speedups.share_kernels,
        }
    return job
