"""What stands between a run that did not show the bug and "cannot reproduce".

That verdict closes a report, so it needs all three: the reporter's script ran to its end, on their
stack, and the symptom could have shown. Each gap says what is missing and how to supply it.
"""

import re
from pathlib import PureWindowsPath

from compatrix.answers.answer import listed
from compatrix.answers.repro.experiments import Comparison, outputs_of
from compatrix.answers.repro.facts import other_machine
from compatrix.answers.repro.lines import shortened
from compatrix.answers.repro.plan import Plan, is_beside
from compatrix.answers.repro.runs import Run, Seen, is_marked
from compatrix.answers.repro.symptoms import errors_in
from compatrix.answers.trials import stack_text
from compatrix.model.case import Header
from compatrix.model.names import package_name

_NO_FILE = re.compile(r"(?i)no_?such_?file|no such file|not ?found|(doesn't|does not) exist")
_PATH = re.compile(r"[\w.~:-]*([/\\][\w.-]+)+")
_READS_ARGUMENTS = re.compile(r"\bargv\[|\.parse_(known_)?args\(\)")
_SOMETIMES = re.compile(
    r"(?i)\b(sometimes|flaky|intermittent\w*|occasional\w*|randomly|sporadic\w*"
    r"|non-?deterministic\w*|race condition)\b"
)
_ACROSS = re.compile(
    r"(?i)\b((back|for)wards?.compatib\w+|(older|newer|another|other) (version|environment)s?)\b"
)
_CHECK_FAILS = re.compile(r"(?i)assert.{0,200}\bfail|\bfail.{0,80}assert|AssertionError")
_ASKS_FOR_GPU = re.compile(r"(?i)\b(cuda|mps|xpu|gpu)\b")


def find_gaps(comparison: Comparison, plan: Plan, header: Header) -> list[str]:
    old = comparison.old
    if old.seen == Seen.PASSES:
        blind = _blind_spots(comparison, plan, header)
        return [*blind, *_guesses(old, plan), *_machine(old, plan)]
    lacking = _lacking(old, plan)
    if lacking:
        return [lacking]
    return [_other_ending(old, plan), *_guesses(old, plan)]


def _lacking(run: Run, plan: Plan) -> str | None:
    """Something of the reporter's that the script asked for, and did not find."""
    error = run.error
    if error is None:
        return None
    quoted = re.search(r"'(\w+)", error.message)
    if error.kind == "ModuleNotFoundError" and quoted:
        module = quoted[1]
        if package_name(module) not in run.trial.packages:
            return (
                f"The module {module} is missing: give --axis {package_name(module)}=VERSION if "
                f"it is a package, or else put it in {plan.folder}."
            )
    if error.kind == "NameError" and quoted:
        return f"The script uses {quoted[1]} without defining it: define it in {plan.script_file}."
    if _NO_FILE.search(f"{error.kind} {error.message}"):
        paths = [text for text in plan.script.texts if _PATH.fullmatch(text)]
        for name in (*plan.script.file_names, *paths):
            if name in error.message:
                return _missing_file(name, plan)
    if _READS_ARGUMENTS.search(plan.script.source):
        return (
            f"The script reads its command line, and fails with none ({run.cause}): write the "
            f"reporter's arguments into {plan.script_file}."
        )
    return None


def _missing_file(name: str, plan: Plan) -> str:
    base = PureWindowsPath(name).name
    address = plan.report.attachment(base)
    what = f"the attachment {base} ({address})" if address else f"the reporter's {name}"
    if is_beside(name):
        return f"The script needs {what}: save it as {plan.folder / name}."
    return f"The script needs {what}: get it, and correct its path in {plan.script_file}."


def _other_ending(run: Run, plan: Plan) -> str:
    stack = stack_text(run.trial)
    if run.seen == Seen.UNRUN:
        return (
            f"The reporter's stack could not be run ({run.cause}): give the nearest that can with "
            "--axis NAME=V or --date."
        )
    if run.timed_out:
        return f"With {stack} the script is {run.cause}: raise `timeout` in {plan.case}."
    if run.seen == Seen.UNCLEAR:
        return (
            f"With {stack} the script fails ({run.cause}), but the report does not quote its "
            "error. If this is the bug, give --bug-output."
        )
    return (
        f"With {stack} the script ends in another way than reported ({run.cause}). If this is the "
        f"bug, give --bug-output; otherwise correct {plan.script_file}, or the stack with --axis."
    )


