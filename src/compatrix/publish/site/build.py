"""From rows to the files of a site."""

import gzip
import hashlib
import io
import json
import string
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from html import escape
from importlib import resources
from pathlib import Path

from compatrix.errors import InputError
from compatrix.model.row import Row
from compatrix.publish.site import folder
from compatrix.publish.site.badges import badges
from compatrix.publish.site.data import Index, script
from compatrix.publish.site.facts import facts_of
from compatrix.publish.site.feed import feed
from compatrix.publish.site.heatmap import heatmap
from compatrix.publish.site.history import History
from compatrix.publish.site.schema import row_schema
from compatrix.publish.site.scrub import scrubbed
from compatrix.publish.site.table import main_grids, stacks_of
from compatrix.publish.site.tables import markdown
from compatrix.results import jsonl
from compatrix.results.diff import KINDS
from compatrix.results.merge import merge
from compatrix.system.redact import printable, without_credentials

TITLE = "PyTorch and ONNX compatibility"
#: GitHub warns of larger files. Above this, the rows are published compressed only.
MAX_PLAIN_ROWS = 50 * 2**20

_SCRIPTS = (
    *("dom", "model", "address", "parts", "grid", "sheet"),
    *("overview", "cases", "pins", "errors", "changes", "facts", "files", "main"),
)


def publish(rows: Iterable[Row], path: Path, *, title: str = TITLE, url: str = "") -> History:
    """Write the site, carrying on the history of the one that is in the folder."""
    # Merged first: two checks may differ only in what is then removed.
    latest = scrubbed(merge(rows))
    if not latest:
        raise InputError("there are no rows to publish")
    files = _row_files(latest)
    with folder.opened(path) as site:
        earlier = site.history()
        history = History.loads(earlier) if earlier else History()
        history = history.after(latest, _hash(files["rows.jsonl.gz"]))
        _add_pages(files, latest, history, printable(title), without_credentials(printable(url)))
        site.replace(files, _add(files, "history", "json.gz", history.dumps()))
    return history


def published_rows(path: Path) -> list[Row] | None:
    """The last verdict that a site published for each check; None if the folder holds no site."""
    earlier = folder.Folder(path).history() if path.is_dir() else None
    return History.loads(earlier).verdicts() if earlier else None


def _row_files(rows: Sequence[Row]) -> dict[str, bytes]:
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
    files: dict[str, bytes], rows: Sequence[Row], history: History, title: str, url: str
) -> None:
    stacks, facts, period = stacks_of(rows), facts_of(rows), _period(rows)
    grids, index = main_grids(stacks), Index(stacks)
    texts = {
        "tables.md": markdown(title, period, grids, facts),
        "heatmap.svg": heatmap(grids, period),
        **dict(badges(stacks)),
    }
    files |= {name: text.encode() for name, text in texts.items()}
    files["feed.xml"] = feed(history, title, url)
    offered = list(files)
    details = [_add(files, "cell", "js", script(index.details(stack))) for stack in stacks]
    publications = [asdict(publication) for publication in history.publications]
    data = {
        **index.main(details, grids, facts),
        "title": title,
        "period": period,
        "files": offered,
        "kinds": KINDS,
        "lastCounts": publications[0]["counts"],
        "changes": _add(files, "changes", "js", script(publications)),
        "wordings": _add(files, "wordings", "js", script(index.wordings())),
    }
    code = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    page = string.Template(_asset("index.html")).substitute(
        title=escape(title),
        style=_add(files, "site", "css", _asset("site.css").encode()),
        data=_add(files, "index", "js", script(data)),
        code=_add(files, "site", "js", code.encode()),
    )
    files[folder.PAGE] = page.encode()


def _add(files: dict[str, bytes], stem: str, suffix: str, content: bytes) -> str:
    """Named by its content, a file never changes under a page that is open or cached."""
    name = f"data/{stem}-{_hash(content)}.{suffix}"
    files[name] = content
    return name


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _period(rows: Sequence[Row]) -> str:
    days = {row.time[:10] for row in rows if row.time} or {"an unknown day"}
    return f"on {min(days)}" if len(days) == 1 else f"from {min(days)} to {max(days)}"
