"""What stands between a run that did not show the bug and "cannot reproduce"."""

import re
from collections.abc import Iterator

from compatrix.answers.repro import prose
from compatrix.answers.repro.plan import Plan, is_beside
from compatrix.answers.repro.runs import Run, Seen
from compatrix.answers.repro.symptoms import errors_in
from compatrix.answers.trials import stack_text
from compatrix.model.names import package_name
from compatrix.model.words import listed

_NO_FILE = re.compile(r"(?i)no_?such_?file|no such file|not ?found|(doesn't|does not) exist")
#: Words for a machine, by the part of conda's name for a platform that rules it in.
_MACHINES = {
    "win": r"\bWindows\b|\b[A-Z]:\\|\bMSC v\.|\bwin(32|_amd64)\b",
    "osx": r"(?i:\b(mac ?os|os ?x|darwin|macbook|homebrew)\b)|\bMac\b|/Users/",
    "linux": r"(?i)\b(linux|ubuntu|debian|centos|fedora)\b",
    "arm64|aarch64": r"(?i)\b(aarch64|arm64)\b",
    "-64": r"(?i)\bx(86[_-])?64\b",
    "no platform": r"(?i:\b(armv7\w*|ppc64\w*|s390x|riscv64|i686|32.?bit|epyc|xeon|ryzen|avx.?512"
    r"|pypy|musl|alpine|mkl|free.?threaded)\b)|(?<!CPU)ExecutionProvider|Provider\n\n(?!Default)\w+"
    r"|\b(cuda|mps|xpu)\b",
}


def gaps_in(run: Run, plan: Plan) -> list[str]:
    """`cannot reproduce` needs their script run to its end, on their stack, with a symptom."""
    if run.seen == Seen.PASSES:
        return [*_other_machine(run, plan), *_blind_spots(plan), *_guesses(run, plan)]
    lacking = _lacking(run, plan)
    if lacking:
        return [lacking]
    gap = (
        f"With {stack_text(run.trial)} the script ends in another way than reported ({run.cause}). "
        f"If this is the bug, give --bug-output; otherwise correct {plan.script_file} or --axis."
    )
    if run.seen == Seen.UNRUN:
        gap = f"The reporter's stack could not be run ({run.cause}): correct it with --axis."
    return [gap, *_guesses(run, plan)]


def _lacking(run: Run, plan: Plan) -> str | None:
    """Something of the reporter's that the script asked for, and did not find."""
    error, file = run.error, plan.script_file
    if error is None:
        return None
    for name in re.findall(r"No module named '(\w+)", error.message):
        if package_name(name) not in run.trial.packages:
            return (
                f"The module {name} is missing: give --axis {package_name(name)}=VERSION if it is "
                f"a package, or else put it in {plan.folder}."
            )
    for name in plan.script.texts:
        if re.search(r"\w[./\\]\w", name) and name in error.message and _NO_FILE.search(str(error)):
            if is_beside(name):
                return f"The script needs the reporter's {name}: save it as {plan.folder / name}."
            return f"The script needs the reporter's {name}: correct its path in {file}."
    return None


def _blind_spots(plan: Plan) -> Iterator[str]:
    """Why the script might have run to its end even with the bug there."""
    script, symptom, file = plan.script, plan.symptom, plan.script_file
    told = plan.is_marked and not symptom
    # A reporter's own check may assert the wrong value, so only one that the user wrote counts.
    is_checked = script.judges_itself and plan.is_edited
    if symptom and not symptom.certain:
        yield (
            f'"{symptom.text}" may have come from other code than this script: take another with '
            "--script N, or confirm it with --bug-output."
        )
    rest = script.output.strip().partition("\n")[0]
    if rest and not (rest.startswith("Traceback") or errors_in(rest)):
        yield f'The line "{rest[:80]}" was taken for output: if it is code, mend it in {file}.'
    elif script.only_shows_versions or not (told or symptom or is_checked):
        yield (
            "The script runs to its end, but it checks nothing that is said to fail, and the "
            "report shows no error or wrong value that it prints: give --bug-output, or add an "
            f"assert to {file}."
        )
    if script.catches and not told:
        yield f"The script catches exceptions, which may hide the bug: raise them in {file}."
    if script.unused and not script.writer:
        yield f"The script never uses {listed(script.unused)}: call or remove it in {file}."
    if script.assumed:
        yield f"The script does not define {listed(script.assumed)}: correct the guess in {file}."
    if script.writes_files and "load" in script.source and not (plan.maker or told):
        yield (
            "The script reads a file that it wrote, and the reporter's may be from another "
            "environment: give each step a block and its versions, or give --bug-output."
        )
    if script.is_random:
        yield f"The script draws random numbers with no seed: set the reporter's in {file}."
    sometimes = prose.SOMETIMES.search(plan.report.text)
    if sometimes and not told:
        yield f'The report says "{sometimes[0]}": repeat the step in {file}, and give --bug-output.'


def _guesses(run: Run, plan: Plan) -> Iterator[str]:
    """The guessed values that the user has not corrected in the matrix."""
    stack = plan.stack
    unpinned = run.trial.packages.keys() - run.trial.cell.pins.keys()
    for name, why in stack.guessed.items():
        if run.trial.cell.axes.get(name) != stack.reported[name]:
            continue
        if name == "as-of" and (unpinned or "auto" in stack.reported.values()):
            yield f"The date, which chose the other packages, is a guess ({why}): give --date."
        elif name == "python" or name in stack.imported:
            yield f"The version of {name} is a guess ({why}): give --axis {name}=VERSION."
    if plan.maker and plan.maker.guessed:
        yield f"The writer's {listed(plan.maker.guessed)} is a guess: state it in the report."
    if "sympy" in stack.imported and "numpy" not in run.trial.packages:
        yield "sympy works in another way beside numpy: try --axis numpy=auto too."


def _other_machine(run: Run, plan: Plan) -> Iterator[str]:
    platform = run.trial.cell.axes["platform"]
    for own, words in _MACHINES.items():
        other = re.search(words, plan.report.text)
        if other and not re.search(own, platform):
            yield (
                f'The report says "{other[0]}", which points to another machine than this '
                f"{platform}: run it there, or take that out of the report if it does not matter."
            )
            break
