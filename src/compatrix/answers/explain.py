"""Where does a mismatch or a crash come from? The experiments are in probe/explain/."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from compatrix.answers.answer import Answer, Undecided, listed
from compatrix.answers.trials import Trials, name_of, require_steady, stack_text
from compatrix.config.cases import read_case
from compatrix.config.checks import checks_of
from compatrix.errors import InputError, MachineError
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.row import Row
from compatrix.runner import variables
from compatrix.runner.environments import Environments
from compatrix.runner.probing import Prober, Step, handover_folder
from compatrix.runner.result import Result
from compatrix.system import cache, machine

#: `where` and `text` always; the other keys are listed in docs/answers.md.
Finding = dict[str, Any]

_LAYERS = (("eager", "dynamo"), ("aot_eager", "AOT autograd"), ("inductor", "Inductor"))
# A search runs the case many times.
_PATIENCE = 5
_MARK = "Reduced by `compatrix explain`"


def explain(trials: Trials, cell: Cell, folder: Path) -> Answer:
    if len(names := {check.case.name for check in trials.checks}) > 1:
        raise InputError(f"this explains one case, and there are {len(names)}; name one, or --case")
    if (kind := trials.checks[0].case.kind) not in ("model", "graph"):
        raise InputError(
            f"a {kind} hides its steps; write the case as model() or graph(), with inputs()"
        )
    trial = trials.run(cell)
    trial.require_no_fault()
    require_steady(trial.failures)
    failures = [row for row in trial.failures if row.case]
    if not failures:
        raise Undecided(f"nothing to explain in {cell.id}: {trial.why() or 'the case passes'}")
    subjects = [row.check for row in failures]
    checks = {check.key: check for check in trials.checks}
    trials.narrow(subjects)
    trials.confirm([trial], subjects)
    findings, lines = [], []
    for row in failures:
        check = checks[row.check]
        with cache.in_use():
            finding, files = _locate(_Bench(trials, cell, check), row)
            stem = "_".join([check.case.name, *map(str, check.options.values()), row.route])
            case = _keep(files, folder, stem) if files else None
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


class _Bench:
    """Runs steps of the probe in the environment of one check."""

    def __init__(self, trials: Trials, cell: Cell, check: Check) -> None:
        lock = trials.runner.locks(cell).extended(check.needs(cell.pins))
        self._env = Environments().get(trials.runner.source(cell.axes["source"]), lock)
        self._prober = Prober(variables.decisive(trials.matrix.env))
        self._memory = trials.options.memory or int(machine.memory() * 0.8)
        self.check = check

    def run(self, name: str, received: str | None = None, **settings: object) -> Result:
        case = self.check.case
        case = replace(case, header=replace(case.header, timeout=case.header.timeout * _PATIENCE))
        options = {**self.check.options, **({"explain": settings} if settings else {})}
        result = self._prober.run(self._env, Step(name, case, options, received), self._memory)
        if result.outcome == "error":
            raise MachineError(result.cause or "the probe failed", result.log)
        return result

    def find(
        self, name: str, received: str | None = None, **settings: object
    ) -> tuple[Finding, Path | None]:
        """A step's finding, and the folder of its reduced case if it made one."""
        result = self.run(name, received, **settings)
        if not result.handover:
            return {"where": None, "text": f"the search ended early: {result.cause}"}, None
        folder = handover_folder(result.handover)
        finding = json.loads((folder / "finding.json").read_bytes())
        return finding, folder if (folder / "case.py").exists() else None


def _locate(bench: _Bench, row: Row) -> tuple[Finding, Path | None]:
    route = bench.check.route
    if route.name in ("inductor", "onnx2torch-inductor"):
        return _compiler(bench)
    if route.name.startswith("ort-"):
        return bench.find("explain_graph")
    if route.name == "onnx2torch":
        return bench.find("explain_converted")
    if route.name == "eager":
        return {"where": "eager", "text": "it fails in eager mode, before any compiler"}, None
    if route.name == "torch-export":
        stage = (
            "while it captures the model" if row.stage == "export" else "in the exported program"
        )
        return {"where": "torch.export", "text": f"torch.export fails {stage}"}, None
    exported = bench.run(route.steps[0])
    if not exported.handover:
        text = f"the exporter fails before there is a file to run: {exported.cause}"
        return {"where": "exporter", "text": text}, None
    finding, files = bench.find("explain_exported", exported.handover)
    if route.name == "onnx-torchscript" and finding.get("input", 1) > 1:
        baked, _ = bench.find("explain_trace", input=finding["input"])
        if baked["where"]:
            return finding | baked | {"steps": [*finding["steps"], *baked["steps"]]}, None
    return finding, files


def _compiler(bench: _Bench) -> tuple[Finding, Path | None]:
    """Each backend adds one layer to the one before."""
    steps, kind = [], bench.check.case.kind
    if kind == "graph" and bench.run("converted").failed:
        return bench.find("explain_converted")
    for backend, layer in _LAYERS:
        # Inductor's failure has just been confirmed.
        result = (
            bench.run("explain_layer", backend=backend, kind=kind)
            if backend != "inductor"
            else None
        )
        steps.append(f"backend={backend}: {result.outcome if result else 'as above'}")
        if result and result.outcome == "pass":
            continue
        if result and not result.failed:
            return {"where": None, "text": f"{layer} did not run: {result.cause}"}, None
        passed = [name for _, name in _LAYERS[: len(steps) - 1]]
        text = f"the layer that fails is {layer}" + f" (it passes {listed(passed)})" * bool(passed)
        finding: Finding = {"where": layer, "backend": backend, "text": text, "steps": steps}
        if layer == "dynamo":
            # It fails while the graph is being captured, so there is no graph to reduce.
            return finding, None
        reduced, files = bench.find("explain_fx", backend=backend, kind=kind)
        finding["steps"] += reduced.get("steps", [reduced["text"]])
        if reduced["where"]:
            finding |= {"operators": reduced["operators"], "text": f"{text}; {reduced['text']}"}
        return finding, files
    raise AssertionError("the last layer always answers")


def _keep(files: Path, folder: Path, stem: str) -> Path:
    stem = "".join(c if c.isalnum() else "_" for c in stem) + "_reduced"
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
    words: Sequence[str] = matrix.arguments
    while words and not words[0].startswith("-"):
        words = words[1:]
    matrix = replace(matrix, arguments=(str(path), *words))
    trial = trials.of(matrix, checks_of(matrix)).run_all([cell], anew=True)[0]
    return any(row.case and row.outcome != "flaky" for row in trial.failures)
