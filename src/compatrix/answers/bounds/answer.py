"""`compatrix bounds`: measure each direct dependency, and say what to correct."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from compatrix.answers.answer import Answer, Undecided
from compatrix.answers.bounds.corrections import corrections
from compatrix.answers.bounds.measuring import Fit, Measured, measure
from compatrix.answers.bounds.reference import adopt_better, cure_failures
from compatrix.answers.bounds.tester import Rating, Tester
from compatrix.answers.declared import wheel_bounds
from compatrix.answers.grading import flaws
from compatrix.answers.releases import public, releases_in
from compatrix.answers.session import Session
from compatrix.answers.trials import name_of
from compatrix.config.projects.description import Description
from compatrix.model.cell import Cell
from compatrix.model.conda_names import pypi_name
from compatrix.model.keys import case_of, item_of
from compatrix.model.markers import admits_python
from compatrix.model.names import package_name
from compatrix.model.row import Row
from compatrix.model.words import counted, listed

_PYTHONS = [f"3.{minor}" for minor in range(8, 15)]


def bounds(
    session: Session,
    base: Cell,
    project: Description,
    dependencies: Sequence[Requirement],
    searched: Sequence[Requirement],
    *,
    other_pythons: bool = True,
) -> Answer:
    """`base` has no axis for any of `dependencies`, and `searched` is a part of those."""
    session = session.of(replace(session.matrix, check_imports=False))
    pythons = _pythons(project, base) if other_pythons else [base.axes["python"]]
    own_name = pypi_name(project.name) if project.recipe else package_name(project.name)
    tester = Tester(session, base, own_name, dependencies, pythons)
    # One that is not asked about may have to be held back too, if the index has it.
    known = []
    for one in dependencies:
        if one in searched or session.releases(base, one.name):
            known.append(one)
    releases = {one.name: _releases(session, base, one) for one in known}
    admitted = {one.name: list(one.specifier.filter(releases[one.name])) for one in known}
    cure_failures(tester, admitted)
    if not tester.reference.passed:
        reason = flaws(tester.reference).why or "there is none"
        raise Undecided(f"no test passes on any version that was tried, so no answer: {reason}")
    tester.reference.require_all_reached()
    if project.recipe:
        tester.wheel_bounds = wheel_bounds(tester.session.trials, base, own_name)
    while True:
        results = _measure_each(tester, searched, releases)
        if not adopt_better(tester, admitted):
            return _report(project, results, tester)


def _measure_each(
    tester: Tester, searched: Sequence[Requirement], releases: Mapping[str, Sequence[str]]
) -> list[Measured]:
    reference, floors = tester.reference, {}
    for one in searched:
        if one.name not in reference.packages:
            where = reference.cell.id
            raise Undecided(f"{one.name} is not in {where}; does it install the project?")
        floor = next(iter(one.specifier.filter(releases[one.name])), None)
        if floor and Version(floor) < public(reference.packages[one.name]):
            floors[one.name] = floor
    tester.run_together(floors)
    results = []
    for one in searched:
        start = public(reference.packages[one.name])
        # The solver may have taken a pre-release, which no search would try.
        versions = {start: str(start)} | {Version(text): text for text in releases[one.name]}
        ladder = [versions[version] for version in sorted(versions)]
        test = functools.partial(tester.test, one.name)
        results.append(measure(one, ladder, versions[start], test))
        tester.session.say(f"{one}: {_state(results[-1])}")
    return results


def _pythons(project: Description, base: Cell) -> list[str]:
    """The cell's own, then the older ones that the project supports, then the newer."""
    own = base.axes["python"]
    fitting = [one for one in _PYTHONS if admits_python(project.requires_python, one)]
    older = [one for one in fitting if Version(one) < Version(own)]
    newer = [one for one in fitting if Version(one) > Version(own)]
    return [own, *reversed(older), *newer]


def _releases(session: Session, base: Cell, requirement: Requirement) -> list[str]:
    """Without those that the project rules out by name."""
    excluded = ",".join(str(one) for one in requirement.specifier if one.operator == "!=")
    return releases_in(session, base, requirement.name, excluded)


