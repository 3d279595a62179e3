"""Running one step of the probe in one environment."""

import contextlib
import functools
import hashlib
import json
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from compatrix import probe
from compatrix.model.case import DEFAULT_TIMEOUT, Case
from compatrix.runner import variables
from compatrix.runner.forks import Broken, Servers
from compatrix.runner.judging import judge
from compatrix.runner.result import Result
from compatrix.runner.verdicts import read_report
from compatrix.sources.protocol import Environment
from compatrix.system import cache, machine, processes
from compatrix.system.hashing import digest, file_digest

PROBE = Path(probe.__file__).parent

#: Steps whose server saves more than it costs. A script always gets a process of its own.
_FORKABLE = (
    *("eager", "inductor", "torch_export", "torchscript", "dynamo", "runtime"),
    *("converted", "converted_inductor"),
)
_CHANGES_SET_UP = re.compile(r"environ\b|putenv|sys\.modules|onnxscript")
_SLOWDOWN_WHEN_EMULATED = 20


@functools.cache
def probe_digest() -> str:
    return digest([file_digest(path) for path in sorted(PROBE.rglob("*.py"))])


@dataclass(frozen=True)
class Step:
    #: A module of probe/steps/.
    name: str
    case: Case | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    #: The hash of what the step before handed over.
    received: str | None = None


@dataclass(frozen=True)
class Shortcuts:
    """What the plain way goes without."""

    #: Stands for everything that compiled C++ depends on besides its source and flags.
    salt: str
    fork: bool
    #: False traces nothing, and shares only the compiler's start-up probes.
    full: bool


def handover_folder(name: str) -> Path:
    return cache.folder("exports") / name


class Prober:
    def __init__(self, chosen: Mapping[str, str]) -> None:
        self._variables = chosen
        self.servers = Servers()

    def run(
        self, env: Environment, step: Step, memory: int, shortcuts: Shortcuts | None = None
    ) -> Result:
        if shortcuts and shortcuts.fork and self._may_fork(env, step):
            with contextlib.suppress(Broken):
                return self._run(env, step, memory, shortcuts, forked=True)
        return self._run(env, step, memory, shortcuts, forked=False)

    def _may_fork(self, env: Environment, step: Step) -> bool:
        """A fork has torch loaded before the case starts, which some cases would notice."""
        if step.name not in _FORKABLE or not step.case or env.launcher or not machine.has_proc():
            return False
        # A fork hangs once its parent has run a parallel operation, or has touched CUDA.
        if self._variables["OMP_NUM_THREADS"] != "1" or step.options.get("device") == "cuda":
            return False
        first = next((name for name in step.case.imports if name != "numpy"), "torch")
        early = step.case.kind == "model" and first not in ("torch", "torchvision")
        helpers = [file for file in step.case.files if file.suffix == ".py" or file.is_dir()]
        return not (early or helpers or _CHANGES_SET_UP.search(step.case.source))

    def _run(
        self, env: Environment, step: Step, memory: int, shortcuts: Shortcuts | None, forked: bool
    ) -> Result:
        header = step.case.header if step.case else None
        seconds = header.timeout if header else DEFAULT_TIMEOUT
        limits = processes.Limits(
            seconds * (_SLOWDOWN_WHEN_EMULATED if env.launcher else 1),
            memory,
            header.bug_output if header else None,
        )
        argv: list[str | Path] = [*env.launcher, env.python, PROBE / "start.py"]

        def launch(folder: Path) -> tuple[list[str | Path], dict[str, str], dict[str, Any]]:
            setup = _setup(env, step, folder, shortcuts)
            return argv, variables.for_process(env, self._variables, folder), setup

        with cache.scratch() as scratch:
            job = scratch / "job.json"
            job.write_text(json.dumps({**launch(scratch)[2], **_task(step, scratch)}))
            folders = [scratch]
            if forked:
                with self.servers.borrow((env.prefix.name, step.name), launch) as server:
                    folders.append(server.scratch)
                    finished = server.run(job, limits)
            else:
                child = launch(scratch)[1]
                finished = processes.run([*argv, job], env=child, cwd=scratch, limits=limits)
            report = read_report(scratch / "report")
            result = judge(finished, limits, report, header if step.name == "script" else None)
            if result.outcome == "pass" and any((scratch / "handover").iterdir()):
                result = replace(result, handover=_keep(scratch / "handover", env))
        places = {**dict.fromkeys(map(str, folders), "$TMPDIR"), str(env.prefix): "$PREFIX"}
        if step.received:
            places[str(handover_folder(step.received))] = "$EXPORTED"
        return replace(
            result,
            cause=result.cause and _without(result.cause, places),
            log=_without(result.log, places),
            forked=forked,
        )


def _setup(
    env: Environment, step: Step, scratch: Path, shortcuts: Shortcuts | None
) -> dict[str, Any]:
    job: dict[str, Any] = {
        "step": step.name,
        "report": str(scratch / "report"),
        "cwd": str(scratch / "work"),
        "bytecode": str(cache.folder("bytecode")),
    }
    if shortcuts:
        site = str(env.site_packages)
        if shortcuts.full:
            job["trace"] = {"site": site, "ours": [str(cache.root())], "maps": machine.has_proc()}
        job["objects"] = {
            "folder": str(cache.folder("objects")),
            "salt": shortcuts.salt,
            "site": site,
            "scratch": str(scratch),
            "kernels": shortcuts.full,
        }
    return job


def _task(step: Step, scratch: Path) -> dict[str, Any]:
    work, case = scratch / "work", step.case
    work.mkdir()
    (scratch / "handover").mkdir()
    task: dict[str, Any] = {"options": dict(step.options), "handover": str(scratch / "handover")}
    if step.received:
        task["received"] = str(handover_folder(step.received))
    if case:
        task |= {"path": str(case.path), "source": case.source, "kind": case.kind}
        task |= {"rtol": case.header.rtol, "atol": case.header.atol}
        # A case works in an empty folder, in which its declared files keep their names.
        for name in case.header.files:
            link = Path(os.path.normpath(work / name))
            if link.is_relative_to(work) and not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(case.path.parent / name)
    return task


def _keep(folder: Path, env: Environment) -> str:
    """File a step's output under its hash."""
    hashes = []
    for path in sorted(folder.iterdir()):
        if path.suffix == ".onnx" and path.stat().st_size < 2**26:
            # The exporter notes each node's stack trace, which names the environment.
            data = path.read_bytes().replace(bytes(env.prefix), b"")
            hashes.append((path.name, hashlib.sha256(data).hexdigest()))
        else:
            hashes.append((path.name, file_digest(path)))
    name = digest(hashes)
    with cache.locked("exports"):
        if not handover_folder(name).exists():
            shutil.move(folder, handover_folder(name))
    return name


def _without(text: str, places: Mapping[str, str]) -> str:
    for place, name in places.items():
        text = text.replace(place, name)
    return text
