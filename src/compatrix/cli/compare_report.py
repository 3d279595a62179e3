"""A comparison as JSON, as a table for a terminal, and as Markdown for a pull request."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any

from compatrix.answers.compare.comparison import Comparison
from compatrix.answers.compare.entries import REGRESSIONS, Entry, Side, Status
from compatrix.answers.compare.intervals import CONFIDENCE, Estimate, Shift
from compatrix.answers.compare.timing import COMPILE, LOAD, MEMORY, RUN
from compatrix.answers.culprits import break_lines
from compatrix.answers.trials import change_text
from compatrix.model.outcome import FAILURES, Outcome
from compatrix.model.words import counted, listed
from compatrix.publish.table import Table, escape
from compatrix.routes.upgrade import OUTPUTS

_QUANTITIES = {RUN: "inference", LOAD: "import and load", COMPILE: "compile", MEMORY: "peak memory"}
#: Beyond this many checks, those that are the same on both sides are only counted.
_MAX_LINES = 40
_MAX_SHORT_LINES = 12
_MAX_CAUSES = 20

#: A heading, and then the lines.
Lines = list[list[str]]


def fields(comparison: Comparison) -> dict[str, Any]:
    return {
        "verdict": comparison.verdict,
        "checks": [_fields_of(entry) for entry in comparison.entries],
        "changes": comparison.changes,
        "culprits": comparison.culprits,
        "breaks": [one.fields() for one in comparison.breaks],
        "drops": comparison.drops,
        "notes": _notes(comparison),
        "sentence": sentence(comparison),
    }


def _fields_of(entry: Entry) -> dict[str, Any]:
    time, memory = entry.estimates.get(RUN), entry.estimates.get(MEMORY)
    return {
        "case": entry.row.case,
        "options": dict(entry.row.options),
        "route": entry.row.route,
        "saved_by": entry.saved_by,
        "old": entry.old,
        "new": entry.new,
        "status": entry.status,
        "cause": entry.cause,
        "inputs": entry.row.inputs,
        **entry.distances(),
        "outputs": entry.outputs,
        "time_ratio": time.ratio if time else None,
        "memory_ratio": memory.ratio if memory else None,
        "measurements": {name: asdict(found) for name, found in entry.estimates.items()},
        "culprits": entry.culprits,
    }


def as_text(comparison: Comparison, *, verbose: bool) -> str:
    parts = [table.as_text() for table in _tables(comparison, verbose)]
    parts.append("\n".join(break_lines(comparison.breaks)))
    parts += ["\n".join(_remarks(comparison, (Status.UNDECIDED,))), sentence(comparison)]
    return "\n\n".join(part for part in parts if part)


def as_markdown(comparison: Comparison) -> str:
    parts = [f"### compatrix compare: {comparison.verdict}", escape(sentence(comparison))]
    parts += [table.as_markdown() for table in _tables(comparison, verbose=True)]
    remarks = _remarks(comparison, (*REGRESSIONS, Status.UNDECIDED))
    parts.append("\n".join(f"- {escape(text)}" for text in remarks))
    return "\n\n".join(part for part in parts if part)


def sentence(comparison: Comparison) -> str:
    verdict = comparison.verdict
    found = []
    for entry in comparison.entries:
        if entry.status is verdict:
            found.append(entry)
    if verdict is Status.SAME:
        return f"same: {_what_held(comparison)}"
    if comparison.clash or not found:
        return f"{verdict}: {comparison.clash or comparison.unlinked or comparison.doubts[0]}."
    first = found[0]
    text = f"{verdict}: {_what_happened(first)}"
    if len(found) > 1:
        text += f" (and {counted(len(found) - 1, 'more check')})"
    if first.culprits:
        blamed = listed(change_text(name, comparison.changes[name]) for name in first.culprits)
        text += f". To blame: {blamed}"
    return text + "."


def _what_held(comparison: Comparison) -> str:
    if not comparison.changes:
        return f"no installed package differs on {comparison.setting}, so nothing was run."
    entries = comparison.entries
    ran = sum(entry.new != Outcome.NOT_RUN for entry in entries)
    text = f"nothing got worse in {counted(ran, 'check')}"
    fixed = sum(entry.status is Status.FIXED for entry in entries)
    if fixed:
        text += f", and {fixed} now pass{'es' if fixed == 1 else ''}"
    failing = []
    for entry in entries:
        if entry.status is Status.NEITHER and entry.row.failed:
            failing.append(entry.title)
    if failing:
        verb = "fails" if len(failing) == 1 else "fail"
        text += f", but {listed(failing, 3)} {verb} on both sides"
    if not any(entry.row.route == OUTPUTS for entry in entries):
        return f"{text}. No outputs were compared or timed."
    noisy = []
    for entry in entries:
        for name, found in entry.estimates.items():
            if found.shift is Shift.NOISY:
                noisy.append(_QUANTITIES[name])
    if noisy:
        text += f". Noise hides whether {listed(dict.fromkeys(noisy))} changed"
    return text + "."


def _what_happened(entry: Entry) -> str:
    cause = (entry.cause or "").rstrip(".")
    if entry.status in (Status.SLOWER, Status.LARGER):
        name = entry.grown[0]
        return f"{_QUANTITIES[name]} of {entry.row.label} takes {entry.estimates[name]}"
    if entry.status is Status.CHANGED:
        return f"the outputs of {entry.row.label} move: {cause}"
    if entry.status is Status.UNDECIDED:
        if entry.old in (None, Outcome.NOT_RUN) and entry.new in FAILURES:
            return (
                f"{entry.title} did not run in the old environment, and fails in the new: {cause}"
            )
        if entry.new in (None, Outcome.NOT_RUN) and entry.old in FAILURES:
            return f"{entry.title} fails in the old environment, and no longer runs: {cause}"
        if entry.old_cause:
            before = f"{entry.title} fails on both sides, but with `{entry.old_cause}` in the old"
            return f"{before} and `{cause}` in the new"
        if (
            entry.old in FAILURES
            and entry.new in FAILURES
            and Outcome.FLAKY not in (entry.old, entry.new)
        ):
            return f"{entry.title} fails on both sides, so it shows nothing: {cause}"
        where = "runs in neither environment" if _in_neither(entry) else "could not be compared"
        return f"{entry.title} {where}: {cause}"
    if entry.saved_by is Side.NEW:
        return f"after a rollback, {entry.title} fails in the old environment: {cause}"
    return f"{entry.title} fails in the new environment: {cause}"


def _in_neither(entry: Entry) -> bool:
    return Outcome.PASS not in (entry.old, entry.new)


def _tables(comparison: Comparison, verbose: bool) -> list[Table]:
    entries = comparison.entries
    shown = entries
    if len(entries) > _MAX_LINES or not verbose:
        shown = [one for one in entries if one.status is not Status.SAME or one.outputs]
    if not verbose:
        shown = sorted(shown, key=lambda one: list(Status).index(one.status))[:_MAX_SHORT_LINES]
    tables = [_checks(shown, entries), _outputs(shown), _costs(entries)]
    if verbose:
        tables.append(_packages(comparison))
    return [Table(head, body) for head, *body in tables if body]


def _checks(entries: Sequence[Entry], every: Sequence[Entry]) -> Lines:
    table = [["case", "route", "old", "new", "result"]]
    for entry in entries:
        route = entry.row.route + (f", saved by {entry.saved_by}" if entry.saved_by else "")
        result = "passes in neither" if entry.status is Status.NEITHER else entry.status
        table.append([entry.row.label, route, entry.old or "-", entry.new or "-", result])
    left_out = Counter(one.status for one in every) - Counter(one.status for one in entries)
    for status in Status:
        if entries and left_out[status]:
            table.append([f"{left_out[status]:,} more", "", "", "", status])
    return table


def _outputs(entries: Sequence[Entry]) -> Lines:
    table = [["case", "output", "max error", "cosine", "top-1 changes"]]
    for entry in entries:
        for output, found in entry.outputs.items():
            error = f"{found['max_error']:.3g}" if "max_error" in found else "not finite"
            cosine = f"{found['cosine']:.6f}" if "cosine" in found else "-"
            labels = "-"
            if "top1_total" in found:
                labels = f"{found['top1_changed']} of {found['top1_total']}"
            table.append([entry.row.label, output.removeprefix("output "), error, cosine, labels])
    return table


def _costs(entries: Sequence[Entry]) -> Lines:
    table = [["case", "cost", "old", "new", f"ratio ({CONFIDENCE:.0%} interval)", "result"]]
    for entry in entries:
        label = entry.row.label if entry.row.route == OUTPUTS else entry.title
        for name, found in entry.estimates.items():
            amounts = [_amount(name, found.old), _amount(name, found.new)]
            table.append([label, _QUANTITIES[name], *amounts, str(found), _word(name, found)])
    return table


def _packages(comparison: Comparison) -> Lines:
    table = [["package", "old", "new", "to blame"]]
    culprits = comparison.culprits
    for name, (old, new) in comparison.changes.items():
        table.append([name, old or "-", new or "-", "yes" if name in culprits else ""])
    return table


def _remarks(comparison: Comparison, statuses: Collection[Status]) -> list[str]:
    titles: dict[str, list[str]] = {}
    for entry in comparison.entries:
        if entry.cause and entry.status in statuses:
            blamed = ""
            if entry.culprits:
                blamed = f" (to blame: {listed(entry.culprits)})"
            titles.setdefault(entry.cause + blamed, []).append(entry.title)
    remarks = [f"{listed(names, 3)}: {cause}" for cause, names in titles.items()]
    if len(remarks) > _MAX_CAUSES:
        remarks[_MAX_CAUSES:] = [f"And {len(remarks) - _MAX_CAUSES} more causes; see --json."]
    return [*remarks, *_notes(comparison)]


def _notes(comparison: Comparison) -> list[str]:
    """With the doubts that the verdict's sentence has no room for."""
    said = sentence(comparison)
    unsaid = [f"Besides, {doubt}." for doubt in comparison.doubts if doubt not in said]
    return [*comparison.notes, *unsaid]


def _word(name: str, found: Estimate) -> str:
    if found.shift is Shift.NOISY:
        return "noise hides it"
    if found.shift is Shift.SAME:
        return "no worse"
    more, less = ("larger", "smaller") if name == MEMORY else ("slower", "faster")
    if found.shift is Shift.MORE:
        return more
    return less


def _amount(name: str, number: float) -> str:
    if name == MEMORY:
        return f"{number / 2**20:.0f} MiB"
    if number >= 1:
        return f"{number:.2f} s"
    return f"{number * 1000:.3g} ms"