def _report(project: Description, results: Sequence[Measured], tester: Tester) -> Answer:
    lines = []
    for one in results:
        lines += _result_lines(one)
    always, elsewhere = _set_aside(tester)
    for rows, title in (
        (always, "Set aside, as it fails on every version that ran"),
        (elsewhere, "Set aside, as it passes only where other tests fail"),
    ):
        lines += [f"{title}: {name_of(row)}: {row.cause}" for row in rows[:10]]
        if len(rows) > 10:
            lines.append(f"{title}: {len(rows) - 10} more, which --json lists.")
    lines += [f"Note: {note}." for note in project.notes]
    ran = counted(tester.session.environments, "environment")
    lines.append(
        f"Ran {ran}. A release between two good ones is taken to be good; `pin` tries all."
    )

    advice = corrections(project, results, tester)
    lines += advice.notes
    if advice.patch:
        lines += ["", "# The repodata patch for the published package:", *advice.patch.splitlines()]
    fields = {
        "requirements": [_fields(one) for one in results],
        "checks": len(tester.reference.passed),
        "set_aside": [row.case for row in (*always, *elsewhere)],
        "diff": advice.diff or None,
        "patch": advice.patch or None,
    }
    sentence = _sentence(results, len(tester.reference.passed))
    status = 0 if all(one.holds for one in results) else 1
    return Answer(fields, lines, sentence, status, advice.diff)


def _set_aside(tester: Tester) -> tuple[list[Row], list[Row]]:
    """The reference's failures: those that never passed, and those that did somewhere."""
    passed = set()
    for trial in tester.session.ran():
        for key in trial.passed:
            passed.add(key.case)
    # A file that fails to load has one row, where it has one for each test once it loads.
    passed |= {f"{case_of(name)}::{item_of(name).partition('::')[0]}" for name in passed}
    always, elsewhere = [], []
    for row in tester.reference.failures:
        if row.case in passed:
            elsewhere.append(row)
        elif row.case:
            always.append(row)
    return always, elsewhere


def _state(one: Measured) -> str:
    ends = (("below", one.lower.fit), ("above", one.upper.fit))
    return ", ".join(f"{fit} {side}" for side, fit in ends if fit != Fit.RIGHT) or "holds"


def _result_lines(one: Measured) -> list[str]:
    lines = [f"{one.requirement}: {_state(one)}; measured {one.specifier}"]
    shown = {one.lower.beyond, one.lower.version, one.upper.version, one.upper.beyond}
    # A gap can lie between the last good release and the bad one that makes a bound too loose.
    bad = list(map(Version, one.rated(Rating.BAD)))
    nearest = [v for v in bad if v < Version(one.lower.version)][-1:]
    nearest += [v for v in bad if v > Version(one.upper.version)][:1]
    # What keeps a bound from holding is shown too, wherever it lies.
    for version, tested in one.tested.items():
        is_inside = Version(one.lower.version) < Version(version) < Version(one.upper.version)
        if tested.rating == Rating.UNTESTED or (is_inside and tested.rating == Rating.BAD):
            shown.add(version)
    versions = []
    for version in one.tested:
        if version in shown or Version(version) in nearest:
            versions.append(version)
    width = max(map(len, versions))
    for version in versions:
        tested = one.tested[version]
        lines.append(f"  {version:{width}}  {tested.rating:13}  {tested.remark}")
    return lines


def _fields(one: Measured) -> dict[str, object]:
    fields: dict[str, object] = {
        "name": one.requirement.name,
        "declared": str(one.requirement.specifier),
        "measured": one.specifier,
        "holds": one.holds,
        "lower": one.lower.fit,
        "upper": one.upper.fit,
        "corrected": one.corrected,
    }
    for rating in Rating:
        fields[rating] = one.rated(rating)
    fields["remarks"] = {version: t.remark for version, t in one.tested.items() if t.remark}
    return fields


def _sentence(results: Sequence[Measured], checks: int) -> str:
    parts = []
    for fit, words in (
        (Fit.TOO_LOOSE, "too loose"),
        (Fit.TOO_TIGHT, "needlessly tight"),
        (Fit.UNKNOWN, "not tested to the end"),
    ):
        found = []
        for one in results:
            if fit in (one.lower.fit, one.upper.fit):
                found.append(one)
        if found:
            texts = (f"{one.requirement} (measured {one.specifier})" for one in found)
            parts.append(f"{words}: {listed(texts)}")
    holding = sum(bool(one.holds) for one in results)
    total = counted(len(results), "declared bound")
    head = f"By {counted(checks, 'passing check')}, {holding} of {total}"
    return "; ".join([f"{head} {'holds' if holding == 1 else 'hold'}", *parts]) + "."
