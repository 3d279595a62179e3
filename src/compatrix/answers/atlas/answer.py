"""The runtimes that load a model, and the recorded failures that its own nodes show."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from compatrix.answers.answer import Answer
from compatrix.answers.atlas import loading
from compatrix.answers.atlas.failures import Failure, Findings, find_failures, subject_of
from compatrix.answers.atlas.graph import Graph, read_graph
from compatrix.answers.atlas.loading import Loads, Part
from compatrix.answers.atlas.recorded import Recorded, runtime_of
from compatrix.answers.atlas.runtimes import open_runtimes
from compatrix.config.by_name.names import companion, is_model_name
from compatrix.model.causes import cause_signature
from compatrix.model.outcome import Outcome
from compatrix.model.words import counted, listed
from compatrix.runner.listener import Listener


def diagnose(path: Path, files: Sequence[Path], specifier: str, listener: Listener) -> Answer:
    """`files` hold the recorded rows, and `specifier` says which releases to try."""
    with open_runtimes(path, listener) as runtimes:
        graph = read_graph(path, runtimes)
        recorded = Recorded(graph, files)
        loads = loading.load_on_each(runtimes, runtimes.releases(specifier, recorded.runtimes))
        of_operators = [loading.operator_part(operator, recorded) for operator in graph.operators]
        parts = [*loading.declarations(graph, recorded), *of_operators]
        expected = {one: loading.expected_to_load(parts, one) for one in loads.untried}
        # A failure on a runtime that cannot load the model is nothing to the model.
        possible = [*loads.loaded, *(one for one in expected if expected[one] is not False)]
        runs = [row for row in recorded.runs if runtime_of(row) in possible]
        found = find_failures(runtimes, runs, loads.loaded)

    tested = {subject_of(row) for row in runs if row.outcome is Outcome.PASS}
    untested = sorted({operator.full_name for operator in graph.operators} - tested)
    if not possible:
        untested = []
    verdict = "no recorded failure"
    if found.failures or (loads.refused and not possible):
        verdict = "failures"
    elif untested or found.unchecked or not loads.loaded:
        verdict = "no data"
    set_by = _set_by(loads, parts)
    fields = {
        "oldest_runtime": loads.loaded[0] if loads.loaded else None,
        "set_by": set_by,
        "runtimes": loads.runtimes,
        "loaded_by": loads.loaded,
        "refused_by": list(loads.refused),
        "refusals": loads.refused,
        "expected": expected,
        "ir_version": graph.ir_version,
        "opsets": graph.opsets,
        "operators": _operator_fields(graph, of_operators, found.failures),
        "python": None,
        "packages": {},
        "verdict": verdict,
        "failures": [asdict(failure) for failure in found.failures],
        "spared": found.spared,
        "passed": sorted(tested - {one.check for one in found.failures} - set(found.unchecked)),
        "no_data": list(dict.fromkeys([*found.unchecked, *untested])),
        "out_of_date": sorted(recorded.out_of_date),
    }
    lines = [*_loading_lines(loads), *_finding_lines(found, loads.runtimes, path)]
    if untested:
        lines.append(f"No data on its numbers, which is not a pass: {listed(untested, 6)}.")
    sentences = [_what_loaded(path.name, loads, set_by), _what_is_expected(expected, loads, parts)]
    if found.failures:
        subjects = listed(dict.fromkeys(failure.check for failure in found.failures), 6)
        sentences.append(f"Its own nodes show the recorded failures of {subjects}.")
    elif found.unchecked:
        sentences.append(f"Recorded failures of {listed(found.unchecked, 6)} could not be tried.")
    elif loads.loaded:
        sentences.append("Its nodes show no recorded failure.")
    return Answer(fields, lines, " ".join(filter(None, sentences)), int(verdict == "failures"))


def _set_by(loads: Loads, parts: Sequence[Part]) -> list[str]:
    """What the last runtime before the oldest that loads it refuses, or else that one's error."""
    last = None
    for version in loads.runtimes:
        if version in loads.loaded:
            break
        if version in loads.refused:
            last = version
    if last is None:
        return []
    return loading.refusing(parts, last) or [loads.refused[last]]


