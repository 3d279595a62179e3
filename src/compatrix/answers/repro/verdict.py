"""Running a report on its own stack and today's, and saying what that shows or leaves open."""

import ast
import enum
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from compatrix.answers.answer import Answer, listed
from compatrix.answers.repro import prose
from compatrix.answers.repro.code import read_script
from compatrix.answers.repro.outputs import WARNING, Outputs
from compatrix.answers.repro.plan import Plan, is_beside, preview, write_files
from compatrix.answers.repro.symptoms import Error, Symptom, errors_in
from compatrix.answers.trials import Trial, Trials, require_steady, stack_text
from compatrix.errors import InputError
from compatrix.model.case import Header
from compatrix.model.cell import Cell
from compatrix.model.names import package_name
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.system.files import read_text
from compatrix.system.output import last_line

#: The script lacks something of the reporter's, unless the report quotes the very message.
_INCOMPLETE = re.compile(r"(FileNotFound|ModuleNotFound|Import|Name|Syntax|URL)Error|NoSuchFile")
#: The script does not fit the package, so it does not get as far as the bug.
_OUTDATED = re.compile(
    r"(?i)(Attribute|Import|ModuleNotFound|Name)Error|version|opset|removed|deprecated"
    r"|(keyword|positional|required|incompatible \w+) argument"
)
#: `onnx.helper` stamps a model with onnx's own versions, which ONNX Runtime may not know yet.
_TOO_NEW = re.compile(r"Unsupported model IR version|Opset \d+ is under development")
#: How often today's stack must pass again, if a quick script's result may be down to chance.
_DRAWS = 7
_QUICK_SECONDS = 10
REPRODUCES, FIXED, CANNOT_REPRODUCE = "reproduces", "fixed since", "cannot reproduce"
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


class Seen(enum.StrEnum):
    BUG = "bug"
    #: The script ran to its end, and the bug was not seen.
    PASSES = "passes"
    #: It went wrong, but not as reported.
    OTHER = "other"
    #: It failed, and nothing says whether that is the bug or its fix.
    UNCLEAR = "unclear"
    UNRUN = "unrun"


@dataclass(frozen=True)
class Run:
    """The script on one stack."""

    trial: Trial
    #: The script's own row, or the environment's if that kept it from starting.
    row: Row
    seen: Seen
    cause: str

    @property
    def error(self) -> Error | None:
        errors = errors_in(self.row.log)
        if errors and self.row.outcome not in (Outcome.PASS, Outcome.CRASH):
            return errors[-1]
        return None

    @property
    def warnings(self) -> set[str]:
        return set(WARNING.findall(self.row.log))

    def stops_at_the_last_step(self, plan: Plan) -> bool:
        """Whether its traceback has the script's last statement, other than one that prints."""
        numbers = re.findall(rf'{re.escape(plan.script_file.name)}", line (\d+)', self.row.log)
        written = read_script(read_text(plan.script_file))
        for node in reversed(written.tree.body if written else []):
            if not re.fullmatch(r"(print|sys\.displayhook)\([^()]*\)", ast.unparse(node)):
                return any(int(number) >= node.lineno for number in numbers)
        return False


@dataclass(frozen=True)
class Comparison:
    """The script on the reporter's stack and on today's."""

    old: Run
    new: Run
    #: The report's symptom, or the one that these runs found in it.
    symptom: Symptom | None

    @property
    def seen(self) -> tuple[Seen, Seen]:
        return self.old.seen, self.new.seen

    def outputs(self, plan: Plan) -> Outputs:
        versions = [*self.old.trial.packages.values(), *self.new.trial.packages.values()]
        return Outputs(replace(plan.report, script=plan.script), versions)


