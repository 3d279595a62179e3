"""Of a tested environment, the part that loads and runs what a maker made."""

from dataclasses import replace

from compatrix.answers.trials import Trials
from compatrix.model.cell import Cell
from compatrix.model.names import requirement_name
from compatrix.sources.lock import Lock


def serving_lock(trials: Trials, cell: Cell, tested: Lock) -> Lock:
    """Without what only a test command or a case's compare() brought, such as pytest or torch."""
    needs: set[str] = set()
    for check in trials.checks:
        if check.maker is None:
            continue
        functions = tuple(name for name in check.case.functions if name != "compare")
        case = replace(check.case, functions=functions)
        needs.update(replace(check, case=case).needs(cell.pins))
    if not any(check.maker for check in trials.checks):
        return tested
    # The solver says what these depend on, once each is held at the version that was tested.
    held = {requirement_name(need) for need in needs} & tested.versions.keys()
    while True:
        pins = [f"{name}=={tested.versions[name]}" for name in sorted(held)]
        solved = trials.runner.resolver.locks(cell).extended([*sorted(needs), *pins])
        moved = {
            name for name in solved.versions if solved.versions[name] != tested.versions.get(name)
        }
        moved = (moved & tested.versions.keys()) - held
        if not moved:
            kept = [artifact for artifact in tested.artifacts if artifact.name in solved.by_name]
            return replace(tested, artifacts=tuple(kept))
        held |= moved
