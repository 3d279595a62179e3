"""The newest stack on which everything passes."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from compatrix.answers.answer import Answer, counted, listed
from compatrix.answers.lockfiles import render
from compatrix.answers.releases import releases_in, with_values
from compatrix.answers.trials import Trial, Trials, name_of, require_same, require_steady
from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.names import requirement_name
from compatrix.results.summary import version_order
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Refused
from compatrix.system import machine

_SOLVES_FOR_EACH_RUN = 10


def pick(
    trials: Trials, cells: Sequence[Cell], required: Sequence[Requirement], form: str, limit: int
) -> Answer:
    """Among `cells`; or, if there is one, by stepping back from the solver's choice."""
    trials = trials.of(trials.matrix, _sharing_needs(trials.checks, cells[0]))
    names = [*cells[0].pins, *(r.name for r in required)]
    names += map(requirement_name, (*trials.matrix.packages, *trials.needs(cells[0])))
    names = [name for name in dict.fromkeys(names) if name != "python"]
    refusals: list[str] = []

    def solved(cell: Cell) -> Lock | None:
        try:
            lock = trials.runner.locks(cell).extended(trials.needs(cell))
        except Refused as refused:
            refusals.append(refused.cause)
            return None
        versions = {**lock.versions, "python": cell.axes["python"]}
        fits = all(r.specifier.contains(versions.get(r.name, "0"), True) for r in required)
        return lock if fits else None

    candidates: Iterator[tuple[Cell, Lock | None]]
    if len(cells) > 1:
        pairs = [(cell, lock) for cell in cells if (lock := solved(cell))]
        candidates = iter(sorted(pairs, key=lambda pair: _age(pair[1], names), reverse=True))
    else:
        older = _stepping_back(trials, cells[0], solved(cells[0]), names, required)
        every = itertools.islice(itertools.chain(cells, older), limit * _SOLVES_FOR_EACH_RUN)
        candidates = ((cell, solved(cell)) for cell in every)
    rejected: dict[str, dict[str, str]] = {}
    for cell, lock in candidates:
        if lock is None or lock.id in rejected:
            continue
        trial = trials.run(cell)
        if not _passes(trial):
            rejected[lock.id] = {"cell": cell.id, "stack": _text(lock, names), "cause": trial.why()}
            if len(rejected) == limit and len(cells) == 1:
                break
            continue
        again = trials.run_all([cell], anew=True)[0]
        require_same("good", "good" if _passes(again) else "bad", trial, again)
        return _picked(trials, again, lock, names, form, list(rejected.values()))
    if not rejected:
        reason = f"no stack can be installed: {refusals[0]}" if refusals else ""
        raise InputError(reason or "--require: no cell has these versions")
    sentence = f"None of the {counted(len(rejected), 'stack')} tried passes everything"
    sentence += "; raise --limit to go further back." if len(rejected) == limit else "."
    fields = {"cell": None, "packages": None, "rejected": list(rejected.values())}
    return Answer(fields, _rejections(list(rejected.values())), sentence, 1)


def _sharing_needs(checks: Sequence[Check], cell: Cell) -> list[Check]:
    """Every check runs in the one environment that will be written out."""
    runnable = [c for c in checks if c.options.get("device") != "cuda" or machine.gpu()]
    needs = tuple(sorted({need for check in runnable for need in check.needs(cell.pins)}))
    return [replace(check, case=replace(check.case, needs=needs)) for check in checks]


def _age(lock: Lock, names: Sequence[str]) -> list[list[tuple[int, str]]]:
    """The axis that is written first counts most."""
    return [
        version_order(text) for text in (*(lock.versions.get(n, "") for n in names), lock.python)
    ]


def _stepping_back(
    trials: Trials,
    cell: Cell,
    newest: Lock | None,
    names: Sequence[str],
    required: Sequence[Requirement],
) -> Iterator[Cell]:
    """Cells in order of how many releases they are behind, over all free packages together."""
    stated = [*required, *map(Requirement, (*trials.matrix.packages, *trials.needs(cell)))]
    columns = {}
    for name in names if newest else ():
        if newest and cell.axes.get(name, "auto") == "auto" and name in newest.by_name:
            specifier = SpecifierSet(f"<={newest.versions[name].partition('+')[0]}")
            for requirement in (one for one in stated if one.name == name):
                specifier &= requirement.specifier
            if not newest.by_name[name].url:
                columns[name] = releases_in(trials.runner, cell, name, str(specifier))[::-1]
    columns = {name: values for name, values in columns.items() if values}
    for behind in range(1, sum(len(values) - 1 for values in columns.values()) + 1):
        for back in itertools.combinations_with_replacement(reversed(columns), behind):
            if all(back.count(name) < len(values) for name, values in columns.items()):
                # A package that is not held back stays free, so that the solver can fit it.
                yield with_values(cell, {name: columns[name][back.count(name)] for name in back})


def _passes(trial: Trial) -> bool:
    trial.require_no_fault()
    require_steady(trial.failures)
    # A missing GPU or a skipped test is no reason to prefer an older stack.
    rows = [row for row in trial.rows if row.outcome != "not-run" or not row.case]
    return all(row.outcome == "pass" for row in rows) and bool(trial.passed or not trial.by_subject)


def _text(lock: Lock, names: Sequence[str]) -> str:
    named = [f"{name} {lock.versions[name]}" for name in names if name in lock.versions]
    return ", ".join([*named, f"Python {lock.python}"])


def _rejections(rejected: Sequence[dict[str, str]]) -> list[str]:
    return [f"Not {one['stack']}: {one['cause']}" for one in rejected]


def _picked(
    trials: Trials,
    trial: Trial,
    lock: Lock,
    names: Sequence[str],
    form: str,
    rejected: Sequence[dict[str, str]],
) -> Answer:
    unrun = [name_of(row) for row in trial.rows if row.outcome != "pass"]
    lines = _rejections(rejected)
    lines.append(f"Ran {counted(len(rejected) + 1, 'stack')}; confirmed the last anew.")
    passes = f"passes {counted(len(trial.passed), 'check')}" if trial.passed else "imports"
    sentence = f"The newest stack that {passes} on {lock.platform} is {_text(lock, names)}."
    sentence += f" Not run here: {listed(unrun, 4)}." if unrun else ""
    fields = {
        "cell": trial.cell.id,
        "axes": dict(trial.cell.axes),
        "packages": lock.versions,
        "format": form,
        "text": render(form, lock, trials.matrix),
        "not_run": unrun,
        "rejected": rejected,
    }
    return Answer(fields, lines, sentence)
