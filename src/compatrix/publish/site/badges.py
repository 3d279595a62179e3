"""Badges, as pictures and as shields.io endpoints."""

import json
import re
from collections.abc import Iterator, Sequence
from html import escape

from compatrix.publish.site.sums import Sum, Tally
from compatrix.results.summary import QUESTIONS, version_order

_COLOURS = {"pass": "1a7f54", "partial": "7a6a00", "fail": "c0392b", "gap": "687182"}
_LETTER = 6.6


def badges(tallies: Sequence[Tally]) -> Iterator[tuple[str, str]]:
    """Each file's name and text. There is always one for each question, so no link breaks."""
    subjects = {"matrix": Sum(tallies)}
    for question in QUESTIONS:
        subjects[question] = Sum.of_question(tallies, question)
    by_torch: dict[str, list[Tally]] = {}
    for tally in tallies:
        version = tally.values.get("torch", "")
        # It becomes part of a file's name.
        if re.fullmatch(r"[0-9a-z.+]{1,60}", version):
            by_torch.setdefault(version, []).append(tally)
    for version in sorted(by_torch, key=version_order):
        subjects[f"torch {version}"] = Sum(by_torch[version])

    for label, own in subjects.items():
        name = "badges/" + label.replace(" ", "-")
        colour = _COLOURS[own.state]
        endpoint = {"schemaVersion": 1, "label": label, "message": own.words, "color": colour}
        yield f"{name}.json", json.dumps(endpoint) + "\n"
        yield f"{name}.svg", _picture(escape(label), escape(own.words), colour)


def _picture(label: str, message: str, colour: str) -> str:
    left = round(_LETTER * len(label)) + 14
    right = round(_LETTER * len(message)) + 14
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
