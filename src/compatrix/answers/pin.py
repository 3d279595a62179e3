"""May I relax this pin? Every release in range is tried, since breakage has holes."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from compatrix.answers.advice.documents import write_patches
from compatrix.answers.advice.evidence import Run
from compatrix.answers.advice.patches import Proposal, propose
from compatrix.answers.answer import Answer, counted, listed
from compatrix.answers.declared import Declared, conda_name, declared_pins
from compatrix.answers.grading import Grade, Standard, best
from compatrix.answers.makers import MakerTrials
from compatrix.answers.neighbours import second_chance
from compatrix.answers.releases import every_release, releases_in
from compatrix.answers.session import Session
from compatrix.answers.trials import (
    Trial,
    Verdict,
    changes,
    changes_text,
    name_of,
    require_steady,
    spanning_text,
)
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.names import requirement_name
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row


@dataclass
class Column:
    """One cell, by the version of the package that varies."""

    base: Cell
    trials: dict[str, Trial]
    grades: dict[str, Grade] = field(default_factory=dict)
    #: For a release that fails only beside newer packages, what it passes with.
    excuses: dict[str, str] = field(default_factory=dict)

    def verdict(self, version: str) -> Verdict:
        if version in self.excuses:
            return Verdict.UNTESTED
        return self.grades[version].verdict


class Grid:
    """Every release in a range, graded in each of some cells.

    A release is good only if it is good in every one of the cells that can be installed.
    """

    def __init__(self, session: Session, bases: Sequence[Cell], name: str, wanted: str) -> None:
        self._session, self.name = session, name
        self.versions = _in_range(session, bases, name, wanted)
        cells = []
        for base in bases:
            cells += [base.with_axes({name: axes.exact(version)}) for version in self.versions]
        ran = session.run(cells, keep_going=True)
        self.has_errors = any(trial.errors for trial in ran)
        self.columns: list[Column] = []
        for start, base in zip(range(0, len(ran), len(self.versions)), bases, strict=True):
            self.columns.append(Column(base, dict(zip(self.versions, ran[start:], strict=False))))
        usable = [column for column in self.columns if not self._never_installs(column)]
        self.columns = usable or self.columns
        #: The cells in which no release installs, whether in the range or not.
        self.left_out = [base for base in bases if all(c.base != base for c in self.columns)]
        for column in self.columns:
            self._grade(column)
        self.verdicts: dict[str, Verdict] = {}
        for version in self.versions:
            each = [column.verdict(version) for column in self.columns]
            self.verdicts[version] = min(each, key=list(Verdict).index)
        self.good, self.bad = self.having(Verdict.GOOD), self.having(Verdict.BAD)
        self.untested = self.having(Verdict.UNTESTED)

    def having(self, *verdicts: Verdict) -> list[str]:
        return [version for version in self.versions if self.verdicts[version] in verdicts]

    def rows(self, *versions: str) -> list[Row]:
        rows: list[Row] = []
        for version in versions:
            for column in self.columns:
                rows += column.trials[version].rows
        return rows

    def failures(self, version: str) -> list[Row]:
        failures = []
        for column in self.columns:
            if column.verdict(version) is Verdict.BAD:
                failures += column.grades[version].failures
        return failures

    def why(self, version: str) -> str:
        """Why a release is not good; empty if it is."""
        column = next(c for c in self.columns if c.verdict(version) is self.verdicts[version])
        return column.excuses.get(version) or column.grades[version].why

    def confirm(self) -> list[str]:
        """Run both sides of each boundary again, and the two outermost good releases."""
        tested = self.having(Verdict.GOOD, Verdict.BAD)
        wanted = {*self.good[:1], *self.good[-1:]}
        for older, newer in itertools.pairwise(tested):
            if self.verdicts[older] != self.verdicts[newer]:
                wanted |= {older, newer}
        chosen, grades = sorted(wanted, key=Version), []
        for column in self.columns:
            grades += [column.grades[version] for version in chosen]
        self._session.confirm(grades)
        return chosen

    def _grade(self, column: Column) -> None:
        """Nothing may fail, and all has to pass that passes on the release that does best."""
        reference = best(reversed(column.trials.values()))
        standard = Standard(reference, faultless=True, about=frozenset({self.name}))
        cells = [trial.cell for trial in column.trials.values()]
        grades = self._session.grade(cells, standard, keep_going=True)
        column.grades = dict(zip(self.versions, grades, strict=True))
        has_newer_good = False
        for version, found in reversed(column.grades.items()):
            require_steady(found.flaky)
            has_newer_good = has_newer_good or found.is_good
            if found.faults and has_newer_good:
                self._excuse(column, version)

    def _excuse(self, column: Column, version: str) -> None:
        """The packages that the user named are the question, so only the others may be older."""
        first = column.grades[version]
        today, held = first.trial.packages, {}
        for name in (*column.base.pins, *map(requirement_name, self._session.matrix.packages)):
            if name in today and name != self.name:
                held[name] = axes.exact(today[name])
        trial = replace(first.trial, cell=first.trial.cell.with_axes(held))
        second = second_chance(self._session, replace(first, trial=trial), self.name)
        if second:
            texts = changes_text(changes(today, second.trial.packages), 4)
            day = second.trial.cell.axes["as-of"]
            column.excuses[version] = f"it passes only as of {day} ({texts}); today, {first.why}"

    def _never_installs(self, column: Column) -> bool:
        if not all(trial.refusal for trial in column.trials.values()):
            return False
        # If it installs with a release outside the range, the range is the reason.
        return bool(self._session.refusal(column.base.with_axes({self.name: "auto"})))


def _in_range(session: Session, bases: Sequence[Cell], name: str, wanted: str) -> list[str]:
    """The releases that any of the cells' sources has, oldest first."""
    found: dict[Version, str] = {}
    for base in bases:
        found |= {Version(one): one for one in releases_in(session, base, name, wanted)}
    if not found:
        newest = every_release(session, bases[0], name)[-1].version
        raise InputError(f"--range: no release of {name} is in {wanted!r}; the newest is {newest}")
    return [found[version] for version in sorted(found)]


