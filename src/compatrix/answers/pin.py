"""May I relax this pin? Every release in range is tried, since breakage has holes."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.version import Version

from compatrix.answers.answer import Answer, counted, listed
from compatrix.answers.declared import Declared, conda_name, declared_pins, write_patches
from compatrix.answers.releases import every_release, releases_in, spellings, with_values
from compatrix.answers.specifiers import admitting
from compatrix.answers.trials import (
    Trial,
    Trials,
    Verdict,
    name_of,
    require_same,
    require_steady,
    stack_text,
)
from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.keys import CheckKey
from compatrix.model.row import Row
from compatrix.sources.protocol import Refused

_WORST_FIRST: tuple[Verdict, ...] = ("bad", "untested", "good")


def pin(
    trials: Trials, bases: Sequence[Cell], name: str, wanted: str, patches: Path | None
) -> Answer:
    """A release is good only if it is good in every one of `bases` that can be installed."""
    runner = trials.runner
    spelt = {k: v for base in bases for k, v in spellings(runner, base, name).items()}
    values = {value for base in bases for value in releases_in(runner, base, name, wanted)}
    if not values:
        newest = every_release(runner, bases[0], name)[-1].version
        raise InputError(f"--range: no release of {name} is in {wanted!r}; the newest is {newest}")
    ordered = sorted(values, key=Version)
    cells = {base: [with_values(base, {name: value}) for value in ordered] for base in bases}
    every = {t.cell: t for t in trials.run_all([c for column in cells.values() for c in column])}
    hopeless = [b for b in bases if _never_installs(trials, b, name, [every[c] for c in cells[b]])]
    hopeless = hopeless if len(hopeless) < len(bases) else []
    bases = [base for base in bases if base not in hopeless]
    tried = {spelt[v]: [every[cells[base][at]] for base in bases] for at, v in enumerate(ordered)}
    # What ran on some release of a cell has to run on any release that is to be called good.
    expected = [_ran(column) for column in zip(*tried.values(), strict=True)]
    each = {v: list(map(_verdict, group, expected)) for v, group in tried.items()}
    verdicts = {version: min(found, key=_WORST_FIRST.index) for version, found in each.items()}
    confirmed = _confirm(trials, tried, verdicts, expected)
    bad, untested, good = ([v for v in tried if verdicts[v] == kind] for kind in _WORST_FIRST)

    released = [r for base in bases for r in every_release(runner, base, name)]
    final = [r.version.public for r in released if not (r.yanked or r.version.is_prerelease)]
    specifier = admitting(good, [*final, *tried])
    failures = {version: [row for t in tried[version] for row in t.failures] for version in bad}
    reasons = {
        version: _reason(tried[version][at], expected[at])
        for version in untested
        for at in [each[version].index("untested")]
    }
    errors = any(row.outcome == "error" for trial in every.values() for row in trial.rows)
    # Reading what is declared would meet the same fault, and lose the rest of the answer.
    found = [] if errors else [declared_pins(trials, base, name) for base in bases]
    declared = list(dict.fromkeys(one for group in found for one in group or ()))
    differences = [_difference(one, good, bad) for one in declared]
    reused = [v for v in good if any(r.reused_from and r.case for t in tried[v] for r in t.rows)]
    inferred = [version for version in reused if version not in confirmed]

    width = max(map(len, tried))
    details = {v: f"{name_of(rows[0])}: {rows[0].cause}" for v, rows in failures.items()} | reasons
    lines = [f"{v:{width}}  {verdicts[v]:8}  {details.get(v, '')}" for v in tried]
    lines += [_difference_text(name, one) for one in differences]
    if None in found:
        lines.append("What is declared is unknown: the cell does not install as published.")
    if hopeless:
        left_out = listed([base.id for base in hopeless], 3)
        lines.append(f"Left out, as no release of {name} installs there: {left_out}.")
    lines += _caveats(name, tried, good, failures)
    lines.append(
        f"Ran {counted(len(good) + len(bad), 'release')}"
        + (f"; confirmed {listed(confirmed)} anew." if confirmed else ".")
    )
    if inferred:
        lines.append(f"Inferred in part, from checks that never read {name}: {listed(inferred)}.")
    if specifier and "<" not in specifier and "==" not in specifier:
        lines.append(f"The specifier is open above {good[-1]}, the newest release so far.")
    sentence = _sentence(name, specifier, tried, good, failures, untested)
    written: list[Path] = []
    if patches and specifier and not errors:
        written = write_patches(patches, name, specifier, declared, sentence)
    if patches:
        none = f"no published package here needs {name}" if specifier else "no release is good"
        none = "what is declared is unknown" if None in found else none
        none = "a fault of the machine left releases untested" if errors else none
        lines += [f"Wrote {path}." for path in written] or [f"No patch was written: {none}."]
    fields = {
        "package": name,
        "specifier": specifier,
        "conda": specifier and f"{conda_name(name)} {specifier}",
        "good": good,
        "bad": bad,
        "untested": untested,
        "broke": {version: _cases(rows) for version, rows in failures.items()},
        "causes": details,
        "declared": differences,
        "confirmed": confirmed,
        "inferred": inferred,
        "patches": [str(path) for path in written],
    }
    return Answer(fields, lines, sentence, 3 if errors else 0 if specifier else 1)


def _never_installs(trials: Trials, base: Cell, name: str, column: Sequence[Trial]) -> bool:
    """With no release in range, nor with any other, so that the range is not the reason."""
    refused = all(
        any(row.case is None and row.outcome in ("conflict", "unavailable") for row in trial.rows)
        for trial in column
    )
    if not refused:
        return False
    cell = with_values(base, {name: "auto"})
    try:
        trials.runner.locks(cell).extended(trials.needs(cell))
    except Refused:
        return True
    return False


def _ran(trials: Sequence[Trial]) -> set[CheckKey]:
    """Without pytest's tests, which skip themselves on releases that they are not for."""
    return {
        subject
        for trial in trials
        for subject, row in trial.by_subject.items()
        if (row.outcome == "pass" or row in trial.failures) and "::" not in subject[0]
    }


