"""Write a static site from rows."""

import argparse
import re
from pathlib import Path

from compatrix.cli import flags
from compatrix.cli.output import print_json, say
from compatrix.cli.stored import stored_rows
from compatrix.errors import InputError
from compatrix.publish.site.build import TITLE, publish
from compatrix.publish.site.folder import PAGE


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a site that is here already keeps its history")
    add("files", nargs="*", type=Path, metavar="FILE", help="JSONL to read instead of the store")
    add("--title", default=TITLE, metavar="TEXT", help="the name of the site")
    add("--url", default="", metavar="URL", help="where it will be served, for the feed's links")
    flags.add_matrix_file(parser)
    flags.add_selection(parser)
    flags.add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.url and not re.match(r"https?://[^\s/]", arguments.url):
        raise InputError(f"--url {arguments.url}: expected an http(s) address")
    rows = stored_rows(arguments, arguments.files, logs=True, history=bool(arguments.files))
    history = publish(rows, arguments.folder, title=arguments.title, url=arguments.url)
    page, changes = arguments.folder / PAGE, history.publications[0].counts
    if arguments.json:
        print_json({"page": str(page), "rows": len(history.rows), "changes": changes})
    else:
        print(page)
        say(f"published {len(history.rows):,} rows")
    return 0