def _operator_fields(
    graph: Graph, parts: Sequence[Part], failures: Sequence[Failure]
) -> list[dict[str, Any]]:
    wrong = {one.check: one.versions for one in failures if one.outcome is Outcome.MISMATCH}
    described = []
    for operator, part in zip(graph.operators, parts, strict=True):
        recorded = {"since": part.since, "wrong_on": wrong.get(operator.full_name, [])}
        described.append(asdict(operator) | recorded)
    return described


def _loading_lines(loads: Loads) -> list[str]:
    lines = []
    if loads.loaded:
        lines.append(f"loads  onnxruntime {_spans(loads.loaded, loads.runtimes)}")
    for word, causes in (("refused", loads.refused), ("not tried", loads.untried)):
        alike = defaultdict(list)
        for version, cause in causes.items():
            alike[cause_signature(cause)].append(version)
        for versions in alike.values():
            lines.append(f"{word}  onnxruntime {_spans(versions, loads.runtimes)}")
            lines.append(f"    {causes[versions[-1]]}")
    return lines


def _finding_lines(found: Findings, runtimes: Sequence[str], path: Path) -> list[str]:
    lines = []
    for failure in found.failures:
        versions = _spans(failure.versions, runtimes)
        lines.append(f"{failure.outcome}  {failure.check}, on onnxruntime {versions}")
        lines += [f"    {failure.shown}", f"    recorded in {listed(failure.items, 3)}"]
    for subject, reason in found.unchecked.items():
        lines.append(f"not tried  {subject}, which has a recorded failure with other values")
        lines.append(f"    {reason}")
    if found.spared:
        inputs = "its inputs"
        if found.on_generated_inputs:
            case = str(path) if is_model_name(str(path)) else path.stem
            inputs = f"generated inputs (real ones go in {companion(case, 'inputs')})"
        subjects = listed(found.spared, 6)
        lines.append(f"Its nodes do not show the recorded failures of {subjects}, on {inputs}.")
    return lines


def _what_loaded(name: str, loads: Loads, set_by: Sequence[str]) -> str:
    why = listed(set_by, 4).rstrip(". ")
    if not loads.loaded and not loads.refused:
        return f"{name} was not loaded, as no onnxruntime could be had."
    if not loads.loaded:
        tried, newest = counted(len(loads.refused), "release"), list(loads.refused)[-1]
        return f"None of {tried} of onnxruntime loads {name}: {newest} stops at {why}."
    oldest = loads.loaded[0]
    position = loads.runtimes.index(oldest)
    text = f"The oldest onnxruntime that loads {name} is {oldest}"
    if not set_by:
        text += ", and no older one was tried."
    elif loads.runtimes[position - 1] in loads.refused:
        text += f": {loads.runtimes[position - 1]} stops at {why}."
    else:
        text += ", of those that were tried."
    holes = [version for version in loads.runtimes[position:] if version in loads.refused]
    if holes:
        text += f" It does not load on {_spans(holes, loads.runtimes)}."
    return text


def _what_is_expected(
    expected: Mapping[str, bool | None], loads: Loads, parts: Sequence[Part]
) -> str:
    by_answer = defaultdict(list)
    for version, answer in expected.items():
        by_answer[answer].append(version)
    clauses = []
    if by_answer[True]:
        clauses.append(f"expects it to load on {_spans(by_answer[True], loads.runtimes)}")
    if by_answer[False]:
        why = listed(loading.refusing(parts, by_answer[False][-1]), 4)
        versions = _spans(by_answer[False], loads.runtimes)
        clauses.append(f"expects {versions} to refuse it, for {why}")
    if by_answer[None]:
        clauses.append(f"does not know what to expect of {_spans(by_answer[None], loads.runtimes)}")
    return f"From recorded rows alone, compatrix {'; it '.join(clauses)}." if clauses else ""


def _spans(versions: Sequence[str], runtimes: Sequence[str]) -> str:
    """As `1.16.3 to 1.20.1 and 1.23.2`, where a span skips none of `runtimes`."""
    spans: list[list[str]] = []
    for version in versions:
        if spans and runtimes.index(version) == runtimes.index(spans[-1][-1]) + 1:
            spans[-1].append(version)
        else:
            spans.append([version])
    return listed(span[0] if len(span) == 1 else f"{span[0]} to {span[-1]}" for span in spans)
