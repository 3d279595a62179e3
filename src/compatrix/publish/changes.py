"""What changed between two runs, as text or Markdown."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from compatrix.publish.table import escape
from compatrix.publish.words import some
from compatrix.results.diff import KINDS, Change
from compatrix.system.redact import printable

_MAX_FINDINGS = 30
_MAX_NAMES = 8
_MAX_SUSPECTS = 30


@dataclass
class _Finding:
    """Changes of one kind with one cause, without their rows."""

    headline: str
    checks: dict[str, None] = field(default_factory=dict)
    cells: dict[str, None] = field(default_factory=dict)
    suspects: Counter[str] = field(default_factory=Counter)

    def add(self, change: Change) -> None:
        self.checks[change.row.title] = None
        cell = change.row.cell
        if change.before and change.before.cell != cell:
            cell += f" (was {change.before.cell})"
        self.cells[cell] = None
        if change.before and change.after:
            self.suspects.update(change.suspects)

    def lines(self) -> list[str]:
        lines = [self.headline]
        lines.append(f"checks: {some(self.checks, most=_MAX_NAMES)}")
        lines.append(f"cells: {some(self.cells, most=_MAX_NAMES)}")
        if self.suspects:
            suspects = [text for text, _ in self.suspects.most_common()]
            lines.append(f"moved: {some(suspects, most=_MAX_SUSPECTS)}")
        return lines


class Report:
    """Takes changes in any order, and keeps only what it will print."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        # None stands for a finding that is only counted.
        self._findings: dict[str, dict[object, _Finding | None]] = {kind: {} for kind in KINDS}

    def add(self, change: Change) -> None:
        self._counts[change.kind] += 1
        findings, key = self._findings[change.kind], change.group
        if key not in findings:
            findings[key] = _Finding(_headline(change)) if len(findings) < _MAX_FINDINGS else None
        finding = findings[key]
        if finding:
            finding.add(change)

    def render(self, *, markdown: bool) -> str:
        out = []
        for kind, findings in self._findings.items():
            if not findings:
                continue
            heading = f"{KINDS[kind]}: {self._counts[kind]:,}"
            out.append(f"\n### {heading}\n" if markdown else f"\n{heading}")
            for finding in filter(None, findings.values()):
                out += _bullets(finding.lines()) if markdown else _indented(finding.lines())
            if len(findings) > _MAX_FINDINGS:
                more = len(findings) - _MAX_FINDINGS
                out.append(f"\nand {more:,} more causes; --json has them all")
        return "\n".join(out).strip() or "No verdict changed."


def render(changes: Iterable[Change], *, markdown: bool) -> str:
    report = Report()
    for change in changes:
        report.add(change)
    return report.render(markdown=markdown)


def _headline(change: Change) -> str:
    before, after = change.outcomes
    text = f"{before or 'no row'} → {after or 'no row'}"
    if change.row.known:
        text += " (known)"
    return f"{text}: {change.cause}" if change.cause else text


def _bullets(lines: list[str]) -> list[str]:
    first, *rest = map(escape, lines)
    return [f"- {first}", *(f"  - {line}" for line in rest)]


def _indented(lines: list[str]) -> list[str]:
    first, *rest = (" ".join(printable(line).split()) for line in lines)
    return [f"  {first}", *(f"      {line}" for line in rest)]
