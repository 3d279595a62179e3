"""From a report to the files that would test it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import tomli_w

from compatrix.answers.answer import Answer
from compatrix.answers.repro.code import Script, read_script
from compatrix.answers.repro.completing import has_value, with_echo
from compatrix.answers.repro.report import Report, readings
from compatrix.answers.repro.stack import Corrections, Stack, stacks_of
from compatrix.answers.repro.symptoms import Symptom
from compatrix.errors import InputError
from compatrix.model.words import counted
from compatrix.system.files import is_ours, read_text, refuse_to_overwrite, write_atomic
from compatrix.system.hashing import file_digest

#: A script that is said to hang, and is still running after this many seconds, does.
_PATIENCE = 90
WRITER, READER = "_writer.py", "_reader.py"
#: The scripts stay in files of their own, where `import *` and pickled classes work as they did.
SAVE_AND_LOAD = f"""\
import os
import runpy
import shutil
from pathlib import Path

HERE = Path(__file__).resolve().parent


def save(folder):
    shutil.copytree(".", folder, dirs_exist_ok=True)
    os.chdir(folder)
    runpy.run_path(str(HERE / "{WRITER}"), run_name="__main__")


def load(folder):
    os.chdir(folder)
    runpy.run_path(str(HERE / "{READER}"), run_name="__main__")"""
_WRITTEN = ".written.json"


@dataclass(frozen=True)
class Plan:
    """What to run for one report, on which stacks, and what to look for."""

    case: Path
    #: Its script is as it will run: with the user's edits, if it has any.
    report: Report
    stack: Stack
    #: The stack on which the script's writer runs, where the report is about two environments.
    maker: Stack | None
    #: None where the report quotes none, or the user has said what to look for.
    symptom: Symptom | None
    #: The keys for the case's header.
    header: Mapping[str, object]
    notes: list[str]
    #: The user has changed the script.
    is_edited: bool = False
    #: The header of the case, as it was loaded, says what the bug looks like.
    is_marked: bool = False

    @property
    def script(self) -> Script:
        return self.report.script

    @property
    def folder(self) -> Path:
        return self.case.parent

    @property
    def matrix(self) -> Path:
        return self.folder / "matrix.yaml"

    @property
    def script_file(self) -> Path:
        return self.folder / READER if self.maker else self.case

    def texts(self) -> dict[str, str]:
        """Each file to write, by its name."""
        source, header, helpers = self.script.source, dict(self.header), {}
        if self.maker and self.script.writer:
            helpers = {WRITER: f"{self.script.writer.source}\n", READER: f"{source}\n"}
            # Only a script's header can say what the bug looks like.
            source, header = SAVE_AND_LOAD, {}
        data = list(helpers)
        for script in filter(None, (self.script, self.script.writer)):
            for name in script.file_names:
                # The user may have put it there.
                if is_beside(name) and (self.folder / name).is_file() and name not in data:
                    data.append(name)
        if data:
            header["files"] = data
        return {
            **helpers,
            self.case.name: _case_text(source, header),
            self.matrix.name: _matrix_text(self.stack, self.maker, self.case.name),
        }


def is_beside(file_name: str) -> bool:
    """Whether a name leads to a file in or under the script's folder."""
    return len(file_name) < 200 and not re.search(r"^[/~]|[\\:]|\.\.", file_name)


def prepare(path: Path, folder: Path | None, given: Corrections) -> Plan:
    """Read a report, and write its case and its matrix."""
    reports = readings(read_text(path))
    if not reports:
        raise InputError(f"{path}: no script: add one that imports a package, in a fenced block")
    number = given.script or 1
    if number > len(reports):
        raise InputError(f"--script {number}: it holds {counted(len(reports), 'script')}")
    # The prefix keeps a report named onnx.md from hiding the package of that name.
    name = "repro_" + re.sub(r"\W+", "_", path.stem, flags=re.ASCII).strip("_")
    report = reports[number - 1]
    if given.script or given.header:
        report = replace(report, has_rivals=False)
    plan = _plan(report, (folder or Path(name)) / f"{name}.py", given)
    if len(reports) > 1:
        plan.notes.append(f"This is script {number} of {len(reports)}; --script N takes another.")
    return plan


