"""The oldest runtime that loads a model, and the recorded failures of its operators."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from compatrix.answers.answer import Answer, counted, listed
from compatrix.answers.atlas import loading
from compatrix.answers.atlas.graph import Graph
from compatrix.answers.atlas.loading import Part
from compatrix.answers.atlas.recorded import Recorded, in_order, runtime_of
from compatrix.model.keys import item_of
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.results import operators


@dataclass(frozen=True)
class Failure:
    """What was recorded of an operator or a pair on some runtimes, as `--json` prints it."""

    #: As `Resize`, or `Pad → MaxPool`.
    check: str
    outcome: Outcome
    versions: list[str]
    #: The items that show it. The other fields are those of the first.
    items: list[str]
    case: str | None
    route: str
    cause: str | None
    cell: str
    command: str


def diagnose(name: str, graph: Graph, recorded: Recorded) -> Answer:
    of_operators = [loading.operator_part(operator, recorded) for operator in graph.operators]
    parts = [*loading.declarations(graph, recorded), *of_operators]
    runtimes = recorded.runtimes
    possible = [runtime for runtime in runtimes if not loading.refusing(parts, runtime)]
    # With no word on what it declares, it may be newer than every runtime that was tried.
    is_declared = all(part.loads for part in loading.declarations(graph, recorded))
    oldest = possible[0] if possible and is_declared else None
    is_refused = bool(runtimes) and not possible
    set_by = []
    if is_refused:
        set_by = loading.refusing(parts, runtimes[-1])
    elif oldest and oldest != runtimes[0]:
        set_by = loading.refusing(parts, runtimes[runtimes.index(oldest) - 1])

    # A failure on a runtime that cannot load the model is nothing to the model.
    runs = [row for row in recorded.runs if not loading.refusing(parts, runtime_of(row))]
    failures = _failures(runs)
    tested = {_subject(row) for row in runs if row.outcome is Outcome.PASS}
    unknown = [part.title for part in parts if not part.is_known_on(oldest or "")]
    if is_refused:
        unknown = [part.title for part in parts if not part.loads]
    untested = sorted({operator.name for operator in graph.operators} - tested)

    verdict = "no data" if unknown or untested or not oldest else "no recorded failure"
    if failures or is_refused:
        verdict = "failures"
    fields = {
        "oldest_runtime": oldest,
        "set_by": set_by,
        "runtimes": runtimes,
        "refused_by": [runtime for runtime in runtimes if runtime not in possible],
        "ir_version": graph.ir_version,
        "opsets": graph.opsets,
        "operators": _operator_fields(graph, of_operators, failures),
        "python": None,
        "packages": {},
        "verdict": verdict,
        "failures": [asdict(failure) for failure in failures],
        "passed": sorted(tested - {failure.check for failure in failures}),
        "no_data": list(dict.fromkeys([*unknown, *untested])),
        "out_of_date": sorted(recorded.out_of_date),
    }
    lines = _lines(failures, runtimes, unknown, untested)
    later = (
        [one for one in runtimes[runtimes.index(oldest) :] if one not in possible] if oldest else []
    )
    if later:
        why = listed(loading.refusing(parts, later[0]), 4)
        lines.insert(0, f"onnxruntime {_spans(later, runtimes)} does not load {why}.")
    sentence = _loading_sentence(name, oldest, set_by, runtimes, is_sure=not unknown)
    if failures:
        subjects = list(dict.fromkeys(failure.check for failure in failures))
        sentence += f" Failures are recorded for {listed(subjects, 6)}."
    elif oldest:
        sentence += " No failure is recorded for its operators or their pairs."
    return Answer(fields, lines, sentence, 1 if verdict == "failures" else 0)


def _subject(row: Row) -> str:
    return operators.operator_of(row.case) or " → ".join(operators.chain_of(row.case)[1:])


def _failures(runs: Sequence[Row]) -> list[Failure]:
    groups: dict[tuple[str, Outcome], list[Row]] = defaultdict(list)
    for row in runs:
        # A test that raises has another opset or type, or an attribute that the runtime refuses
        # aloud. A chain that raises does so only once it is optimised.
        is_optimiser = bool(operators.chain_of(row.case)) and row.route == "ort-optimized"
        if row.failed and (row.outcome is not Outcome.FAIL or is_optimiser):
            groups[_subject(row), row.outcome].append(row)
    failures = []
    for (subject, outcome), rows in sorted(groups.items()):
        first = min(rows, key=lambda row: row.case or "")
        versions = in_order(map(runtime_of, rows))
        items = sorted({item_of(row.case) for row in rows})
        about = (first.case, first.route, first.cause, first.cell, first.command)
        failures.append(Failure(subject, outcome, versions, items, *about))
    return failures


def _operator_fields(
    graph: Graph, parts: Sequence[Part], failures: Sequence[Failure]
) -> list[dict[str, Any]]:
    wrong = {one.check: one.versions for one in failures if one.outcome is Outcome.MISMATCH}
    described = []
    for operator, part in zip(graph.operators, parts, strict=True):
        recorded = {"since": part.since, "wrong_on": wrong.get(operator.name, [])}
        described.append(asdict(operator) | recorded)
    return described


def _lines(
    failures: Sequence[Failure], runtimes: list[str], unknown: list[str], untested: list[str]
) -> list[str]:
    lines = []
    for failure in failures:
        versions = _spans(failure.versions, runtimes)
        lines.append(f"{failure.outcome}  {failure.check}, on onnxruntime {versions}")
        lines.append(f"    in {listed(failure.items, 3)}: {failure.cause}")
    if failures:
        lines.append(
            "Those tests have their own shapes and attributes, so the model may be spared."
        )
    if unknown:
        lines.append(f"No data on whether it loads, which is not a pass: {listed(unknown, 6)}.")
    if untested:
        lines.append(f"No data on its numbers, which is not a pass: {listed(untested, 6)}.")
    return [*lines, "The model was not run: this looks its operators up in recorded rows."]


def _loading_sentence(
    name: str, oldest: str | None, set_by: list[str], runtimes: list[str], *, is_sure: bool
) -> str:
    why = listed(set_by, 4)
    if not oldest and set_by:
        tried = counted(len(runtimes), "release")
        return f"None of {tried} of onnxruntime loads {name}: {runtimes[-1]} refuses {why}."
    if not oldest:
        return f"There is no data on which onnxruntime loads {name}."
    claim = f"The oldest onnxruntime that {'loads' if is_sure else 'may load'} {name} is {oldest}"
    if not set_by:
        return f"{claim}, and no older one was tried."
    return f"{claim}, because of {why}."


def _spans(versions: Sequence[str], runtimes: Sequence[str]) -> str:
    """As `1.16.3 to 1.20.1 and 1.23.2`, where a span skips none of `runtimes`."""
    order = in_order([*runtimes, *versions])
    spans: list[list[str]] = []
    for version in versions:
        if spans and order.index(version) == order.index(spans[-1][-1]) + 1:
            spans[-1].append(version)
        else:
            spans.append([version])
    return listed(span[0] if len(span) == 1 else f"{span[0]} to {span[-1]}" for span in spans)
