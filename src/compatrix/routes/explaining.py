"""The explainer that routes through torch.compile share."""

from compatrix.model.experiments import Experiments, Finding
from compatrix.model.route import Step

#: Each backend adds one layer to the one before.
_LAYERS = {"eager": "dynamo", "aot_eager": "AOT autograd", "inductor": "Inductor"}


def explain_compiler(experiments: Experiments, on_backend: Step) -> Finding:
    """Find the first layer that fails, and then the fewest operators that it needs to."""
    steps, passed = [], []
    for backend, layer in _LAYERS.items():
        if backend == "inductor":
            # Its failure has just been confirmed.
            steps.append(f"backend={backend}: as above")
            break
        result = experiments.run(on_backend, backend=backend)
        steps.append(f"backend={backend}: {result.outcome}")
        if result.failed:
            break
        if not result.passed:
            return {"where": None, "text": f"{layer} did not run: {result.cause}"}
        passed.append(layer)
    text = f"the layer that fails is {layer}"
    if passed:
        text += f" (it passes {' and '.join(passed)})"
    finding: Finding = {"where": layer, "backend": backend, "text": text, "steps": steps}
    if not passed:
        # It fails while the graph is being captured, so there is no graph to reduce.
        return finding
    reduced = experiments.find(on_backend, backend=backend, reduce=True)
    steps += reduced.get("steps", [reduced["text"]])
    if reduced["where"]:
        finding["operators"] = reduced["operators"]
        finding["text"] = f"{text}; {reduced['text']}"
        finding["folder"] = reduced.get("folder")
    return finding
