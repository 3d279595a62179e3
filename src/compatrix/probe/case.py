"""Loading a case, and calling its functions."""

from __future__ import annotations

import inspect
import linecache
import os
import random
import sys
from types import ModuleType
from typing import Any, Callable

from .job import Job


def load(job: Job, name: str | None = None) -> ModuleType:
    """Run the case's source as a module, with its folder first on the path."""
    module = ModuleType(name or "case_" + os.path.basename(job.path).split(".")[0])
    module.__file__ = job.path
    sys.modules[module.__name__] = module
    sys.path.insert(0, os.path.dirname(job.path))
    sys.argv[:] = [job.path]
    # The file may be in an encoding that Python would not read, so its lines come from here.
    linecache.cache[job.path] = (len(job.source), None, job.source.splitlines(True), job.path)
    exec(compile(job.source, job.path, "exec", dont_inherit=True), module.__dict__)
    return module


def seed(number: int = 0) -> None:
    random.seed(number)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(number)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(number)


def call(function: Callable[..., Any], options: dict[str, Any], *arguments: Any) -> Any:
    """Call with the options that the function names."""
    parameters = inspect.signature(function).parameters
    everything = any(p.kind == p.VAR_KEYWORD for p in parameters.values())
    return function(
        *arguments, **{k: v for k, v in options.items() if everything or k in parameters}
    )