def _plan(report: Report, case: Path, given: Corrections) -> Plan:
    script, stack, maker = stacks_of(report, given)
    # Outside a prompt too, a script that ends without printing was pasted from a notebook.
    is_silent = "print" not in script.calls or has_value(script.tree.body[-1])
    has_error = report.symptom and report.symptom.certain
    if script.interactive or (is_silent and not script.judges_itself and not has_error):
        script = with_echo(script)

    symptom, header = report.symptom, dict(given.header)
    if header and maker:
        if list(header) != ["bug-output"]:
            raise InputError("a report about two environments takes only --bug-output")
        symptom = Symptom(str(header["bug-output"]), str(header["bug-output"]))
    elif header:
        symptom = None
    elif symptom and symptom.pattern:
        header["bug-output"] = symptom.pattern
    elif symptom and symptom.hangs:
        header["timeout"] = _PATIENCE
    plan = Plan(case, replace(report, script=script), stack, maker, symptom, header, [])

    for name in write_files(plan):
        plan.notes.append(f"{plan.folder / name} has been edited, and is used as it is.")
        edited = read_script(read_text(plan.script_file))
        if edited and name == plan.script_file.name:
            edited = replace(edited, writer=script.writer)
            plan = replace(plan, report=replace(report, script=edited), is_edited=True)
    return plan


def _case_text(source: str, keys: Mapping[str, object]) -> str:
    # The matrix names every package, so the case adds none.
    lines = ["/// script", "dependencies = []"]
    if keys:
        lines += ["[tool.compatrix]", *tomli_w.dumps(keys).splitlines()]
    return "".join(f"# {line}\n" for line in lines) + f"# ///\n{source}\n"


def _matrix_text(stack: Stack, maker: Stack | None, case: str) -> str:
    lines = []
    if maker:
        lines += ["# The stack that wrote the reporter's file.", "made-with:", *_axes(maker)]
    lines += ["# The reporter's stack.", "axes:", *_axes(stack), "# Today's.", "include:", "  -"]
    for name, value in stack.today.items():
        lines.append(f'    {name}: "{value}"')
    return "\n".join([*lines, f"cases: [{case}]", ""])


def _axes(stack: Stack) -> list[str]:
    lines = []
    for name, value in stack.reported.items():
        remark = f"  # guessed: {stack.guessed[name]}" if name in stack.guessed else ""
        lines.append(f'  {name}: ["{value}"]{remark}')
    return lines


def write_files(plan: Plan) -> list[str]:
    """Returns the files that were edited since they were written, and so are left alone."""
    folder, texts = plan.folder, plan.texts()
    try:
        written = dict(json.loads((folder / _WRITTEN).read_bytes()))
    except (OSError, ValueError, TypeError):
        written = {}
    for name in texts.keys() - written.keys():
        refuse_to_overwrite(folder / name, "give --to DIR")
    edited = []
    for name, text in texts.items():
        path = folder / name
        if path.exists() and not is_ours(path, digests=[written[name]]):
            edited.append(name)
        else:
            write_atomic(path, text)
            written[name] = file_digest(path)
    write_atomic(folder / _WRITTEN, json.dumps(written))
    return edited


def preview(plan: Plan) -> Answer:
    """All that would run, for a person to read first."""
    lines = []
    for name in plan.texts():
        lines += [f"--- {plan.folder / name}", *read_text(plan.folder / name).rstrip().split("\n")]
    lines += ["---", *plan.notes]
    if plan.symptom:
        lines.append(f"The reported symptom: {plan.symptom.text}")
    fields: dict[str, object] = {
        "case": str(plan.case),
        "matrix": str(plan.matrix),
        "script": read_text(plan.script_file),
        "reported": plan.stack.reported,
        "today": plan.stack.today,
        "made_with": plan.maker.reported if plan.maker else None,
        "guessed": plan.stack.guessed,
        "symptom": plan.symptom.text if plan.symptom else None,
        "ran": False,
        "verdict": None,
        "missing": [],
    }
    sentence = "Nothing was run. This is a stranger's code: read it, and then add --run."
    return Answer(fields, lines, sentence)