def _blind_spots(comparison: Comparison, plan: Plan, header: Header) -> list[str]:
    """Why the script might have run to its end even with the bug there."""
    script, symptom, file = plan.script, plan.symptom, plan.script_file
    gaps = []
    told = is_marked(header) and not symptom
    if symptom and not symptom.certain:
        gaps.append(
            f'"{symptom.text}" may have come from other code than this script: take another with '
            "--script N, or confirm it with --bug-output."
        )
    as_expected = outputs_of(comparison, plan).is_as_expected(comparison.old.row.log)
    if script.rest and not _is_an_error(script.rest):
        line = shortened(script.rest.strip().partition("\n")[0], 80)
        gaps.append(
            f'The script is not valid Python from "{line}" on, so only its start ran: add the rest '
            f"to {file}."
        )
    elif not (told or symptom or _would_have_failed(comparison, plan) or as_expected):
        gaps.append(
            "The script runs to its end, but it checks nothing that is said to fail, and the "
            "report shows no error or wrong value that it prints: give --bug-output, or add an "
            f"assert to {file}."
        )
    if script.catches and not told and not (symptom and symptom.signals):
        gaps.append(f"The script catches exceptions, which may hide the bug: raise them in {file}.")
    if script.uncalled and not script.writer:
        names = listed(f"{function.name}()" for function in script.uncalled)
        gaps.append(f"The script never calls {names}: call or remove it in {file}.")
    if script.only_shows_versions and not told:
        gaps.append(f"The script only shows versions: add the code that fails to {file}.")
    if script.assumed:
        names = listed(script.assumed)
        gaps.append(f"The script does not define {names}: correct the guess in {file}.")
    sometimes = _SOMETIMES.search(plan.report.text)
    if sometimes and not told:
        gaps.append(
            f'The report says "{sometimes[0]}", so one run may miss the bug: repeat it in {file}, '
            "and take that word out of the report."
        )
    if script.writes_files and not plan.maker and not told and _ACROSS.search(plan.report.text):
        gaps.append(
            "The report may be about a file from another environment: give the script that writes "
            "it and the one that reads it a block each, with their versions."
        )
    if script.is_random:
        gaps.append(f"The script draws random numbers with no seed: set the reporter's in {file}.")
    return gaps


def _would_have_failed(comparison: Comparison, plan: Plan) -> bool:
    """Whether the script's own check fails with the bug. Some assert the wrong value instead."""
    if not plan.script.judges_itself:
        return False
    is_said_to_fail = _CHECK_FAILS.search(plan.report.text) and comparison.new.seen != Seen.BUG
    return plan.is_edited or bool(is_said_to_fail)


def _is_an_error(text: str) -> bool:
    first = text.strip().partition("\n")[0]
    return first.startswith("Traceback") or bool(errors_in(first))


def _guesses(run: Run, plan: Plan) -> list[str]:
    """The guessed values that the user has not corrected in the matrix."""
    stack, gaps = plan.stack, []
    unpinned = run.trial.packages.keys() - run.trial.cell.pins.keys()
    for name, why in stack.guessed.items():
        if run.trial.cell.axes.get(name) != stack.reported[name]:
            continue
        if name == "as-of" and (unpinned or "auto" in stack.reported.values()):
            gaps.append(
                f"The date, which chose the other packages, is a guess ({why}): give --date."
            )
        elif name == "python" or name in stack.imported:
            gaps.append(f"The version of {name} is a guess ({why}): give --axis {name}=VERSION.")
    if plan.maker and plan.maker.guessed:
        guessed = listed(plan.maker.guessed)
        gaps.append(f"The writer's {guessed} is a guess: state it in the report.")
    return gaps


def _machine(run: Run, plan: Plan) -> list[str]:
    platform = run.trial.cell.axes["platform"]
    other = other_machine(plan.report.blocks, platform)
    gpu = _ASKS_FOR_GPU.search(plan.script.source)
    if other is None and gpu and not run.row.gpu:
        other = gpu[0]
    if other is None:
        return []
    return [
        f'The report says "{other}", which points to another machine than this {platform}: run it '
        "on such a machine, or take that out of the report if it does not matter."
    ]
