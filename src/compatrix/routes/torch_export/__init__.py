"""A model through torch.export."""

from pathlib import Path

from compatrix.model.route import Experiments, Finding, Process, Route, Step
from compatrix.routes.needs import COMPILER, TORCH_FIRST

HERE = Path(__file__).parent


def explain(experiments: Experiments) -> Finding:
    if experiments.row.stage == "export":
        return {"where": "torch.export", "text": "torch.export fails while it captures the model"}
    return {"where": "torch.export", "text": "torch.export fails in the exported program"}


_EXPORT = Step(HERE / "export_program.py", COMPILER, process=Process.FORKED, preloads=TORCH_FIRST)
ROUTES = [Route("torch-export", "model", [_EXPORT], "export", explainer=explain)]
