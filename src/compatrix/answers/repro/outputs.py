"""Looking in a report for what its script printed on two stacks."""

import ast
import cmath
import difflib
import math
import operator as op
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from compatrix.answers.repro import prose
from compatrix.answers.repro.code import parse, without_comments
from compatrix.answers.repro.prose import Quote
from compatrix.answers.repro.report import Report

WARNING = re.compile(r"(?m)^.*:\d+: (\w*Warning): .*(?:\n  .*)?|^.*\[[WI]:onnxruntime.*")
#: What a reporter writes beside a line of output.
_REMARK = re.compile(r"(?m)(^|[ \t])(#|<-+)[ \t].*|^[-=]+> |^Out ?\[\d*\]: ?")
#: A command, a heading, a time, a solver's count of steps or a version: none is a result.
_NO_VALUE = re.compile(
    r"[$%] |.*[$] python|python[\d.]* \S+\.py|(CPU times|Wall time|nfev|njev|nhev|nit|jac):"
    r"|\.\.\.$|-+$|\[(GCC|Clang|MSC) |.*:$|(?i:n/a)$|.*(?<![\d.])\d\d?\.\d+\.\d(?!\d\d)"
)
_NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,4})?"
_TOKEN = re.compile(rf"{_NUMBER}|-?inf\b|\w+|''|\[\]|[-+*/<>=&|~%!∞√∅≤≥≠∧∨¬]")  # noqa: RUF001
_TYPE = re.compile(r"\b(?:(?:u?int|float|complex)\d+|bool|object)\b")
_DATUM = re.compile(rf"{_NUMBER}|-?inf|nan|True|False|None|NaT|{_TYPE.pattern}")
#: What `repr` puts around a value and `print` does not, or one release does and another not.
_WRAPPING = re.compile(
    r"\b(?:np|numpy)\.(?:\w+(?=\()|(True|False)_|(?=nan|inf|[a-z]+\d))|(?<=at )0x[0-9a-f]+"
    r"|\b(?:array|tensor|FiniteSet|\w+Result)(?=\()|,?\s*\bdtype=(?:\w+\(.*?\)|[^\s,)]+)"
)
#: pandas 3 says `str` of what was an `object`.
_SPELLINGS = {"NaN": "nan", "Inf": "inf", "∞": "oo", "∅": "EmptySet", "str": "object"}
#: As in `total: 3`, `x = 3`, `the total 3`, and `0    3` for the first row of a Series.
_LABEL = re.compile(r"0 {3,}|[^\[({]*?(?:[\w)] ?[:=]|->) *|(?:[A-Za-z_]{2,} +)+")
_PROSE = re.compile(r"(?!(?i:nan|inf|z?oo|pi)$|True|False|None|Empty)[A-Za-z]{2,}( [a-z]+)*[.,:!]?")
#: What pandas has respelled: units of time, frequencies and the modules of its classes.
_STYLE = re.compile(r"\[[mun]?s\b|freq='.*?'|(?<=class ')[\w.]+\.")
_CLOCK = re.compile(r"\b(time|timeit|perf_counter|process_time|default_timer|now|today)\(")
_SIGNS = {ast.Add: op.add, ast.Sub: op.sub, ast.Mult: op.mul, ast.Div: op.truediv, ast.Pow: op.pow}
#: Without `asin` and its like, whose branch cuts are not sympy's.
_FUNCTIONS = ("sqrt", "exp", "log", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh")
#: A symbol may be assumed small, large, odd, even or negative, and two forms agree only there.
_POINTS = (0.61, 1.37, 3, 4, -0.83)


@dataclass(frozen=True)
class Line:
    text: str

    @cached_property
    def bare(self) -> str:
        """Without numpy's wrapping, so `np.float64(0.5)` is `(0.5)`."""
        return _WRAPPING.sub(r"\1", self.text.replace("\N{MINUS SIGN}", "-"))

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        """Without spaces, brackets, commas and the plus of `1+2j`, which carry no value."""
        text = re.sub(r"- +(?=\d)", "-", self.bare).replace("^", "**")
        text = re.sub(r"\+ *(?=[\d.]+(e[-+]\d+)?j)", " ", text)
        return tuple(_SPELLINGS.get(token, token) for token in _TOKEN.findall(text))

    @property
    def pattern(self) -> str:
        return r"^\s*" + r"\s+".join(map(re.escape, self.text.split())) + r"\s*$"

    @cached_property
    def unlabelled(self) -> "Line":
        label = _LABEL.match(self.text)
        return Line(self.text[label.end() :]) if label else self

    def gives(self, value: "Line") -> bool:
        """Whether this line shows the value, perhaps after a label or in another form."""
        for tokens in (self.tokens, self.unlabelled.tokens):
            if len(tokens) == len(value.tokens) and all(map(_stands_for, value.tokens, tokens)):
                return True
        # These would not be in both a report and an output by chance.
        if len(value.tokens) == 1 and (value.tokens[0] == "nan" or _digits(value.tokens[0]) >= 5):
            return any(_stands_for(value.tokens[0], token) for token in self.tokens)
        return False

    def is_alike(self, value: "Line") -> bool:
        """Whether a script might print the value in this line's place."""
        is_prose = _PROSE.fullmatch(value.text)
        is_formula = re.search(r"[\w)][*/(]\w", value.bare) and len(self.tokens) < 20
        fits = len(value.tokens) in (len(self.tokens), len(self.unlabelled.tokens))
        return not is_prose and (fits or bool(is_formula))


@dataclass(frozen=True)
class Finding:
    """A line that the reporter's stack prints, and what today's prints in its place."""

    wrong: Line
    today: Line
    #: Today's line is the one that the report asks for, or has another value.
    mended: bool = False


class Outputs:
    """What a report says that its script prints."""

    def __init__(self, report: Report) -> None:
        self._code = without_comments(report.script.source)
        self._messages = tuple(re.findall(r"""\sif .*:\s+print\(f?["']([\w ]{8,})""", self._code))
        #: Each block of output, and each value of "it returns 3", with the quote that gives it.
        self._shown: list[tuple[list[Line], Quote]] = []
        self._wanted: list[Line] = []
        #: Every line and value that is given, other than as wanted.
        self._mentioned: list[Line] = []
        controls = map("".join, prose.LABELLED_RIGHT.findall(report.text))
        self._controls = _lines("\n".join(controls))
        self._is_about_types = bool(re.search(r"\.dtypes?\b|(?<![a-z])type\(", self._code))
        for quote in report.quotes:
            self._read(quote)

    def _read(self, quote: Quote) -> None:
        if (quote.wanted or not quote.is_output) and prose.TYPES.search(quote.text):
            self._is_about_types = True
        groups = [_lines(quote.text)]
        if not quote.is_output:
            results = prose.results_in(quote.text, wanted=quote.wanted)
            # As in "`f(2)` is wrong", which names the call and not its result.
            calls = [text for text in results if text in self._code and re.search(r"\w[(.]", text)]
            groups = [_lines(text) for text in results if text not in calls]
        for lines in filter(None, groups):
            if quote.wanted:
                self._wanted += lines
            else:
                self._shown.append((lines, quote))
        if not quote.wanted:
            values = map("".join, prose.ANY_VALUE.findall(quote.text[:2000]))
            self._mentioned += _lines("\n".join([quote.text, *values]))

    def changes(self, old_output: str, new_output: str) -> list[Finding]:
        """Each old line that is gone, with the one in its place."""
        old, new = _lines(old_output), _lines(new_output)
        pairs = list(zip(old, new, strict=False))
        if len(old) != len(new):
            pairs = []
            before, after = ([line.tokens for line in lines] for lines in (old, new))
            for _, a, b, c, d in difflib.SequenceMatcher(None, before, after).get_opcodes():
                if b - a == d - c:
                    pairs += zip(old[a:b], new[c:d], strict=True)
                else:
                    pairs.append((_joined(old[a:b]), _joined(new[c:d])))
        return [Finding(*pair) for pair in pairs if not self._is_unchanged(*pair)]

    def _is_unchanged(self, old: Line, new: Line) -> bool:
        """Whether the two differ only in style, or in digits that a processor may change."""
        if not self._is_about_types:
            old, new = Line(_STYLE.sub("", old.text)), Line(_STYLE.sub("", new.text))
        if _types_differ(old, new) or len(old.tokens) != len(new.tokens):
            return False
        # A bug may be in a result's shape, or in its being an array or a string.
        for mark in ("[", "array(", "'"):
            if old.text.count(mark) != new.text.count(mark):
                return False
        return all(map(_agree_in_first_digits, old.tokens, new.tokens))

    def find(self, old_output: str, new_output: str, *, sure: bool) -> Finding | None:
        """`sure` says that the old stack is known to be the reporter's.

        Otherwise it may be a healthy one, whose output the report gives for comparison.
        """
        old, new = _lines(old_output), _lines(new_output)
        changes = self.changes(old_output, new_output)
        wrong = self._wrong_lines(old, sure=sure)
        for change in changes:
            if self._mends(change, wrong, old, new):
                return Finding(change.wrong, change.today, mended=True)
        if not wrong:
            return None
        # The line that the report has may be its control, and the one that changed the bug.
        return changes[0] if changes else Finding(_joined(wrong), _joined(wrong))

    def _mends(self, change: Finding, wrong: list[Line], then: list[Line], now: list[Line]) -> bool:
        old, new = change.wrong, change.today
        if not old.tokens or not new.tokens:
            # The script printed its own message only while the bug was there.
            return not now and old == _joined(wrong) and old.text.startswith(self._messages)
        is_shown = old in wrong or old == _joined(wrong) or _among(old, self._mentioned)
        is_retyped = self._is_about_types and _types_differ(old, new)
        # A time differs between any two runs, and an order may between two processors.
        is_moved = sorted(_joined(then).tokens) == sorted(_joined(now).tokens)
        is_timed = _CLOCK.search(self._code) and re.search(r"\d", old.text)
        is_another = is_retyped or (_is_another_value(old, new) and not (is_timed or is_moved))
        for value in self._wanted:
            if new.gives(value) and not old.gives(value):
                return is_shown or is_another
            if is_another and _have_one_value(new.unlabelled.text, value.text):
                return True
        if not is_shown or not is_another or _among(old, self._wanted):
            return False
        # Both are in the report, and only today's may be what it complains of.
        for lines, _ in self._shown:
            if now.count(new) < 2 and _among(new, lines) and not _among(old, lines):
                return False
        # The bug may be in a line that has stayed, or have gone from one wrong value to another.
        for line in now:
            if "nan" in line.tokens and line in wrong:
                return False
        return not self._lacks_the_wanted(new, now)

    def _lacks_the_wanted(self, line: Line, output: list[Line]) -> bool:
        """Whether the report wants another value in this line's place, and did not get it."""
        for value in self._wanted:
            if line.is_alike(value) and not any(one.gives(value) for one in output):
                return True
        return False

    def _wrong_lines(self, output: list[Line], *, sure: bool) -> list[Line]:
        """The printed lines for a block or a value that the report gives as what happened."""
        wrong: list[Line] = []
        missing = []
        for lines, quote in self._shown:
            printed = _in_order(lines, output)
            counts = sure or not prose.HEDGE.search(quote.context)
            if not printed:
                missing.append(lines[-1])
            elif counts and any(map(self._is_a_complaint, printed)) and len(printed) >= len(wrong):
                wrong = printed
        if not wrong or self._lacks_the_wanted(wrong[-1], output):
            return wrong
        # Where a value of the same kind was not printed, this may be the one that is right.
        if any(map(wrong[-1].is_alike, missing)):
            return []
        if not sure and wrong[-1] in output:
            # A later line that the report does not give may be the one that was wrong.
            for line in output[output.index(wrong[-1]) + 1 :]:
                if self._is_a_complaint(line) and not _among(line, self._mentioned):
                    return []
        return wrong

    def _is_a_complaint(self, line: Line) -> bool:
        """The script prints its own words whether or not the bug shows."""
        label = re.search(rf"""(["']|\\n)\s*{re.escape(line.text)}\s*["'\\]""", self._code)
        return not label and not _among(line, [*self._wanted, *self._controls])


def _lines(output: str) -> list[Line]:
    lines = []
    for text in _REMARK.sub("", WARNING.sub("", output)).split("\n")[-500:]:
        line = Line(text.strip()[:2000])
        if line.tokens and not _NO_VALUE.match(line.text):
            lines.append(line)
    return lines


def _among(line: Line, values: Sequence[Line]) -> bool:
    return any(map(line.gives, values))


def _in_order(block: list[Line], output: list[Line]) -> list[Line]:
    """The output's lines for those of the block, or none unless it has them all."""
    found: list[Line] = []
    for line in output:
        if len(found) < len(block) and line.gives(block[len(found)]):
            found.append(line)
    if len(found) == len(block):
        return found
    # The block may have its lines broken in other places.
    return output if output and _joined(output).gives(_joined(block)) else []


def _joined(lines: list[Line]) -> Line:
    return Line(" ".join(line.text for line in lines))


def _is_another_value(old: Line, new: Line) -> bool:
    """Other words, another order or other rounding may be the same bug in another form."""
    if {"nan", "zoo"} & (set(new.tokens) - set(old.tokens)):
        return False
    if _TYPE.sub("", _STYLE.sub("", old.bare)) == _TYPE.sub("", _STYLE.sub("", new.bare)):
        return False
    is_another_field = re.findall(r"^\w+:", old.text) != re.findall(r"^\w+:", new.text)
    if sorted(old.tokens) == sorted(new.tokens) or is_another_field:
        return False
    if old.text.replace(" <", " >") == new.text.replace(" <", " >"):
        return True
    is_formula = not {"+", "*", "/", "sqrt", "exp", "log"}.isdisjoint(old.tokens + new.tokens)
    is_same = _have_one_value(old.unlabelled.text, new.unlabelled.text) if is_formula else None
    if is_same is not None:
        return not is_same
    if old.bare.count("(") != new.bare.count("(") and {"+", "*", "/"} & {*old.tokens}:
        return False
    if _words(old) == _words(new) and len(old.tokens) == len(new.tokens):
        return not all(map(_is_rounding, old.tokens, new.tokens))
    # A whole number or a name has only one form.
    if re.fullmatch(r"-?\w+", old.unlabelled.text.removesuffix(".0")):
        return old.unlabelled.tokens[0].removesuffix(".0") not in new.tokens
    return _words(old) == _words(new)


def _types_differ(old: Line, new: Line) -> bool:
    """numpy 1 shows a scalar without its type, and every release an array of the usual type."""
    before, after = _TYPE.findall(old.text), _TYPE.findall(new.text)
    if len(before) != len(after) and "array(" in old.text and "array(" in new.text:
        return re.findall(r"dtype=(\w+)", old.text) != re.findall(r"dtype=(\w+)", new.text)
    return len(before) == len(after) and before != after


def _words(line: Line) -> list[str]:
    tokens = Line(re.sub(r"'[^']*'", "", line.text)).tokens
    return [token for token in tokens if not _DATUM.fullmatch(token)]


def _is_number(token: str) -> bool:
    return len(token) < 400 and re.fullmatch(_NUMBER, token) is not None


def _digits(token: str) -> int:
    """How many significant digits it is written with, without trailing zeros."""
    return len(re.sub(r"[eE].*|\D", "", token).strip("0")) if _is_number(token) else 0


def _agree_in_first_digits(first: str, second: str) -> bool:
    """As the same sum does on two processors. 0.9999999999999999 for 1.0 may be the bug."""
    is_long = "." in first and min(_digits(first), _digits(second)) >= 12
    return first == second or (is_long and math.isclose(float(first), float(second), rel_tol=1e-12))


def _stands_for(written: str, printed: str) -> bool:
    if not (_is_number(written) and _is_number(printed)):
        return written == printed
    gap = abs(Decimal(written) - Decimal(printed))
    last_place = Decimal(10) ** int(Decimal(written).as_tuple().exponent)
    is_rounded = "." in written and 3 <= _digits(written) < _digits(printed) and gap < last_place
    return gap == 0 or is_rounded or _agree_in_first_digits(written, printed)


def _is_rounding(old: str, new: str) -> bool:
    if not (_is_number(old) and _is_number(new) and re.search(r"[.eE]", old + new)):
        return old == new
    small, large = sorted([abs(float(old)), abs(float(new))])
    # A residual is zero below 1e-12, and above that only its order of magnitude tells.
    is_noise = large < 1e-12 or large < min(1e-6, 10 * small)
    return is_noise or math.isclose(float(old), float(new), rel_tol=1e-3)


def _have_one_value(first: str, second: str) -> bool | None:
    """True if they agree at every point, False if at none, and None if that cannot be told."""
    first, _, first_order = first.partition(" + O(")
    second, _, second_order = second.partition(" + O(")
    symbols = sorted(set(re.findall(r"\b(?!pi\b)[a-z]\w*\b(?!\()", f"{first} {second}")))
    gaps, errors = [], []
    for point in _POINTS:
        names = {name: complex(point * (2 * n + 1)) for n, name in enumerate(symbols)}
        names.update(pi=math.pi, E=math.e, I=1j)
        try:
            one, other = (_value(parse(text), names) for text in (first, second))
            errors.append(abs(one - other) / max(abs(one), abs(other), 1e-2))
        except (SyntaxError, ValueError, ArithmeticError, KeyError, RecursionError):
            return None
        gaps.append(one - other)
    # Two antiderivatives may differ by a constant, and two series in where they stop.
    is_shifted = symbols and cmath.isclose(gaps[0], gaps[1], rel_tol=1e-6)
    if max(errors) < 1e-3:
        return True
    if min(errors) < 1e-12 or is_shifted or first_order != second_order:
        return None
    return False


def _value(node: ast.AST, names: dict[str, complex]) -> complex:
    """The text is a stranger's, so it is walked and never executed."""
    match node:
        case ast.Module([ast.Expr(formula)]):
            return _value(formula, names)
        case ast.Constant(int() | float() as number):
            return complex(number)
        case ast.Name(name):
            return names[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, names)
        case ast.BinOp(left, sign, right):
            # Adding 0j clears a negative zero, which would pick the other side of a branch cut.
            return complex(_SIGNS[type(sign)](_value(left, names) + 0j, _value(right, names)))
        case ast.Call(ast.Name(name), [argument]) if name in _FUNCTIONS:
            return complex(getattr(cmath, name)(_value(argument, names) + 0j))
    raise ValueError("not a formula")
