"""From rows to the files of a site. Only one cell's rows are in memory at a time."""

import contextlib
import gzip
import json
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from compatrix.model.matrix import Matrix
from compatrix.model.outcome import FAILURES, OUTCOMES
from compatrix.model.row import Row
from compatrix.publish import downstream
from compatrix.publish.agreement import disagreements
from compatrix.publish.site import folder, history_file, sums
from compatrix.publish.site.cards import Cards
from compatrix.publish.site.commands import CaseText, texts_of
from compatrix.publish.site.coverage import coverage
from compatrix.publish.site.folder import Draft
from compatrix.publish.site.history import History
from compatrix.publish.site.markup import badges, feed, filled, heatmap
from compatrix.publish.site.operators import Operators
from compatrix.publish.site.pairs import Pairs
from compatrix.publish.site.pins import lifted_cells
from compatrix.publish.site.schema import row_schema
from compatrix.publish.site.scrub import Scrubber
from compatrix.publish.site.survey import Survey
from compatrix.publish.site.tables import facts_data, markdown
from compatrix.results import jsonl, parquet
from compatrix.results.database import Database
from compatrix.results.diff import KINDS
from compatrix.results.export import Export
from compatrix.results.facts import LIMITS_CASE
from compatrix.results.rowset import RowList
from compatrix.results.summary import QUESTIONS, answers, route_order, version_order
from compatrix.results.sweeps import Sweep, joined
from compatrix.system.redact import each_text, printable, without_credentials

#: GitHub warns of larger files. Above this, the rows are published as Parquet only.
MAX_JSONL = 50 * 2**20
#: The names of a row's fields alone take this much.
_SHORTEST_LINE = 700
TITLE = "PyTorch and ONNX compatibility"

#: Joined into one script, in this order.
_SCRIPTS = (
    *("dom", "model", "sums", "address", "parts", "findings", "grid", "sheet", "overview"),
    *("matching", "names", "search", "compare", "cases", "operators", "pins", "changes"),
    *("facts", "links", "files", "downstream", "main"),
)


def publish(
    rows: list[Row] | Export,
    path: Path,
    *,
    title: str = TITLE,
    url: str = "",
    project: str = "",
    matrix: Matrix | None = None,
    sources: bool = False,
    sweeps: Sequence[Sweep] = (),
) -> History:
    """Write the site, carrying on the history of the one that is in the folder.

    A list of rows may be in any order.
    `url` is the site's own address and `project` its project's. The source of the matrix's own
    cases is published only with `sources`.
    """
    title, url, project = (without_credentials(printable(text)) for text in (title, url, project))
    with contextlib.ExitStack() as stack:
        if isinstance(rows, list):
            rows = Export(stack.enter_context(Database()), RowList(rows))
        db, scrubber = rows.db, Scrubber()
        draft = Draft(db.new_folder())
        survey = Survey(rows.outlines(scrubber.row, scrubber.signs), draft)
        packed = rows.parquet()
        _add_rows(draft, parquet.File(db, packed), rows.count)
        texts = texts_of(survey.case_counts(), survey.hashes, matrix, show_own=sources)
        index = {"title": title, **_add_summary(draft, survey, texts, title)}
        files = _add_data(draft, survey, texts, index)
        if sweeps:
            shown = each_text(Scrubber().text, list(map(downstream.as_data, joined(sweeps))))
            files["sweeps"] = draft.add_script("sweeps", shown)
        with folder.opened(path) as site:
            history, history_name = history_file.add(draft, survey, site, db, packed)
            draft.add("feed.xml", feed(history, title, url))
            files["changes"] = draft.add_script("changes", history.publications)
            index |= {"files": files, "lastCounts": history.publications[0].counts}
            _add_page(draft, index, project)
            site.replace(draft, history_name)
    return history


def _add_rows(draft: Draft, packed: parquet.File, count: int) -> None:
    draft.add("rows.parquet", packed.path.read_bytes())
    draft.add("rows.schema.json", json.dumps(row_schema(), indent=2))
    if count * _SHORTEST_LINE > MAX_JSONL:
        return
    text = bytearray()
    for line in jsonl.lines(packed.rows()):
        text += line.encode()
        if len(text) > MAX_JSONL:
            return
    draft.add("rows.jsonl", bytes(text))
    draft.add("rows.jsonl.gz", gzip.compress(text, compresslevel=6, mtime=0))