def compare(trials: Sequence[Trial], plan: Plan, header: Header) -> Comparison:
    old, new = (_observe(trial, plan, header, plan.symptom) for trial in trials)
    comparison = Comparison(old, new, plan.symptom)
    if Seen.BUG in comparison.seen or (plan.is_marked and not plan.symptom):
        return comparison
    if old.seen != Seen.PASSES:
        symptom = _reported_failure(old, plan)
        if symptom is None:
            return comparison
        header = replace(header, bug_output=None)
        old, new = (_observe(trial, plan, header, symptom) for trial in trials)
        return Comparison(old, new, symptom)
    if plan.symptom and plan.symptom.certain:
        # What it printed before the reported error proves nothing.
        return comparison
    return _by_output(comparison, plan) or _by_missing_error(comparison, plan) or comparison


def _reported_failure(run: Run, plan: Plan) -> Symptom | None:
    """This run's exception, if its message or else its name is anywhere in the report."""
    seen, error = " ".join(plan.report.seen.split()), run.error
    if error is None:
        return None
    is_quoted = " " in error.message and " ".join(error.message.split()) in seen
    if not _INCOMPLETE.fullmatch(error.kind):
        is_quoted = is_quoted or bool(re.search(error.pattern, seen))
        # A guessed version or a guessed name is apt to fail in the script's own line.
        is_genuine = "site-packages" in run.row.log or plan.stack.is_sure
        is_named = bool(re.search(rf"\b{error.kind}\b", seen)) and not plan.symptom
        is_quoted = is_quoted or (is_named and is_genuine)
    return Symptom(str(error), error.pattern) if is_quoted else None


def _by_output(comparison: Comparison, plan: Plan) -> Comparison | None:
    """The bug as a wrong value: something that the script prints, and the report shows."""
    old, new = comparison.old, comparison.new
    today = new.row.log if new.seen == Seen.PASSES else old.row.log
    finding = comparison.outputs(plan).find(old.row.log, today, sure=plan.stack.is_sure)
    if finding is None:
        return None
    text = finding.wrong.text[:300]
    old = replace(old, seen=Seen.BUG, cause=f"it prints {text or 'less'}")
    if new.seen == Seen.PASSES:
        new = replace(new, cause=f"it prints {finding.today.text[:300] or 'less'}")
        if finding.today != finding.wrong:
            new = replace(new, seen=Seen.PASSES if finding.mended else Seen.UNCLEAR)
        elif "warn" in plan.report.text.lower() and old.warnings != new.warnings:
            new = replace(new, seen=Seen.UNCLEAR, cause="it prints the same, but warns otherwise")
        else:
            new = replace(new, seen=Seen.BUG)
    return Comparison(old, new, Symptom(text, finding.wrong.pattern))


def _by_missing_error(comparison: Comparison, plan: Plan) -> Comparison | None:
    """The bug as an exception that should come, and does not."""
    old, new, script = comparison.old, comparison.new, plan.script
    if not plan.report.asks_for_an_error or plan.symptom:
        return None
    if script.catches or script.judges_itself or script.unused or script.output or script.assumed:
        return None
    symptom = Symptom("no exception, where the report asks for one")
    found = Comparison(replace(old, seen=Seen.BUG, cause="it raises nothing"), new, symptom)
    if new.seen != Seen.PASSES:
        return found if is_the_wanted_error(found, plan) else None
    # A right value or a warning may have settled it as well as an exception would.
    changed = comparison.outputs(plan).changes(old.row.log, new.row.log)
    if changed or old.warnings != new.warnings or not plan.stack.is_sure:
        return None
    return replace(found, new=replace(new, seen=Seen.BUG, cause="it raises nothing"))


def is_the_wanted_error(comparison: Comparison, plan: Plan) -> bool:
    """Whether the step that went wrong raises today, as the report would have it."""
    old, new = comparison.old, comparison.new
    # An exception is the answer to bad input that crashed the interpreter.
    is_bad_input = old.row.outcome == Outcome.CRASH and prose.INVALID.search(plan.report.seen)
    accepts = is_bad_input or plan.report.asks_for_an_error
    if new.error is None or _OUTDATED.search(str(new.error)) or not accepts:
        return False
    # One exception for another is a fix only if the report asks for one of that kind.
    if old.error and (old.error.kind == new.error.kind or new.error.kind not in plan.report.wanted):
        return False
    return new.stops_at_the_last_step(plan)


