"""The values that a report gives in its sentences and in its script's comments."""

import enum
import re
from collections.abc import Iterator

from compatrix.answers.repro import formulas
from compatrix.answers.repro.lines import NUMBER
from compatrix.answers.repro.wording import INSTEAD, REFERENCE, is_hedged, is_praise


class Role(enum.Enum):
    """What a report makes of a value."""

    #: "It returns 3."
    CAME = enum.auto()
    #: "With 1.9 it returns 3", which may be the bug or may be shown for comparison.
    HEDGED = enum.auto()
    #: "mpmath gives 4" or "it does not return 4": no sign of the bug, whatever the script prints.
    RIGHT = enum.auto()


def _bracketed(depth: int) -> str:
    inner = rf"|{_bracketed(depth - 1)}" if depth else ""
    return rf"[\[({{](?:[^\[\](){{}}`\n]{inner})*+[\])}}]"


_CONSTANT = rf"{NUMBER}|[-+]?inf|-?oo|zoo|nan|NaN|True|False|None|EmptySet"
#: A list or an `array(…)`, which may go on in the next line.
_ARRAY = rf"(?:(?=\[|array)\w*(?:{_bracketed(4)}|[\[(][^`\n]*))"
_SPAN = r"`+ ?([^`\n]+?) ?`+"
_IN_WORDS = {
    "zero": "0",
    "nans": "nan",
    "infinity": "inf",
    "an empty list": "[]",
    "an empty array": "[]",
    "an empty set": "EmptySet",
    "the empty set": "EmptySet",
}
_FORMULA = r"-?(?:pi\b|[\w.]+(?=[*/(]))[^\s`]*?(?=[.,;!]?(?:\s|$))"
VALUE = (
    rf"(?:{_SPAN}|[*$\"']*((?:{_CONSTANT})(?:/\d+)?|{'|'.join(_IN_WORDS)})(?![\w/-]|\*\w|\.\d)"
    rf"|({_ARRAY})|(?P<formula>{_FORMULA}))"
)
#: What is called wrong is as often the call as its result.
_IS_DATA = r"(?=`*(?:[-\[]|\d|nan|inf\b|array\(\[))"
_VERB = (
    r"return(?:s|ed|ing)?|prints?|gives?|gave|giving|got|gets?|getting|outputs?|yields?|produces?"
    r"|(?:evaluate|simplifie|reduce)[sd] to|results in|actual|obtain(?:s|ed)?|result(?: =|(?=:))"
    r"|(?:output|result|answer|value)(?: of (?:`[^`\n]+`|this))? (?:is|was)|says|comes out as"
    rf"|(?:wrong|incorrect|unexpected)(?: answer| result| value| output)?(?=:? {_IS_DATA})"
    rf"|{INSTEAD}"
)
_CLAIM = re.compile(
    rf"(?i)\b(?:{_VERB})(?: (?:the|an?|this)(?: wrong| incorrect)? (?:answer|result|value|output)"
    rf"(?: of)?| me| just| all)?:?\** +{VALUE}"
)
_BLAMED = re.compile(
    rf"(?i)(?<!\S){_IS_DATA}{VALUE},? (?:which )?is (?:\w+ly )?"
    r"(?:wrong|incorrect|not (?:correct|right))"
)
_BARE = re.compile(
    rf"(?m)^(?:[-=]*>+ *|[Tt]his is |is )?((?:{_CONSTANT})(?=[ ,;!(]*$| +[#;<(]|, [A-Za-z])"
    rf"|np\.\w+\((?:{_CONSTANT})\)|{_ARRAY})"
)
#: A number that words follow, as in "should be 2 times as large", is not the value.
_WANTED = re.compile(
    r"(?im)\b(?:be|been|is|to|of|than|expect\w*|returns?|gives?|get|true|correct|result|output)"
    rf"(?: approximately| about)?:? +(?:{_SPAN}|({_ARRAY})"
    r"|([^\s`]*[^\s`.,;])(?=[.,;]?(?: *$| \()|[.,;] ))"
)
_PRAISED = re.compile(rf"(?m)^{VALUE} (?:is |would be )?(?:right|correct|expected)\b")
_DENIED = re.compile(
    r"(?i)(\b(not|never|must|would|could|(fails?|unable|needs?|has|wants?|like) to|if it)|n't)"
    r"( \w+){0,2} $"
)
_UNWANTED = re.compile(r"(?i)\b(should|must)(n't| not| never) |(not|n't) expect")
_CLAUSE_END = re.compile(r"\n|; | (?=(?:but|while|whereas|although|yet) )")


def claimed_values(text: str, *, is_comment: bool) -> list[tuple[Role, str]]:
    """From "this returns 3". A comment may give the value alone, as in `f(x)  # 3`."""
    patterns = [_CLAIM, _BLAMED, _BARE] if is_comment else [_CLAIM, _BLAMED]
    claims = []
    for clause in _clauses(text):
        words = clause
        for pattern in patterns:
            words = pattern.sub(_without_value, words)
        for pattern in patterns:
            start = 0
            for match, value in _found(pattern, clause):
                before, after = clause[start : match.start()], clause[match.end() :]
                claims.append((_role(before, after, words), value))
                start = match.end()
    return claims


def wanted_values(text: str) -> list[str]:
    """From "it should be 3", in the part of a report that says what was expected."""
    values = []
    for pattern in (_WANTED, _BARE, _PRAISED):
        for _, value in _found(pattern, text):
            is_named = formulas.is_constant(value) or re.fullmatch(rf"{_CONSTANT}|[A-Z]\w*", value)
            if is_named or re.search(r"[\d\[(/]", value):
                values.append(value)
    return values


def mentioned_values(text: str) -> list[str]:
    """Whatever may be a value, with no word on where it came from."""
    values = re.findall(_SPAN, text) + re.findall(_ARRAY, text)
    for number in re.findall(rf"(?<![\w.#/-]){NUMBER}(?!\.?\w)", text):
        if "." in number.rstrip("."):
            values.append(number)
    return values


def _clauses(text: str) -> list[str]:
    return [clause.strip()[:2000] for clause in _CLAUSE_END.split(text)]


def _role(before: str, after: str, words: str) -> Role:
    is_denied = _DENIED.search(before) and not _UNWANTED.search(before)
    if is_denied or REFERENCE.search(before) or is_praise(after[:40]):
        return Role.RIGHT
    return Role.HEDGED if is_hedged(words) else Role.CAME


def _without_value(match: re.Match[str]) -> str:
    return match[0].replace(_value_in(match), "")


def _value_in(match: re.Match[str]) -> str:
    return "".join(match.groups("")).rstrip(".")


def _found(pattern: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str]]:
    for match in pattern.finditer(text):
        value = _value_in(match)
        # "input/output" and "f(x)" have the look of a formula too.
        if not match.groupdict().get("formula") or formulas.value_of(value) is not None:
            yield match, _IN_WORDS.get(value.lower(), value)
