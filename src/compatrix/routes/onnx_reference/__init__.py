"""A graph in ONNX Runtime, against onnx's reference implementation."""

from pathlib import Path

from compatrix.model.route import Experiments, Finding, Route, Step
from compatrix.routes.needs import ONNX

HERE = Path(__file__).parent


def explain(experiments: Experiments) -> Finding:
    return experiments.find(Step(HERE / "explain_kernel.py"))


_EVALUATE = Step(HERE / "evaluate.py", ONNX)
ROUTES = [Route("onnx-reference", "graph", [_EVALUATE], second_opinion=True, explainer=explain)]
