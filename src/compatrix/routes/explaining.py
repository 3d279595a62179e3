"""The explainers that several routes share."""

from dataclasses import replace

from compatrix.model.route import Experiments, Finding, Role, Step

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


def explain_saved(experiments: Experiments) -> Finding:
    """For a route that saves and then loads: is it the writer, or the crossing to this cell?"""
    save, load = experiments.route.steps
    saved = experiments.run(save)
    if not saved.passed:
        return {"where": "saving", "text": f"there is no file to load: {saved.cause}"}
    row = experiments.row
    does = (
        "does not load"
        if row.stage == "load"
        else "loads, and then does not give eager mode's outputs"
    )
    if not row.made_with:
        return {"where": "format", "text": f"the file {does} in the environment that saved it"}
    at_home = experiments.run(replace(load, role=Role.MAKER), saved.handover)
    steps = [f"loaded in the maker: {at_home.outcome}"]
    if at_home.passed:
        text = f"the file works where it was saved; here it {does}"
        return {"where": "crossing", "text": text, "steps": steps}
    if at_home.failed:
        text = f"the file fails even where it was saved: {at_home.cause}"
        return {"where": "format", "text": text, "steps": steps}
    return {"where": None, "text": f"it could not be tried in the maker: {at_home.cause}"}
