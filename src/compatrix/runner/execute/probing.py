"""One call of a step: write its job, start the probe, judge it, and resume behind a crash."""

from __future__ import annotations

import functools
import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable, Mapping

import compatrix_sdk
from compatrix import probe
from compatrix.model.case import DEFAULT_TIMEOUT, Case
from compatrix.model.outcome import Outcome
from compatrix.model.result import UNREACHED, WHOLE, Result, Results
from compatrix.runner.execute import handover
from compatrix.runner.execute.judge import judge
from compatrix.runner.plan import StepCall
from compatrix.system.hashing import digest, sha256_of
from compatrix.system.limits import Finished, Limits
from compatrix_sdk.job import item_folder
from compatrix_sdk.protocol import JobFile

PROBE = Path(probe.__file__).parent
SDK = Path(compatrix_sdk.__file__).parent


@dataclass(frozen=True)
class Launch:
    """How to start the probe in one environment. This is all that a bundle does its own way."""

    #: Runs the probe on a job file.
    start: Callable[[Path, Limits], Finished]
    #: An empty folder that is removed afterwards.
    scratch: Path
    #: Where handed-on folders are kept.
    handovers: Path
    #: The keys of the job that set the process up.
    setup: JobFile
    prefix: Path
    memory: int | None = None
    #: What the case's timeout is multiplied by.
    slowdown: int = 1


def code_files(folder: Path) -> list[Path]:
    files = []
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
            files.append(path)
    return files


@functools.lru_cache(maxsize=None)
def code_digest(folder: Path | None) -> str:
    """A hash of all the code that a step in this folder can run, which leaves other routes out."""
    files = code_files(PROBE) + (code_files(folder) if folder else [])
    files += [path for path in code_files(SDK) if "_explain" not in path.parts]
    return digest([(path.name, sha256_of(path)) for path in files])


def setup(call: StepCall, scratch: Path, bytecode: Path) -> JobFile:
    return {
        "step": str(call.step.file),
        "sdk": str(SDK),
        "report": str(scratch / "report"),
        "cwd": str(scratch / "work"),
        "bytecode": str(bytecode),
    }


def run_probe(call: StepCall, launch: Launch) -> Results:
    job = _job(call, launch)
    results, died = _run_process(call, job, launch)
    # A test runner lists the tests that it is about to run.
    expected = call.items or (results[WHOLE].listed if call.step.judged_by_exit else ())
    while died:
        job["items"] = [name for name in expected if name not in results]
        if not job["items"]:
            break
        more, died = _run_process(call, job, launch)
        died = died and not more.keys().isdisjoint(job["items"])
        # The process that died left no trace, so the record of the whole has a gap.
        whole = replace(results[WHOLE].then(more[WHOLE]), trace=None)
        results = {**more, **results, WHOLE: whole}
    for name in expected:
        if name not in results:
            results[name] = Result(Outcome.BLOCKED, "run", UNREACHED, unreached=True)
    if results[WHOLE].passed:
        kept = handover.keep(Path(job["handover"]), launch.handovers, launch.prefix)
        if kept:
            results = {name: replace(result, handover=kept) for name, result in results.items()}
    names = {str(launch.scratch): "$TMPDIR", str(launch.prefix): "$PREFIX"}
    if call.received:
        names[job["received"]] = "$EXPORTED"
    return without_paths(results, names)


def without_paths(results: Results, names: Mapping[str, str]) -> Results:
    """So that the same failure reads the same in every run."""
    tidy = {}
    for item, result in results.items():
        cause, log = result.cause, result.log
        for path, name in names.items():
            cause = cause and cause.replace(path, name)
            log = log.replace(path, name)
        if item and cause and "$EXPORTED/" in cause:
            cause = cause.replace(f"$EXPORTED/{item_folder(item)}", "$EXPORTED")
        same = cause == result.cause and log == result.log
        tidy[item] = result if same else replace(result, cause=cause, log=log)
    return tidy


def _run_process(call: StepCall, job: JobFile, launch: Launch) -> tuple[Results, bool]:
    # Each item keeps its own time. One more share is for loading the case.
    shares = call.step.runs + len(call.items or ())
    watch = call.case.header.bug_output if call.case else None
    limits = Limits(job["timeout"] * shares, launch.memory, watch)
    file = launch.scratch / "job.json"
    file.write_text(json.dumps(job))
    Path(job["report"]).unlink(missing_ok=True)
    return judge(call, job, launch.start(file, limits), limits)


def _job(call: StepCall, launch: Launch) -> JobFile:
    scratch, case = launch.scratch, call.case
    (scratch / "work").mkdir()
    (scratch / "handover").mkdir()
    job: JobFile = {
        **launch.setup,
        "judged_by_exit": call.step.judged_by_exit,
        "loads_case": call.loads_case,
        "options": dict(call.options),
        "rtol": call.rtol,
        "atol": call.atol,
        "handover": str(scratch / "handover"),
        "items": None if call.items is None else list(call.items),
        "item_log": str(scratch / "item.log"),
        "timeout": (case.header.timeout if case else DEFAULT_TIMEOUT) * launch.slowdown,
    }
    if call.only_tests and case and case.argv:
        job["items"] = list(call.only_tests)
    elif call.only_tests:
        job["wanted_items"] = list(call.only_tests)
    if call.received:
        job["received"] = str(launch.handovers / call.received)
    if call.pickled_items:
        job["pickled_items"] = str(launch.handovers / call.pickled_items)
    if case:
        job["path"] = str(case.path)
        job["source"] = case.source
        job["kind"] = case.kind
        job["argv"] = list(case.argv)
        job["ok_exit_codes"] = list(case.header.ok_exit_codes or (0,))
        job["self_contained"] = case.header.self_contained
        job["pickle_items"] = case.header.pickle_items
        if case.real_inputs:
            job["real_inputs"] = str(case.real_inputs.file)
        _link_files(case, scratch / "work")
    return job


def _link_files(case: Case, work: Path) -> None:
    """A case works in an empty folder, in which its declared files keep their names."""
    for name in case.header.files:
        link = Path(os.path.normpath(work / name))
        if work in link.parents and not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(case.path.parent / name)
