"""A report's fenced blocks, and the prose between them."""

import re
import textwrap
from dataclasses import dataclass

from markdown_it import MarkdownIt

from compatrix.system.files import normalise_spaces
from compatrix.system.redact import printable

# Without the rules for lists, indented code and HTML, a fence is found at any indentation, and
# straight after a <details> tag.
_MARKDOWN = MarkdownIt("zero").enable(["fence", "blockquote"])
_AFTER_BULLET = re.compile(r"(?m)^[ \t]*(?:[-*]|\d+\.) (?=```|~~~)")
_INDENTED = re.compile(r"(?m)^(?=[ \t]+(?:```|~~~))")
_AFTER_TEXT = re.compile(
    r"(?m)^([ \t]*> ?)?(?![ \t>]*(?:```|~~~))((?:(?!```|~~~).)+)(```+\w*|~~~+)[ \t]*$"
)
_FENCE = re.compile(r"[ \t]*(```+|~~~+) *([^`]*?) *")
HEADING = re.compile(r"\s*(#+ .*|\*\*[^*]+\*\*:?\s*)")
_COMMENT = re.compile(r"<!--.{0,5000}?-->", re.DOTALL)


@dataclass(frozen=True)
class Block:
    text: str
    fenced: bool
    language: str = ""
    #: The sentence that introduces a fenced block.
    caption: str = ""
    #: The last heading in the prose before a fenced block.
    heading: str = ""


def split(report: str) -> list[Block]:
    text = _mend_fences(normalise_spaces(printable(report)))
    lines = text.split("\n")
    blocks: list[Block] = []
    position = 0
    for token in _MARKDOWN.parse(text):
        if token.type != "fence" or token.map is None:
            continue
        start, end = token.map
        prose = _prose(lines[position:start])
        blocks += [prose, _fenced(token.info, token.content, prose.text)]
        position = end
    blocks.append(_prose(lines[position:]))
    return [block for block in blocks if block.text.strip()]


def _mend_fences(text: str) -> str:
    """Give each fence a line of its own. People put one after a bullet, or after their code."""
    text = _AFTER_BULLET.sub("", text)
    text = _AFTER_TEXT.sub(r"\1\2\n\1\3", text)
    text = _close_open_fences(text)
    # Markdown would take an indented fence for more of the paragraph above it.
    return _INDENTED.sub("\n", text)


def _close_open_fences(text: str) -> str:
    """A fence with a language opens a block, even if the one before was left open."""
    lines, opened = [], None
    for line in text.split("\n"):
        fence = _FENCE.fullmatch(line)
        if fence and opened is None:
            opened = fence[1]
        elif fence and fence[1] == opened and fence[2].isalnum():
            lines.append(opened)
        elif fence and opened and fence[1].startswith(opened) and not fence[2]:
            opened = None
        lines.append(line)
    return "\n".join(lines)


def _prose(lines: list[str]) -> Block:
    # An issue template's hints, with their example versions, are no part of the report.
    text = _COMMENT.sub("", textwrap.dedent("\n".join(lines)))
    return Block(text.strip("\n"), fenced=False)


def _fenced(info: str, content: str, prose: str) -> Block:
    info = info.strip()
    if info.startswith(("import ", "from ", ">>>", "In [")) or re.match(
        r"[\w, ]+ = |[\w.]+\(", info
    ):
        # The first line of code was typed where the language belongs.
        info, content = "", f"{info}\n{content}"
    language = info.lower().partition(" ")[0].strip("{}")
    headings = ["", *filter(HEADING.fullmatch, prose.split("\n"))]
    text = textwrap.dedent(content).strip("\n")
    return Block(text, True, language, _last_sentence(prose), headings[-1])


def _last_sentence(text: str) -> str:
    """In "It should load. I get:", only the end says what the next block is."""
    last_line = text.rstrip().rpartition("\n")[2]
    return re.split(r"[.!?] +(?=[A-Z])", last_line)[-1]
