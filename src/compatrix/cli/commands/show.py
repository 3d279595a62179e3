"""Show one check: its cause, packages, log and the command that repeats it."""

import argparse
from collections.abc import Iterable, Mapping

from compatrix.cli import flags, stored
from compatrix.cli.output import print_json, say
from compatrix.config.by_name.names import companion
from compatrix.errors import InputError, suggest
from compatrix.model.keys import case_of
from compatrix.model.needs import needs_text
from compatrix.model.outcome import OUTCOMES
from compatrix.model.row import Row
from compatrix.publish.words import LINKS, some, word
from compatrix.results.staleness import REASONS
from compatrix.system.redact import printable

_MARGIN = 10
_MAX_SUGGESTED = 5000


def configure(parser: argparse.ArgumentParser) -> None:
    text = "a cell, a case, a route, or a maker as in torch=2.5.1"
    parser.add_argument("names", nargs="*", metavar="NAME", help=text)
    flags.add_matrix_file(parser)
    flags.add_selection(parser)
    flags.add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    with stored.opened(arguments) as rows:
        every = (row for outline in rows.outlines() for row in outline.in_full().rows)
        chosen, count = _worst(every, arguments)
        row = rows.in_full(chosen)
    if count > 1:
        say(f"{count} checks match; this is the worst. Narrow with --only, --case or --route.")
    if arguments.json:
        print_json(row.as_dict())
    else:
        print(printable(_describe(row)))
    return 0


def _worst(rows: Iterable[Row], arguments: argparse.Namespace) -> tuple[Row, int]:
    """Of the rows that have every name, the worst current one, and how many there are."""
    wanted = set(arguments.names)
    worst, count = None, 0
    known: set[str] = set()
    for row in rows:
        names = _names(row)
        known |= names if len(known) < _MAX_SUGGESTED else names & wanted
        if wanted <= names:
            count += 1
            if worst is None or _rank(row) < _rank(worst):
                worst = row
    if worst is not None:
        return worst, count
    for name in arguments.names:
        if name not in known:
            raise InputError(f"no stored check matches {name!r}; {suggest(name, sorted(known))}")
    if known:
        raise InputError(f"no stored check matches all of {some(arguments.names)}")
    raise InputError(f"{arguments.out}: no results here yet; `compatrix run` makes them")


def _rank(row: Row) -> tuple[bool, int, bool]:
    return bool(row.out_of_date), OUTCOMES.index(row.outcome), row.known


def _names(row: Row) -> set[str]:
    names = {row.route, row.cell}
    if row.case:
        names |= {row.case, row.label, case_of(row.case)}
    for axis, value in (row.made_with or {}).items():
        names.add(f"{axis}={value}")
    return names


def _describe(row: Row) -> str:
    facts = {
        "cell": row.cell,
        "check": f"{row.label} {row.route}".strip(),
        "made with": row.maker,
        "outcome": _outcome(row),
        "cause": row.cause,
        "blocker": row.blocked_by,
        "witness": row.witness,
        "inputs": _inputs(row),
        "needs": needs_text(row.needs),
        "metrics": ", ".join(f"{name} {value:.6g}" for name, value in row.metrics.items()),
        "link": row.link,
        "patches": ", ".join(row.patches),
        "relaxed": ", ".join(row.relaxed),
        "ran": _ran(row),
        "reused": row.reuse,
        "machine": row.machine,
        "repeat": row.command,
    }
    lines = []
    for name, value in facts.items():
        if value:
            lines.append(name.ljust(_MARGIN) + value.replace("\n", "\n" + " " * _MARGIN))
    lines += _packages("packages", row.packages, row)
    other = "the maker's packages" if row.made_with else "the baseline's packages"
    lines += _packages(other, row.other_packages)
    if row.log.strip():
        lines += ["", "log", row.log.rstrip()]
    return "\n".join(lines)


def _outcome(row: Row) -> str:
    text = f"{row.outcome} at {row.stage}"
    if word(row) == LINKS:
        text = f"{LINKS}: its binaries were read, and nothing ran"
    if row.known:
        text += " (known)"
    if row.out_of_date:
        return f"out of date: {REASONS[row.out_of_date]}\nit was {text}"
    return text


def _inputs(row: Row) -> str | None:
    if row.inputs == "generated":
        return f"generated; real ones go in {companion(case_of(row.case), 'inputs')}"
    return row.inputs


def _ran(row: Row) -> str:
    if not row.execution:
        return ""
    text = f"{row.time}, {row.execution}, {row.seconds:.1f} s"
    if row.peak_memory:
        return f"{text}, {row.peak_memory / 2**20:.0f} MiB"
    return text


def _packages(title: str, versions: Mapping[str, str], row: Row | None = None) -> list[str]:
    """`row` adds the build and the source of each."""
    lines = []
    for name, version in versions.items():
        words = [f"  {name}=={version}"]
        if row and name in row.builds:
            words.append(row.builds[name])
        if row and name in row.from_pypi:
            words.append("(PyPI)")
        lines.append(" ".join(words))
    return ["", title, *lines] if lines else []
