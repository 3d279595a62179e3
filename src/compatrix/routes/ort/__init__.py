"""A graph in ONNX Runtime, as it is written and as the optimiser leaves it."""

from pathlib import Path

from compatrix.model.route import Experiments, Finding, Process, Route, Step
from compatrix.routes.needs import ONNX, ONNX_FIRST

HERE = Path(__file__).parent


def explain(experiments: Experiments) -> Finding:
    optimised = not experiments.route.reference
    return experiments.find(Step(HERE / "explain_graph.py"), optimised=optimised)


_UNOPTIMIZED = Step(HERE / "unoptimized.py", ONNX, process=Process.FORKED, preloads=ONNX_FIRST)
_OPTIMIZED = Step(HERE / "optimized.py", ONNX, process=Process.FORKED, preloads=ONNX_FIRST)
ROUTES = [
    Route("ort-unoptimized", "graph", [_UNOPTIMIZED], reference=True, explainer=explain),
    Route("ort-optimized", "graph", [_OPTIMIZED], explainer=explain),
]
