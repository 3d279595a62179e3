"""The old side of a comparison, where today's code needs packages that only the new side has.

A check that cannot run on the old side would fail on both, and hide what the upgrade does to it.
"""

from dataclasses import replace

from compatrix.answers.mixes import Mixes
from compatrix.answers.trials import Trial
from compatrix.model.outcome import Outcome


def with_needed_additions(mixes: Mixes) -> Mixes:
    """Its old side gains those packages, if more checks then pass there and none stops passing."""
    names = sorted(mixes.new.packages.keys() - mixes.old.packages.keys())
    if not names:
        return mixes
    ends = [mixes.cell([]), mixes.cell(mixes.changed)]
    before, after = mixes.session.run(ends, keep_going=True)
    if after.errors or not _may_hide_a_break(before, after):
        return mixes

    mix = mixes.stack(names)
    packages = mix.packages
    for locked in mixes.old.environment.spare:
        # The old lock has its own release, in an extra or a group that was not installed.
        if locked.name in names:
            packages[locked.name] = locked
    completed = replace(mix.holding(list(packages.values())), name=mixes.old.name)
    gained = [f"{name} {packages[name].version}".strip() for name in names]
    added = {**mixes.added, "old": [*mixes.added["old"], *gained]}
    other = Mixes(mixes.session, replace(completed, notes=mixes.old.notes), mixes.new, added)
    (trial,) = other.session.run([other.cell([])], keep_going=True)
    if not trial.passed > before.passed:
        return mixes
    if before.errors:
        # A missing plugin's error comes back. The network's need not, and no package cured that.
        (again,) = mixes.session.trials.run_all([before.cell], anew=True)
        if not again.errors:
            return mixes
    return other


def _may_hide_a_break(before: Trial, after: Trial) -> bool:
    """Whether the old side fails somewhere, and the new side leaves a check in doubt."""
    if not (before.errors or any(row.case for row in before.failures)):
        return False
    for key, row in after.by_subject.items():
        if row.outcome != Outcome.PASS and key not in before.passed:
            return True
    return bool(before.errors)
