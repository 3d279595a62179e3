"""What `bounds` advises: a diff of the project, and a patch for its published package."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from compatrix.answers.advice.diffs import correct
from compatrix.answers.advice.documents import read_back
from compatrix.answers.advice.evidence import Run
from compatrix.answers.advice.patches import propose
from compatrix.answers.bounds.measuring import Measured
from compatrix.answers.bounds.tester import Rating, Tester
from compatrix.answers.grading import Standard
from compatrix.answers.project import direct_dependencies
from compatrix.answers.session import Session
from compatrix.answers.trials import Trials
from compatrix.config.projects.description import Description
from compatrix.errors import MachineError
from compatrix.model.conda_names import pypi_name
from compatrix.model.matrix import Matrix
from compatrix.model.names import requirement_name
from compatrix.system import cache
from compatrix.system.trees import tree_digest


@dataclass(frozen=True)
class Corrections:
    diff: str
    patch: str
    notes: Sequence[str]


def corrections(project: Description, results: Sequence[Measured], tester: Tester) -> Corrections:
    bounds, notes = {}, list[str]()
    patches: dict[str, str] = {}
    for one in results:
        if one.corrected is None:
            continue
        name = one.requirement.name
        bounds[name] = one.corrected
        if project.recipe and not tester.session.matrix.recipes:
            releases, runs = _evidence(one, tester)
            proposal = propose(tester.session, name, releases, runs, pypi_name(project.name))
            patches |= proposal.patches
            notes += proposal.notes
            if proposal.obstacle:
                notes.append(f"There is no repodata patch for {name}: {proposal.obstacle}.")
    test = functools.partial(_why_copy_fails, tester, project, patches)
    correction = correct(project, tester.base, bounds, test)
    patch = "" if correction.is_refuted else "---\n".join(patches.values())
    return Corrections(correction.diff, patch, [*notes, *correction.notes])


def _evidence(measured: Measured, tester: Tester) -> tuple[list[str], list[Run]]:
    """The releases that were tried, and their runs. Those in between are taken to be good."""
    releases = []
    runs = [tester.reference_run()]
    for version, tested in measured.tested.items():
        if tested.rating != Rating.UNINSTALLABLE or version == measured.upper.beyond:
            releases.append(version)
        if tested.run:
            runs.append(tested.run)
    return releases, runs


def _why_copy_fails(
    tester: Tester,
    project: Description,
    patches: Mapping[str, str],
    copy: Description,
    corrected: Collection[str],
) -> str:
    """Run the checks on the newest versions that the corrected project allows."""
    tester.session.say("Trying a copy of the project with the corrected bounds")
    matrix = _matrix_of_copy(tester, project, corrected, copy)
    matrix = replace(matrix, patches=(*matrix.patches, *read_back(patches)))
    trials = tester.session.trials
    with cache.scratch() as out:
        # The copy is soon gone, so its rows are not for the user's results.
        options = replace(trials.options, out=out)
        session = Session(Trials(matrix, options, trials.listener, trials.checks))
        try:
            return session.grade([tester.base], Standard(tester.reference))[0].why
        except MachineError as error:
            return str(error)


def _matrix_of_copy(
    tester: Tester, project: Description, corrected: Collection[str], copy: Description
) -> Matrix:
    matrix, axes = tester.session.matrix, tester.base.axes
    packages = list(matrix.packages)
    # A dependency that was not asked about stays where it has to be for the tests to pass.
    for name, cap in tester.caps.items():
        if name not in corrected:
            packages.append(f"{name}<={cap}")
    projects = []
    for one in matrix.projects:
        if one.path == project.root:
            one = replace(one, path=copy.root, hash=tree_digest(copy.root))
        projects.append(one)
    if copy.recipe and project.recipe in matrix.recipes:
        recipes = list(matrix.recipes)
        recipes[recipes.index(project.recipe)] = copy.recipe
        matrix = replace(matrix, recipes=tuple(recipes))
    elif not project.is_package:
        # Nothing is built from the copy, so its requirements are given to the solver.
        packages = [text for text in packages if requirement_name(text) not in corrected]
        for requirement in direct_dependencies(copy, axes["platform"], axes["python"]):
            if requirement.name in corrected:
                packages.append(str(requirement))
    return replace(matrix, packages=tuple(packages), projects=tuple(projects))