def _observe(trial: Trial, plan: Plan, header: Header, symptom: Symptom | None) -> Run:
    trial.require_no_fault()
    require_steady(trial.failures)
    # A reporter's stack need not satisfy `pip check`.
    broken = [row for row in trial.rows if not row.case and row.stage != "pip-check"]
    rows = [row for row in broken if row.outcome != Outcome.PASS]
    row = [*rows, *trial.by_subject.values()][0]
    run = Run(trial, row, Seen.UNCLEAR, row.cause or "it passes")
    if row.outcome == Outcome.BLOCKED and row.log.strip():
        run = replace(run, cause=str(run.error or last_line(row.log)))
    if row.outcome not in (Outcome.PASS, Outcome.BLOCKED) and row not in trial.failures:
        return replace(run, seen=Seen.UNRUN)
    if symptom and symptom.pattern and "Warning" not in symptom.text:
        # A setting of the reporter's, such as `-W error`, may have made an error of a warning.
        pattern = re.compile(symptom.pattern, re.MULTILINE)
        if pattern.search(row.log) and not pattern.search(WARNING.sub("", row.log)):
            return Run(trial, row, Seen.OTHER, "the reported error is only a warning here")
    if _shows(row, header, symptom):
        return Run(trial, row, Seen.BUG, run.cause if row.cause else last_line(row.log))
    if row.outcome == Outcome.PASS:
        return replace(run, seen=Seen.PASSES)
    if row.case is None and "ModuleNotFoundError" in str(run.error):
        # The stack was rebuilt wrongly, and the script never started.
        return replace(run, seen=Seen.UNRUN)
    if symptom or plan.is_marked or row.outcome == Outcome.TIMEOUT:
        return replace(run, seen=Seen.OTHER)
    # A script that catches may exit 0 on the bug, and 1 where all is well.
    judges = plan.script.judges_itself and (header.ok_exit_codes or not plan.script.catches)
    is_own = not run.error or run.error.kind in ("AssertionError", *plan.script.calls)
    if row.case and row.outcome == Outcome.FAIL and judges and is_own:
        return replace(run, seen=Seen.BUG)
    return run


def _shows(row: Row, header: Header, symptom: Symptom | None) -> bool:
    is_marked = header.bug_output or header.bug_exit_codes
    if row.route == "script" and row.outcome == Outcome.FAIL and is_marked:
        # The runner has matched the header, against all of the output and not only what it kept.
        return True
    if row.case and header.bug_exit_codes:
        return False
    if symptom and symptom.hangs:
        return row.outcome == Outcome.TIMEOUT
    if symptom and symptom.signals:
        return row.outcome == Outcome.CRASH and bool(re.search(symptom.signals, row.cause or ""))
    # The import that broke, or the last words before a crash, may be what was reported.
    pattern = header.bug_output or (symptom.pattern if symptom else "")
    return bool(pattern and re.search(pattern, row.log, re.MULTILINE))


def judge(trials: Trials, plan: Plan) -> Answer:
    cells, header = trials.runner.resolver.cells(), trials.checks[0].case.header
    if len(cells) > 2 or len(trials.checks) != 1:
        raise InputError(f"{plan.matrix} is no longer one script on two stacks; use `run -m`")
    plan = replace(plan, is_marked=bool(header.bug_output or header.bug_exit_codes))
    # One after the other, since a bug may depend on the machine's load.
    old = _run(trials, plan, cells[0], plan.stack.reported)
    new = _run(trials, plan, cells[-1], plan.stack.today)
    runs = compare([old, new], plan, header)
    guess = plan.stack.second_guess
    is_unedited = all(old.cell.axes.get(name) == "auto" for name in guess)
    if runs.seen == (Seen.PASSES, Seen.PASSES) and guess and is_unedited:
        # Many people have not yet taken the newest release when they report.
        (earlier,) = trials.run_all([Cell.of({**old.cell.axes, **guess})])
        again = compare([earlier, new], plan, header)
        if again.old.seen == Seen.BUG:
            old, runs = earlier, again
            plan.stack.reported.update(guess)
            plan.stack.guessed.update(dict.fromkeys(guess, "not stated, and a later one passes"))
    if Seen.BUG in runs.seen and Seen.PASSES in runs.seen:
        # A difference must show again in new processes. sympy asks its questions in random order.
        draws = plan.script.is_random or "sympy" in plan.script.modules
        (old,) = trials.run_all([old.cell], anew=True)
        for _ in range(_DRAWS if draws and runs.new.row.seconds < _QUICK_SECONDS else 1):
            again = compare([old, *trials.run_all([new.cell], anew=True)], plan, header)
            if again.seen != runs.seen:
                gap = f"The bug shows only in some runs: make it steady in {plan.script_file}."
                return no_verdict(_answer(runs, plan), [gap])
    if Seen.BUG in runs.seen:
        _keep_what_was_found(plan, runs)
    return _answer(runs, plan)


