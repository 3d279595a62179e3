"""What earlier versions stored: rows of schemas 1 and 2, and a store of format 1."""

import argparse
import functools
import json
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from compatrix.model.axes import is_specifier
from compatrix.model.keys import ENV, item_of
from compatrix.model.origin import DEFAULT_FILE_NAME, Axes, Origin
from compatrix.model.outcome import Outcome
from compatrix.model.row import FIELDS, Row

_BLOCKED = re.compile(r"(?:the (environment)|the (baseline)|its (\S+) route) ended in ")
_FACT = re.compile(r"^fact: (\w+)=(\d{1,4})$", re.MULTILINE)
# In format 1 these columns hold the number of a shared JSON text.
_SHARED = ("axes", "packages", "patches", "options", "relaxed", "tightened", "builds", "from_pypi")
_SELECTION = re.compile(r" --(?:cell|case|route) ")


def needs_upgrade(row: Row) -> bool:
    return row.schema == 1 or (row.schema <= 2 and row.origin is None)


def upgraded(row: Row) -> Row:
    """Fill in what the row's schema kept in prose. Every field that it had stays as it is."""
    if row.schema == 1:
        _fill_in_facts(row)
    if row.schema <= 2 and row.origin is None:
        row.origin = _origin_of(row)
    return row


def _fill_in_facts(row: Row) -> None:
    if row.outcome == Outcome.BLOCKED and not row.blocked_by:
        match = _BLOCKED.match(row.cause or "")
        if match:
            row.blocked_by = ENV if match[1] else match[2] or match[3]
    if not row.metrics and "fact: " in row.log:
        row.metrics = {name: int(value) for name, value in _FACT.findall(row.log)}


def _origin_of(row: Row) -> Origin | None:
    """The one place that reads a command back. None for one that no run gave, such as a bundle's.

    It was `compatrix run MATRIX… SELECTION… --route ROUTE FLAGS… --fresh --no-reuse -- COMMAND…`.
    """
    if not row.command.startswith("compatrix run "):
        return None
    ours, _, rest = row.command.partition(" --fresh --no-reuse")
    # The selection differs in every row, so it is cut out, and the rest is parsed once.
    selection = _SELECTION.search(ours)
    words = ours[: selection.start()] if selection else ours
    flags = ours.rpartition(" --route ")[2].partition(" ")[2] if " --route " in ours else ""
    alone = bool(item_of(row.case)) and f" --case {shlex.quote(row.case or '')} " in ours
    return _parsed(f"{words} {flags}", rest.partition(" -- ")[2], alone)


@functools.lru_cache(maxsize=1024)
def _parsed(arguments: str, command: str, item_alone: bool) -> Origin | None:
    try:
        words = shlex.split(arguments)[2:]
        given, _ = _parser().parse_known_args(words)
        command_words = shlex.split(command)
    except (ValueError, argparse.ArgumentError):
        return None
    return Origin(
        file=None if given.m == DEFAULT_FILE_NAME else given.m,
        profile=given.profile,
        cases=tuple(given.cases),
        command=tuple(command_words),
        axes=_axes(given.axis),
        made_with=_axes(given.made_with),
        baseline=_axes(given.baseline),
        tags=tuple(given.tag),
        relax=tuple(filter(None, ",".join(given.relax).split(","))),
        packages=tuple(getattr(given, "with")),
        env=given.env,
        python=given.python,
        out=given.out,
        emulate=given.emulate,
        item_alone=item_alone,
    )


@functools.cache
def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("cases", nargs="*")
    for flag in ("-m", "--profile", "--env", "--python", "--out", "--option", "--maker"):
        parser.add_argument(flag)
    for flag in ("--axis", "--made-with", "--baseline", "--tag", "--relax", "--with"):
        parser.add_argument(flag, action="append", default=[])
    parser.add_argument("--emulate", action="store_true")
    return parser


def _axes(texts: list[str]) -> Axes:
    axes: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for text in texts:
        name, _, values = text.partition("=")
        axes[name] += (values,) if is_specifier(values) else tuple(values.split(","))
    return dict(axes)


def from_store_1(record: Mapping[str, Any], shared_text: Callable[[int], str]) -> Row:
    """Format 1 had a column for each field."""
    values = {name: record[name] for name in FIELDS if name in record}
    for name in _SHARED:
        values[name] = json.loads(shared_text(values[name]))
    values["log"] = shared_text(values["log"])
    values["known"] = bool(values["known"])
    values["outcome"] = Outcome(values["outcome"])
    return upgraded(Row(**values))
