"""The newest stack on which everything passes."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.answers.answer import Answer, Undecided
from compatrix.answers.grading import Standard, all_passing
from compatrix.answers.linking import needs_of
from compatrix.answers.lockfiles import render
from compatrix.answers.releases import releases_in
from compatrix.answers.session import Session
from compatrix.answers.trials import Trial, Trials, name_of, require_steady
from compatrix.errors import InputError
from compatrix.model.axes import exact
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.markers import holds
from compatrix.model.names import package_name, requirement_name
from compatrix.model.needs import needs_text
from compatrix.model.outcome import Outcome
from compatrix.model.route import Role
from compatrix.model.words import counted, listed
from compatrix.results.summary import version_order
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Refused
from compatrix.system import machine

_SOLVES_FOR_EACH_RUN = 10
#: They run the checks and are not what is checked, so an older one mends nothing.
_TEST_TOOL = re.compile(r"pytest(-.*)?|coverage|hypothesis|mock|nose2?|parameterized|tox")


@dataclass(frozen=True)
class Rejected:
    cell: str
    stack: str
    cause: str


class _Candidates:
    """The stacks that solve and meet `--require`, newest first."""

    def __init__(
        self,
        session: Session,
        cells: Sequence[Cell],
        required: Sequence[Requirement],
        dependencies: Sequence[Requirement],
    ) -> None:
        self._session, self._cells, self._required = session, cells, required
        self._stated = [*required, *map(Requirement, session.matrix.packages), *dependencies]
        self._stated += map(Requirement, session.trials.needs(cells[0]))
        names = [*cells[0].pins, *(one.name for one in required)]
        for one in self._stated:
            if not _TEST_TOOL.fullmatch(one.name):
                names.append(one.name)
        #: The packages that say how new a stack is. The one that is written first counts most.
        self.names = [name for name in dict.fromkeys(map(package_name, names)) if name != "python"]
        self.refusals: list[str] = []

    def newest_first(self, limit: int) -> Iterator[tuple[Cell, Lock]]:
        """Among the cells; or, if there is one, by stepping back from the solver's choice."""
        if len(self._cells) > 1:
            yield from sorted(self._solved(self._cells), key=self._age, reverse=True)
            return
        newest = self._cells[0]
        yield from self._solved([newest])
        releases = self._older_releases(newest)
        # To hold one package back may take another back too, and such a stack waits for its turn.
        waiting: dict[int, list[tuple[Cell, Lock]]] = defaultdict(list)
        steps = itertools.islice(_stepping_back(newest, releases), limit * _SOLVES_FOR_EACH_RUN)
        for behind, cell in steps:
            for candidate in self._solved([cell]):
                waiting[_releases_behind(candidate[1], releases)].append(candidate)
            for turn in sorted(waiting):
                if turn <= behind:
                    yield from waiting.pop(turn)
        for turn in sorted(waiting):
            yield from waiting[turn]

    def text(self, lock: Lock) -> str:
        named = []
        for name in self.names:
            if name in lock.versions:
                named.append(f"{name} {lock.versions[name]}")
        return ", ".join([*named, f"Python {lock.python}"])

    def _solved(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Lock]]:
        for cell in cells:
            try:
                lock = self._session.solve(cell)
            except Refused as refused:
                self.refusals.append(refused.cause)
                continue
            versions = {**lock.versions, "python": cell.axes["python"]}
            required = _applying(self._required, cell)
            if all(r.specifier.contains(versions.get(r.name, "0"), True) for r in required):
                yield cell, lock

    def _age(self, candidate: tuple[Cell, Lock]) -> list[object]:
        cell, lock = candidate
        versions = [lock.versions.get(name, "") for name in self.names]
        return list(map(version_order, (*versions, lock.python, cell.axes.get("opset", ""))))

    def _older_releases(self, cell: Cell) -> dict[str, list[str]]:
        """For each package that the cell leaves free, the solver's choice and then older ones."""
        releases = {}
        for _, newest in self._solved([cell]):
            for name in self.names:
                artifact = newest.by_name.get(name)
                if artifact is None or artifact.url or cell.axes.get(name, "auto") != "auto":
                    continue
                # It may be a pre-release or a yanked one, which `releases_in` leaves out.
                chosen = Version(artifact.version).public
                specifier = SpecifierSet(f"<{chosen}")
                for requirement in _applying(self._stated, cell):
                    if package_name(requirement.name) == name:
                        specifier &= requirement.specifier
                older = releases_in(self._session, cell, name, str(specifier))
                releases[name] = [chosen, *reversed(older)]
        return releases


def _applying(requirements: Sequence[Requirement], cell: Cell) -> list[Requirement]:
    platform, python = cell.axes["platform"], cell.axes["python"]
    return [one for one in requirements if holds(one.marker, platform, python)]


def _stepping_back(cell: Cell, releases: Mapping[str, Sequence[str]]) -> Iterator[tuple[int, Cell]]:
    """Cells with how many releases they are behind, over all free packages, fewest first."""
    furthest = sum(len(versions) - 1 for versions in releases.values())
    for behind in range(1, furthest + 1):
        for steps in itertools.combinations_with_replacement(reversed([*releases]), behind):
            if all(steps.count(name) < len(releases[name]) for name in steps):
                # A package that is not held back stays free, so that the solver can fit it.
                values = {name: exact(releases[name][steps.count(name)]) for name in steps}
                yield behind, cell.with_axes(values)


def _releases_behind(lock: Lock, releases: Mapping[str, Sequence[str]]) -> int:
    behind = 0
    for name in releases.keys() & lock.versions.keys():
        solved = Version(lock.versions[name])
        behind += sum(Version(version) > solved for version in releases[name])
    return behind


