"""Looking in a report for what its script printed on two stacks."""

import difflib
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from compatrix.answers.repro.claims import CONSTANT, NUMBER, claimed_values
from compatrix.answers.repro.quotes import Quote

_TOKEN = re.compile(rf"{NUMBER}|-?inf\b|\w+|''|[-+*/<>=&|~^%!]+")
#: numpy 2 shows `np.float64(0.5)` and `np.True_` where numpy 1 showed `0.5` and `True`.
_SCALAR_TYPE = re.compile(r"\bnp\.(?:\w+(?=\()|(True|False)_)")
_WARNING = re.compile(r"(?m)^.*:\d+: \w*Warning: .*\n(  .*\n)?|^.*\[[WI]:onnxruntime.*\n")
#: What a reporter writes beside a line of output.
_REMARK = re.compile(r"(?m)(^|[ \t])(#|<-+)[ \t].*|^[-=]+> ")


@dataclass(frozen=True)
class Line:
    """A line of output. Two are equal if only spaces, brackets and commas differ."""

    tokens: tuple[str, ...]
    text: str = field(compare=False)

    @property
    def pattern(self) -> str:
        return r"^\s*" + r"\s+".join(map(re.escape, self.text.split())) + r"\s*$"

    def ends_with(self, other: "Line") -> bool:
        """People write 1.0 for a printed 1.00000."""
        ending = self.tokens[-len(other.tokens) :]
        return list(map(_value, ending)) == list(map(_value, other.tokens))


@dataclass(frozen=True)
class Finding:
    """A line that the reporter's stack prints, and the report shows as the bug."""

    wrong: Line
    #: What today's stack prints in its place.
    today: Line | None
    #: Today's line has another value, or is one that the report gives too.
    mended: bool = False


class Outputs:
    """What a report says that its script prints."""

    def __init__(self, quotes: Sequence[Quote], source: str, versions: Collection[str]) -> None:
        self._quotes = quotes
        self._seen = [quote for quote in quotes if not quote.healthy]
        self._source = source
        self._versions = versions

    def find(self, old_output: str, new_output: str | None, *, sure: bool) -> Finding | None:
        """`sure` says that the old stack is known to be the reporter's.

        Otherwise it may be a healthy one, whose output the report gives for comparison.
        """
        old = self._lines(old_output)
        if new_output is not None:
            for wrong, today in _changes(old, self._lines(new_output)):
                if not self._shows(wrong, today):
                    continue
                if today and not sure and self._shows(today, wrong):
                    return None
                return Finding(wrong, today, bool(today and self._is_mended(wrong, today)))
        pasted = self._pasted(self._seen)
        if len(pasted) > 1 and not sure:
            return None
        wrong_line = self._printed_whole(pasted, old) or self._printed_claims(old)
        if wrong_line is None:
            return None
        if new_output is not None and wrong_line not in self._lines(new_output):
            return Finding(wrong_line, None)
        return Finding(wrong_line, wrong_line)

    def is_as_expected(self, output: str) -> bool:
        """Whether the report gives a wrong output and a right one, and this is the right one."""
        lines = self._lines(output)
        wanted = self._pasted([quote for quote in self._quotes if quote.healthy])
        seen = self._pasted([quote for quote in self._seen if quote.certain])
        return lines in wanted and lines not in seen and len(lines) in map(len, seen)

    def _lines(self, output: str) -> list[Line]:
        lines = []
        for text in _REMARK.sub("", without_warnings(output)).split("\n"):
            line = _line(text)
            # A printed version differs between any two stacks.
            is_version = not set(re.findall(r"\d+\.\d+\.[\w.]+", text)).isdisjoint(self._versions)
            if line.tokens and not is_version and not text.startswith("$ "):
                lines.append(line)
        return lines

    def _pasted(self, quotes: Sequence[Quote]) -> list[list[Line]]:
        blocks = [self._lines(quote.text) for quote in quotes if quote.is_output]
        return [lines for lines in blocks if lines]

    def _claims(self) -> list[Line]:
        """The values in sentences such as "this returns 3"."""
        claims: list[Line] = []
        for quote in self._seen:
            if not quote.is_output:
                claims += map(_line, claimed_values(quote.text, is_comment=quote.is_comment))
        return [claim for claim in claims if claim.tokens]

    def _shows(self, line: Line, other: Line | None) -> bool:
        """Whether the report shows this line, or what tells it from the other, as having come."""
        if any(line in self._lines(quote.text) for quote in self._seen):
            return True
        for claim in self._claims():
            if line.ends_with(claim) and not (other and other.ends_with(claim)):
                return True
        lost = set(line.tokens) - set(other.tokens if other else ())
        for quote in self._seen:
            # A number of many digits is not there by chance.
            for number in re.findall(r"(?<![\w.])-?\d+\.\d{4,}(?:e[-+]?\d+)?", quote.text):
                if len(number.strip("-0.")) >= 4 and any(t.startswith(number) for t in lost):
                    return True
        return False

    def _is_mended(self, wrong: Line, today: Line) -> bool:
        for quote in self._quotes:
            if quote.healthy and _holds(_line(quote.text), today):
                return True
        if {"nan", "zoo"} & (set(today.tokens) - set(wrong.tokens)):
            return False
        are_numbers = all(re.fullmatch(NUMBER, token) for token in wrong.tokens + today.tokens)
        if set(wrong.tokens).isdisjoint(today.tokens) and not are_numbers:
            # Nothing of the wrong value is left.
            return True
        if len(wrong.tokens) != len(today.tokens):
            return False
        pairs = [pair for pair in zip(wrong.tokens, today.tokens, strict=True) if len({*pair}) > 1]
        # Other words, or other rounding, may be the same bug in another form.
        if not all(
            re.fullmatch(CONSTANT, old) and re.fullmatch(CONSTANT, new) for old, new in pairs
        ):
            return False
        return not all(_is_rounding(old, new) for old, new in pairs)

    def _printed_whole(self, pasted: list[list[Line]], output: list[Line]) -> Line | None:
        """The last computed line of a pasted block, all of whose lines were printed in order."""
        for block in pasted:
            remaining = iter(output)
            if all(line in remaining for line in block) and not _has_rival(block, pasted, output):
                # The script prints its own labels whether or not the bug shows.
                computed = [line for line in block if line.text not in self._source]
                if computed:
                    return output[output.index(computed[-1])]
        return None

    def _printed_claims(self, output: list[Line]) -> Line | None:
        """The line with the last value that the prose gives, if all that it gives were printed."""
        last = None
        for claim in self._claims():
            last = next((line for line in output if line.ends_with(claim)), None)
            if last is None:
                return None
        return last


