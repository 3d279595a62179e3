"""May I relax this pin? Every release in range is tried, since breakage has holes."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from packaging.version import Version

from compatrix.answers.advice.documents import write_patches
from compatrix.answers.advice.evidence import Run
from compatrix.answers.advice.patches import Proposal, propose
from compatrix.answers.answer import Answer
from compatrix.answers.declared import Declared, conda_name, declared_pins
from compatrix.answers.makers import MakerTrials
from compatrix.answers.release_grid import Grid
from compatrix.answers.releases import every_release
from compatrix.answers.session import Session
from compatrix.answers.trials import (
    Verdict,
    name_of,
    spanning_text,
)
from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.model.words import counted, listed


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
