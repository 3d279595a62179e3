"""The words that tables and reports are made of."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from compatrix.model.keys import ENV, LINK
from compatrix.model.outcome import FAILURES, OUTCOMES, Outcome
from compatrix.model.row import Row

LEGEND = "* known failure"
OUT_OF_DATE = "out-of-date"
MAKER_FAILED = "maker-failed"
#: For an environment that was only solved, and for binaries that were only read.
SOLVES, LINKS = "solves", "links"
#: Worst first.
ORDER = (*OUTCOMES[:6], MAKER_FAILED, *OUTCOMES[6:-1], OUT_OF_DATE, SOLVES, LINKS, Outcome.PASS)


def word(row: Row) -> str:
    """What stands for a row in a table."""
    if row.out_of_date:
        return OUT_OF_DATE
    text = MAKER_FAILED if row.blocked_by == "maker" else str(row.outcome)
    if row.route == LINK and row.outcome == Outcome.PASS:
        text = LINKS
    elif row.route == ENV and row.outcome == Outcome.NOT_RUN and row.lock:
        text = SOLVES
    return f"{text}*" if row.known else text


def is_failure(text: str) -> bool:
    """Whether `--failures` shows a row with this word."""
    return text.rstrip("*") in (*FAILURES, Outcome.ERROR, MAKER_FAILED)


def only_failures(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if is_failure(word(row)))


def some(items: Collection[str], separator: str = ", ", most: int = 6) -> str:
    text = separator.join(islice(items, most))
    return f"{text} and {len(items) - most:,} more" if len(items) > most else text


def without_label(version: str) -> str:
    """The label in 2.7.1+cu126 is the business of the cuda axis."""
    return version.partition("+")[0]


def check_name(label: str, route: str, maker: str = "") -> str:
    """Tells a check from the others of its cell, for a reader and in a link."""
    name = f"{label} · {route}" if label else route
    return f"{name} · made with {maker}" if maker else name


def address(row: Row) -> list[str]:
    """What a link to a row holds."""
    return [row.cell, check_name(row.label, row.route, row.maker)]
