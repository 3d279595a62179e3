"""Loading a case, and calling its functions."""

from __future__ import annotations

import contextlib
import functools
import linecache
import os
import random
import sys
from types import FunctionType, ModuleType
from typing import Any, Callable, Iterator, Mapping

from .job import Job, Verdict
from .outcome import Outcome

_loaded: dict[str, ModuleType] = {}


def load(job: Job, name: str | None = None) -> ModuleType:
    """Run the case's source as a module, with its folder first on the path. Items share it."""
    if job.path in _loaded:
        return _loaded[job.path]
    module = ModuleType(name or "case_" + os.path.basename(job.path).split(".")[0])
    module.__file__ = job.path
    sys.modules[module.__name__] = module
    sys.path.insert(0, os.path.dirname(job.path))
    sys.argv[:] = [job.path]
    # The file may have been edited since it was hashed, so the text comes with the job.
    linecache.cache[job.path] = (len(job.source), None, job.source.splitlines(True), job.path)
    exec(compile(job.source, job.path, "exec", dont_inherit=True), module.__dict__)
    _loaded[job.path] = module
    return module


def seed(number: int = 0) -> None:
    random.seed(number)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(number)
    if "torch" in sys.modules:
        # torch formats the whole stack once for each kind of GPU, which is most of the cost.
        with _empty_tracebacks():
            sys.modules["torch"].manual_seed(number)


@contextlib.contextmanager
def _empty_tracebacks() -> Iterator[None]:
    limit = getattr(sys, "tracebacklimit", None)
    sys.tracebacklimit = 0
    try:
        yield
    finally:
        if limit is None:
            del sys.tracebacklimit
        else:
            sys.tracebacklimit = limit


def call(function: Callable[..., Any], options: dict[str, Any], *arguments: Any) -> Any:
    """Call with the options that the function names."""
    # Another callable may have no hash.
    is_plain = isinstance(function, FunctionType)
    parameters = _parameters(function) if is_plain else _parameters.__wrapped__(function)
    everything = any(p.kind == p.VAR_KEYWORD for p in parameters.values())
    keywords = {name: value for name, value in options.items() if everything or name in parameters}
    return function(*arguments, **keywords)


@functools.lru_cache(maxsize=16)
def _parameters(function: Callable[..., Any]) -> Mapping[str, Any]:
    """Each item calls the same few functions."""
    # It is slow to import, and a script never needs it.
    import inspect

    return inspect.signature(function).parameters


def require_not_false(answer: Any, who: str) -> None:
    """A function that tests something may raise, or return None or something true."""
    if says_no(answer) or (answer is not None and not hasattr(answer, "all") and not answer):
        raise Verdict(Outcome.FAIL, f"{who} returned {answer!r}")


def says_no(answer: Any) -> bool:
    """Whether it is False, or a list, a dict or an array of booleans with a False in it."""
    if isinstance(answer, dict):
        return any(map(says_no, answer.values()))
    if isinstance(answer, (list, tuple)):
        return any(map(says_no, answer))
    if str(getattr(answer, "dtype", "")).endswith("bool"):
        return not answer.all()
    return answer is False
