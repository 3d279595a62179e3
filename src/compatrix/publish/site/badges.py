"""Badges, as pictures and as shields.io endpoints."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from html import escape

from compatrix.publish.site.sums import Tallies, Tally, added, square_of
from compatrix.results.summary import QUESTIONS, answers, version_order

_COLOURS = {"pass": "1a7f54", "partial": "7a6a00", "fail": "c0392b", "gap": "687182"}
_LETTER = 6.6


def badges(tallies: Tallies, *, disagree: bool) -> Iterator[tuple[str, str]]:
    """Each file's name and text. There is always one for each question, so no link breaks."""
    subjects = {"matrix": added(tallies.values())}
    for question in QUESTIONS:
        subjects[question] = _answers_to(question, subjects["matrix"])
    by_torch = defaultdict(list)
    for place, counts in tallies.items():
        by_torch[place.axes.get("torch", "")].append(counts)
    for version in sorted(by_torch, key=version_order):
        # It becomes part of a file's name.
        if re.fullmatch(r"[0-9a-z.+]{1,60}", version):
            subjects[f"torch {version}"] = added(by_torch[version])

    for label, counts in subjects.items():
        state, words, *_ = square_of(counts)
        if disagree and label in ("matrix", "match") and state != "fail":
            state, words = "fail", "cells disagree"
        name, colour = "badges/" + label.replace(" ", "-"), _COLOURS[state]
        endpoint = {"schemaVersion": 1, "label": label, "message": words, "color": colour}
        yield f"{name}.json", json.dumps(endpoint) + "\n"
        yield f"{name}.svg", _picture(escape(label), escape(words), colour)


def _answers_to(question: str, counts: Mapping[Tally, int]) -> dict[Tally, int]:
    said: dict[Tally, int] = defaultdict(int)
    for tally, count in counts.items():
        outcome = dict(answers(tally.route, tally.outcome)).get(question)
        if outcome and not tally.is_measurement:
            said[tally._replace(route="", outcome=outcome)] += count
    return said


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
