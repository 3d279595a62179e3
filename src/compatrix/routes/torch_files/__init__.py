"""A model saved in each of torch's own formats, and then loaded and run."""

from pathlib import Path

from compatrix.model.route import Process, Role, Route, Step
from compatrix.routes.explaining import explain_saved
from compatrix.routes.needs import COMPILER, TORCH, TORCH_FIRST

HERE = Path(__file__).parent


def _route(name: str, needs: tuple[str, ...], *, needs_code: bool = False) -> Route:
    stem = name.replace("-", "_")
    save = Step(HERE / f"save_{stem}.py", needs, Role.MAKER, Process.FORKED, preloads=TORCH_FIRST)
    load = Step(
        HERE / f"load_{stem}.py",
        needs,
        process=Process.FORKED,
        preloads=TORCH_FIRST,
        loads_case=needs_code,
    )
    return Route(name, "model", [save, load], "export", default=False, explainer=explain_saved)


ROUTES = [
    _route("state-dict", TORCH, needs_code=True),
    _route("torchscript", TORCH),
    _route("pt2", COMPILER),
]