def _run(trials: Trials, plan: Plan, cell: Cell, axes: dict[str, str]) -> Trial:
    """With an earlier onnx, which goes into `axes`, while ONNX Runtime refuses the model."""
    (trial,) = trials.run_all([cell])
    is_free = cell.axes.get("onnx") in ("auto", "latest") and not _TOO_NEW.search(plan.report.text)
    for version in plan.stack.earlier_onnx if is_free else []:
        is_refused = any(_TOO_NEW.search(row.log) for row in trial.rows)
        if is_refused and Version(version) < Version(trial.packages["onnx"]):
            axes["onnx"] = version
            (trial,) = trials.run_all([Cell.of({**cell.axes, "onnx": version})])
    return trial


def no_verdict(answer: Answer, gaps: list[str]) -> Answer:
    fields = {**answer.fields, "verdict": None, "missing": gaps}
    return Answer(fields, answer.lines, " ".join(["No verdict.", *gaps]), 2)


def _keep_what_was_found(plan: Plan, runs: Comparison) -> None:
    """Write the symptom and the stacks down, so that `run` and `bisect` see the bug too."""
    header = dict(plan.header)
    if runs.symptom and runs.symptom.pattern:
        pattern = re.compile(runs.symptom.pattern, re.MULTILINE)
        both = (runs.old, runs.new)
        if all(bool(pattern.search(run.row.log)) == (run.seen == Seen.BUG) for run in both):
            header["bug-output"] = pattern.pattern
    write_files(replace(plan, header=header))


def _answer(runs: Comparison, plan: Plan) -> Answer:
    verdict, sentences = _conclude(runs, plan)
    lines, results = list(plan.notes), {}
    for title, run in (("reported", runs.old), ("today", runs.new)):
        cause = "" if run.seen == Seen.PASSES else f": {run.cause}"
        lines.append(f"{title:8}  {run.seen:7}  {stack_text(run.trial)}{cause}")
        if verdict is None and run.row.case:
            for line in run.row.log.splitlines()[-6:]:
                lines.append(f"    {line[:200]}")
        results[title] = {
            "cell": run.trial.cell.id,
            "seen": run.seen,
            "cause": run.cause,
            "packages": run.trial.packages,
        }
    fields = {**preview(plan).fields, "ran": True, "verdict": verdict, "results": results}
    fields["symptom"] = runs.symptom.text if runs.symptom else None
    if verdict is None:
        return no_verdict(Answer(fields, lines, ""), sentences)
    if plan.stack.guessed:
        sentences.append(f"Guessed: {listed(plan.stack.guessed)}.".replace("as-of", "the date"))
    return Answer(fields, lines, " ".join(sentences))


