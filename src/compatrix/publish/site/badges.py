"""Badges, as pictures and as shields.io endpoints."""

import json
import re
from collections.abc import Iterator, Sequence
from html import escape

from compatrix.publish.site.table import Counts, Stack, axes_of, caption, state, summed
from compatrix.results.summary import QUESTIONS

_COLOURS = {"pass": "1a7f54", "partial": "7a6a00", "fail": "c0392b"}
_NOTHING_RAN = "687182"
_LETTER = 6.6


def badges(stacks: Sequence[Stack]) -> Iterator[tuple[str, str]]:
    """Each file's name and text. There is always one for each question, so no link breaks."""
    subjects = {"matrix": summed(stacks), **{q: summed(stacks, q) for q in QUESTIONS}}
    for version in axes_of(stacks).get("torch", ()):
        if re.fullmatch(r"[0-9a-z.+]{1,60}", version):
            chosen = (stack for stack in stacks if stack.values.get("torch") == version)
            subjects[f"torch {version}"] = summed(chosen)
    for label, counts in subjects.items():
        name = "badges/" + label.replace(" ", "-")
        message, colour = _verdict(counts)
        endpoint = {"schemaVersion": 1, "label": label, "message": message, "color": colour}
        yield f"{name}.json", json.dumps(endpoint) + "\n"
        yield f"{name}.svg", _picture(escape(label), escape(message), colour)


def _verdict(counts: Counts) -> tuple[str, str]:
    return caption(counts).partition(" ")[2], _COLOURS.get(state(counts), _NOTHING_RAN)


def _picture(label: str, message: str, colour: str) -> str:
    left, right = (round(_LETTER * len(text)) + 14 for text in (label, message))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img">'
        f"<title>{label}: {message}</title>"
        f'<clipPath id="r"><rect width="{left + right}" height="20" rx="3"/></clipPath>'
        f'<g clip-path="url(#r)"><rect width="{left}" height="20" fill="#3b4352"/>'
        f'<rect x="{left}" width="{right}" height="20" fill="#{colour}"/></g>'
        '<g fill="#fff" text-anchor="middle" font-family="Verdana,DejaVu Sans,sans-serif" '
        f'font-size="11"><text x="{left / 2}" y="14">{label}</text>'
        f'<text x="{left + right / 2}" y="14">{message}</text></g></svg>\n'
    )