def without_warnings(output: str) -> str:
    return _WARNING.sub("", output + "\n")


def _line(text: str) -> Line:
    return Line(tuple(_TOKEN.findall(_SCALAR_TYPE.sub(r"\1", text))), text.strip())


def _value(token: str) -> Decimal | str:
    return Decimal(token) if len(token) < 100 and re.fullmatch(r"-?\d+\.?\d*", token) else token


def _holds(text: Line, line: Line) -> bool:
    return f" {' '.join(line.tokens)} " in f" {' '.join(text.tokens)} "


def _has_rival(block: list[Line], pasted: list[list[Line]], output: list[Line]) -> bool:
    """Another block of the same shape was not printed, so this may be the one that is right."""
    shape = [len(line.tokens) for line in block]
    rivals = [other for other in pasted if [len(line.tokens) for line in other] == shape]
    return any(line not in output for rival in rivals for line in rival)


def _changes(old: list[Line], new: list[Line]) -> list[tuple[Line, Line | None]]:
    """Each old line that is gone, with the one in its place."""
    if len(old) == len(new):
        return [(before, after) for before, after in zip(old, new, strict=True) if before != after]
    changes: list[tuple[Line, Line | None]] = []
    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(
        None, old, new
    ).get_opcodes():
        if tag != "equal":
            changes += _paired(old[start:end], new[new_start:new_end])
    return changes


def _paired(old: list[Line], new: list[Line]) -> list[tuple[Line, Line | None]]:
    if len(old) == len(new):
        return list(zip(old, new, strict=True))
    # The layout has changed, so the value of an old line may be in any of the new ones.
    whole = _line(" ".join(line.text for line in new))
    return [(line, whole if new else None) for line in old]


def _is_rounding(old: str, new: str) -> bool:
    if not (re.fullmatch(NUMBER, old) and re.fullmatch(NUMBER, new)):
        return False
    return math.isclose(float(old), float(new), rel_tol=1e-3)
