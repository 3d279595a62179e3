"""An ONNX file on OpenVINO's CPU device: a graph's own, or the one that a model is traced to."""

from pathlib import Path

from compatrix.model.route import Experiments, Finding, Route, Step
from compatrix.routes.needs import ONNX
from compatrix.routes.onnx_export import EXPORT_TRACE, ORT_RUN

HERE = Path(__file__).parent


def explain_model(experiments: Experiments) -> Finding:
    exported = experiments.run(EXPORT_TRACE)
    if not exported.passed:
        text = f"the exporter fails before there is a file to run: {exported.cause}"
        return {"where": "exporter", "text": text}
    second = experiments.run(ORT_RUN, exported.handover)
    steps = [f"the same file in ONNX Runtime: {second.outcome}"]
    if second.passed:
        text = "ONNX Runtime gives eager mode's outputs from the same file, and OpenVINO does not"
        return {"where": "OpenVINO", "text": text, "steps": steps}
    if second.failed:
        text = "ONNX Runtime fails on the same file; explain the route onnx-torchscript first"
        return {"where": None, "text": text, "steps": steps}
    return {"where": None, "text": f"ONNX Runtime could not be asked: {second.cause}"}


def explain_graph(experiments: Experiments) -> Finding:
    if experiments.row.stage != "match":
        doing = "reads or compiles" if experiments.row.stage == "load" else "runs"
        text = f"OpenVINO fails while it {doing} a graph that ONNX Runtime runs"
        return {"where": "OpenVINO", "text": text}
    return experiments.find(Step(HERE / "explain_graph.py"))


_EXPORTED = Step(HERE / "run_exported.py", ("openvino", "numpy"), loads_case=False)
_GRAPH = Step(HERE / "run_graph.py", (*ONNX, "openvino"))
ROUTES = [
    Route(
        "openvino",
        "model",
        [EXPORT_TRACE, _EXPORTED],
        "export",
        default=False,
        explainer=explain_model,
    ),
    Route(
        "openvino", "graph", [_GRAPH], default=False, explainer=explain_graph, trusts_expected=True
    ),
]
