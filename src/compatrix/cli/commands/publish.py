"""Write a static site from rows."""

import argparse
import re
from pathlib import Path

from compatrix.cli import flags, stored
from compatrix.cli.output import print_json, say
from compatrix.config.load import load
from compatrix.config.overrides import DEFAULT_FILE
from compatrix.errors import InputError
from compatrix.model.matrix import Matrix
from compatrix.model.words import counted
from compatrix.publish.site.build import TITLE, publish
from compatrix.publish.site.folder import PAGE
from compatrix.results.sweeps import kept_sweeps, read_sweeps


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a site that is here already keeps its history")
    add("files", nargs="*", type=Path, metavar="FILE", help="JSONL or Parquet, not the store")
    add("--title", default=TITLE, metavar="TEXT", help="the name of the site")
    add("--url", default="", metavar="URL", help="where it will be served, for the feed's links")
    add("--project", default="", metavar="URL", help="the project's page, to which the site links")
    add("--sources", action="store_true", help="also publish the source of the matrix's own cases")
    text = "what `downstream --json` printed (default: the sweeps under --out)"
    add("--sweep", action="append", type=Path, metavar="FILE", help=text)
    flags.add_matrix_file(parser)
    flags.add_selection(parser)
    flags.add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    for flag, url in (("--url", arguments.url), ("--project", arguments.project)):
        if url and not re.match(r"https?://[^\s/]", url):
            raise InputError(f"{flag} {url}: expected an http(s) address")
    with stored.opened(arguments, arguments.files) as rows:
        history = publish(
            rows.export(),
            arguments.folder,
            title=arguments.title,
            url=arguments.url,
            project=arguments.project,
            matrix=_matrix(arguments),
            sources=arguments.sources,
            sweeps=read_sweeps(arguments.sweep or kept_sweeps(arguments.out)),
        )
    page, latest = arguments.folder / PAGE, history.publications[0]
    if arguments.json:
        print_json({"page": str(page), "rows": latest.rows, "changes": latest.counts})
    else:
        print(page)
        say(f"published {counted(latest.rows, 'row')}")
    return 0


def _matrix(arguments: argparse.Namespace) -> Matrix | None:
    """It is read so that none of its cases is taken for a built-in case of the same name."""
    file = arguments.matrix or DEFAULT_FILE
    try:
        return load(file, arguments.profile)
    except InputError:
        # Rows can be published anywhere, with no matrix or a broken one.
        if arguments.sources:
            raise
        return None