def pin(
    session: Session, bases: Sequence[Cell], name: str, wanted: str, patches: Path | None
) -> Answer:
    in_maker = isinstance(session.trials, MakerTrials)
    if patches and in_maker:
        raise InputError(f"--write-patch: only the maker has {name}; run `pin` without made-with")
    grid = Grid(session, bases, name, wanted)
    confirmed = grid.confirm()
    good, bad, untested = grid.good, grid.bad, grid.untested
    specifier = admitting(good, _released(session, grid))
    # Reading what is declared would meet the same fault, and lose the rest of the answer.
    declared: list[Declared] = []
    is_unknown = False
    if not (grid.has_errors or in_maker):
        declared, is_unknown = _declared(session, grid)
    causes = {version: grid.why(version) for version in (*bad, *untested)}
    inferred = []
    for version in good:
        if version not in confirmed and any(r.reused_from and r.case for r in grid.rows(version)):
            inferred.append(version)

    width = max(map(len, grid.versions))
    lines = [f"{v:{width}}  {grid.verdicts[v]:8}  {causes.get(v, '')}" for v in grid.versions]
    lines += [_declared_text(name, one, good, bad) for one in declared]
    if is_unknown:
        lines.append("What is declared is unknown: the cell does not install as published.")
    lines += _caveats(grid)
    ran = f"Ran {counted(len(good) + len(bad), 'release')}"
    lines.append(f"{ran}; confirmed {listed(confirmed)} anew." if confirmed else f"{ran}.")
    if inferred:
        lines.append(f"Inferred in part, from checks that never read {name}: {listed(inferred)}.")
    if specifier and "<" not in specifier and "==" not in specifier:
        lines.append(f"The specifier is open above {good[-1]}, the newest release so far.")
    sentence = _sentence(grid, session.trials.title(name), specifier, wanted)

    written: list[Path] = []
    if patches:
        proposal = _proposal(session, grid)
        written = write_patches(patches, proposal.patches, "pin")
        lines += [*proposal.notes, *(f"Wrote {path}." for path in written)]
        if proposal.obstacle:
            lines.append(f"No patch was written: {proposal.obstacle}.")
    fields = {
        "package": name,
        "specifier": specifier,
        "conda": f"{conda_name(name)} {specifier}" if specifier else None,
        "good": good,
        "bad": bad,
        "untested": untested,
        "broke": {version: _cases(grid.failures(version)) for version in bad},
        "causes": causes,
        "declared": [_declared_fields(one, good, bad) for one in declared],
        "confirmed": confirmed,
        "inferred": inferred,
        "patches": [str(path) for path in written],
    }
    if grid.has_errors:
        return Answer(fields, lines, sentence, 3)
    return Answer(fields, lines, sentence, 0 if specifier else 1)


def _proposal(session: Session, grid: Grid) -> Proposal:
    if grid.has_errors:
        return Proposal(obstacle="a fault of the machine left releases untested")
    runs = []
    for column in grid.columns:
        for version, found in column.grades.items():
            if version not in column.excuses:
                runs.append(Run(session, found))
    return propose(session, grid.name, _released(session, grid), runs)


def _released(session: Session, grid: Grid) -> list[str]:
    """All that a solver might take: also those outside the range, or later than `as-of`."""
    found = []
    for column in grid.columns:
        for release in every_release(session, column.base, grid.name):
            if not (release.yanked or release.version.is_prerelease):
                found.append(release.version.public)
    return [*found, *grid.versions]


