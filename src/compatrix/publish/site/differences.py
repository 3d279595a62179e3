"""What the page looks up when it compares two versions, from the table of outcome pairs."""

from compatrix.model.outcome import OUTCOMES, Outcome
from compatrix.model.pairs import Meaning, is_verdict, meaning

_SECTIONS = {
    Meaning.REGRESSION: "breaks",
    Meaning.FIX: "fixed",
    Meaning.FLAKY: "flaky",
    Meaning.CHANGED: "otherwise",
    Meaning.NEW: "new",
    Meaning.LOST: "lost",
}


def differences() -> dict[str, dict[str, list[str | None]]]:
    """By the outcome before and after, its section with the same cause and with another.

    An outcome that is missing says nothing of its versions, and is not compared.
    """
    verdicts = list(filter(is_verdict, OUTCOMES))
    table: dict[str, dict[str, list[str | None]]] = {}
    for before in verdicts:
        table[before] = {}
        for after in verdicts:
            table[before][after] = [_section(before, after, same) for same in (True, False)]
    return table


def _section(before: Outcome, after: Outcome, same_cause: bool) -> str | None:
    found = meaning(before, after, same_cause=same_cause)
    # Results that change with no error have sections of their own.
    if found is Meaning.REGRESSION and after == Outcome.MISMATCH:
        return "silent"
    if found is Meaning.FIX and before == Outcome.MISMATCH:
        return "corrected"
    return _SECTIONS.get(found)
