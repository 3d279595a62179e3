"""A model under torch.compile."""

from pathlib import Path

from compatrix.model.experiments import Experiments, Finding
from compatrix.model.route import Process, Route, Step
from compatrix.routes.explaining import explain_compiler
from compatrix.routes.needs import COMPILER

HERE = Path(__file__).parent


def explain(experiments: Experiments) -> Finding:
    return explain_compiler(experiments, Step(HERE / "explain_backend.py"))


_COMPILE = Step(HERE / "compile_model.py", COMPILER, process=Process.FORKED)
ROUTES = [Route("inductor", "model", [_COMPILE], "compile", explainer=explain)]
