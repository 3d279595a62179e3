"""A report as blocks of prose and of fenced text."""

import re
import textwrap
from dataclasses import dataclass

from markdown_it import MarkdownIt

from compatrix.answers.repro.prose import HEADING, introduces_the_wanted
from compatrix.system.files import normalise_spaces
from compatrix.system.redact import printable

# Without the rules for lists, indented code and HTML, a fence is found at any indentation, and
# straight after a <details> tag.
_MARKDOWN = MarkdownIt("zero").enable(["fence", "blockquote"])
_INDENTED = re.compile(r"(?m)^(?=[ \t]+(?:```|~~~))")
_COMMENT = re.compile(r"<!--.{0,5000}?-->", re.DOTALL)


@dataclass(frozen=True)
class Block:
    text: str
    fenced: bool
    language: str = ""
    #: The sentence that introduces a fenced block.
    caption: str = ""
    #: The heading under which it starts.
    heading: str = ""
    #: It shows things as they should be, or as they are where they work.
    wanted: bool = False


def split(report: str) -> list[Block]:
    # Markdown would take an indented fence for more of the paragraph above it.
    text = _INDENTED.sub("\n", normalise_spaces(printable(report)))
    lines = text.split("\n")
    blocks: list[Block] = []
    position, heading = 0, ""
    for token in _MARKDOWN.parse(text):
        if token.type != "fence" or token.map is None:
            continue
        start, end = token.map
        prose = _prose(lines[position:start], heading)
        for line in prose.text.split("\n"):
            if HEADING.fullmatch(line):
                heading = line
        blocks += [prose, _fenced(token.info.strip(), token.content, prose.text, heading)]
        position = end
    blocks.append(_prose(lines[position:], heading))
    return [block for block in blocks if block.text.strip()]


def _prose(lines: list[str], heading: str) -> Block:
    # An issue template's hints, with their example versions, are no part of the report.
    text = _COMMENT.sub("", textwrap.dedent("\n".join(lines)))
    return Block(text.strip("\n"), fenced=False, heading=heading)


def _fenced(info: str, content: str, prose: str, heading: str) -> Block:
    if re.match(r"import |from |>>>|In \[|[\w, ]+ = |[\w.]+\(", info):
        # The first line of code was typed where the language belongs.
        info, content = "", f"{info}\n{content}"
    language = info.lower().partition(" ")[0].strip("{}")
    # In "It should load. I get:", only the end says what the block is.
    caption = re.split(r"\n|[.!?] +(?=[A-Z])", prose.rstrip())[-1]
    text = textwrap.dedent(content).strip("\n")
    return Block(text, True, language, caption, heading, introduces_the_wanted(caption, heading))