def pick(
    session: Session,
    cells: Sequence[Cell],
    required: Sequence[Requirement],
    form: str,
    limit: int,
    dependencies: Sequence[Requirement] = (),
) -> Answer:
    """`dependencies` are those of the local projects, which may be held back too."""
    runnable = []
    for check in session.trials.checks:
        if check.options.get("device") != "cuda" or machine.gpu():
            runnable.append(check)
    needs = session.trials.of(session.matrix, runnable).needs(cells[0])
    matrix = replace(session.matrix, link_needs=tuple(needs))
    shared = session.of(matrix, _sharing(needs, session.trials.checks))
    candidates = _Candidates(shared, cells, required, dependencies)
    rejected: dict[tuple[str, str], Rejected] = {}
    earlier: list[Trial] = []
    for cell, lock in candidates.newest_first(limit):
        key = (lock.id, cell.axes.get("opset", ""))
        if key in rejected:
            continue
        # A stack is no better than a newer one for skipping what ran there.
        earlier = [all_passing([*earlier, *shared.run([cell])])]
        (found,) = shared.grade([cell], Standard(earlier[0], faultless=True))
        require_steady(found.flaky)
        if found.is_good:
            (again,) = shared.confirm([found])
            written = _serving_lock(session.trials, cell, lock)
            answer = _picked(again.trial, written, candidates.text(written), [*rejected.values()])
            text = render(form, written, session.matrix)
            return replace(answer, fields={**answer.fields, "format": form, "text": text})
        _require_makers(found.trial)
        rejected[key] = Rejected(cell.id, candidates.text(lock), found.why)
        if len(rejected) == limit and len(cells) == 1:
            break
    if not rejected and candidates.refusals:
        raise InputError(f"no stack can be installed: {candidates.refusals[0]}")
    if not rejected:
        raise InputError("--require: no cell has these versions")
    sentence = f"None of the {counted(len(rejected), 'stack')} tried passes everything"
    is_cut_short = len(cells) == 1 and len(rejected) == limit
    sentence += "; raise --limit to go further back." if is_cut_short else "."
    fields = {"cell": None, "packages": None, "rejected": list(map(asdict, rejected.values()))}
    return Answer(fields, _rejections(list(rejected.values())), sentence, 1)


def _require_makers(trial: Trial) -> None:
    """No older cell would mend a maker."""
    for row in trial.rows:
        if row.outcome == Outcome.BLOCKED and row.blocked_by == Role.MAKER.value:
            raise Undecided(f"there is nothing to serve: {name_of(row)}: {row.cause}")


def _sharing(needs: Sequence[str], checks: Sequence[Check]) -> list[Check]:
    """Every check runs in the one environment that will be written out."""
    shared = []
    for check in checks:
        steps = []
        for step in check.route.steps:
            # The maker has an environment of its own.
            is_own = not check.is_elsewhere(step)
            steps.append(replace(step, needs=needs) if is_own else step)
        shared.append(replace(check, route=replace(check.route, steps=steps)))
    return shared


def _rejections(rejected: Sequence[Rejected]) -> list[str]:
    return [f"Not {one.stack}: {one.cause}" for one in rejected]


def _picked(trial: Trial, lock: Lock, stack: str, rejected: Sequence[Rejected]) -> Answer:
    unrun = []
    for row in trial.rows:
        if row.outcome != Outcome.PASS:
            unrun.append(name_of(row))
    lines = _rejections(rejected)
    lines.append(f"Ran {counted(len(rejected) + 1, 'stack')}; confirmed the last anew.")
    only_to_test = sorted(trial.packages.keys() - lock.versions.keys())
    if only_to_test:
        lines.append(f"Left out, as only the checks need them: {listed(only_to_test)}.")
    needs = needs_of(trial)
    if needs_text(needs):
        lines.append(f"It needs {needs_text(needs)}.")
    passes = f"passes {counted(len(trial.passed), 'check')}" if trial.passed else "imports"
    opset = ""
    if "opset" in trial.cell.axes:
        opset = f", at opset {trial.cell.axes['opset']}"
    sentence = f"The newest stack that {passes} on {lock.platform} is {stack}{opset}."
    if unrun:
        sentence += f" Not run here: {listed(unrun, 4)}."
    fields = {
        "cell": trial.cell.id,
        "axes": dict(trial.cell.axes),
        "packages": lock.versions,
        "not_run": unrun,
        "needs": needs,
        "rejected": list(map(asdict, rejected)),
    }
    return Answer(fields, lines, sentence)


def _serving_lock(trials: Trials, cell: Cell, tested: Lock) -> Lock:
    """The part that loads and runs what a maker made, without pytest or a compare()'s torch."""
    serving = []
    for check in trials.checks:
        if check.maker:
            functions = tuple(name for name in check.case.functions if name != "compare")
            serving.append(replace(check, case=replace(check.case, functions=functions)))
    if not (serving and trials.matrix.makers):
        return tested
    needs = trials.of(trials.matrix, serving).needs(cell)
    # The solver says what these depend on, once each is held at the version that was tested.
    held = {requirement_name(need) for need in needs} & tested.versions.keys()
    while True:
        pins = [f"{name}=={tested.versions[name]}" for name in sorted(held)]
        solved = trials.runner.resolver.lock(cell, [*needs, *pins])
        moved = set()
        for name in (solved.versions.keys() & tested.versions.keys()) - held:
            if solved.versions[name] != tested.versions[name]:
                moved.add(name)
        if not moved:
            kept = tuple(one for one in tested.artifacts if one.name in solved.by_name)
            return replace(tested, artifacts=kept)
        held |= moved
