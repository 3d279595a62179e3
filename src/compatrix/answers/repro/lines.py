"""A line of output, and whether it is the value that a reporter wrote down."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from compatrix.answers.repro import formulas

NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,4})?"
_TOKEN = re.compile(rf"{NUMBER}|-?inf\b|\w+|''|\[\]|[-+*/<>=&|~%!∞√∅≤≥≠∧∨¬]")  # noqa: RUF001
#: What `repr` puts around a value and `print` does not, or one release does and another not.
_WRAPPING = re.compile(
    r"\b(?:np|numpy)\.(?:\w+(?=\()|(True|False)_|(?=nan|inf))|\b(?:array|tensor|mpf|FiniteSet)(?=\()"
    r"|,?\s*\bdtype=(?:\w+\(.*?\)|[^\s,)]+)|\b0x[0-9a-f]{6,}"
)
_SPELLINGS = {"NaN": "nan", "NAN": "nan", "Nan": "nan", "Inf": "inf", "∞": "oo", "∅": "EmptySet"}
#: As in `total: 3`, `x = 3` and `the total 3`.
_LABELS = (re.compile(r"[^\[({]*?(?:[\w)] ?[:=]|->) *"), re.compile(r"(?:[A-Za-z_]{2,} +)+"))


@dataclass(frozen=True)
class Line:
    text: str

    @cached_property
    def bare(self) -> str:
        """Without numpy's wrapping, so `np.float64(0.5)` is `(0.5)`."""
        return _WRAPPING.sub(r"\1", self.text.replace("\N{MINUS SIGN}", "-"))

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        """Without spaces, brackets and commas, which people retype as they please."""
        text = re.sub(r"- +(?=\d)", "-", self.bare).replace("^", "**")
        return tuple(_SPELLINGS.get(token, token) for token in _TOKEN.findall(text))

    @cached_property
    def key(self) -> tuple[Decimal | str, ...]:
        """Equal for `[1. 2.]` and `array([1, 2])`."""
        return tuple(Decimal(token) if is_number(token) else token for token in self.tokens)

    @property
    def pattern(self) -> str:
        return r"^\s*" + r"\s+".join(map(re.escape, self.text.split())) + r"\s*$"

    @cached_property
    def readings(self) -> list["Line"]:
        """The line, and what follows its label."""
        labels = filter(None, (label.match(self.text) for label in _LABELS))
        return [self, *(Line(self.text[label.end() :]) for label in labels)]

    def is_written_as(self, written: "Line", *, exactly: bool = False) -> bool:
        """Whether the two are the same, up to digits that a person or a processor may change."""
        if exactly or len(self.tokens) != len(written.tokens):
            return self.key == written.key
        return all(map(_stands_for, written.tokens, self.tokens))

    def gives(self, value: "Line", *, exactly: bool = False) -> bool:
        """Whether this line shows the value, perhaps after a label or in another form."""
        for reading in self.readings:
            if reading.is_written_as(value, exactly=exactly):
                return True
            if len(value.tokens) > 1 and formulas.are_equal(reading.bare, value.bare):
                return True
        if len(value.tokens) == 1 and is_telling(value.tokens[0]):
            parts = map(Line, self.tokens)
            return any(part.is_written_as(value, exactly=exactly) for part in parts)
        return False


def shortened(text: str, limit: int = 300) -> str:
    """For quoting in a message: cut between words, unless one word takes half of it."""
    if len(text) <= limit:
        return text
    words = text[: limit + 1].rpartition(" ")[0].rstrip()
    return f"{words} …" if len(words) >= limit // 2 else f"{text[:limit]}…"


def is_number(token: str) -> bool:
    return len(token) < 400 and re.fullmatch(NUMBER, token) is not None


def digits(number: str) -> int:
    """How many significant digits it is written with, without trailing zeros."""
    return len(re.sub(r"[eE].*|\D", "", number).strip("0"))


def is_telling(token: str) -> bool:
    """Whether it would not be in both a report and an output by chance."""
    return token in ("nan", "inf", "-inf") or (is_number(token) and digits(token) >= 5)


def differ_in_last_digits(first: str, second: str) -> bool:
    """As the same sum does on two processors. 0.9999999999999999 for 1.0 may be the bug."""
    if not (is_number(first) and is_number(second)) or "." not in first:
        return False
    is_long = min(digits(first), digits(second)) >= 12
    return is_long and math.isclose(float(first), float(second), rel_tol=1e-12)


def _stands_for(written: str, printed: str) -> bool:
    if not (is_number(written) and is_number(printed)):
        return written == printed
    short, long = Decimal(written), Decimal(printed)
    if short == long or differ_in_last_digits(written, printed):
        return True
    # It was rounded, or cut off.
    last_place = Decimal(10) ** int(short.as_tuple().exponent)
    is_shorter = 3 <= digits(written) < digits(printed)
    return is_shorter and "." in written and abs(short - long) < last_place
