"""Finding the versions on which the most tests pass, when some fail on the newest."""

from collections.abc import Collection, Mapping, Sequence

from packaging.version import Version

from compatrix.answers.bounds.tester import Tester
from compatrix.answers.search import boundary, doubling
from compatrix.answers.trials import Trial
from compatrix.model.keys import CheckKey


def improve_reference(tester: Tester, admitted: Mapping[str, Sequence[str]]) -> None:
    """Cap each dependency whose newest releases fail tests that older ones pass.

    `admitted` has the releases that each declared bound admits, oldest first.
    """
    for name, versions in admitted.items():
        _step_back(tester, name, versions)
    if tester.reference.passed:
        return
    # Several dependencies may each be enough to break everything.
    lowest = tester.run(dict.fromkeys(admitted, "lowest"))
    if lowest.passed:
        tester.reference = lowest
        tester.caps = {name: lowest.packages[name] for name in admitted}


def _step_back(tester: Tester, name: str, versions: Sequence[str]) -> None:
    newest = tester.reference.packages.get(name)
    if newest is None:
        return
    older = [version for version in versions if Version(version) < Version(newest)]
    # The last release of each minor series, newest first. A break seldom comes in a patch release.
    series = {Version(version).release[:2]: version for version in older}
    if len(series) > 1:
        series.pop(Version(newest).release[:2], None)
    steps = list(series.values())[::-1]
    for position in doubling(len(steps)):
        if not tester.reference.failures:
            return
        # What passes on another Python need not be the dependency's doing.
        trial = tester.installed(name, steps[position], any_python=False)
        if isinstance(trial, str):
            continue
        cured = _cured(tester.reference, trial)
        if not cured:
            continue
        top = Version(tester.reference.packages[name])
        between = [v for v in older if Version(steps[position]) <= Version(v) < top]
        best = _newest_passing(tester, name, between, cured) if between else trial
        if len(best.passed) > len(tester.reference.passed):
            tester.reference = best
            tester.caps[name] = best.packages[name]


def _cured(reference: Trial, trial: Trial) -> set[CheckKey]:
    return {key for key in trial.passed - reference.passed if reference.breaks([key])}


def _newest_passing(
    tester: Tester, name: str, versions: Sequence[str], checks: Collection[CheckKey]
) -> Trial:
    """The first of `versions` is known to pass them, and the release after the last not to."""

    def passes(position: int) -> bool | None:
        trial = tester.installed(name, versions[position], any_python=False)
        return None if isinstance(trial, str) else trial.passed.issuperset(checks)

    last_good, _ = boundary(len(versions) + 1, passes)
    trial = tester.installed(name, versions[last_good], any_python=False)
    assert isinstance(trial, Trial)
    return trial
