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
_UNSEEN = re.compile(r"(?i)\b(leak\w*|memory|slow\w*|performance|crash\w*|segfault\w*|warn\w*)\b")
_SAYS_IT_RAISES = re.compile(
    r"(?i)\b(raises|throws|crashes|errors out|(an|this|following) (error|exception))\b"
)
#: And not the one of statistics.
_REGRESSION = re.compile(
    r"(?i)(\b(an?|possible)|\d|[(\[:]) ?regression\b(?! (line|model|test|coeff|analysis))"
    r"|\bregression (in|from|since) (\w+ )?v?\d"
)
_BAD_MESSAGE = re.compile(
    r"(?i)\b(misleading|confusing|cryptic|obscure|un(clear|helpful|informative)|better|clearer"
    r"|helpful|informative|meaningful|improve\w*|wrong|incorrect) (\w+ )?(error|exception|message)"
    r"|\b(error|exception|message) is (\w+ )?(misleading|confusing|cryptic|unclear|wrong|helpful)"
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
    seen = _prose(quotes, healthy=False)
    return bool(re.search(r"(?i)\b(wrong|incorrect|inaccurate)", seen)) or is_a_regression(quotes)


def is_a_regression(quotes: Sequence[Quote]) -> bool:
    """In the result, as opposed to one in speed, in memory or in what it warns of."""
    text = "\n".join(quote.text for quote in quotes if not quote.is_output)
    is_in_result = not (_UNSEEN.search(text) or _HANGS.search(text) or says_it_raises(quotes))
    return is_in_result and bool(_REGRESSION.search(text))


def blames_the_message(quotes: Sequence[Quote]) -> bool:
    return any(_BAD_MESSAGE.search(quote.text) for quote in quotes if not quote.is_output)


def find_hang(quotes: Sequence[Quote]) -> str | None:
    found = _HANGS.search(_prose(quotes, healthy=False))
    return found[0] if found else None


def _prose(quotes: Sequence[Quote], *, healthy: bool) -> str:
    return "\n".join(one.text for one in quotes if one.healthy == healthy and not one.is_output)


def _affirmed(quotes: Sequence[Quote], *, healthy: bool) -> str:
    """Without "no error" and "should not raise"."""
    return _NOT_RAISES.sub("", _prose(quotes, healthy=healthy))
