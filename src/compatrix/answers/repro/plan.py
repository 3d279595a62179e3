"""Reading a report, and writing the files that would test it."""

import datetime
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from compatrix.answers.answer import Answer, counted, listed
from compatrix.answers.repro import files
from compatrix.answers.repro.blocks import split
from compatrix.answers.repro.facts import Stated, stated_date, stated_versions
from compatrix.answers.repro.scripts import Script, find_scripts
from compatrix.answers.repro.stack import Rebuilt, rebuild
from compatrix.answers.repro.symptoms import Symptom, find_symptom
from compatrix.errors import InputError
from compatrix.model.axes import SYMBOLS, is_package
from compatrix.sources.pypi.index import Index
from compatrix.sources.pypi.settings import read_settings
from compatrix.system.files import read_text


@dataclass(frozen=True)
class Corrections:
    """What the user knows better than the report."""

    script: int
    date: datetime.date | None
    versions: Mapping[str, str]
    #: `bug-output`, `bug-exit-code` and `ok-exit-code`.
    header: Mapping[str, object]


@dataclass(frozen=True)
class Plan:
    case: Path
    matrix: Path
    script: Script
    stack: Rebuilt
    symptom: Symptom | None
    notes: list[str]


def prepare(report: Path, folder: Path | None, given: Corrections) -> Plan:
    blocks = split(read_text(report))
    scripts = find_scripts(blocks)
    if not scripts:
        raise InputError(f"{report}: no script: it holds no valid Python that imports a package")
    if given.script > len(scripts):
        raise InputError(f"--script {given.script}: it holds {counted(len(scripts), 'script')}")
    script = scripts[given.script - 1]
    stated = stated_versions(blocks, script.modules)
    stated |= {name: Stated(value) for name, value in given.versions.items()}
    stated = {name: one for name, one in stated.items() if one.value not in SYMBOLS}
    index = Index(read_settings(Path.cwd(), (), own_cache=False))
    added = [name for name in given.versions if is_package(name)]
    quoted = find_symptom(blocks, script)
    missing = quoted.missing_module if quoted else None
    stack = rebuild(index, script, stated, given.date or stated_date(blocks), added, missing)
    symptom = None if given.header else quoted
    header = dict(given.header)
    if symptom and symptom.pattern:
        header["bug-output"] = symptom.pattern
    if not given.header and (healthy := script.inverted_status):
        header |= {"bug-exit-code": 0, "ok-exit-code": healthy}

    notes = list(stack.notes)
    if len(scripts) > 1:
        notes.append(f"This is script {given.script} of {len(scripts)}; --script N takes another.")
    if script.undefined:
        notes.append(f"The script uses {listed(sorted(script.undefined))} without defining it.")
    # The prefix keeps a report named onnx.md from hiding the package of that name.
    name = "repro_" + re.sub(r"\W+", "_", report.stem, flags=re.ASCII).strip("_")
    folder = folder or Path(name)
    texts = {
        f"{name}.py": files.case_text(script, header),
        "matrix.yaml": files.matrix_text(stack, f"{name}.py"),
    }
    for edited in files.write(folder, texts):
        notes.append(f"{folder / edited} has been edited, and is used as it is.")
    return Plan(folder / f"{name}.py", folder / "matrix.yaml", script, stack, symptom, notes)


def preview(plan: Plan) -> Answer:
    """All that would run, for a person to read first."""
    source, stack = read_text(plan.case), plan.stack
    lines = [f"--- {plan.case}", *source.rstrip().split("\n"), f"--- {plan.matrix}"]
    lines += [*read_text(plan.matrix).rstrip().split("\n"), "---", *plan.notes]
    if plan.symptom:
        lines.append(f"The reported symptom: {plan.symptom.text}")
    fields = {
        "case": str(plan.case),
        "matrix": str(plan.matrix),
        "script": source,
        "reported": stack.reported,
        "today": stack.today,
        "guessed": stack.guessed,
        "symptom": plan.symptom and plan.symptom.text,
        "ran": False,
        "verdict": None,
    }
    sentence = "Nothing was run. This is a stranger's code: read it, and then add --run."
    return Answer(fields, lines, sentence)
