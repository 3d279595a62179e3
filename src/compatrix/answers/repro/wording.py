"""The words by which a report tells what works from what goes wrong."""

import re

_HEALTHY = re.compile(
    r"(?i)\b(works?|worked|working|fine|pass(es|ed)|succeed(s|ed)|fixed|ok|downgrad\w+"
    r"|work-?arounds?|dis+ap+ears|(goes|went) away)\b"
)
_PRAISE = re.compile(r"(?i)\b(correct(ly)?|as expected|is right)\b")
NEGATED = re.compile(r"(?i)\b(not|no longer|never|stopped|fail(s|ed)?)\b|n't")
INSTEAD = r"instead of|rather than"
#: What follows one of these is what the reporter wanted to see.
EXPECTATION = re.compile(
    r"(?i)(?<!not )(?<!n't )\b((?<!as )expect\w*|should(?! not\b| never\b)|ought|supposed to"
    rf"|desired|{INSTEAD}|previously|used to|(?-i:true)(?=:| -?\d)"
    r"|(?<!not the )(?<!not give the )correct(ly)?(?=:| [\w`\[(-])"
    r"|(right|true|exact|real|analytic(al)?) (answer|result|value|solution)"
    r"|(wolfram ?alpha|wolfram|mathematica|matlab|maple|maxima|octave)(?= (gives|returns|says)))\b"
)
CONTRAST = re.compile(
    r"(?i)\b(but|however|whereas|while|yet|although|(?<!should )actual(ly)?|instead(?! of)|got"
    r"|(?:(?<=, )|(?<=and ))((it|I|we|this|this one) (gets?|returns|gives)|returns|gives)"
    r"|(?<=, )is(?= [-\d\[]))\b"
)
#: Another source of a value than the package.
REFERENCE = re.compile(
    r"\b(R|Julia)\b|(?i:\b(mpmath|by hand|manually|numerical(ly)?|the docs|documentation"
    r"|(the|this|my) (fix|patch))\b)"
)
#: A release, a system or a variation, which a report may name for its bug or for its control.
_CONDITION = re.compile(
    r"(?i)(?<![\w.])v?\d+\.\d+|\b(versions?|releases?|master|main|nightly|old(er)?|earlier|before"
    r"|linux|windows|mac(os)?|instead(?! of)|without|only|normally|answer is"
    r"|(with|using|after|if)(?! ((I|you|we) )?(run|execut|the (following|above))))\b"
)


def says_it_works(clause: str) -> bool:
    return bool(_HEALTHY.search(clause)) and not NEGATED.search(clause)


def is_praise(words: str) -> bool:
    """As in "which is correct"."""
    return says_it_works(words) or (bool(_PRAISE.search(words)) and not NEGATED.search(words))


def is_hedged(words: str) -> bool:
    """Whether they tie a result to a circumstance, so that it need not be the bug."""
    words = re.sub(r"`[^`]*`", "", words)
    return bool(_CONDITION.search(words) or REFERENCE.search(words))
