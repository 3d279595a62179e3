"""A sweep from end to end: what it found, and the files that it calls for."""

from collections.abc import Sequence

from compatrix.answers.downstream.change import Change
from compatrix.answers.downstream.dependents import Dependent
from compatrix.answers.downstream.patches import remedies
from compatrix.answers.downstream.sweep import Depth, sweep
from compatrix.answers.downstream.trials import SweepTrials
from compatrix.model.row import now
from compatrix.results.sweeps import Reach, Status, Sweep


def downstream(
    trials: SweepTrials,
    change: Change,
    dependents: Sequence[Dependent],
    reach: Reach,
    depth: Depth,
) -> tuple[Sweep, int]:
    """With the exit status."""
    found = sweep(trials, change, dependents, depth)
    with trials.apart(1) as apart:
        remedy = remedies(apart, change, found)
    for entry in found.entries:
        entry.builds = remedy.builds.get((entry.name, entry.version), [])
    reach.out_of_time = found.is_cut_short
    result = Sweep(
        time=now(),
        package=change.name,
        old=change.old.version,
        new=change.new.version,
        new_from=change.new_from,
        axes=dict(change.base.axes),
        reach=reach,
        dependents=found.entries,
        causes=found.causes,
        proposed=remedy.files,
        notes=remedy.notes,
    )
    if result.having(Status.BROKEN):
        return result, 1
    return result, 3 if found.has_machine_fault else 0
