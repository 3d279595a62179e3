"""From a report to the files that would test it."""

import ast
import contextlib
import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from compatrix.answers.answer import Answer, listed
from compatrix.answers.repro import files
from compatrix.answers.repro.code import Script, read_script
from compatrix.answers.repro.echo import is_silent, with_echo
from compatrix.answers.repro.facts import (
    Stated,
    speaks_of_main,
    stated_date,
    stated_versions,
    two_environments,
    version_numbers,
)
from compatrix.answers.repro.report import Report, read_report
from compatrix.answers.repro.scripts import joined
from compatrix.answers.repro.stack import Known, Rebuilt, rebuild
from compatrix.answers.repro.symptoms import Symptom
from compatrix.errors import InputError
from compatrix.model.axes import SYMBOLS, is_package
from compatrix.sources.pypi.index import Index
from compatrix.sources.pypi.settings import read_settings
from compatrix.system.files import read_text

_MAX_SCRIPTS = 4
_SHOWS_A_NAME = re.compile(r"(print|sys\.displayhook)\([^()]*\)")
#: A script that is said to hang, and is still running after this many seconds, does.
_PATIENCE = 90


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
    """What to run for one report, on which stacks, and what to look for."""

    case: Path
    report: Report
    #: As it will run: with the user's edits, if it has any.
    script: Script
    stack: Rebuilt
    #: The stack on which the script's writer runs, where the report is about two environments.
    maker: Rebuilt | None
    #: None where the report quotes none, or the user has said what to look for.
    symptom: Symptom | None
    #: The keys for the case's header.
    header: Mapping[str, object]
    notes: list[str]
    #: The report's other scripts, which may show the bug where this one does not.
    others: Sequence["Plan"] = ()
    #: The user has changed the script.
    is_edited: bool = False

    @property
    def folder(self) -> Path:
        return self.case.parent

    @property
    def matrix(self) -> Path:
        return self.folder / "matrix.yaml"

    @property
    def script_file(self) -> Path:
        return self.folder / files.READER if self.maker else self.case

    @property
    def last_step(self) -> range:
        """The lines of `script_file` that hold the script's last statement but for printing."""
        written = read_script(read_text(self.script_file))
        for node in reversed(written.tree.body if written else []):
            if not _SHOWS_A_NAME.fullmatch(ast.unparse(node)):
                return range(node.lineno, (node.end_lineno or node.lineno) + 1)
        return range(0)

    def texts(self) -> dict[str, str]:
        """Each file to write, by its name."""
        source, header, helpers = self.script.source, dict(self.header), {}
        if self.maker and self.script.writer:
            helpers = {files.WRITER: f"{self.script.writer.source}\n", files.READER: f"{source}\n"}
            # Only a script's header can say what the bug looks like.
            source, header = files.SAVE_AND_LOAD, {}
        data = [*helpers, *self._supplied_files()]
        if data:
            header["files"] = data
        return {
            **helpers,
            self.case.name: files.case_text(source, header),
            self.matrix.name: files.matrix_text(self.stack, self.maker, self.case.name),
        }

    def _supplied_files(self) -> list[str]:
        """The files that the script names, and the user has put beside it."""
        names = self.script.file_names
        if self.script.writer:
            names += self.script.writer.file_names
        supplied = []
        for name in dict.fromkeys(names):
            if is_beside(name) and len(name) < 200 and (self.folder / name).is_file():
                supplied.append(name)
        return supplied


def is_beside(file_name: str) -> bool:
    """Whether a name leads to a file in or under the script's folder."""
    return not re.search(r"^[/~]|[\\:]|\.\.", file_name)


def prepare(path: Path, folder: Path | None, given: Corrections) -> Plan:
    """Read a report, and write its case and its matrix."""
    reports = read_report(path, given.script)
    # The prefix keeps a report named onnx.md from hiding the package of that name.
    name = "repro_" + re.sub(r"\W+", "_", path.stem, flags=re.ASCII).strip("_")
    folder = folder or Path(name)
    plan = _write(reports[given.script - 1], folder / f"{name}.py", given)
    if len(reports) > 1:
        plan.notes.append(
            f"This is script {given.script} of {len(reports)}; --script N takes another."
        )
    if given.script > 1 or given.header:
        return plan
    others = []
    for number, report in enumerate(reports[1:_MAX_SCRIPTS], 2):
        if not (report.script.is_aside or report.script.undefined):
            # It may import a package that does not exist.
            with contextlib.suppress(InputError):
                others.append(_write(report, folder / f"script{number}" / f"{name}.py", given))
    return replace(plan, others=others)