def _gaps(trial: Trial, expected: Collection[CheckKey]) -> list[Row]:
    return [
        row
        for row in trial.rows
        if row.outcome != "pass"
        and (
            row.case is None
            or row.failed
            or row.outcome in ("error", "blocked")
            or row.check in expected
            or not trial.passed
        )
    ]


def _verdict(trial: Trial, expected: Collection[CheckKey]) -> Verdict:
    require_steady(trial.failures)
    return "bad" if trial.failures else "untested" if _gaps(trial, expected) else "good"


def _reason(trial: Trial, expected: Collection[CheckKey]) -> str:
    row = _gaps(trial, expected)[0]
    return f"{name_of(row) + ': ' if row.case else ''}{row.outcome}: {row.cause}"


def _confirm(
    trials: Trials,
    tried: Mapping[str, Sequence[Trial]],
    verdicts: Mapping[str, Verdict],
    expected: Sequence[Collection[CheckKey]],
) -> list[str]:
    """Run both sides of each boundary again, and the two outermost good releases."""
    tested = [version for version in tried if verdicts[version] != "untested"]
    good = [version for version in tested if verdicts[version] == "good"]
    edges = {v for a, b in itertools.pairwise(tested) if verdicts[a] != verdicts[b] for v in (a, b)}
    chosen = [version for version in tested if version in {*edges, *good[:1], *good[-1:]}]
    pairs = [pair for version in chosen for pair in zip(tried[version], expected, strict=True)]
    again = trials.run_all([trial.cell for trial, _ in pairs], anew=True)
    for (first, wanted), second in zip(pairs, again, strict=True):
        second.require_no_fault()
        require_same(_verdict(first, wanted), _verdict(second, wanted), first, second)
    return chosen


def _cases(failures: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(row.case or f"env:{row.stage}" for row in failures))


def _difference(declared: Declared, good: Sequence[str], bad: Sequence[str]) -> dict[str, Any]:
    return {
        "by": declared.package,
        "version": declared.version,
        "specifier": declared.specifier,
        "forbids_good": [version for version in good if not declared.admits(version)],
        "admits_bad": [version for version in bad if declared.admits(version)],
    }


def _difference_text(name: str, one: Mapping[str, Any]) -> str:
    forbids = [f"forbids {listed(one['forbids_good'])} (good)"] if one["forbids_good"] else []
    admits = [f"admits {listed(one['admits_bad'])} (bad)"] if one["admits_bad"] else []
    effect = " and ".join([*forbids, *admits]) or "agrees with what ran"
    return f"{one['by']} {one['version']} declares {name}{one['specifier']}, which {effect}."


def _caveats(
    name: str,
    tried: Mapping[str, Sequence[Trial]],
    good: Sequence[str],
    failures: Mapping[str, Sequence[Row]],
) -> list[str]:
    lines = []
    rows = [row for version in good for trial in tried[version] for row in trial.rows]
    if unrun := dict.fromkeys(name_of(row) for row in rows if row.outcome != "pass"):
        lines.append(f"Skipped or not run on a good release: {listed(unrun, 4)}.")
    moved: set[str] = set()
    for column in zip(*(tried[version] for version in (*good, *failures)), strict=True):
        pairs = {pair for trial in column for pair in trial.packages.items()}
        moved |= {a for (a, _), (b, _) in itertools.pairwise(sorted(pairs)) if a == b != name}
    if moved:
        lines.append(f"The solver also moved {listed(sorted(moved))}; --axis holds one still.")
    if len(failures) > 1 and not good:
        always = set.intersection(*(set(_cases(rows)) for rows in failures.values()))
        if always:
            lines.append(
                f"Failing on all that ran, so maybe not for {name}: {listed(sorted(always))}."
            )
    if not any(trial.by_subject for group in tried.values() for trial in group):
        lines.append("There was no case: a good release only installs and imports.")
    return lines


def _sentence(
    name: str,
    specifier: str | None,
    tried: Mapping[str, Sequence[Trial]],
    good: Sequence[str],
    failures: Mapping[str, Sequence[Row]],
    untested: Sequence[str],
) -> str:
    sample = tried[(*good, *failures, *untested)[0]]
    stacks = listed((f"({stack_text(trial, [name])})" for trial in sample), 3)
    passes = counted(sum(len(trial.passed) for trial in sample), "check")
    parts = [f"{name}{specifier} passes {passes}" if specifier else f"No release of {name} passes"]
    parts[0] += f" {stacks}"
    groups: dict[str, list[str]] = {}
    for version, rows in failures.items():
        groups.setdefault(listed(_cases(rows), 3), []).append(version)
    for cases, versions in groups.items():
        parts.append(f"{listed(versions)} {'fails' if len(versions) == 1 else 'fail'} {cases}")
    if untested:
        parts.append(f"{listed(untested, 4)} could not be tested")
    return "; ".join(parts) + "."
