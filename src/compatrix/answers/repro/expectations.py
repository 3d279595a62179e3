"""Telling what happened from what should have, in a report's sentences."""

import re

from compatrix.answers.repro.blocks import HEADING
from compatrix.answers.repro.claims import VALUE, claimed_values, wanted_values
from compatrix.answers.repro.wording import CONTRAST, EXPECTATION, INSTEAD, NEGATED, is_praise

_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!\d\.) +|(?<=\d\.) +(?=[A-Z])")
_IS_RIGHT = re.compile(
    r"(`[^`]+`|(?<!\S)[-\d\[]\S{0,80}|\[[^\]]{1,80}\]) "
    r"((is|would be) (right|correct|expected)|expected$)"
)
_NOT_THAT = re.compile(rf"(?:,| and|, and) not (?={VALUE})")
_INSTEAD_OF_THAT = re.compile(rf"(?i)\b(?:{INSTEAD}) (?={VALUE})")
#: A line that announces a value, and has it on the next.
_ANNOUNCED = re.compile(
    r"(?im)^(?!#)(.*\b(?:expected|be|output|result|actual|got|get|prints|returns|gives|is):?) *\n"
    r"\s*(?!\d[.)] )(?=[`\d\[]|-\d|array)"
)


def split_prose(text: str) -> tuple[str, str]:
    """What happened, and what should have."""
    seen, wanted = [], []
    under_expected = False
    for line in _ANNOUNCED.sub(r"\1 ", text).split("\n"):
        if HEADING.fullmatch(line):
            under_expected = heads_the_expected(line)
        for sentence in _split_sentences(line):
            sentence = _NOT_THAT.sub(" instead of ", sentence)
            if under_expected:
                wanted.append(_without_what_came(sentence))
                continue
            happened, expected = _split_expectation(sentence)
            seen.append(happened)
            wanted.append(expected)
    return "\n".join(seen), "\n".join(wanted)


def heads_the_expected(heading: str) -> bool:
    return bool(re.match(r"(?i)[\s#*]*expected", heading))


def introduces_health(caption: str) -> bool:
    """Whether the block after this sentence shows things as they should be."""
    contrasts = list(CONTRAST.finditer(caption))
    if contrasts:
        caption = caption[contrasts[-1].end() :]
    # "It should be 3." has said what was wanted, so the block shows what came.
    if NEGATED.search(caption) or (EXPECTATION.search(caption) and wanted_values(caption)):
        return False
    return is_praise(caption) or bool(EXPECTATION.search(caption))


def praises(continuation: str) -> bool | None:
    """What the words after a block say of it, as in "gives 3, which is correct"."""
    sentence = re.split(r"[.!?](?:\s|$)|\n", continuation.strip())[0]
    if not sentence[:1].islower() or CONTRAST.search(sentence):
        return None
    if NEGATED.search(sentence) or re.search(r"\b(wrong|incorrect)", sentence):
        return False
    return True if is_praise(sentence) else None


def _split_sentences(line: str) -> list[str]:
    # An error's message is kept whole, though it may say "expected".
    if re.search(r"(Error|Exception|Warning)\]? ?: ", line):
        return [line]
    return _SENTENCE_END.split(line)


def _split_expectation(sentence: str) -> tuple[str, str]:
    """What happened and what was wanted, from a sentence such as: it should be 1, but is 2."""
    seen, wanted = [], []
    start = position = 0
    while expectation := _next_expectation(sentence, position):
        if re.search(r"(Error|Exception)\]? ?: ", sentence[: expectation.start()]):
            break
        seen.append(sentence[start : expectation.start()])
        contrast = _next_contrast(sentence, expectation.end())
        start, position = contrast.span() if contrast else (len(sentence), len(sentence))
        wanted.append(sentence[expectation.start() : start])
    return "\n".join([*seen, sentence[start:]]), "\n".join(wanted)


def _next_expectation(sentence: str, position: int) -> re.Match[str] | None:
    return _IS_RIGHT.search(sentence, position) or EXPECTATION.search(sentence, position)


def _next_contrast(sentence: str, position: int) -> re.Match[str] | None:
    """After an expectation, "instead of 2" gives what came."""
    found = [pattern.search(sentence, position) for pattern in (CONTRAST, _INSTEAD_OF_THAT)]
    return min(filter(None, found), key=lambda match: match.start(), default=None)


def _without_what_came(sentence: str) -> str:
    """Under "Expected behavior", people also say what they got."""
    contrast = _next_contrast(sentence, 0)
    if contrast and claimed_values(sentence[contrast.start() :], is_comment=False):
        return sentence[: contrast.start()]
    return sentence
