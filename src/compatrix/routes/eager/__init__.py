"""A model in eager mode: the reference for a model's other routes."""

from pathlib import Path

from compatrix.model.route import Experiments, Finding, Process, Route, Step
from compatrix.routes.needs import TORCH, TORCH_FIRST

HERE = Path(__file__).parent


def explain(experiments: Experiments) -> Finding:
    return {"where": "eager", "text": "it fails in eager mode, before any compiler"}


_RUN = Step(HERE / "run_twice.py", TORCH, process=Process.FORKED, preloads=TORCH_FIRST)
ROUTES = [Route("eager", "model", [_RUN], reference=True, explainer=explain)]
