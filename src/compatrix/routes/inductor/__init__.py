"""A model under torch.compile: its outputs, and its gradients."""

from pathlib import Path

from compatrix.model.route import Experiments, Finding, Process, Route, Step
from compatrix.routes.explaining import explain_compiler
from compatrix.routes.needs import COMPILER

HERE = Path(__file__).parent


def explain(experiments: Experiments) -> Finding:
    return explain_compiler(experiments, Step(HERE / "explain_backend.py"))


def explain_backward(experiments: Experiments) -> Finding:
    return explain_compiler(experiments, Step(HERE / "explain_backward.py"))


_COMPILE = Step(HERE / "compile_model.py", COMPILER, process=Process.FORKED)
_BACKWARD = Step(HERE / "backward.py", COMPILER, process=Process.FORKED)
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
