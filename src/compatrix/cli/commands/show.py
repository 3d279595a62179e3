"""Show one check: its cause, packages, log and the command that repeats it."""

import argparse

from compatrix.cli import flags
from compatrix.cli.output import print_json, say
from compatrix.cli.stored import stored_rows
from compatrix.errors import InputError, suggest
from compatrix.model.outcome import OUTCOMES
from compatrix.model.row import Row
from compatrix.results.store import Store
from compatrix.system.redact import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="a cell, a case or a route")
    flags.add_matrix_file(parser)
    flags.add_selection(parser)
    flags.add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    rows = list(stored_rows(arguments, (), logs=False))
    for name in arguments.names:
        named = [row for row in rows if name in _names(row)]
        if not named:
            known = dict.fromkeys(one for row in rows for one in _names(row))
            raise InputError(f"no stored check matches {name!r}; {suggest(name, known)}")
        rows = named
    if not rows:
        raise InputError(f"{arguments.out}: no results here yet; `compatrix run` makes them")
    chosen = min(rows, key=lambda row: (OUTCOMES.index(row.outcome), row.known))
    if len(rows) > 1:
        say(f"{len(rows)} checks match; this is the worst. Narrow with --only, --case or --route.")
    with Store(arguments.out, create=False) as store:
        row = next(row for row, _ in store.of_cell(chosen.cell) if row.key == chosen.key)
    if arguments.json:
        print_json(row.as_dict())
    else:
        print(printable(_describe(row)))
    return 0


def _names(row: Row) -> tuple[str, ...]:
    case = (row.case, row.label, row.case.partition("::")[0]) if row.case else ()
    return *case, row.route, row.cell


def _describe(row: Row) -> str:
    memory = f", {row.peak_memory / 2**20:.0f} MiB" if row.peak_memory else ""
    facts = {
        "cell": row.cell,
        "check": f"{row.label} {row.route}".strip(),
        "outcome": f"{row.outcome} at {row.stage}" + " (known)" * row.known,
        "cause": row.cause,
        "link": row.link,
        "patches": ", ".join(row.patches),
        "relaxed": ", ".join(row.relaxed),
        "ran": row.execution and f"{row.time}, {row.execution}, {row.seconds:.1f} s{memory}",
        "reused": row.reuse and row.reuse.replace("\n", "\n" + " " * 10),
        "machine": row.machine,
        "repeat": row.command,
    }
    lines = [f"{name:10}{value}" for name, value in facts.items() if value]
    packages = [
        f"  {name}=={version} {row.builds.get(name, '')}".rstrip()
        + " (PyPI)" * (name in row.from_pypi)
        for name, version in row.packages.items()
    ]
    lines += ["", "packages", *packages] if packages else []
    lines += ["", "log", row.log.rstrip()] if row.log.strip() else []
    return "\n".join(lines)
