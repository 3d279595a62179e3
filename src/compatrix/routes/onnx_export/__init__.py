"""A model through each of torch's ONNX exporters, and then ONNX Runtime."""

from pathlib import Path

from compatrix.model.route import Experiments, Finding, Process, Role, Route, Step
from compatrix.routes.needs import COMPILER, ONNX, TORCH, TORCH_FIRST

HERE = Path(__file__).parent

EXPORT_TRACE = Step(
    HERE / "export_trace.py", (*TORCH, "onnx"), Role.MAKER, Process.FORKED, preloads=TORCH_FIRST
)
EXPORT_DYNAMO = Step(
    HERE / "export_dynamo.py",
    (*COMPILER, "onnx", "onnxscript"),
    Role.MAKER,
    Process.FORKED,
    preloads=TORCH_FIRST,
)
ORT_RUN = Step(
    HERE / "ort_run.py", ("onnxruntime", "numpy"), process=Process.FORKED, loads_case=False
)


def explain(experiments: Experiments) -> Finding:
    export = experiments.route.steps[0]
    exported = experiments.run(export)
    if not exported.handover:
        text = f"the exporter fails before there is a file to run: {exported.cause}"
        return {"where": "exporter", "text": text}
    search = Step(HERE / "explain_file.py", ONNX, loads_case=False)
    finding = experiments.find(search, exported.handover)
    if export == EXPORT_TRACE and finding.get("input", 1) > 1:
        # The traced input is right and a later one is wrong, so the trace may have baked a value.
        search = Step(HERE / "explain_trace.py", role=Role.MAKER)
        baked = experiments.find(search, input=finding["input"])
        if baked["where"]:
            steps = [*finding["steps"], *baked["steps"]]
            return {**finding, **baked, "steps": steps, "folder": None}
    return finding


ROUTES = [
    Route("onnx-torchscript", "model", [EXPORT_TRACE, ORT_RUN], "export", explainer=explain),
    Route("onnx-dynamo", "model", [EXPORT_DYNAMO, ORT_RUN], "export", explainer=explain),
]
