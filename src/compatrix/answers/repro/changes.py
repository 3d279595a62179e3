"""What differs between a script's output on two stacks, and whether it is more than its form."""

import difflib
import math
import re
from dataclasses import dataclass

from compatrix.answers.repro import formulas
from compatrix.answers.repro.lines import NUMBER, Line, differ_in_last_digits, is_number

_TYPE = r"(?:u?int|float|complex)\d+|bool|object"
_DATUM = re.compile(rf"{NUMBER}|-?inf|nan|True|False|None|NaT|{_TYPE}")
_STRING = re.compile(r"""b?("[^"]*"|'[^']*')""")
_FIELD = re.compile(r"^\w+(?=: )")
_RESULT = re.compile(r"\w+Result\(")
_FORMULA = re.compile(r"[\w)] ?(\*|/| [-+] ) ?[A-Za-z(]|[A-Za-z)](\*|/| [-+] )|[─⋅√]")


@dataclass(frozen=True)
class Change:
    old: Line
    #: What today's stack prints in its place.
    new: Line | None

    @property
    def keeps_the_numbers(self) -> bool:
        """As when a result is laid out in another way, or rounded in another."""
        if self.new is None or _types_differ(self.old, self.new):
            return False
        if formulas.are_equal(self.old.bare, self.new.bare):
            return True
        return _has_the_numbers(self.old, self.new) and not self.is_another_value

    @property
    def is_another_value(self) -> bool:
        """Other words, another order or other rounding may be the same bug in another form."""
        old, new = self.old, self.new
        if new is None or {"nan", "zoo"} & (set(new.tokens) - set(old.tokens)):
            return False
        if _FIELD.findall(old.text) != _FIELD.findall(new.text):
            return False
        if _types_differ(old, new):
            return True
        if sorted(old.tokens) == sorted(new.tokens) or formulas.are_equal(old.bare, new.bare):
            return False
        if len(old.tokens) == len(new.tokens):
            pairs = [pair for pair in zip(old.tokens, new.tokens, strict=True) if len({*pair}) > 1]
            if all(_DATUM.fullmatch(one) and _DATUM.fullmatch(other) for one, other in pairs):
                return not all(_is_rounding(one, other) for one, other in pairs)
        if formulas.is_constant(old.bare) and formulas.is_constant(new.bare):
            return not formulas.are_equal(old.bare, new.bare, tolerance=1e-3)
        if set(old.tokens).isdisjoint(new.tokens):
            # Nothing of the wrong value is left.
            return True
        if {*_words(old), *_words(new)} <= {"+", "j"} and "j" in old.tokens + new.tokens:
            return not _has_the_numbers(old, new)
        if _FORMULA.search(old.bare) or _FORMULA.search(new.bare):
            return False
        # Between the same words, there are other strings or more or fewer numbers.
        return _words(old) == _words(new)


def find_changes(old: list[Line], new: list[Line], *, exactly: bool) -> list[Change]:
    """Each old line that is gone, with the one in its place."""
    if len(old) == len(new):
        changes = list(map(Change, old, new))
    else:
        changes = []
        matcher = difflib.SequenceMatcher(None, [a.key for a in old], [b.key for b in new])
        for _, start, end, new_start, new_end in matcher.get_opcodes():
            changes += _paired(old[start:end], new[new_start:new_end])
    return [change for change in changes if not _is_unchanged(change, exactly=exactly)]


def _paired(old: list[Line], new: list[Line]) -> list[Change]:
    if len(old) == len(new):
        return list(map(Change, old, new))
    before, after = _first_record(old), _first_record(new)
    if 0 < len(before) < len(old) and 0 < len(after) < len(new):
        first = Change(_joined(before), _joined(after))
        if _words(first.old) and _words(first.old) == _words(_joined(after)):
            return [first, *_paired(old[len(before) :], new[len(after) :])]
    # The layout has changed, so the value of an old line may be in any of the new ones.
    whole = _joined(new) if new else None
    if len(old) > 1 and whole:
        together = Change(_joined(old), whole)
        if not together.is_another_value:
            return [together]
    return [Change(line, whole) for line in old]


def _first_record(lines: list[Line]) -> list[Line]:
    """The lines of a labelled array, up to its closing bracket."""
    depth = 0
    for count, line in enumerate(lines, 1):
        depth += line.text.count("[") - line.text.count("]")
        if depth <= 0:
            return lines[:count] if "]" in line.text else []
    return []


def _joined(lines: list[Line]) -> Line:
    return Line(" ".join(line.text for line in lines))


def _is_unchanged(change: Change, *, exactly: bool) -> bool:
    old, new = change.old, change.new
    if new is None or _types_differ(old, new):
        return False
    if _RESULT.match(old.text) and _RESULT.match(new.text):
        # scipy renames the classes of its results, and adds fields to them.
        old, new = (Line(_RESULT.sub("", line.text)) for line in (old, new))
        if new.tokens[: len(old.tokens)] == old.tokens:
            return True
    if len(old.tokens) != len(new.tokens):
        return False
    # A bug may be in a result's shape, or in its being an array.
    for mark in ("[", "array("):
        if old.text.count(mark) != new.text.count(mark):
            return False
    for one, other in zip(old.tokens, new.tokens, strict=True):
        if one != other and (exactly or not differ_in_last_digits(one, other)):
            return False
    return True


def _types_differ(old: Line, new: Line) -> bool:
    """numpy 1 shows a scalar without its type, and every release an array of the usual type."""
    before, after = (re.findall(rf"\b(?:{_TYPE})\b", line.text) for line in (old, new))
    are_arrays = "array(" in old.text and "array(" in new.text
    if are_arrays and ")" in old.text and ")" in new.text:
        return before != after
    return len(before) == len(after) and before != after


def _has_the_numbers(old: Line, new: Line) -> bool:
    numbers = list(filter(is_number, old.tokens))
    kept = [any(_is_rounding(number, token) for token in new.tokens) for number in numbers]
    return bool(kept) and all(kept)


def _words(line: Line) -> list[str]:
    tokens = Line(_STRING.sub("", line.text)).tokens
    return [token for token in tokens if not _DATUM.fullmatch(token) and token != "-"]


def _is_rounding(old: str, new: str) -> bool:
    if not (is_number(old) and is_number(new)):
        return False
    if not re.search(r"[.eE]", old + new):
        return old == new
    # A residual of this size is zero, as far as doubles go.
    is_noise = 1e-20 < max(abs(float(old)), abs(float(new))) < 1e-12
    return is_noise or math.isclose(float(old), float(new), rel_tol=1e-3)