def _conclude(runs: Comparison, plan: Plan) -> tuple[str | None, list[str]]:
    """The verdict and its sentence, or None and what it takes to get one."""
    old, new = runs.old, runs.new
    then, now = stack_text(old.trial), stack_text(new.trial)
    if plan.maker:
        written = ", ".join(f"{name} {plan.maker.reported[name]}" for name in plan.maker.imported)
        then += f", on a file written with {written}"
    if old.seen == Seen.BUG:
        verdict, sentence = _once_shown(runs, plan, then, now)
        return verdict, [sentence]
    if new.seen == Seen.BUG and (runs.symptom or plan.is_marked):
        sentence = f"It reproduces with {now} ({new.cause}), but not with {then} ({old.cause})."
        return REPRODUCES, [sentence]
    gaps = _gaps(old, plan)
    if gaps:
        return None, gaps
    today = f" and with {now}." if new.seen == Seen.PASSES else f". With {now}: {new.cause}."
    return CANNOT_REPRODUCE, [f"Cannot reproduce: the script passes with {then}{today}"]


def _once_shown(runs: Comparison, plan: Plan, then: str, now: str) -> tuple[str | None, str]:
    """Where the bug shows on the reporter's stack, today's decides."""
    new, shown = runs.new, f"reproduces with {then} ({runs.old.cause})"
    for name, newest in plan.stack.imported.items():
        # A bug in a release candidate is not fixed by the release before it.
        had = Version(runs.old.trial.packages.get(name, newest)).public
        if new.seen != Seen.BUG and Version(had) > Version(newest):
            return REPRODUCES, f"It {shown}, which is newer than today's {now}."
    doubt = _doubt(runs, plan)
    if new.seen == Seen.PASSES and not doubt:
        instead = f" ({new.cause})" if new.cause.startswith("it prints") else ""
        return FIXED, f"Fixed since: it {shown}, and passes with {now}{instead}."
    if new.seen not in (Seen.BUG, Seen.UNRUN) and is_the_wanted_error(runs, plan):
        return FIXED, f"Fixed since: it {shown}. With {now} it raises instead: {new.error}."
    if doubt:
        return None, f"It {shown}. With {now} {doubt} {plan.script_file}."
    if new.seen == Seen.BUG:
        cause = new.cause.rstrip(".")
        return REPRODUCES, f"It reproduces with {then}, and still with {now}: {cause}."
    how = "could not be run" if new.seen == Seen.UNRUN else "ends in another way"
    return REPRODUCES, f"It {shown}. With {now} it {how}: {new.cause}."


def _doubt(runs: Comparison, plan: Plan) -> str | None:
    """Why today's run may or may not show a fix, and what to do in the script's file."""
    old, new = runs.old, runs.new
    if new.seen == Seen.UNRUN:
        return None
    is_reworded = old.error and new.error and old.error.pattern != new.error.pattern
    if new.error and (new.seen != Seen.BUG or is_reworded):
        return (
            f"it raises {new.error} instead, which may be the fix or may only come first: "
            "if it is the right answer, catch it in"
        )
    if new.seen == Seen.UNCLEAR and new.row.outcome == Outcome.PASS:
        return f"{new.cause}, and the report does not say whether that is right: add an assert to"
    if new.warnings and runs.symptom and "Warning" in runs.symptom.text and new.seen != Seen.BUG:
        return "it still warns: if that is right, give --bug-output for"
    # The quoted error may only be reworded, or be a proper one that is shown for comparison.
    if plan.script.catches and plan.symptom and not plan.symptom.signals:
        before, after = (run.row.log.partition("Traceback") for run in (old, new))
        differs = before[1] != after[1] or runs.outputs(plan).changes(before[0], after[0])
        if differs and (new.seen == Seen.BUG or re.search(r"(?i)error|exception|fail", after[0])):
            return "it catches an exception too: leave only the wrong step in"
    if new.error and plan.report.asks_for_an_error and not new.stops_at_the_last_step(plan):
        return "it stops there too, but the report asks for an error: leave only the wrong step in"
    if plan.report.has_rivals and new.seen == Seen.BUG and not (plan.symptom or new.error):
        return "it prints the same, perhaps for comparison: give --script N to confirm or replace"
    return None


def _gaps(run: Run, plan: Plan) -> list[str]:
    """What stands between a run that did not show the bug and "cannot reproduce".

    That verdict closes a report, so it needs all three: the reporter's script ran to its end, on
    their stack, and the symptom could have shown.
    """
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
