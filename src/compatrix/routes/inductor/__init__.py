"""A model under torch.compile: its outputs, and its gradients."""

from pathlib import Path

from compatrix.model.route import Experiments, Finding, Process, Route, Step
from compatrix.routes.explaining import explain_compiler
from compatrix.routes.needs import COMPILER, TORCH_FIRST

HERE = Path(__file__).parent


def _step(file: str) -> Step:
    return Step(HERE / file, COMPILER, process=Process.FORKED, preloads=TORCH_FIRST)


def explain(experiments: Experiments) -> Finding:
    return explain_compiler(experiments, _step("explain_backend.py"))


def explain_backward(experiments: Experiments) -> Finding:
    return explain_compiler(experiments, _step("explain_backward.py"))


_COMPILE = _step("compile_model.py")
_BACKWARD = _step("backward.py")
ROUTES = [
    Route("inductor", "model", [_COMPILE], "compile", explainer=explain),
    Route(
        "inductor-backward",
        "model",
        [_BACKWARD],
        "compile",
        default=False,
        explainer=explain_backward,
    ),
]
