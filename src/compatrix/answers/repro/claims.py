"""The values that a report gives in its sentences and in its script's comments."""

import re

from compatrix.answers.repro.lines import NUMBER

_CONSTANT = rf"{NUMBER}|-?inf|-?oo|nan|NaN|True|False|None"
#: A list, a tuple, a set or an `array(…)`, which ends at the last bracket on its line.
_COLLECTION = r"[\w.]*[\[({][^`\n]*[\])}]"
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
_VALUE = (
    rf"(?:{_SPAN}|\**((?:{_CONSTANT})(?:/\d+)?|{'|'.join(_IN_WORDS)})(?![\w/-]|\*\w|\.\d)"
    rf"|(?=\[|array)({_COLLECTION}))"
)
_VERB = (
    r"return(?:s|ed|ing)?|prints?|gives?|gave|giving|got|gets?|getting|outputs?|yields?|produces?"
    r"|(?:evaluate|simplifie|reduce)[sd] to|results in|actual|obtain(?:s|ed)?|result(?: =|(?=:))"
    r"|(?:output|result|answer|value)(?: of `[^`\n]+`)? (?:is|was)"
)
_CLAIM = re.compile(
    rf"(?i)\b(?:{_VERB})(?: (?:the|an?)(?: wrong| incorrect)? (?:answer|result|value|output)"
    rf"(?: of)?| me)?:? {_VALUE}"
)
_BARE = re.compile(
    rf"(?m)^(?:[-=]*>+ *)?((?:{_CONSTANT})(?=[ ,;!(]*$| +[#;<(]|, [a-z])|np\.\w+\((?:{_CONSTANT})\)"
    rf"|(?=\[|array){_COLLECTION})"
)
#: A number that words follow, as in "should be 2 times as large", is not the value.
_WANTED = re.compile(
    r"(?im)\b(?:be|been|is|to|of|than|expect\w*|returns?|gives?|get|true|correct|result|output)"
    rf"(?: approximately| about)?:? +(?:{_SPAN}|([^\s`]*[^\s`.,;])(?=[.,;]?(?: *$| \()|[.,;] )"
    rf"|(?=\[|array)({_COLLECTION}))"
)


def claimed_values(text: str, *, is_comment: bool) -> list[str]:
    """From "this returns 3". A comment may give the value alone, as in `f(x)  # 3`."""
    values = _found(_CLAIM, text)
    return values + _BARE.findall(text) if is_comment else values


def wanted_values(text: str) -> list[str]:
    """From "it should be 3", in the part of a report that says what was expected."""
    values = _found(_WANTED, text) + _BARE.findall(text)
    return [value for value in values if re.search(rf"[\d\[(/]|^({_CONSTANT}|[A-Z]\w*)$", value)]


def mentioned_values(text: str) -> list[str]:
    """Whatever may be a value, with no word on where it came from."""
    values = re.findall(_SPAN, text) + re.findall(r"\[[^`\n]*\]", text)
    for number in re.findall(rf"(?<![\w.#/-]){NUMBER}(?!\.?\w)", text):
        if "." in number.rstrip("."):
            values.append(number)
    return values


def _found(pattern: re.Pattern[str], text: str) -> list[str]:
    values = ["".join(groups).rstrip(".") for groups in pattern.findall(text)]
    return [_IN_WORDS.get(value.lower(), value) for value in values]
