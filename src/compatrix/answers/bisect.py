"""In which release, or on which day, did it break or get fixed?"""

import datetime
from collections.abc import Mapping

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.answers.answer import Answer, Undecided, counted, listed
from compatrix.answers.releases import every_release, releases_in, spellings, with_values
from compatrix.answers.search import boundary
from compatrix.answers.trials import Trials, change_text, changes, differing, name_of, stack_text
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.results.summary import cause_signature


def bisect_releases(trials: Trials, base: Cell, name: str, good: str, bad: str) -> Answer:
    ends = [_release(trials, base, name, value) for value in (good, bad)]
    if ends[0] == ends[1]:
        raise InputError(f"the ends do not differ: --good and --bad are both {name} {ends[0]}")
    low, high = sorted(ends)
    between = [v for v in releases_in(trials.runner, base, name) if low < Version(v) < high]
    spelt = spellings(trials.runner, base, name)
    values = [axes.exact(low), *between, axes.exact(high)]
    cells = {spelt.get(value, value): with_values(base, {name: value}) for value in values}
    return _bisect(trials, cells, name, broke=ends[0] < ends[1])


def bisect_dates(trials: Trials, base: Cell, one: str, other: str) -> Answer:
    first, last = sorted(datetime.date.fromisoformat(text[:10]) for text in (one, other))
    if first == last:
        raise InputError(f"the ends do not differ: both dates are {first}")
    days = [str(first + datetime.timedelta(n)) for n in range((last - first).days + 1)]
    cells = {day: with_values(base, {"as-of": day}) for day in days}
    return _bisect(trials, cells, None, broke=None)


def _release(trials: Trials, base: Cell, name: str, value: str) -> Version:
    """1.2 is the release of that name if there is one, and else the newest 1.2.x."""
    known = [Version(r.version.public) for r in every_release(trials.runner, base, name)]
    if value not in axes.SYMBOLS:
        value = value.partition("+")[0]
        if value in map(str, known):
            return Version(value)
    fitting = releases_in(trials.runner, base, name, axes.as_specifier(value))
    specifier = SpecifierSet(axes.as_specifier(value))
    found = [*map(Version, fitting)] or [v for v in known if specifier.contains(v, True)]
    if not found:
        trials.runner.versions.require_released([with_values(base, {name: value})])
        raise InputError(f"{base.axes['source']} has no {name} {value}")
    return found[0 if value == "lowest" else -1]


def _bisect(
    trials: Trials, cells: Mapping[str, Cell], package: str | None, *, broke: bool | None
) -> Answer:
    """`cells` is in order of time. With `broke` None, the ends say which way round they are."""
    labels = list(cells)
    tried = {label: trials.run(cells[label]) for label in (labels[0], labels[-1])}
    if broke is None:
        broke = any(tried[labels[-1]].breaks([one]) for one in tried[labels[0]].passed)
        broke = broke or not tried[labels[0]].breaks(tried[labels[-1]].passed)

    def title(label: str) -> str:
        return f"{package} {label}" if package else f"the stack of {label}"

    good_end, bad_end = (labels[0], labels[-1]) if broke else (labels[-1], labels[0])
    subjects = differing(tried[good_end], tried[bad_end], (title(good_end), title(bad_end)))
    trials.narrow(subjects)

    def is_like_first(position: int) -> bool | None:
        trial = tried[labels[position]] = trials.run(cells[labels[position]])
        verdict = trial.verdict(subjects)
        return None if verdict == "untested" else (verdict == "good") == broke

    low, high = boundary(len(labels), is_like_first)
    before, after = labels[low], labels[high]
    trials.confirm([tried[before], tried[after]], subjects)
    ran = {label: tried[label].verdict(subjects) for label in labels if label in tried}
    good, bad = (before, after) if broke else (after, before)
    failure, gap = tried[bad].breaks(subjects)[0], labels[low + 1 : high]
    moved = changes(tried[before].packages, tried[after].packages)
    moved.pop(package or "", None)
    if not package and not moved:
        raise Undecided(f"{before} and {after} have the same packages, yet differ; try --fresh")
    inferred = [label for label in labels if label not in tried]

    width = max(map(len, ran))
    lines = [
        f"{label:{width}}  {'skipped' if verdict == 'untested' else verdict:7}  "
        + ("" if verdict == "good" else tried[label].why(subjects))
        for label, verdict in ran.items()
    ]
    lines.append(f"Ran {counted(len(ran), 'environment')}; confirmed {before} and {after} anew.")
    if inferred:
        rest = counted(len(inferred), "other release" if package else "other day")
        lines.append(f"Not run: {rest}, taken to be like their neighbours.")
    original = tried[bad_end].breaks(subjects)[0]
    if cause_signature(original.cause) != cause_signature(failure.cause):
        lines.append(f"{bad} fails in another way than {bad_end} does, so there may be two faults.")

    verbs = ("passes", "fails") if broke else ("fails", "passes")
    sentence = f"{name_of(failure) if failure.case else 'The import'} {verbs[0]} with "
    sentence += f"{title(before)} and {verbs[1]} with {after if package else title(after)}"
    sentence += f" ({stack_text(tried[bad], [package] if package else moved)})"
    sentence += f": {failure.cause}."
    if gap:
        event = "break" if broke else "fix"
        sentence += f" {listed(gap)} could not be tested, so the {event} may be there."
    if moved:
        texts = listed(change_text(name, pair) for name, pair in moved.items())
        sentence += f" {'Also changed' if package else 'What changed'}: {texts}."
    names = ("last_good", "first_bad") if broke else ("last_bad", "first_good")
    fields = {
        "package": package,
        **dict(zip(names, (before, after), strict=True)),
        "skipped": [label for label, verdict in ran.items() if verdict == "untested"],
        **{kind: [label for label in ran if ran[label] == kind] for kind in ("good", "bad")},
        "inferred": inferred,
        "confirmed": [before, after],
        "cause": failure.cause,
        "changed": moved,
        "cells": {"good": cells[good].id, "bad": cells[bad].id},
    }
    return Answer(fields, lines, sentence)
