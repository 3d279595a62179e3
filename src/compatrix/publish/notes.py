"""What a table's words leave unsaid: rows that are out of date, and passes that prove little."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from compatrix.config.by_name.names import companion, is_model_name
from compatrix.model.keys import case_of
from compatrix.model.outcome import Outcome
from compatrix.model.row import GONE, Outdated, Row
from compatrix.model.words import counted
from compatrix.publish.words import LINKS, SOLVES, some, word
from compatrix.results.staleness import REASONS

_WITNESS_ROUTE = "onnx-reference"


class Notes:
    def __init__(self) -> None:
        self._outdated: Counter[Outdated] = Counter()
        self._outdated_names: dict[Outdated, set[str]] = defaultdict(set)
        self._generated: set[str] = set()
        self._unwitnessed: set[str] = set()
        self._words: set[str] = set()

    def add(self, rows: Sequence[Row]) -> None:
        for row in rows:
            if row.out_of_date:
                self._outdated[row.out_of_date] += 1
                by_cell = row.out_of_date == Outdated.CELL_REMOVED or not row.case
                self._outdated_names[row.out_of_date].add(
                    row.cell if by_cell else case_of(row.case)
                )
                continue
            if not row.case:
                self._words.add(word(row))
            if row.inputs == "generated":
                self._generated.add(case_of(row.case))
            # With a witness, the graph was held to its expected outputs.
            is_unsupported = row.route == _WITNESS_ROUTE and row.outcome == Outcome.UNSUPPORTED
            if is_unsupported and not row.witness:
                self._unwitnessed.add(case_of(row.case))

    def texts(self) -> list[str]:
        texts = []
        if {SOLVES, LINKS} <= self._words:
            texts.append("Nothing ran in a cell that only solves and links, so it may not work.")
        if self._generated:
            cases = sorted(self._generated)
            file = _companions(cases, "inputs")
            texts.append(f"Inputs were generated for {some(cases)}. Real ones go in {file}.")
        if self._unwitnessed:
            cases = sorted(self._unwitnessed)
            file = _companions(cases, "outputs")
            texts.append(
                f"No independent witness for {some(cases)}: where {_WITNESS_ROUTE} is unsupported, "
                "ONNX Runtime was compared only with itself. "
                f"The right outputs go in expected() or {file}."
            )
        for reason, count in sorted(self._outdated.items()):
            fate = "left out" if reason in GONE else "not counted"
            names = some(sorted(self._outdated_names[reason]), most=4)
            texts.append(
                f"Out of date and {fate}: {counted(count, 'row')} of {names}; {REASONS[reason]}."
            )
        return texts


def _companions(cases: Sequence[str], what: str) -> str:
    if len(cases) == 1:
        return companion(cases[0], what)
    if any(map(is_model_name, cases)):
        return f"NAME.{what}.npz, beside the file, which `compatrix init` writes for a name"
    return companion("NAME", what)
