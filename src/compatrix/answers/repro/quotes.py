"""The parts of a report that speak of one script, and not of another."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from compatrix.answers.repro.blocks import Block
from compatrix.answers.repro.code import Script
from compatrix.answers.repro.sessions import read_session
from compatrix.answers.repro.wording import CONTRAST, EXPECTATION, introduces_health

_OTHER_CODE = ("c++", "cpp", "csharp", "c#", "java", "js", "javascript", "rust")
_HEADING = re.compile(r"\s*(#+ .*|\*\*[^*]+\*\*:?\s*)")
_SUBHEADING = re.compile(
    r"(?im)^((?:# *)?(?:expected|should|correct|actual|observed|got|prints)[a-z ]{0,30}:? *)$"
)
_OF_MACHINE = re.compile(
    r"(?i)^[#*\s]*[\w/ ]*(python|runtime|system)[\w/ ]*"
    r"(versions?|environment|information)\b[\w :*]*$"
)
_COMMENT = re.compile(r"(?m)(?:^|[\s)\]])#+ ?(.*)")
_IS_RIGHT = re.compile(r"(?i)(`[^`]+`|\S{1,80}) (is|would be) (right|correct|expected)")
_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!\d\.) +|(?<=\d\.) +(?=[A-Z])")
#: The line of source under a traceback's `File` line, or after a notebook's arrow.
_FRAME = re.compile(r'(?m)^\s*File ".*", line \d+, in (\S+)\n +(?!File ")(.+)|^-+> *\d+ (.+)')


@dataclass(frozen=True)
class Quote:
    """Something that the reporter saw, or wanted to see."""

    text: str
    #: Pasted from a terminal, and not the reporter's own words.
    is_output: bool = False
    #: It shows things as they should be.
    healthy: bool = False
    #: False where it may as well have come from other code.
    certain: bool = True
    #: From a session at a prompt, which goes on after an exception.
    interactive: bool = False
    #: From the comments in a script.
    is_comment: bool = False


def quotes_of(script: Script, scripts: Sequence[Script], blocks: Sequence[Block]) -> list[Quote]:
    """Those that come after the script first, since the top of a report may be about any."""
    own: list[Quote] = []
    general: list[Quote] = []
    code = {position for one in scripts for position in one.blocks}
    whole = [one for one in scripts if not one.undefined or one is script]
    for position, block in enumerate(blocks):
        if position in script.blocks and block.fenced:
            own += _in_code(block)
            continue
        if position in code and block.fenced:
            continue
        owner = _owner(position, block, whole)
        if owner is None:
            general += _in_text(block, script, certain=len(scripts) == 1)
        elif set(owner.blocks) <= set(script.blocks):
            # A fragment in between may be a change to the script, which led to this.
            since = range(script.blocks[-1] + 1, position)
            between = any(n in code or blocks[n].language in _OTHER_CODE for n in since)
            own += _in_text(block, script, certain=not between)
    if script.rest:
        own.append(Quote(script.rest, is_output=True))
    return own + general


def _owner(position: int, block: Block, scripts: Sequence[Script]) -> Script | None:
    """The only script that its traceback quotes, or else the last one before it."""
    lines = [(match[2] or match[3]).strip() for match in _FRAME.finditer(block.text)]
    quoted = [one for one in scripts if any(line in one.source for line in lines)]
    if len(quoted) == 1:
        return quoted[0]
    owner = None
    for script in quoted or scripts:
        end = script.blocks[-1]
        if end <= position and (owner is None or end > owner.blocks[-1]):
            owner = script
    return owner


def _in_code(block: Block) -> list[Quote]:
    session = read_session(block.text)
    quotes = []
    if session.output:
        healthy = introduces_health(block.caption)
        quotes.append(Quote(session.output, is_output=True, healthy=healthy, interactive=True))
    # A comment may be about a line that has been commented out.
    comments = _in_prose("\n".join(_COMMENT.findall(session.code)), certain=False)
    return quotes + [replace(quote, is_comment=True) for quote in comments]


def _in_text(block: Block, script: Script, *, certain: bool) -> list[Quote]:
    certain = certain and not _has_foreign_traceback(block.text, script)
    if block.fenced:
        return _in_output(block.text, block.caption, certain=certain)
    source = {line.strip() for line in script.source.split("\n")}
    lines = [line for line in block.text.split("\n") if line.strip() not in source]
    return _in_prose("\n".join(lines), certain=certain)


def _in_output(text: str, caption: str, *, certain: bool) -> list[Quote]:
    """One block may hold both outputs, each under a line such as "# should print:"."""
    if _OF_MACHINE.search(caption):
        return [Quote(text, certain=certain)]
    quotes = []
    first, *rest = _SUBHEADING.split(text)
    for heading, part in zip([caption, *rest[::2]], [first, *rest[1::2]], strict=True):
        quotes.append(Quote(part, True, introduces_health(heading), certain))
    return quotes


def _has_foreign_traceback(text: str, script: Script) -> bool:
    """Whether a traceback starts from a line that the script does not have."""
    for match in _FRAME.finditer(text):
        if match[1] == "<module>":
            return match[2].strip() not in script.source
    return False


def _in_prose(text: str, *, certain: bool) -> list[Quote]:
    """Two quotes: what happened, and what should have."""
    seen, wanted = [], []
    under_expected = False
    for line in text.split("\n"):
        if _HEADING.fullmatch(line):
            under_expected = bool(re.match(r"(?i)[\s#*]*expected", line))
        if under_expected:
            wanted.append(line)
            continue
        for sentence in _split_sentences(line):
            happened, expected = _split_expectation(sentence)
            seen.append(happened)
            wanted.append(expected)
    return [
        Quote("\n".join(seen), certain=certain),
        Quote("\n".join(wanted), healthy=True, certain=certain),
    ]


def _split_sentences(line: str) -> list[str]:
    # An error's message is kept whole, though it may say "expected".
    if re.search(r"(Error|Exception|Warning)\]? ?: ", line):
        return [line]
    return _SENTENCE_END.split(line)


def _split_expectation(sentence: str) -> tuple[str, str]:
    """What happened and what was wanted, from a sentence such as: it should be 1, but is 2."""
    expectation = _IS_RIGHT.search(sentence) or EXPECTATION.search(sentence)
    if not expectation or re.search(r"(Error|Exception)\]? ?: ", sentence[: expectation.start()]):
        return sentence, ""
    contrast = CONTRAST.search(sentence, expectation.end())
    end = contrast.start() if contrast else len(sentence)
    return sentence[: expectation.start()] + sentence[end:], sentence[expectation.start() : end]
