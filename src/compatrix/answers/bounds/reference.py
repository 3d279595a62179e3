"""Finding the versions on which the most tests pass, when the newest are not those."""

from collections.abc import Collection, Mapping, Sequence

from packaging.version import Version

from compatrix.answers.bounds.tester import Tester
from compatrix.answers.faults import recurring
from compatrix.answers.grading import flaws
from compatrix.answers.search import boundary, doubling
from compatrix.model.keys import CheckKey

#: For each dependency, the releases that its declared bound admits, oldest first.
Admitted = Mapping[str, Sequence[str]]


def cure_failures(tester: Tester, admitted: Admitted) -> None:
    """Cap the dependencies whose newest releases fail tests that older ones pass."""
    while _cure_some(tester, admitted):
        pass


def adopt_better(tester: Tester, admitted: Admitted) -> bool:
    """Whether a release that was tested did better than the reference, and now stands for it."""
    for (name, version), trial in list(tester.candidates.items()):
        if len(trial.passed) > len(tester.reference.passed):
            cured = trial.passed - tester.reference.passed
            if _adopt(tester, admitted, {**tester.caps, name: version}, cured):
                return True
    return False


def _cure_some(tester: Tester, admitted: Admitted) -> bool:
    """Steps all dependencies back together, as several may each be enough to break one test."""
    reference = tester.reference
    failing = flaws(reference)
    if reference.passed and not failing.faults:
        return False
    only = failing.failing if reference.passed else None
    steps = {name: _steps_back(tester, name, versions) for name, versions in admitted.items()}
    steps = {name: versions for name, versions in steps.items() if versions}
    deepest = max(map(len, steps.values()), default=0)
    unexplained = []
    for depth in range(deepest):
        caps = {name: versions[min(depth, len(versions) - 1)] for name, versions in steps.items()}
        trial = tester.capped({**tester.caps, **caps}, only)
        cured = trial.passed - reference.passed if trial else None
        if cured and _adopt(tester, admitted, {**tester.caps, **caps}, cured):
            return True
        # What fails in the same way when all have moved does not depend on any one of them.
        same = []
        if trial:
            same = recurring(failing.faults, flaws(trial).faults)
        if not same or len(same) < len(failing.faults):
            unexplained.append(depth)
    for depth in unexplained:
        for name, versions in steps.items():
            if depth < len(versions):
                caps = {**tester.caps, name: versions[depth]}
                trial = tester.capped(caps, only)
                cured = trial.passed - reference.passed if trial else None
                if cured and _adopt(tester, admitted, caps, cured):
                    return True
    return False


def _steps_back(tester: Tester, name: str, versions: Sequence[str]) -> list[str]:
    """Ever older releases, down to the oldest that solves."""
    newest, oldest = tester.reference.packages.get(name), tester.oldest(name)
    if not newest or not oldest or Version(oldest) >= Version(newest):
        return []
    # The last release of each older minor series. A break seldom comes in a patch release.
    series = {}
    for version in versions:
        number = Version(version).release[:2]
        if Version(oldest) < Version(version) and number < Version(newest).release[:2]:
            series[number] = version
    steps = [*reversed(series.values()), oldest]
    return [steps[position] for position in doubling(len(steps))]


def _adopt(
    tester: Tester, admitted: Admitted, caps: Mapping[str, str], cured: Collection[CheckKey]
) -> bool:
    """Raise each new cap as far as the cure allows. Whether more tests pass then than before."""
    caps = dict(caps)
    for name in [name for name in caps if caps[name] != tester.caps.get(name)]:
        caps = _raised(tester, caps, name, admitted[name], cured)
    trial = tester.capped(caps)
    if trial is None or len(trial.passed) <= len(tester.reference.passed):
        return False
    tester.reference, tester.caps = trial, caps
    held = ", ".join(f"{name}<={version}" for name, version in caps.items())
    tester.session.say(f"More tests pass with {held}, so that is the reference")
    return True


def _raised(
    tester: Tester,
    caps: Mapping[str, str],
    name: str,
    versions: Sequence[str],
    cured: Collection[CheckKey],
) -> dict[str, str]:
    """The caps with that of `name` as high as can be, up to where it was before."""
    top = tester.caps.get(name)
    newest = Version(top or tester.reference.packages.get(name, caps[name]))
    between = []
    for version in versions:
        if Version(caps[name]) < Version(version) < newest:
            between.append(version)
    choices = [{**caps, name: version} for version in (caps[name], *between)]
    others = dict(caps)
    del others[name]
    choices.append({**others, name: top} if top else others)

    def cures(position: int) -> bool | None:
        trial = tester.capped(choices[position], cured)
        if trial:
            return trial.passed.issuperset(cured)
        return None

    if cures(len(choices) - 1):
        return choices[-1]
    return choices[boundary(len(choices), cures)[0]]
