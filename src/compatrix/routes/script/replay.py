"""Runs a script in the cell, and compares the numbers that it prints with the other side's."""

from __future__ import annotations

import json

from compatrix_sdk import Job, Outcome, Verdict

from . import capture, differences, printed

#: A number that differs has to be the same in this many runs. The step's `runs` allows for them.
_RUNS = 3
_MAX_LINE = 100
_MAX_SHOWN = 20


def run(job: Job) -> None:
    kept = json.loads((job.received / "printed.json").read_text())
    old = differences.Side([printed.numbers_in(text) for text in kept["outputs"]], kept["versions"])
    tolerance = differences.Tolerance(job.rtol, job.atol)
    versions = capture.versions()
    job.stage("run")
    outputs, runs = [], []
    for _ in range(_RUNS):
        outputs.append(capture.stdout_of(job))
        runs.append(printed.numbers_in(outputs[-1]))
        pairs = differences.pairs(old, differences.Side(runs, versions), tolerance)
        wrong = [pair for pair in pairs if not pair.agrees]
        if not wrong:
            break
    job.stage("match")
    job.measure(numbers_compared=len(pairs))
    if pairs:
        job.compared_with("the numbers that it prints in the other environment")
    else:
        job.compared_with("its exit status alone, as it prints no number that stays the same")
    if wrong:
        _refuse(job, wrong, kept["outputs"][0].split("\n"), outputs[0].split("\n"))


def _refuse(job: Job, wrong: list[differences.Pair], old: list[str], new: list[str]) -> None:
    errors = []
    for pair in wrong:
        if pair.old and pair.new:
            errors.append(abs(float(pair.old.text) - float(pair.new.text)))
    if errors:
        job.measure(**{"max_error": max(errors), "max_error/stdout": max(errors)})
    wrong.sort(key=lambda pair: min(number.line for number in (pair.old, pair.new) if number))
    texts = [_described(pair, old, new) for pair in wrong[:_MAX_SHOWN]]
    print("\n".join(texts))
    more = f", and {len(wrong) - 1} more numbers differ" if len(wrong) > 1 else ""
    raise Verdict(Outcome.MISMATCH, texts[0] + more)


def _described(pair: differences.Pair, old: list[str], new: list[str]) -> str:
    if pair.old and pair.new:
        return f"it prints {_quoted(pair.new, new)} in place of {_quoted(pair.old, old)}"
    if pair.old:
        return f"it no longer prints the {pair.old.text[:_MAX_LINE]} of {_quoted(pair.old, old)}"
    assert pair.new is not None
    return f"it also prints the {pair.new.text[:_MAX_LINE]} of {_quoted(pair.new, new)}"


def _quoted(number: printed.Number, lines: list[str]) -> str:
    """Its line, or of a long one the part round it."""
    line = lines[number.line - 1].strip()
    start = max(0, line.find(number.text) - _MAX_LINE // 2) if len(line) > _MAX_LINE else 0
    return f"`{line[start : start + _MAX_LINE]}`"
