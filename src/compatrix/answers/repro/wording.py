"""The words by which a report tells what works from what goes wrong."""

import re

from compatrix.answers.repro.claims import wanted_values

_HEALTHY = re.compile(
    r"(?i)\b(works?|worked|working|fine|pass(es|ed)|succeed(s|ed)|fixed|ok|downgrad\w+"
    r"|work-?arounds?|dis+ap+ears|(goes|went) away)\b"
)
_NEGATED = re.compile(r"(?i)\b(not|no longer|never|stopped|fail(s|ed)?)\b|n't")
#: What follows one of these is what the reporter wanted to see.
EXPECTATION = re.compile(
    r"(?i)\b(expect\w*|should|ought|supposed to|desired|instead of|rather than|previously|used to"
    r"|(?<!not )(?<!n't )(?<!not the )(?<!not give the )correct(ly)?|(?-i:true)(?=:| -?\d)"
    r"|(right|true|exact|real|analytic(al)?) (answer|result|value|solution)"
    r"|(wolfram ?alpha|wolfram|mathematica|matlab|maple|maxima|octave)(?= (gives|returns|says)))\b"
)
CONTRAST = re.compile(
    r"(?i)\b(but|however|whereas|while|(?<!should )actual(ly)?|instead(?! of)|got"
    r"|(?:(?<=, )|(?<=and ))(it|I|we) (gets?|returns|gives))\b"
)


def says_it_works(clause: str) -> bool:
    return bool(_HEALTHY.search(clause)) and not _NEGATED.search(clause)


def introduces_health(caption: str) -> bool:
    """Whether the block after this sentence shows things as they should be."""
    contrasts = list(CONTRAST.finditer(caption))
    if contrasts:
        caption = caption[contrasts[-1].end() :]
    # "It should be 3." has said what was wanted, so the block shows what came.
    if _NEGATED.search(caption) or (EXPECTATION.search(caption) and wanted_values(caption)):
        return False
    return says_it_works(caption) or bool(EXPECTATION.search(caption))


def praises(continuation: str) -> bool | None:
    """What the words after a block say of it, as in "gives 3, which is correct"."""
    sentence = re.split(r"[.!?](?:\s|$)|\n", continuation.strip())[0]
    if not sentence[:1].islower() or CONTRAST.search(sentence):
        return None
    if _NEGATED.search(sentence) or re.search(r"\b(wrong|incorrect)", sentence):
        return False
    if _HEALTHY.search(sentence) or re.search(r"\b(correct|as expected)", sentence):
        return True
    return None
