"""A graph in ONNX Runtime, against onnx's reference implementation."""

from pathlib import Path

from compatrix.model.route import Experiments, Finding, Process, Route, Step
from compatrix.routes.needs import ONNX, ONNX_FIRST

HERE = Path(__file__).parent


def explain(experiments: Experiments) -> Finding:
    return experiments.find(Step(HERE / "explain_kernel.py"))


_EVALUATE = Step(HERE / "evaluate.py", ONNX, process=Process.FORKED, preloads=ONNX_FIRST)
ROUTES = [Route("onnx-reference", "graph", [_EVALUATE], second_opinion=True, explainer=explain)]
