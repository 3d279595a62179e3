"""The files that are made from templates/: the page, the feed, the heat map and the badges."""

import json
import re
import textwrap
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import jinja2

from compatrix.publish.site.history import History
from compatrix.publish.site.sums import Grid, Tallies, Tally, added, square_of
from compatrix.results.diff import KINDS
from compatrix.results.summary import QUESTIONS, answers, version_order

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_RED = "c0392b"
_COLOURS = {"pass": "1a7f54", "partial": "7a6a00", "fail": _RED, "refused": _RED, "gap": "687182"}
# In pixels, as heatmap.svg draws them.
_MARGIN, _LETTER, _LINE, _ROW, _GRID_HEAD = 20, 7, 18, 26, 62
_MIN_COLUMN, _MIN_WIDTH = 76, 620


def filled(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def feed(history: History, title: str, url: str) -> str:
    """`url` is where the site is served; without it, links are relative to the feed."""
    base = url.rstrip("/") + "/" if url else ""
    # A night on which nothing changed is not news.
    news = [entry for entry in history.publications if entry.counts != {}]
    ids = {entry.time: uuid.uuid5(uuid.UUID(history.id), entry.time).urn for entry in news}
    return filled(
        "feed.xml", history=history, title=title, base=base, news=news, ids=ids, kinds=KINDS
    )


def heatmap(grids: Sequence[Grid], coverage: str) -> str:
    """Grids stand side by side as far as the widest leaves room."""
    widths = list(map(_widths, grids))
    width = max([_MIN_WIDTH, *(whole + _MARGIN for _, _, whole in widths)])
    intro = textwrap.wrap(coverage, (width - 2 * _MARGIN) // _LETTER)
    top = bottom = _MARGIN + _LINE * len(intro) + _LINE // 2
    left, placed = _MARGIN, []
    for grid, (labels, column, whole) in zip(grids, widths, strict=True):
        if left + whole > width:
            left, top = _MARGIN, bottom
        placed.append((grid, left, top, labels, column))
        left += whole
        bottom = max(bottom, top + _GRID_HEAD + _MARGIN + _ROW * len(grid.rows))
    return filled("heatmap.svg", width=width, bottom=bottom, intro=intro, placed=placed)


def _widths(grid: Grid) -> tuple[int, int, int]:
    """Of its labels, of one column, and of the whole with the margin after it."""
    labels = 10 + _LETTER * max(map(len, grid.rows))
    texts = [*grid.columns, *(own.caption + own.marks for own in grid.squares.values())]
    column = max(_MIN_COLUMN, _LETTER * max(map(len, texts)) + 4)
    head = max((_LETTER + 2) * (len(grid.down + grid.across) + 6), _LETTER * len(grid.ran))
    return labels, column, max(labels + column * len(grid.columns), head) + _MARGIN


def badges(tallies: Tallies) -> Iterator[tuple[str, str]]:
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
        name, colour = "badges/" + label.replace(" ", "-"), _COLOURS[state]
        endpoint = {"schemaVersion": 1, "label": label, "message": words, "color": colour}
        yield f"{name}.json", json.dumps(endpoint) + "\n"
        yield f"{name}.svg", filled("badge.svg", **endpoint)


def _answers_to(question: str, counts: Mapping[Tally, int]) -> dict[Tally, int]:
    said: dict[Tally, int] = defaultdict(int)
    for tally, count in counts.items():
        outcome = dict(answers(tally.route, tally.outcome)).get(question)
        # It did run, compile or export. Even a reference route's outputs bear on `match`.
        disagrees = tally.disagrees and question == "match"
        if disagrees:
            outcome = tally.outcome
        if outcome and not tally.is_measurement:
            said[tally._replace(route="", outcome=outcome, disagrees=disagrees)] += count
    return said
