"""torch.compile, with proof that it compiled."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import subprocess
import sys
import tempfile
from typing import Any, Callable, Iterator, TypeVar

import torch

from . import causes
from .job import Job, Verdict
from .outcome import Outcome

T = TypeVar("T")


def require_dynamo() -> None:
    if not hasattr(torch, "compile"):
        raise Verdict(Outcome.UNSUPPORTED, "this torch has no torch.compile")
    from torch import _dynamo

    try:
        # Unlike is_dynamo_supported(), torch 2.0 has this too.
        getattr(_dynamo.eval_frame, "check_if_dynamo_supported", lambda: None)()
    except RuntimeError as error:
        raise Verdict(Outcome.UNSUPPORTED, f"this torch cannot compile here: {error}") from None


def compiled(job: Job, model: Any, use: Callable[[Any], T], backend: str = "inductor") -> T:
    """Compile a model and `use` it."""
    job.stage("compile")
    require_dynamo()
    if job.item:
        # An earlier item may have left a graph for the same code, and then none would be compiled.
        torch._dynamo.reset()
    config, counters = torch._dynamo.config, torch._dynamo.utils.counters
    # With either of these, torch would go back to eager mode and say nothing.
    config.suppress_errors = False
    config.cache_size_limit = max(config.cache_size_limit, 64)
    before = counters["stats"]["unique_graphs"]
    with working_compiler():
        result = use(torch.compile(model, backend=backend))
    graphs = counters["stats"]["unique_graphs"] - before
    if not graphs:
        raise Verdict(Outcome.FAIL, "torch.compile compiled no graph: the model ran in eager mode")
    print(f"compiled {graphs} graph(s)")
    return result


@contextlib.contextmanager
def working_compiler() -> Iterator[None]:
    """C++ that does not compile is torch's failure only where the compiler builds other code."""
    try:
        yield
    except Exception as error:
        if type(causes.root(error)).__name__ == "CppCompileError":
            _require_compiler()
        raise


def _require_compiler() -> None:
    compiler = os.environ.get("CXX") or ("clang++" if sys.platform == "darwin" else "g++")
    # Apple's clang has no OpenMP of its own. Inductor adds the flags that find one.
    openmp = b"" if sys.platform == "darwin" else b"#include <omp.h>\n"
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [compiler, "-x", "c++", "-std=c++17", "-", "-o", os.path.join(folder, "program")],
            input=openmp + b"#include <optional>\nint main() {}\n",
            capture_output=True,
        )
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().split("\n")[0]
        raise Verdict(
            Outcome.ERROR, f"the C++ compiler {compiler} cannot build any program: {reason}"
        )


def warm() -> None:
    """Pay once for what the first compile in a process sets up."""
    importlib.import_module("torch._inductor.compile_fx")
    # dynamo collects garbage after it compiles, which would walk all that has been imported.
    gc.freeze()
    with torch.no_grad():
        torch.compile(lambda x: (x @ x).relu())(torch.ones(8, 8))
    torch._dynamo.reset()
