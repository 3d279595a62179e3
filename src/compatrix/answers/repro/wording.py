"""The words by which a report tells what works from what goes wrong."""

import re

_HEALTHY = re.compile(
    r"(?i)\b(works?|worked|working|fine|pass(es|ed)|succeed(s|ed)|fixed|ok|downgrad\w+"
    r"|work-?arounds?)\b"
)
_NEGATED = re.compile(r"(?i)\b(not|no longer|never|stopped|fail(s|ed)?)\b|n't")
#: What follows one of these is what the reporter wanted to see.
EXPECTATION = re.compile(
    r"(?i)\b(expect\w*|should|ought|supposed to|desired|correct(ly)?|instead of|rather than"
    r"|previously|used to|(right|true|exact) (answer|result|value))\b"
)
CONTRAST = re.compile(r"(?i)\b(but|however|whereas|actual(ly)?|instead(?! of))\b")


def says_it_works(clause: str) -> bool:
    return bool(_HEALTHY.search(clause)) and not _NEGATED.search(clause)


def introduces_health(caption: str) -> bool:
    """Whether the block after this sentence shows things as they should be."""
    contrasts = list(CONTRAST.finditer(caption))
    if contrasts:
        caption = caption[contrasts[-1].end() :]
    if _NEGATED.search(caption):
        return False
    return says_it_works(caption) or bool(EXPECTATION.search(caption))
