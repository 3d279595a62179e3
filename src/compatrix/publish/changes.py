"""What changed between two runs, as text or Markdown."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from compatrix.model.outcome import Outcome
from compatrix.publish.causes import summed_up
from compatrix.publish.table import escape
from compatrix.publish.words import some
from compatrix.results.diff import KINDS, Change
from compatrix.system.redact import printable

_MAX_FINDINGS = 30
_MAX_NAMES = 8
_MAX_SUSPECTS = 30


@dataclass(eq=False)
class Group:
    """Changes of one kind with one cause. Of their rows, only the first is kept."""

    first: Change
    count: int = 0
    causes: set[str] = field(default_factory=set)
    checks: dict[str, None] = field(default_factory=dict)
    cells: dict[str, None] = field(default_factory=dict)
    suspects: Counter[str] = field(default_factory=Counter)

    def add(self, change: Change) -> None:
        self.count += 1
        self.causes.add(change.cause or "")
        self.checks[change.row.title] = None
        cell = change.row.cell
        if change.before and change.before.cell != cell:
            cell += f" (was {change.before.cell})"
        self.cells[cell] = None
        if change.before and change.after:
            self.suspects.update(change.suspects)

    @property
    def cause(self) -> str:
        return summed_up(self.causes, decimals=Outcome.MISMATCH in self.first.outcomes)

    @property
    def moved(self) -> list[str]:
        return [text for text, _ in self.suspects.most_common()]


class Report:
    """Takes changes in any order, and keeps the first `most` groups of each kind."""

    def __init__(self, most: int = _MAX_FINDINGS) -> None:
        self._most = most
        self.counts: Counter[str] = Counter()
        #: None stands for a group that is only counted.
        self.groups: dict[str, dict[object, Group | None]] = {kind: {} for kind in KINDS}

    def add(self, change: Change) -> Group | None:
        self.counts[change.kind] += 1
        groups, key = self.groups[change.kind], change.group
        if key not in groups:
            groups[key] = Group(change) if len(groups) < self._most else None
        group = groups[key]
        if group:
            group.add(change)
        return group

    def render(self, *, markdown: bool) -> str:
        out = []
        for kind, groups in self.groups.items():
            if not groups:
                continue
            heading = f"{KINDS[kind]}: {self.counts[kind]:,}"
            out.append(f"\n### {heading}\n" if markdown else f"\n{heading}")
            for group in filter(None, groups.values()):
                out += _bullets(_lines(group)) if markdown else _indented(_lines(group))
            if len(groups) > self._most:
                out.append(f"\nand {len(groups) - self._most:,} more causes; --json has them all")
        return "\n".join(out).strip() or "No verdict changed."


def render(changes: Iterable[Change], *, markdown: bool) -> str:
    report = Report()
    for change in changes:
        report.add(change)
    return report.render(markdown=markdown)


def _lines(group: Group) -> list[str]:
    before, after = group.first.outcomes
    headline = f"{before or 'no row'} → {after or 'no row'}"
    if group.first.row.known:
        headline += " (known)"
    lines = [f"{headline}: {group.cause}" if group.cause else headline]
    lines.append(f"checks: {some(group.checks, most=_MAX_NAMES)}")
    lines.append(f"cells: {some(group.cells, most=_MAX_NAMES)}")
    if group.suspects:
        lines.append(f"moved: {some(group.moved, most=_MAX_SUSPECTS)}")
    return lines


def _bullets(lines: list[str]) -> list[str]:
    first, *rest = map(escape, lines)
    return [f"- {first}", *(f"  - {line}" for line in rest)]


def _indented(lines: list[str]) -> list[str]:
    first, *rest = (" ".join(printable(line).split()) for line in lines)
    return [f"  {first}", *(f"      {line}" for line in rest)]
