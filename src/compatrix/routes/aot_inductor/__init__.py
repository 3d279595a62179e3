"""A model compiled ahead of time to a package, which is then loaded and run."""

from pathlib import Path

from compatrix.model.route import Experiments, Finding, Role, Route, Step
from compatrix.routes.explaining import explain_saved
from compatrix.routes.needs import COMPILER

HERE = Path(__file__).parent


def explain(experiments: Experiments) -> Finding:
    finding = explain_saved(experiments)
    if finding["where"] not in ("saving", "format"):
        return finding
    program = experiments.run(Step(HERE / "explain_program.py", role=Role.MAKER))
    steps = [*finding.get("steps", []), f"the exported program, uncompiled: {program.outcome}"]
    if program.passed:
        text = f"the exported program is right until AOTInductor compiles it; {finding['text']}"
        return {"where": "AOTInductor", "text": text, "steps": steps}
    if program.failed:
        text = f"it fails in torch.export, before anything is compiled: {program.cause}"
        return {"where": "torch.export", "text": text, "steps": steps}
    return {**finding, "steps": steps}


# A step that is not reusable gets no shared C++. The package has the weights linked into it, and
# the key of that cache does not cover them.
_STEPS = [
    Step(HERE / "compile_package.py", COMPILER, Role.MAKER, reusable=False),
    Step(HERE / "run_package.py", COMPILER, reusable=False, loads_case=False),
]
ROUTES = [Route("aot-inductor", "model", _STEPS, "compile", default=False, explainer=explain)]
