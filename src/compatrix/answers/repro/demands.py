"""What a report says in words: that the script should raise, that it hangs, that it warns."""

import re
from collections.abc import Sequence

from compatrix.answers.repro.quotes import Quote

_RAISES = re.compile(
    r"(?i)error\b(?! (of|below|less|smaller|around))|exception|\b(raise|throw|reject)"
)
_NOT_RAISES = re.compile(
    r"(?i)(\b(not|no|never|without|nor|instead of|rather than)\b|n't)[^,.;\n]*"
)
#: "It raises, as expected" asks for nothing, and nor does "an error of 1e-9".
_DEMANDS_ERROR = re.compile(
    r"(?im)\b(raised?|thrown?|reject(ed)?|error out)\b|^\W*(raises|throws)\b"
    r"|\ban? `?(\w*error|exception)\b(?! (of|below|less|smaller|around))"
)
_INVALID = re.compile(
    r"(?i)\b(invalid|malformed|illegal|ill-formed|fuzz\w*|unvalidated|validat\w+|out.of.bounds"
    r"|garbage|nonsens\w+|(bad|wrong|unsupported) (input|argument|shape|type)s?)\b"
)
_HANGS = re.compile(
    r"(?i)\b(hangs?|hanging|(infinite|endless) loop|(runs?|loops?|takes?) forever|freezes"
    r"|(never|(does not|doesn't)) (terminate|finish)(e?s)?|never returns)\b"
)
_UNSEEN = re.compile(r"(?i)\b(leak\w*|memory|slow\w*|crash\w*|segfault\w*|warn\w*)\b")
_SAYS_IT_RAISES = re.compile(
    r"(?i)\b(raises|throws|crashes|errors out|(an|this|following) (error|exception))\b"
)


def accepts_an_error(quotes: Sequence[Quote]) -> bool:
    """Whether an exception would settle it: the report asks for one, or calls its input invalid."""
    if _RAISES.search(_affirmed(quotes, healthy=True)):
        return True
    return bool(_INVALID.search(_prose(quotes, healthy=False)))


def demands_an_error(quotes: Sequence[Quote]) -> bool:
    """Whether the whole complaint is that the script runs to its end."""
    seen = _prose(quotes, healthy=False)
    if _UNSEEN.search(seen) or _HANGS.search(seen):
        return False
    return bool(_DEMANDS_ERROR.search(_affirmed(quotes, healthy=True)))


def says_it_raises(quotes: Sequence[Quote]) -> bool:
    return bool(_SAYS_IT_RAISES.search(_affirmed(quotes, healthy=False)))


def says_it_is_wrong(quotes: Sequence[Quote]) -> bool:
    return bool(re.search(r"(?i)\b(wrong|incorrect|inaccurate)", _prose(quotes, healthy=False)))


def find_hang(quotes: Sequence[Quote]) -> str | None:
    found = _HANGS.search(_prose(quotes, healthy=False))
    return found[0] if found else None


def _prose(quotes: Sequence[Quote], *, healthy: bool) -> str:
    return "\n".join(one.text for one in quotes if one.healthy == healthy and not one.is_output)


def _affirmed(quotes: Sequence[Quote], *, healthy: bool) -> str:
    """Without "no error" and "should not raise"."""
    return _NOT_RAISES.sub("", _prose(quotes, healthy=healthy))
