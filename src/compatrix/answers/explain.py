"""Where does a mismatch or a crash come from? Each route has its own explainer."""

import datetime
import re
import shutil
from dataclasses import replace
from pathlib import Path

from compatrix.answers.answer import Answer, Undecided
from compatrix.answers.experiments import Laboratory
from compatrix.answers.grading import Standard
from compatrix.answers.session import Session
from compatrix.answers.trials import Trial, Trials, name_of, require_steady, stack_text
from compatrix.config.cases import read_case
from compatrix.config.checks import checks_of
from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.keys import item_of
from compatrix.model.outcome import Outcome
from compatrix.model.route import Finding, Step
from compatrix.model.row import Row
from compatrix.runner.context import RunContext
from compatrix.runner.execute.probing import PROBE
from compatrix.system.hashing import digest

_MARK = "Reduced by `compatrix explain`"
_WRITE_ITEM = PROBE / "steps/write_item.py"
_MAX_STEM = 120


def explain(trials: Trials, cell: Cell, folder: Path) -> Answer:
    if len(names := {check.case.name for check in trials.checks}) > 1:
        raise InputError(f"this explains one case, and there are {len(names)}; name one, or --case")
    if (kind := trials.checks[0].case.kind) not in ("model", "graph"):
        raise InputError(
            f"a {kind} hides its steps; write the case as model() or graph(), with inputs()"
        )
    trial = _confirmed_run(trials, cell)
    checks = {check.key: check for check in trials.checks}
    failures = [row for row in trial.failures if row.case]
    with trials.runner.context() as context:
        searched = [
            _search(context, cell, checks[row.check.whole], row, folder) for row in failures
        ]
    findings, lines = [], []
    for row, (finding, case) in zip(failures, searched, strict=True):
        finding = {"check": name_of(row), "route": row.route, "cause": row.cause, **finding}
        findings.append(finding | {"reduced": None})
        lines += [f"{name_of(row)}: {row.outcome}: {row.cause}"]
        lines += [f"  {step}" for step in finding.get("steps", ())]
        if not case:
            continue
        again = _failures_of(trials, cell, case)
        if any(fails_alike(row, one) for one in again):
            findings[-1]["reduced"] = str(case)
            lines.append(f"  wrote {case}, and saw it fail in a new process")
        elif again:
            lines.append(f"  wrote {case}, but it fails in another way: {again[0].cause}")
        else:
            lines.append(f"  wrote {case}, but it does not fail by itself")
    texts = dict.fromkeys(f"{one['check']}: {one['text']}." for one in findings)
    sentence = f"With {stack_text(trial)}, " + " ".join(texts)
    located = any(one["where"] for one in findings)
    return Answer({"cell": cell.id, "findings": findings}, lines, sentence, 0 if located else 1)


def _confirmed_run(trials: Trials, cell: Cell) -> Trial:
    """A run that has a failure to explain, which an isolated process has just shown."""
    began = datetime.datetime.now(datetime.UTC)
    session = Session(trials)
    (trial,) = session.run([cell])
    require_steady(trial.failures)
    failures = [row for row in trial.failures if row.case]
    if not failures:
        raise Undecided(f"nothing to explain in {cell.id}: {trial.why() or 'the case passes'}")
    unconfirmed = []
    for row in failures:
        # The runner has confirmed each new failure, but for a timeout.
        is_stored = datetime.datetime.fromisoformat(row.time) < began
        if is_stored or row.outcome == Outcome.TIMEOUT:
            unconfirmed.append(row.check.whole)
    if unconfirmed:
        standard = Standard(trial, faultless=True).narrowed(unconfirmed)
        session.confirm(session.grade([cell], standard))
    return trial


def _search(
    context: RunContext, cell: Cell, check: Check, row: Row, folder: Path
) -> tuple[Finding, Path | None]:
    """What the route's explainer finds, and the reduced case if one was written."""
    laboratory, route = Laboratory(context, cell, check, row), check.route
    files = None
    if item_of(row.case) and "standalone" in check.case.functions:
        first = route.steps[0]
        writer = Step(_WRITE_ITEM, role=first.role)
        if first.preloads:
            writer = replace(writer, process=first.process, preloads=first.preloads)
        files = laboratory.find(writer, route=row.route).get("folder")
    finding: Finding = {"where": None, "text": f"the route {route.name} has no way to look further"}
    if route.explainer:
        finding = dict(route.explainer(laboratory))
    reduced = finding.pop("folder", None)
    files = files or reduced
    if not files:
        return finding, None
    stem = "_".join([row.case or "", *map(str, check.options.values()), row.route])
    return finding, _keep(files, folder, stem)


def _keep(files: Path, folder: Path, stem: str) -> Path:
    plain = "".join(c if c.isalnum() else "_" for c in stem)
    if "::" in stem:
        # Two items' names may differ only in their punctuation.
        plain = f"{re.sub('_+', '_', plain)[:_MAX_STEM]}_{digest(stem)[:6]}"
    stem = f"{plain}_reduced"
    case = folder / f"{stem}.py"
    if case.exists() and _MARK.encode() not in case.read_bytes():
        raise InputError(f"{case} exists, and `explain` did not write it; give --to DIR")
    folder.mkdir(parents=True, exist_ok=True)
    for data in files.glob("case.data.*"):
        shutil.copyfile(data, folder / data.name.replace("case", stem, 1))
    text = (files / "case.py").read_text(encoding="utf-8")
    case.write_text(text.replace("case.data.", f"{stem}.data."), encoding="utf-8")
    return case


def _failures_of(trials: Trials, cell: Cell, path: Path) -> list[Row]:
    case = read_case(path.resolve())
    matrix = replace(trials.matrix, cases=(case,), routes=())
    matrix = replace(matrix, origin=replace(matrix.origin, cases=(str(path),), command=()))
    # The runner confirms a failure in a new process.
    (trial,) = trials.of(matrix, checks_of(matrix)).run_all([cell])
    return [row for row in trial.failures if row.case and row.outcome != Outcome.FLAKY]


def fails_alike(original: Row, reduced: Row) -> bool:
    """An error's words may name nodes that were cut away, so only its type has to be the same."""
    if original.outcome != reduced.outcome:
        return False
    kinds = {(row.cause or "").partition(":")[0] for row in (original, reduced)}
    return original.outcome != Outcome.FAIL or len(kinds) == 1