def _add_summary(
    draft: Draft, survey: Survey, texts: dict[str, CaseText], title: str
) -> dict[str, Any]:
    """Add the tables and pictures. Returns what the first page needs, however many the items."""
    findings = survey.findings
    tallies = sums.tallies_of(findings)
    varying = [axis for axis, values in survey.axes.items() if len(values) > 1]
    grids = sums.MainGrids(findings, tallies, varying).all()
    covered, apart = coverage(findings, tallies, survey.days), disagreements(findings.agreement)
    draft.add("tables.md", markdown(title, " ".join(covered), apart, grids, findings.facts, texts))
    draft.add("heatmap.svg", heatmap(grids, " ".join(covered)))
    for name, text in badges(tallies):
        draft.add(name, text)
    cells, places, routes = [], [], []
    for cell, axes in survey.cells.items():
        cells.append([cell, sums.own_axes(axes, varying), *map(axes.get, survey.axes)])
    for place, counts in tallies.items():
        setting = place.maker or None, place.gpu, bool(place.lifted), place.emulated
        places.append([place.cell, *setting, list(counts.items())])
    # The page has no rule of its own for what a row says to each question.
    for route in sorted(sorted({one.route for one in findings.checks.values()}), key=route_order):
        routes.append([route, {outcome: answers(route, outcome) for outcome in OUTCOMES}])
    return {
        "coverage": covered,
        "axes": list(survey.axes.items()),
        "makers": sorted({place.maker for place in tallies} - {""}, key=version_order),
        "cells": cells,
        "places": places,
        "routes": routes,
        "grids": [[grid.down, grid.across, grid.axes, grid.cases] for grid in grids],
        "facts": facts_data(findings.facts),
        "disagreements": len(apart),
        "cases": [[name, text.summary] for name, text in texts.items()],
        "caseNames": sorted(survey.case_counts()),
    }


def _add_data(
    draft: Draft, survey: Survey, texts: dict[str, CaseText], index: dict[str, Any]
) -> dict[str, str]:
    """Add what the page loads only when it is needed, and return each file's name."""
    findings = survey.findings
    cards, operators = Cards(findings, survey.wordings), Operators(findings).all()
    pairs = Pairs(findings, cards, survey.axes)
    index |= {"pairs": pairs.answers(), "askable": pairs.askable(), "operators": sorted(operators)}
    cases = []
    for name, text in texts.items():
        file = draft.add_script("case", [text.description, text.source])
        cases.append([name, {"file": file, "argument": text.argument, "confirmed": text.confirmed}])
    lifted = lifted_cells(findings, survey.pins)
    loaded = {
        "table": {**survey.table.data(cards.numbers), "lifted": lifted, "cases": cases},
        "findings": [cards.all(), cards.disagreements()],
        "operators": list(operators.items()),
        "wordings": survey.wordings.lines(cards.numbers),
        "packages": [place.packages for place in findings.places],
    }
    if survey.links:
        loaded["links"] = survey.links.data()
        draft.add("links.md", survey.links.markdown())
    return {name: draft.add_script(name, value) for name, value in loaded.items()}


def _add_page(draft: Draft, index: dict[str, Any], project: str) -> None:
    words = {"outcomes": OUTCOMES, "failures": FAILURES, "questions": QUESTIONS, "kinds": KINDS}
    rules = {"rules": sums.RULES, "reasons": sums.REASONS, "shades": sums.SHADES}
    offered = [name for name in draft.hashes if not name.startswith(folder.DATA)]
    index |= {**words, **rules, "signs": sums.SIGNS, "limitsCase": LIMITS_CASE, "offered": offered}
    scripts = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    page = filled(
        "index.html",
        title=index["title"],
        coverage=index["coverage"],
        project=project,
        style=draft.add_data("site", "css", _asset("site.css")),
        data=draft.add_script("index", index),
        code=draft.add_data("site", "js", f'"use strict";\n(async () => {{\n{scripts}}})();\n'),
    )
    draft.add(folder.PAGE, page)


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")
