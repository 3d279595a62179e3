"""A case's outputs in the cell, against the baseline's on the same weights and inputs."""

from pathlib import Path

from compatrix.model.route import Experiments, Finding, Role, Route, Step
from compatrix.routes.needs import ONNX, TORCH

HERE = Path(__file__).parent


def explain(experiments: Experiments) -> Finding:
    """No one environment is wrong here, so the answer is what differs between the two."""
    ours, theirs = experiments.row.packages, experiments.row.other_packages
    moved = []
    for name in sorted(ours.keys() | theirs.keys()):
        if ours.get(name) != theirs.get(name):
            moved.append(f"{name} {theirs.get(name, '(absent)')} → {ours.get(name, '(absent)')}")
    text = "its outputs differ from the baseline's, and nothing here says which is right"
    steps = [f"packages that differ: {', '.join(moved) or 'none'}"]
    if len(moved) > 1:
        steps.append("`compatrix blame` finds which of them matters")
    return {"where": None, "text": text, "steps": steps}


def _route(kind: str, needs: tuple[str, ...]) -> Route:
    steps = [Step(HERE / "record.py", needs, Role.BASELINE), Step(HERE / "replay.py", needs)]
    return Route("baseline", kind, steps, explainer=explain)


ROUTES = [_route("model", TORCH), _route("graph", ONNX)]
