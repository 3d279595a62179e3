"""Where a run's CPU time goes, by the processes that compatrix starts."""

import contextlib
import json
from collections import Counter
from pathlib import Path

import psutil

_BASE = "importing torch, for the steps that are forked from it"


class Profile:
    """Each process is last seen a little before its end, so some time is left unaccounted for."""

    def __init__(self) -> None:
        self._kinds: dict[psutil.Process, str] = {}
        self._seconds: dict[psutil.Process, float] = {}

    def look_at(self, runner: psutil.Process) -> None:
        own = runner.cpu_times()
        self._kinds[runner], self._seconds[runner] = "compatrix itself", own.user + own.system
        for child in runner.children():
            with contextlib.suppress(psutil.Error, OSError, ValueError):
                self._note(child)

    def _note(self, process: psutil.Process) -> None:
        if process not in self._kinds:
            self._kinds[process] = _kind(process)
        times = process.cpu_times()
        self._seconds[process] = times.user + times.system
        if self._kinds[process] == _BASE:
            for fork in process.children():
                self._note(fork)
        else:
            # Its own children that have ended: forks, and the C++ compiler.
            self._seconds[process] += times.children_user + times.children_system

    def show(self, total: float) -> None:
        seconds: dict[str, float] = {}
        counts: Counter[str] = Counter()
        for process, spent in self._seconds.items():
            kind = self._kinds[process]
            seconds[kind] = seconds.get(kind, 0.0) + spent
            counts[kind] += 1
        print("\n| process | seen | CPU |\n| --- | --- | --- |")
        for kind in sorted(seconds, key=seconds.__getitem__, reverse=True):
            print(f"| {kind} | {counts[kind]} | {seconds[kind]:.0f} s |")
        print(f"| between two looks | | {total - sum(seconds.values()):.0f} s |")


def _kind(process: psutil.Process) -> str:
    argv = process.cmdline()
    if len(argv) < 3:
        raise ValueError("it is starting or has ended")
    if not argv[1].endswith("probe/start.py"):
        return "uv" if Path(argv[0]).name == "uv" else "other programs"
    # A fork has its parent's arguments, and a folder of its own.
    folder = Path(process.cwd().removesuffix("/work"))
    job = json.loads((folder / "job.json").read_text())
    if "preloads" in job:
        return _BASE
    step = f"`{Path(job['step']).stem}`"
    return step if "trace" in job else f"{step}, isolated"
