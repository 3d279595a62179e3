"""A report's fenced blocks, and the prose between them."""

import re
import textwrap
from dataclasses import dataclass

from compatrix.system.files import unpasted
from compatrix.system.redact import printable

_FENCE = re.compile(r"(?P<quote>\s*>)?\s*(?:[-*] |\d+\. )?(?P<mark>`{3,}|~{3,})(?P<info>[^`]*)")


@dataclass(frozen=True)
class Block:
    text: str
    fenced: bool
    language: str = ""


def split(report: str) -> list[Block]:
    blocks: list[Block] = []
    lines: list[str] = []
    fence: re.Match[str] | None = None

    def close() -> None:
        text = textwrap.dedent("\n".join(lines)).strip("\n")
        if fence is None:
            # An issue template's hints, with their example versions, are no part of the report.
            text = re.sub(r"<!--.{0,5000}?-->", "", text, flags=re.DOTALL)
        if text.strip():
            language = "".join(fence["info"].lower().split()[:1]) if fence else ""
            blocks.append(Block(text, fence is not None, language))
        lines.clear()

    for line in unpasted(printable(report)).split("\n"):
        if fence is None:
            if opening := _FENCE.fullmatch(line):
                close()
                fence = opening
            else:
                lines.append(line)
            continue
        line = re.sub(r"^\s*> ?", "", line) if fence["quote"] else line
        if line.rstrip().endswith(fence["mark"]):
            lines.append(line.rstrip().rstrip(fence["mark"][0]))
            close()
            fence = None
        else:
            lines.append(line)
    close()
    return blocks
