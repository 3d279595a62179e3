"""A table of texts, with a writer for each format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from compatrix.system.redact import printable, without_credentials

GAP = "  "


class Strong(str):
    """A text that stands out, where the format can show that."""


class Stacked(str):
    """A heading whose lines stand above each other."""


@dataclass(frozen=True)
class Table:
    """Its texts are plain. Each writer keeps them from being read as anything else."""

    head: Sequence[str]
    body: Sequence[Sequence[str]]

    def as_markdown(self) -> str:
        lines = []
        for line in (self.head, ["---"] * len(self.head), *self.body):
            lines.append(f"| {' | '.join(map(_markdown_cell, line))} |")
        return "\n".join(lines)

    def as_text(self) -> str:
        lines = [list(map(printable, line)) for line in (self.head, *self.body)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(GAP.join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _markdown_cell(text: str) -> str:
    if isinstance(text, Stacked):
        return "<br>".join(map(escape, text.split("\n")))
    return f"**{escape(text)}**" if isinstance(text, Strong) else escape(text)


def escape(text: str) -> str:
    """Text that stays text in Markdown."""
    # Once it is escaped, a secret is no longer found.
    text = " ".join(without_credentials(printable(text)).split())
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$@#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
