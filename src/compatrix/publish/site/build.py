"""From rows to the files of a site."""

import gzip
import hashlib
import io
import json
import string
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from html import escape
from importlib import resources
from pathlib import Path

from compatrix.errors import InputError
from compatrix.model.case import Case
from compatrix.model.row import Row
from compatrix.publish.site import data, folder, history_file
from compatrix.publish.site.badges import badges
from compatrix.publish.site.cases import CaseText, texts_of
from compatrix.publish.site.cells import CellRows, cells_of, varying_axes_of
from compatrix.publish.site.coverage import coverage_of
from compatrix.publish.site.current import as_of_today
from compatrix.publish.site.details import ROWS_PER_FILE, details
from compatrix.publish.site.facts import facts_of
from compatrix.publish.site.feed import feed
from compatrix.publish.site.grids import main_grids
from compatrix.publish.site.heatmap import heatmap
from compatrix.publish.site.history import History
from compatrix.publish.site.schema import row_schema
from compatrix.publish.site.scrub import scrubbed
from compatrix.publish.site.sums import tallies_of
from compatrix.publish.site.tables import markdown
from compatrix.publish.site.wordings import wordings
from compatrix.results import jsonl
from compatrix.results.diff import KINDS
from compatrix.results.merge import merge
from compatrix.system.redact import printable, without_credentials

TITLE = "PyTorch and ONNX compatibility"
#: GitHub warns of larger files. Above this, the rows are published compressed only.
MAX_PLAIN_ROWS = 50 * 2**20

#: Joined into one script, in this order.
_SCRIPTS = (
    *("dom", "model", "sums", "address", "parts", "versions", "findings", "grid", "sheet"),
    *("overview", "matching", "advice", "search", "compare", "cases", "operators"),
    *("pins", "changes", "facts", "files", "main"),
)

#: A site's files, by their path in its folder.
Files = dict[str, bytes]


def publish(
    rows: Iterable[Row],
    path: Path,
    *,
    title: str = TITLE,
    url: str = "",
    project: str = "",
    cases: Sequence[Case] = (),
    sources: bool = False,
) -> History:
    """Write the site, carrying on the history of the one that is in the folder.

    `url` is the site's own address and `project` its project's. `cases` are the matrix's, whose
    source is published only with `sources`.
    """
    # Merged first: two checks may differ only in what is then removed.
    merged = scrubbed(merge(rows))
    latest = as_of_today(merged)
    if not latest:
        why = ": all have left the matrix" if merged else ""
        raise InputError(f"there are no rows to publish{why}")
    title = printable(title)
    texts = texts_of(latest, cases, show_own=sources)
    files = _row_files(merged)
    with folder.opened(path) as site:
        earlier = site.history()
        history = history_file.loads(earlier) if earlier else History()
        history = history.after(latest, _hash(files["rows.jsonl.gz"]))
        files["feed.xml"] = feed(history, title, without_credentials(printable(url)))
        _add_pages(files, latest, history, texts, title, without_credentials(printable(project)))
        site.replace(files, _add(files, "history", "json.gz", history_file.dumps(history)))
    return history


def published_rows(path: Path) -> list[Row] | None:
    """The last verdict that a site published for each check; None if the folder holds no site."""
    if not path.is_dir():
        return None
    earlier = folder.Folder(path).history()
    return history_file.loads(earlier).verdicts() if earlier else None


def _row_files(rows: Sequence[Row]) -> Files:
    packed = io.BytesIO()
    plain, size = [], 0
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=6, mtime=0) as stream:
        for line in map(str.encode, jsonl.lines(rows)):
            size += stream.write(line)
            if size <= MAX_PLAIN_ROWS:
                plain.append(line)
    files = {"rows.jsonl.gz": packed.getvalue()}
    if size <= MAX_PLAIN_ROWS:
        files["rows.jsonl"] = b"".join(plain)
    return {**files, "rows.schema.json": json.dumps(row_schema(), indent=2).encode()}


def _add_pages(
    files: Files,
    rows: Sequence[Row],
    history: History,
    texts: Mapping[str, CaseText],
    title: str,
    project: str,
) -> None:
    cells, facts, coverage = cells_of(rows), facts_of(rows), coverage_of(rows)
    tallies = tallies_of(cells)
    grids = main_grids(tallies, varying_axes_of(cells), facts)
    files["tables.md"] = markdown(title, coverage, grids, facts, texts).encode()
    files["heatmap.svg"] = heatmap(grids, coverage).encode()
    for name, text in badges(tallies):
        files[name] = text.encode()

    index = {
        **data.summary(cells, tallies, grids, facts),
        "title": title,
        "offered": list(files),
        "cases": [[name, text.summary] for name, text in texts.items()],
        "kinds": KINDS,
        "lastCounts": history.publications[0].counts,
        "files": _add_data(files, cells, history, texts),
    }
    code = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    link = f'<a href="{escape(project)}">The project</a>' if project else ""
    page = string.Template(_asset("index.html")).substitute(
        title=escape(title),
        measured=escape(coverage.measured),
        not_measured=escape(coverage.not_measured),
        project=link,
        style=_add(files, "site", "css", _asset("site.css").encode()),
        data=_add(files, "index", "js", data.script(index)),
        code=_add(files, "site", "js", code.encode()),
    )
    files[folder.PAGE] = page.encode()


def _add_data(
    files: Files, cells: Sequence[CellRows], history: History, texts: Mapping[str, CaseText]
) -> dict[str, str]:
    """Add what the page loads only when it is needed. Returns each file's name."""
    table = data.full_table(cells, texts)
    table["rowsPerFile"] = ROWS_PER_FILE
    table["details"] = []
    for cell in cells:
        own = [_add(files, "cell", "js", data.script(content)) for content in details(cell)]
        table["details"].append(own)
    table["cases"] = []
    for name, text in texts.items():
        source = _add(files, "case", "js", data.script([text.description, text.source]))
        about = {"file": source, "argument": text.argument, "confirmed": text.confirmed}
        table["cases"].append([name, about])
    contents = {
        "table": table,
        "wordings": wordings(cells),
        "changes": [asdict(publication) for publication in history.publications],
    }
    return {name: _add(files, name, "js", data.script(value)) for name, value in contents.items()}


def _add(files: Files, stem: str, suffix: str, content: bytes) -> str:
    """Named by its content, a file never changes under a page that is open or cached."""
    name = f"data/{stem}-{_hash(content)}.{suffix}"
    files[name] = content
    return name


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")
