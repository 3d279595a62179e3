"""What cases need before their first check, once for all cells: weights, inputs and a hash."""

import functools
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from compatrix.config.by_name import hub
from compatrix.config.cases import command_hash, read_case
from compatrix.config.load import load
from compatrix.config.overrides import Overrides
from compatrix.envs.resolver import Resolver
from compatrix.errors import MachineError
from compatrix.model.case import Case, Download, RealInputs
from compatrix.model.matrix import Matrix
from compatrix.model.outcome import Outcome
from compatrix.model.route import Step
from compatrix.runner.context import open_context
from compatrix.runner.execute.launcher import handovers
from compatrix.runner.execute.probing import PROBE
from compatrix.runner.listener import Listener
from compatrix.runner.options import RunOptions
from compatrix.runner.plan import Job, StepCall
from compatrix.sources.lock import Lock
from compatrix.sources.pypi.install import project_of
from compatrix.sources.pypi.projects import changed_folders, lacks_what_its_build_writes, wheel_of
from compatrix.sources.pypi.settings import settings_of
from compatrix.system import cache
from compatrix.system.files import write_atomic

_MAKE_INPUTS = Step(PROBE / "steps/make_inputs.py", reusable=False)
#: A command's hash after some number of builds, by its hash as it was loaded and its folder.
_hashes: dict[tuple[str, Path, int], str] = {}


def prepare(cases: Iterable[Case], listener: Listener, *, weights: bool = True) -> None:
    for case in {case.name: case for case in cases}.values():
        if case.download and weights:
            _download(case.name, case.download, listener)
        if case.real_inputs and not case.real_inputs.file.exists():
            _make_inputs(case.name, case.real_inputs, listener)
        if case.real_inputs and _misfit_file(case.real_inputs).exists():
            reason = _misfit_file(case.real_inputs).read_text(encoding="utf-8")
            _note_once(listener, f"{case.name} gets generated inputs: {reason}")


def build_again(lock: Lock, matrix: Matrix) -> None:
    """A kept wheel or environment does not bring back what the build wrote into the folder."""
    for artifact in lock.artifacts:
        project = project_of(artifact) if artifact.hashes else None
        if project and lacks_what_its_build_writes(project):
            wheel_of(project, lock.python, settings_of(matrix))


def after_builds(job: Job, matrix: Matrix) -> Job:
    """A build may write a file such as `_version.py` into a command's folder.

    The row has to name the folder as the command finds it, or it is out of date at once.
    """
    if not job.check or not job.check.case.argv or not changed_folders:
        return job
    case = job.check.case
    if case not in matrix.cases:
        return job
    key = case.hash, case.path, len(changed_folders)
    if key not in _hashes:
        _hashes[key] = command_hash(case.argv, case.path, case.header.self_contained)
    if _hashes[key] == case.hash:
        return job
    return replace(job, check=replace(job.check, case=replace(case, hash=_hashes[key])))


@functools.cache
def _note_once(listener: Listener, text: str) -> None:
    """A search prepares its cases for each of its runs."""
    listener.note(text)


def _misfit_file(real: RealInputs) -> Path:
    return real.file.with_name("misfit.txt")


def _download(name: str, wanted: Download, listener: Listener) -> None:
    """Here, and not in a cell: the user's token stays outside, and no timeout counts the wait."""
    place = (wanted.repository, wanted.commit)
    missing = [file for file in wanted.sizes if not hub.is_downloaded(*place, file)]
    megabytes = sum(wanted.sizes[file] for file in missing) // 10**6
    if missing:
        listener.note(f"downloading {name}" + (f", {megabytes:,} MB" if megabytes else ""))
    for file in missing:
        hub.download(*place, file)


def _make_inputs(name: str, real: RealInputs, listener: Listener) -> None:
    """In an environment of its own, so that no cell gains a package and all get the same values."""
    listener.note(f"making inputs for {name} with its processor, once; that installs transformers")
    script = real.file.with_name("make_inputs.py")
    write_atomic(script, real.source)
    case = read_case(script)
    options = RunOptions(cache.folder("processors"), reuse=False)
    resolver = Resolver(load(None, None, Overrides(cases=[])), options.out)
    (cell,) = resolver.cells()
    call = StepCall(_MAKE_INPUTS, cell, case.needs, case, True, real.arguments)
    with open_context(resolver, options, Listener()) as context:
        result = context.jobs.run_call(call)
        if result.passed and result.handover:
            made = handovers() / result.handover / "inputs.npz"
            write_atomic(real.file, made.read_bytes())
            return
    if result.outcome is Outcome.BLOCKED:
        write_atomic(_misfit_file(real), result.cause or "")
        write_atomic(real.file, b"")
        return
    advice = "inputs of your own, in NAME.inputs.npz beside the file, need no processor"
    raise MachineError(f"cannot make inputs for {name}: {result.cause}; {advice}", result.log)