def _write(report: Report, case: Path, given: Corrections) -> Plan:
    script, stack, maker = _stacks(report, given)
    # Outside a prompt too, a script that prints nothing was pasted from one or from a notebook.
    if script.interactive or (
        is_silent(script) and not (report.symptom and report.symptom.certain)
    ):
        script = with_echo(script, report.pasted)

    notes = list(stack.notes)
    symptom = report.symptom
    if given.header:
        symptom = _given_symptom(given.header) if maker else None
    header = given.header or _header(script, symptom)
    plan = Plan(case, report, script, stack, maker, symptom, header, notes)

    for edited in files.write(plan.folder, plan.texts()):
        notes.append(f"{plan.folder / edited} has been edited, and is used as it is.")
        if edited == plan.script_file.name:
            plan = _with_edited_script(plan)
    if plan.script.undefined:
        notes.append(
            f"The script uses {listed(sorted(plan.script.undefined))} without defining it."
        )
    return plan


def _stacks(report: Report, given: Corrections) -> tuple[Script, Rebuilt, Rebuilt | None]:
    """The script, its stack, and its writer's stack if that is another."""
    index = Index(read_settings(Path.cwd(), (), own_cache=False))
    script, writer = report.script, report.script.writer
    if writer:
        both = two_environments(report.blocks, writer, script)
        if both:
            # --axis corrects the reader's versions.
            for_writer = _known(report, both[0], replace(given, versions={}))
            stack = rebuild(index, script, _known(report, both[1], given))
            return script, stack, rebuild(index, writer, for_writer)
        script = joined(writer, script)
    stated = stated_versions(report.blocks, script.modules)
    return script, rebuild(index, script, _known(report, stated, given)), None


def _known(report: Report, stated: Mapping[str, Stated], given: Corrections) -> Known:
    versions = dict(stated)
    for name, value in given.versions.items():
        versions[name] = Stated(value)
        if value in SYMBOLS:
            del versions[name]
    return Known(
        versions,
        given.date or stated_date(report.blocks),
        added=[name for name in given.versions if is_package(name)],
        lacked=report.symptom.missing_module if report.symptom else None,
        words=set(re.findall(r"[\w-]+", report.text.lower())),
        numbers=version_numbers(report.blocks),
        on_main=speaks_of_main(report.blocks),
    )


def _given_symptom(header: Mapping[str, object]) -> Symptom:
    if list(header) != ["bug-output"]:
        raise InputError("a report about two environments takes no exit code; give --bug-output")
    pattern = str(header["bug-output"])
    return Symptom(pattern, pattern)


def _header(script: Script, symptom: Symptom | None) -> dict[str, object]:
    header: dict[str, object] = {}
    if symptom and symptom.pattern:
        header["bug-output"] = symptom.pattern
    if symptom and symptom.hangs:
        header["timeout"] = _PATIENCE
    if script.inverted_status:
        header |= {"bug-exit-code": 0, "ok-exit-code": script.inverted_status}
    return header


def _with_edited_script(plan: Plan) -> Plan:
    edited = read_script(read_text(plan.script_file))
    if edited is None:
        # Loading the matrix says what is wrong with it.
        return plan
    script = replace(plan.script, source=edited.source, tree=edited.tree, rest="", assumed=())
    return replace(plan, script=script, is_edited=True)


def preview(plan: Plan) -> Answer:
    """All that would run, for a person to read first."""
    lines = []
    for one in (plan, *plan.others):
        for name in one.texts():
            path = one.folder / name
            lines += [f"--- {path}", *read_text(path).rstrip().split("\n")]
    lines += ["---", *plan.notes]
    if plan.others:
        lines.append("The other scripts above are run too, unless the first settles it.")
    if plan.stack.optional:
        optional = listed(plan.stack.optional)
        lines.append(f"If the bug does not show, it is tried again with {optional} installed.")
    if plan.stack.others:
        others = listed(map(str, plan.stack.others))
        lines.append(f"If the bug does not show, it is tried again with {others}.")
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
