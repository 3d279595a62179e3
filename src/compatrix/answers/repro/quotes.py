"""The parts of a report that speak of one script, and not of another."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from compatrix.answers.repro.blocks import Block
from compatrix.answers.repro.code import Script, comments_in
from compatrix.answers.repro.expectations import heads_the_expected, introduces_health, split_prose
from compatrix.answers.repro.sessions import read_session
from compatrix.answers.repro.wording import is_hedged

_OTHER_CODE = ("c++", "cpp", "csharp", "c#", "java", "js", "javascript", "rust")
_SUBHEADING = re.compile(
    r"(?im)^((?:# *)?(?:expected|should|correct|actual|observed|got|prints)[a-z ]{0,30}:? *)$"
)
_OF_MACHINE = re.compile(
    r"(?i)^[#*\s]*[\w/ ]*(python|runtime|system)[\w/ ]*"
    r"(versions?|environment|information)\b[\w :*]*$"
)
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
    #: Output that is tied to a release or a variation, and so may be shown for comparison.
    hedged: bool = False


def quotes_of(script: Script, scripts: Sequence[Script], blocks: Sequence[Block]) -> list[Quote]:
    """Those that come after the script first, since the top of a report may be about any."""
    own: list[Quote] = []
    general: list[Quote] = []
    code = {position for one in scripts for position in one.blocks}
    whole = [one for one in scripts if not one.undefined or one is script]
    for position, block in enumerate(blocks):
        if position in script.blocks and block.fenced:
            own += _in_code(block, is_alone=len(scripts) == 1)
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


def _in_code(block: Block, *, is_alone: bool) -> list[Quote]:
    session = read_session(block.text)
    quotes = []
    if session.output:
        quote = _captioned(session.output, block.caption, block)
        # A report's only session is not there for comparison.
        quotes.append(replace(quote, interactive=True, hedged=quote.hedged and not is_alone))
    # A comment may be about a line that has been commented out.
    comments = _in_prose("\n".join(comments_in(session.code)), certain=False)
    return quotes + [replace(quote, is_comment=True) for quote in comments]


def _in_text(block: Block, script: Script, *, certain: bool) -> list[Quote]:
    certain = certain and not _has_foreign_traceback(block.text, script)
    if block.fenced:
        return [replace(quote, certain=certain) for quote in _in_output(block)]
    source = {line.strip() for line in script.source.split("\n")}
    lines = [line for line in block.text.split("\n") if line.strip() not in source]
    return _in_prose("\n".join(lines), certain=certain)


def _in_output(block: Block) -> list[Quote]:
    """One block may hold both outputs, each under a line such as "# should print:"."""
    if _OF_MACHINE.search(block.caption):
        return [Quote(block.text)]
    first, *rest = _SUBHEADING.split(block.text)
    parts = zip([block.caption, *rest[::2]], [first, *rest[1::2]], strict=True)
    return [_captioned(part, caption, block) for caption, part in parts]


def _captioned(output: str, caption: str, block: Block) -> Quote:
    hedged = is_hedged(caption) or heads_the_expected(block.heading)
    return Quote(output, is_output=True, healthy=introduces_health(caption), hedged=hedged)


def _has_foreign_traceback(text: str, script: Script) -> bool:
    """Whether a traceback starts from a line that the script does not have."""
    for match in _FRAME.finditer(text):
        if match[1] == "<module>":
            return match[2].strip() not in script.source
    return False


def _in_prose(text: str, *, certain: bool) -> list[Quote]:
    """Two quotes: what happened, and what should have."""
    seen, wanted = split_prose(text)
    return [Quote(seen, certain=certain), Quote(wanted, healthy=True, certain=certain)]
