"""What did not pass, by cause: one broken import is one finding, not forty."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from compatrix.model.causes import cause_signature
from compatrix.model.keys import ENV
from compatrix.model.outcome import OUTCOMES, Outcome
from compatrix.model.row import Row
from compatrix.publish.words import some, word
from compatrix.results import summary

# A row that one of these blocked is the only sign of its trouble.
_OTHER_ENVIRONMENTS = ("baseline", "maker")


@dataclass(slots=True)
class Finding:
    word: str
    cause: str
    #: For each case with its options, its routes.
    routes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    cells: set[str] = field(default_factory=set)
    makers: tuple[str, ...] = ()

    @property
    def checks(self) -> str:
        texts = []
        for label, routes in self.routes.items():
            if ENV in routes or len(routes) > 4:
                texts.append(label)
            else:
                texts.append(f"{label} ({', '.join(routes)})")
        if self.makers:
            return f"{some(texts)}, made with {some(self.makers, ' or ')}"
        return some(texts)


class Findings:
    def __init__(self) -> None:
        self._found: dict[tuple[bool, int, str, str, str], Finding] = {}

    def add(self, rows: Sequence[Row]) -> None:
        """The rows of one cell. What only follows from another row's trouble is left out."""
        troubled = [row for row in rows if row.outcome != Outcome.PASS]
        env_causes = {row.cause for row in troubled if row.route == ENV and row.cause}
        for row in troubled:
            if row.blocked_by and row.blocked_by not in _OTHER_ENVIRONMENTS:
                continue
            if row.route == ENV or row.cause not in env_causes:
                self._add(row)

    def _add(self, row: Row) -> None:
        cause = cause_signature(row.cause), summary.telling_case(row)
        key = (row.known, OUTCOMES.index(row.outcome), word(row), *cause)
        if key not in self._found:
            self._found[key] = Finding(word(row), row.cause or "")
        finding = self._found[key]
        label = row.label or "install"
        routes = finding.routes.get(label, ())
        if row.route not in routes:
            finding.routes[label] = (*routes, row.route)
        if row.made_with and row.maker not in finding.makers:
            finding.makers = (*finding.makers, row.maker)
        finding.cells.add(row.cell)

    def sorted(self) -> list[Finding]:
        """Unexpected failures come first."""
        return [self._found[key] for key in sorted(self._found)]