def _declared(session: Session, grid: Grid) -> tuple[list[Declared], bool]:
    """What the cells' packages declare, and whether that is unknown for some cell."""
    found: list[Declared] = []
    is_unknown = False
    for column in grid.columns:
        pins = declared_pins(session.trials, column.base, grid.name)
        is_unknown = is_unknown or pins is None
        found += pins or []
    return list(dict.fromkeys(found)), is_unknown


def _cases(failures: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(row.case or f"env:{row.stage}" for row in failures))


def _declared_fields(one: Declared, good: Sequence[str], bad: Sequence[str]) -> dict[str, object]:
    return {
        "by": one.package,
        "version": one.version,
        "specifier": one.specifier,
        "forbids_good": one.forbidden(good),
        "admits_bad": one.admitted(bad),
    }


def _declared_text(name: str, one: Declared, good: Sequence[str], bad: Sequence[str]) -> str:
    effects = []
    if one.forbidden(good):
        effects.append(f"forbids {listed(one.forbidden(good))} (good)")
    if one.admitted(bad):
        effects.append(f"admits {listed(one.admitted(bad))} (bad)")
    effect = " and ".join(effects) or "agrees with what ran"
    return f"{one.package} {one.version} declares {name}{one.specifier}, which {effect}."


def _caveats(grid: Grid) -> list[str]:
    name, good, bad = grid.name, grid.good, grid.bad
    lines = []
    if grid.left_out:
        cells = listed([cell.id for cell in grid.left_out], 3)
        lines.append(f"Left out, as no release of {name} installs there: {cells}.")
    on_good = grid.rows(*good)
    unrun = dict.fromkeys(name_of(row) for row in on_good if row.outcome != Outcome.PASS)
    if unrun:
        lines.append(f"Skipped or not run on a good release: {listed(unrun, 4)}.")
    moved = _moved(grid)
    if moved:
        lines.append(f"The solver also moved {listed(moved)}; --axis holds one still.")
    if len(bad) > 1 and not good:
        always = set.intersection(*(set(_cases(grid.failures(version))) for version in bad))
        if always:
            cases = listed(sorted(always))
            lines.append(f"Failing on all that ran, so maybe not for {name}: {cases}.")
    if not any(row.case for row in grid.rows(*grid.versions)):
        lines.append("There was no case: a good release only installs and imports.")
    return lines


def _moved(grid: Grid) -> list[str]:
    """The other packages that were not at one version throughout a cell."""
    moved = set()
    for column in grid.columns:
        first_seen: dict[str, str] = {}
        for release in grid.having(Verdict.GOOD, Verdict.BAD):
            for name, version in column.trials[release].packages.items():
                if name != grid.name and first_seen.setdefault(name, version) != version:
                    moved.add(name)
    return sorted(moved)


def _sentence(grid: Grid, title: str, specifier: str | None, wanted: str) -> str:
    """Each claim holds for all of the releases that it is about, and not for one sample."""
    name, good, bad, untested = grid.name, grid.good, grid.bad, grid.untested
    if specifier:
        claim = f"{title}{specifier} {_passes_text(grid)}"
    elif not bad:
        claim = f"No release of {title}{wanted} could be tested"
    elif untested:
        claim = f"No release of {title}{wanted} that could be tested passes"
    else:
        claim = f"No release of {title}{wanted} passes"
    stacks = []
    for column in grid.columns:
        meant = [column.trials[version] for version in good or bad or untested]
        stacks.append(f"({spanning_text(meant, [name])})")
    parts = [f"{claim} {listed(stacks, 3)}"]
    failing: dict[str, list[str]] = defaultdict(list)
    for version in bad:
        failing[listed(_cases(grid.failures(version)), 3)].append(version)
    for cases, versions in failing.items():
        parts.append(f"{listed(versions)} {'fails' if len(versions) == 1 else 'fail'} {cases}")
    if untested and (good or bad):
        parts.append(f"{listed(untested, 4)} could not be tested")
    return "; ".join(parts) + "."


def _passes_text(grid: Grid) -> str:
    counts = set()
    for version in grid.good:
        counts.add(sum(len(column.trials[version].passed) for column in grid.columns))
    if counts == {0}:
        return "installs and imports"
    at_least = "at least " if len(counts) > 1 else ""
    return f"passes {at_least}{counted(min(counts), 'check')}"


def admitting(good: Collection[str], released: Sequence[str]) -> str | None:
    """The specifier that admits the releases that passed, and no other. None if none did."""
    if not good:
        return None
    passed = sorted(map(Version, good))
    low, high = passed[0], passed[-1]
    others = sorted(set(map(Version, released)) - set(passed))
    capped = any(version > high for version in others)
    if capped and low == high:
        return f"=={low}"
    clauses = [f">={low}", *(f"!={version}" for version in others if low < version < high)]
    if capped:
        clauses.append(f"<={high}")
    return ",".join(clauses)
