"""The values that a report says were printed, in its sentences and in its script's comments."""

import re

NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
CONSTANT = rf"{NUMBER}|-?inf|nan|True|False|None"
#: A list, a tuple, a set or an `array(…)`, which ends at the last bracket on its line.
_COLLECTION = r"\w*[\[({][^`\n]*[\])}]"
_VERB = (
    r"return(?:s|ed|ing)?|prints?|gives?|gave|got|gets?|getting|outputs?|yields?|produces?"
    r"|evaluates to|results in|actual|result(?: =|(?=:))"
    r"|(?:output|result|answer|value)(?: of `[^`\n]+`)? (?:is|was)"
)
_CLAIM = re.compile(
    rf"(?i)\b(?:{_VERB})(?: (?:the|an?)(?: wrong| incorrect)? (?:answer|result|value|output)"
    rf"(?: of)?)?:? (?:`([^`\n]+)`|({CONSTANT})(?![\w*/-])|(?=\[|array)({_COLLECTION}))"
)
_BARE = re.compile(
    rf"(?m)^(?:[-=]+> *)?((?:{CONSTANT})(?=[ ,;!(]*$| +#)|np\.\w+\((?:{CONSTANT})\)"
    rf"|(?=\[|array){_COLLECTION})"
)


def claimed_values(text: str, *, is_comment: bool) -> list[str]:
    """From "this returns 3". A comment may give the value alone, as in `f(x)  # 3`."""
    values = ["".join(groups).rstrip(".") for groups in _CLAIM.findall(text)]
    return values + _BARE.findall(text) if is_comment else values
