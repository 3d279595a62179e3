"""A graph converted by onnx2torch, in eager mode and under torch.compile."""

from pathlib import Path

from compatrix.model.route import Experiments, Finding, Process, Route, Step
from compatrix.routes.explaining import explain_compiler
from compatrix.routes.needs import COMPILER, ONNX, TORCH

HERE = Path(__file__).parent

_CONVERT = Step(HERE / "convert.py", (*ONNX, *TORCH, "onnx2torch"), process=Process.FORKED)
_COMPILE = Step(
    HERE / "compile_converted.py", (*ONNX, *COMPILER, "onnx2torch"), process=Process.FORKED
)


def explain_conversion(experiments: Experiments) -> Finding:
    return experiments.find(Step(HERE / "explain_conversion.py"))


def explain_compilation(experiments: Experiments) -> Finding:
    if experiments.run(_CONVERT).failed:
        return explain_conversion(experiments)
    return explain_compiler(experiments, Step(HERE / "explain_backend.py"))


ROUTES = [
    Route("onnx2torch", "graph", [_CONVERT], explainer=explain_conversion),
    Route("onnx2torch-inductor", "graph", [_COMPILE], "compile", explainer=explain_compilation),
]
