"""May I relax this pin? Every release in range is tried, since breakage has holes."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from packaging.version import Version

from compatrix.answers.advice.documents import write_patches
from compatrix.answers.advice.evidence import Run
from compatrix.answers.advice.patches import Proposal, propose
from compatrix.answers.answer import Answer, counted, listed
from compatrix.answers.declared import Declared, conda_name, declared_pins
from compatrix.answers.makers import MakerTrials
from compatrix.answers.releases import every_release
from compatrix.answers.session import Session
from compatrix.answers.sweep import Sweep
from compatrix.answers.trials import Verdict, name_of, spanning_text
from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row


def pin(
    session: Session, bases: Sequence[Cell], name: str, wanted: str, patches: Path | None
) -> Answer:
    in_maker = isinstance(session.trials, MakerTrials)
    if patches and in_maker:
        raise InputError(f"--write-patch: only the maker has {name}; run `pin` without made-with")
    sweep = Sweep(session, bases, name, wanted)
    confirmed = sweep.confirm()
    good, bad = sweep.having(Verdict.GOOD), sweep.having(Verdict.BAD)
    untested = sweep.having(Verdict.UNTESTED)
    specifier = admitting(good, [*_final_releases(session, sweep), *sweep.versions])
    # Reading what is declared would meet the same fault, and lose the rest of the answer.
    declared: list[Declared] = []
    is_unknown = False
    if not (sweep.has_errors or in_maker):
        declared, is_unknown = _declared(session, sweep)
    causes = {version: sweep.why(version) for version in (*bad, *untested)}
    inferred = []
    for version in good:
        if version not in confirmed and any(r.reused_from and r.case for r in sweep.rows(version)):
            inferred.append(version)

    width = max(map(len, sweep.versions))
    lines = [f"{v:{width}}  {sweep.verdicts[v]:8}  {causes.get(v, '')}" for v in sweep.versions]
    lines += [_declared_text(name, one, good, bad) for one in declared]
    if is_unknown:
        lines.append("What is declared is unknown: the cell does not install as published.")
    lines += _caveats(sweep)
    ran = f"Ran {counted(len(good) + len(bad), 'release')}"
    lines.append(f"{ran}; confirmed {listed(confirmed)} anew." if confirmed else f"{ran}.")
    if inferred:
        lines.append(f"Inferred in part, from checks that never read {name}: {listed(inferred)}.")
    if specifier and "<" not in specifier and "==" not in specifier:
        lines.append(f"The specifier is open above {good[-1]}, the newest release so far.")
    sentence = _sentence(sweep, session.trials.title(name), specifier, wanted)

    written: list[Path] = []
    if patches:
        proposal = _proposal(session, sweep)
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
        "broke": {version: _cases(sweep.failures(version)) for version in bad},
        "causes": causes,
        "declared": [_declared_fields(one, good, bad) for one in declared],
        "confirmed": confirmed,
        "inferred": inferred,
        "patches": [str(path) for path in written],
    }
    if sweep.has_errors:
        return Answer(fields, lines, sentence, 3)
    return Answer(fields, lines, sentence, 0 if specifier else 1)


def _proposal(session: Session, sweep: Sweep) -> Proposal:
    if sweep.has_errors:
        return Proposal(obstacle="a fault of the machine left releases untested")
    runs = []
    for column in sweep.columns:
        for version, found in column.grades.items():
            if version not in column.excuses:
                runs.append(Run(session, found))
    releases = [*_final_releases(session, sweep), *sweep.versions]
    return propose(session, sweep.name, releases, runs)


def _final_releases(session: Session, sweep: Sweep) -> list[str]:
    found = []
    for column in sweep.columns:
        for release in every_release(session, column.base, sweep.name):
            if not (release.yanked or release.version.is_prerelease):
                found.append(release.version.public)
    return found


def _declared(session: Session, sweep: Sweep) -> tuple[list[Declared], bool]:
    """What the cells' packages declare, and whether that is unknown for some cell."""
    found: list[Declared] = []
    is_unknown = False
    for column in sweep.columns:
        pins = declared_pins(session.trials, column.base, sweep.name)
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


def _caveats(sweep: Sweep) -> list[str]:
    name, good, bad = sweep.name, sweep.having(Verdict.GOOD), sweep.having(Verdict.BAD)
    lines = []
    if sweep.left_out:
        cells = listed([cell.id for cell in sweep.left_out], 3)
        lines.append(f"Left out, as no release of {name} installs there: {cells}.")
    on_good = sweep.rows(*good)
    unrun = dict.fromkeys(name_of(row) for row in on_good if row.outcome != Outcome.PASS)
    if unrun:
        lines.append(f"Skipped or not run on a good release: {listed(unrun, 4)}.")
    moved = _moved(sweep)
    if moved:
        lines.append(f"The solver also moved {listed(moved)}; --axis holds one still.")
    if len(bad) > 1 and not good:
        always = set.intersection(*(set(_cases(sweep.failures(version))) for version in bad))
        if always:
            cases = listed(sorted(always))
            lines.append(f"Failing on all that ran, so maybe not for {name}: {cases}.")
    if not any(row.case for row in sweep.rows(*sweep.versions)):
        lines.append("There was no case: a good release only installs and imports.")
    return lines


def _moved(sweep: Sweep) -> list[str]:
    """The other packages that were not at one version throughout a cell."""
    moved = set()
    for column in sweep.columns:
        first_seen: dict[str, str] = {}
        for release in sweep.having(Verdict.GOOD, Verdict.BAD):
            for name, version in column.trials[release].packages.items():
                if name != sweep.name and first_seen.setdefault(name, version) != version:
                    moved.add(name)
    return sorted(moved)


def _sentence(sweep: Sweep, title: str, specifier: str | None, wanted: str) -> str:
    """Each claim holds for all of the releases that it is about, and not for one sample."""
    name, good, bad = sweep.name, sweep.having(Verdict.GOOD), sweep.having(Verdict.BAD)
    untested = sweep.having(Verdict.UNTESTED)
    if specifier:
        claim = f"{title}{specifier} {_passes_text(sweep)}"
    elif not bad:
        claim = f"No release of {title}{wanted} could be tested"
    elif untested:
        claim = f"No release of {title}{wanted} that could be tested passes"
    else:
        claim = f"No release of {title}{wanted} passes"
    stacks = []
    for column in sweep.columns:
        meant = [column.trials[version] for version in good or bad or untested]
        stacks.append(f"({spanning_text(meant, [name])})")
    parts = [f"{claim} {listed(stacks, 3)}"]
    failing: dict[str, list[str]] = defaultdict(list)
    for version in bad:
        failing[listed(_cases(sweep.failures(version)), 3)].append(version)
    for cases, versions in failing.items():
        parts.append(f"{listed(versions)} {'fails' if len(versions) == 1 else 'fail'} {cases}")
    if untested and (good or bad):
        parts.append(f"{listed(untested, 4)} could not be tested")
    return "; ".join(parts) + "."


def _passes_text(sweep: Sweep) -> str:
    counts = set()
    for version in sweep.having(Verdict.GOOD):
        counts.add(sum(len(column.trials[version].passed) for column in sweep.columns))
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
