"""Imports a package's modules one after another, as items.

A module may put a lost name back into the package that it depends on. That helps the modules
under it, which are never imported without it. All others get a new process.
"""

from __future__ import annotations

import importlib
import os
import signal
import sys
import traceback
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any, Sequence

from compatrix_sdk import Job, causes


def run(job: Job) -> None:
    job.stage("run")
    seconds, watched, *words = job.data["argv"]
    # A module that reads the command line must not find the probe's.
    del sys.argv[1:]
    modules = [word for word in words if word != "--"]
    names = job.data["items"]
    if names is None:
        names = modules
        job.tell({"listed": names})
    watcher = _Watcher(watched.split(","))
    sys.meta_path.insert(0, watcher)
    ends: dict[str, Any] = {}
    patchers: list[str] = []
    for name in names:
        if not all(name.startswith(f"{patcher}.") for patcher in patchers):
            job.tell({"wants_new_process": True})
            break
        item = job.for_item(name)
        item.tell({"started": True, "stage": "run"})
        above = [other for other in modules if name.startswith(f"{other}.")]
        for module in [*sorted(above), name]:
            if module not in ends:
                ends[module] = _import(module, float(seconds))
                if watcher.has_new_names():
                    patchers.append(module)
            if ends[module]["outcome"] != "pass":
                break
        if module == name:
            item.tell(ends[name])
        else:
            item.tell({"outcome": "blocked", "cause": f"{module} does not import"})
    job.tell({"tests_reported": True})
    # Tearing a large package down takes as long as importing it, and a thread could block it.
    os._exit(0)


def _import(name: str, seconds: float) -> Any:
    def stop(*_: object) -> None:
        raise SystemExit(f"still importing after {seconds:g} s")

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        importlib.import_module(name)
    except BaseException as error:
        return {"outcome": "fail", "cause": causes.describe(error), "log": traceback.format_exc()}
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return {"outcome": "pass"}


class _Watcher:
    """An import hook that notes the names of a package as soon as its own import has ended."""

    def __init__(self, packages: Sequence[str]) -> None:
        self._packages = packages
        self._names: dict[ModuleType, set[str]] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._packages:
            return None
        spec: Any = PathFinder.find_spec(name, path)
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_note(module: ModuleType) -> None:
            execute(module)
            for other, loaded in list(sys.modules.items()):
                if type(loaded) is ModuleType and f"{other}.".startswith(f"{name}."):
                    self._names[loaded] = set(vars(loaded))

        spec.loader.exec_module = execute_and_note
        return spec

    def has_new_names(self) -> bool:
        """Since the last call. A submodule that has been imported does not count."""
        found = False
        for module, known in self._names.items():
            for name in vars(module).keys() - known:
                known.add(name)
                is_submodule = f"{module.__name__}.{name}" in sys.modules
                found |= not name.startswith("_") and not is_submodule
        return found
