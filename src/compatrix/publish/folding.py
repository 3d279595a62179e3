"""Keeping a table short without hiding a failure."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from compatrix.model.keys import case_of
from compatrix.model.outcome import Outcome
from compatrix.model.words import counted
from compatrix.publish.grid import Grid, Line
from compatrix.publish.words import is_failure, some

#: A case with more lines of items than this shows only those that fail.
_MAX_ITEMS = 20
_MAX_GROUPS = 20
_IDLE = {str(Outcome.BLOCKED), str(Outcome.NOT_RUN), ""}


def fold(grid: Grid, limit: int) -> tuple[list[Line], list[str]]:
    """About `limit` lines, and sentences on what is left out. If some are, failures come first."""
    install, shown, idle = [], [], []
    for line in grid.lines():
        if grid.failures_only and not _fails(line):
            continue
        if not line.label:
            install.append(line)
        elif set(line.words) <= _IDLE and (all(line.words) or _is_item(line)):
            idle.append(line)
        else:
            shown.append(line)
    remarks = []
    if idle:
        remarks.append(_idle_remark(idle))
    folded = _fold_items(shown)
    if len(folded) > limit:
        folded = _failures_first(shown, limit // 2, remarks)
    return [*install, *folded], remarks


def _fails(line: Line) -> bool:
    return any(is_failure(word) for word in line.words)


def _is_item(line: Line) -> bool:
    return case_of(line.label) == line.case != line.label


def _urgency(line: Line) -> int:
    """Unexpected failures, then known ones, then the rest."""
    failures = [word for word in line.words if is_failure(word)]
    if not failures:
        return 2
    return 1 if all(word.endswith("*") for word in failures) else 0


def _idle_remark(lines: Sequence[Line]) -> str:
    words = sorted({word for line in lines for word in line.words if word})
    names: dict[str, None] = {}
    items = Counter(line.case for line in lines if _is_item(line))
    for line in lines:
        if _is_item(line):
            names[f"{counted(items[line.case], 'check')} of {line.case}"] = None
        elif line.maker:
            names[f"{line.label} ({line.route}, {line.maker})"] = None
        else:
            names[f"{line.label} ({line.route})"] = None
    has_gaps = any("" in line.words for line in lines)
    where = "Wherever they were found" if has_gaps else "In every cell"
    return f"{where} {' or '.join(words)}: {some(names)}."


def _fold_items(lines: Sequence[Line]) -> list[Line]:
    """Of a case with many items, those that fare alike and do not fail take one line."""
    cases: dict[str, list[Line]] = defaultdict(list)
    for line in lines:
        cases[line.case].append(line)
    folded = []
    for case, own in cases.items():
        items = [line for line in own if _is_item(line)]
        if len(items) <= _MAX_ITEMS:
            folded += own
            continue
        alike: Counter[Line] = Counter()
        for line in own:
            if _fails(line) or not _is_item(line):
                folded.append(line)
            else:
                alike[line._replace(label="")] += 1
        for line, count in alike.most_common():
            folded.append(line._replace(label=f"{case}: {counted(count, 'item')}"))
    return folded


def _failures_first(lines: Sequence[Line], most: int, remarks: list[str]) -> list[Line]:
    """The first failures by name, then one line for all other checks that fare alike."""
    named: list[Line] = []
    alike: Counter[tuple[str, tuple[str, ...]]] = Counter()
    for line in sorted(lines, key=_urgency):
        if len(named) < most and _fails(line):
            named.append(line)
        else:
            alike[line.maker, line.words] += 1
    groups = list(alike.items())
    for (maker, words), count in groups[:_MAX_GROUPS]:
        named.append(Line("the others", "", f"{count:,} alike", maker, words))
    hidden = sum(count for _, count in groups[_MAX_GROUPS:])
    if hidden:
        remarks.append(f"{counted(hidden, 'more line')} did not fit; narrow with --case or --only.")
    return named
