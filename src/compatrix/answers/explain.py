"""Where does a mismatch or a crash come from? Each route has its own explainer."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from compatrix.answers.answer import Answer, Undecided
from compatrix.answers.experiments import Laboratory
from compatrix.answers.grading import Standard
from compatrix.answers.session import Session
from compatrix.answers.trials import Trials, name_of, require_steady, stack_text
from compatrix.config.cases import read_case
from compatrix.config.checks import checks_of
from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.keys import item_of
from compatrix.model.route import Finding, Step
from compatrix.runner.execute.probing import PROBE
from compatrix.system.hashing import digest

_MARK = "Reduced by `compatrix explain`"
_WRITE_ITEM = Step(PROBE / "steps/write_item.py")
_MAX_STEM = 120


def explain(trials: Trials, cell: Cell, folder: Path) -> Answer:
    if len(names := {check.case.name for check in trials.checks}) > 1:
        raise InputError(f"this explains one case, and there are {len(names)}; name one, or --case")
    if (kind := trials.checks[0].case.kind) not in ("model", "graph"):
        raise InputError(
            f"a {kind} hides its steps; write the case as model() or graph(), with inputs()"
        )
    session = Session(trials)
    (trial,) = session.run([cell])
    require_steady(trial.failures)
    failures = [row for row in trial.failures if row.case]
    if not failures:
        raise Undecided(f"nothing to explain in {cell.id}: {trial.why() or 'the case passes'}")
    checks = {check.key: check for check in trials.checks}
    standard = Standard(trial, faultless=True).narrowed(row.check.whole for row in failures)
    session.confirm(session.grade([cell], standard))
    findings, lines = [], []
    for row in failures:
        check = checks[row.check.whole]
        case = None
        with trials.runner.context() as context:
            laboratory = Laboratory(context, cell, check, row)
            finding = _locate(laboratory)
            files = finding.pop("folder", None)
            if item_of(row.case) and "standalone" in check.case.functions:
                writer = replace(_WRITE_ITEM, role=check.route.steps[0].role)
                files = laboratory.find(writer, route=row.route).get("folder", files)
            if files:
                stem = "_".join([row.case or "", *map(str, check.options.values()), row.route])
                case = _keep(files, folder, stem)
        finding = {"check": name_of(row), "route": row.route, "cause": row.cause, **finding}
        findings.append(finding | {"reduced": None})
        lines += [f"{name_of(row)}: {row.outcome}: {row.cause}"]
        lines += [f"  {step}" for step in finding.get("steps", ())]
        if case and _still_fails(trials, cell, case):
            findings[-1]["reduced"] = str(case)
            lines.append(f"  wrote {case}, and saw it fail in a new process")
        elif case:
            lines.append(f"  wrote {case}, but it does not fail by itself")
    texts = dict.fromkeys(f"{one['check']}: {one['text']}." for one in findings)
    sentence = f"With {stack_text(trial)}, " + " ".join(texts)
    located = any(one["where"] for one in findings)
    return Answer({"cell": cell.id, "findings": findings}, lines, sentence, 0 if located else 1)


def _locate(laboratory: Laboratory) -> Finding:
    route = laboratory.route
    if route.explainer is None:
        return {"where": None, "text": f"the route {route.name} has no way to look further"}
    return dict(route.explainer(laboratory))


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


def _still_fails(trials: Trials, cell: Cell, path: Path) -> bool:
    case = read_case(path.resolve())
    matrix = replace(trials.matrix, cases=(case,), routes=())
    matrix = replace(matrix, origin=replace(matrix.origin, cases=(str(path),), command=()))
    trial = trials.of(matrix, checks_of(matrix)).run_all([cell], anew=True)[0]
    return any(row.case and row.outcome != "flaky" for row in trial.failures)
