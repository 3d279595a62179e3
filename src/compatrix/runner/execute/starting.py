"""The one place that decides how a step's process is started, and how it is sped up."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from compatrix.model.case import Case
from compatrix.model.route import Process
from compatrix.runner.execute.retry import RunMode
from compatrix.runner.plan import StepCall
from compatrix.sources.protocol import Environment
from compatrix.system import machine

_CHANGES_SET_UP = re.compile(r"environ\b|putenv|sys\.modules|onnxscript")


@dataclass(frozen=True)
class Start:
    """What one process gets beyond shared bytecode. The default is a new one, with nothing."""

    #: Share Inductor's C++ under this hash of all that it depends on besides source and flags.
    compiler_salt: str | None = None
    #: False shares only Inductor's CPU-feature tests, which cannot change a result.
    share_kernels: bool = False
    trace: bool = False
    #: Fork from a process that has imported these modules, and done nothing else.
    preloads: tuple[str, ...] = ()
    #: Fork from a process that has also imported the step, and called its `warm()`.
    warm: bool = False

    @property
    def is_fork(self) -> bool:
        return self.warm or bool(self.preloads)


def how_to_start(
    call: StepCall,
    env: Environment,
    mode: RunMode,
    env_vars: Mapping[str, str],
    compiler_salt: str | None,
    *,
    is_repeated: bool,
) -> Start:
    """No `compiler_salt` turns every speed-up off. `is_repeated` makes warming worth its cost."""
    if compiler_salt is None or mode.isolated or not call.is_reusable:
        return Start(compiler_salt)
    # An item's pass is never reused, so a trace could only say which files the case read.
    trace = not (call.items and call.case and call.case.header.self_contained)
    if not _may_fork(call, env, env_vars):
        return Start(compiler_salt, True, trace)
    warm = is_repeated and not (call.case and call.loads_case and _may_notice_warming(call.case))
    return Start(compiler_salt, True, trace, tuple(call.step.preloads), warm)


def _may_fork(call: StepCall, env: Environment, env_vars: Mapping[str, str]) -> bool:
    if call.step.process is not Process.FORKED or env.emulated or not machine.has_proc():
        return False
    # A fork hangs once its parent has run a parallel operation, or has touched CUDA.
    return env_vars["OMP_NUM_THREADS"] == "1" and call.options.get("device") != "cuda"


def _may_notice_warming(case: Case) -> bool:
    """Warming imports and sets up what would otherwise come after the case's own code."""
    imports = [name for name in case.imports if name != "numpy"]
    if case.kind == "model" and imports and imports[0] not in ("torch", "torchvision"):
        return True
    has_helpers = any(file.suffix == ".py" or file.is_dir() for file in case.files)
    return has_helpers or bool(_CHANGES_SET_UP.search(case.source))
