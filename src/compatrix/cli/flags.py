"""The flags that several commands share, and the values that they stand for."""

import argparse
import datetime
import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from compatrix.cli.output import say
from compatrix.config.axes import read_selector
from compatrix.config.nodes import wrap
from compatrix.config.overrides import DEFAULT_FILE, Overrides
from compatrix.errors import InputError
from compatrix.model.axes import is_specifier
from compatrix.model.environment import Choice
from compatrix.model.keys import LINK, case_of
from compatrix.model.matrix import Matrix
from compatrix.model.origin import DEFAULT_OUT
from compatrix.model.selection import Selection
from compatrix.runner.options import Linking, RunOptions
from compatrix.runner.reuse import resuming

Parser = argparse.ArgumentParser
Arguments = argparse.Namespace


#: The flags that are fields of RunOptions, under the same names.
_RUN_OPTIONS = (
    *("jobs", "fresh", "refresh", "repeat", "memory", "disk"),
    *("solve_only", "emulate", "python", "keep"),
)
_REPEATABLE = {
    "--axis": ("NAME=V1,V2", "add an axis, or replace the file's"),
    "--made-with": ("NAME=V1,V2", "export or save with these, and only load and run in the cells"),
    "--baseline": ("NAME=V", "compare outputs with the cell that has this value"),
    "--maker": ("ID", "only this maker"),
    "--with": ("REQUIREMENT", "install this, a local project or a file's list in every cell"),
    "--extra": ("NAME", "include this extra of a lock file's project"),
    "--group": ("NAME", "include this dependency group of a lock file's project"),
    "--tag": ("TAG", "only cases with this tag"),
    "--relax": ("PKG", "lift every declared pin on this package"),
    "--gpu": ("NAME", "fail `link` where a package has no code for this card: T4, sm_61 or 6.1"),
    "--only": ("AXIS=VALUE", "only cells with these values, or this specifier"),
    "--cell": ("ID", "only this cell"),
    "--case": ("NAME", "only this case, or as NAME::ITEM these items; * is any text"),
    "--route": ("NAME", "only this route"),
    "--option": ("NAME=VALUE", "only checks with this option"),
}


def add_repeatable(parser: Parser, *names: str) -> None:
    for name in names:
        metavar, text = _REPEATABLE[name]
        parser.add_argument(name, action="append", default=[], metavar=metavar, help=text)


def add_output(parser: Parser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=DEFAULT_OUT,
        metavar="DIR",
        help="where results, logs and locks are kept (default: .compatrix)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_matrix_file(parser: Parser) -> None:
    parser.add_argument("-m", "--matrix", type=Path, metavar="FILE", help="default: ./matrix.yaml")
    parser.add_argument("--profile", metavar="NAME", help="apply one of the file's profiles")


def add_matrix(parser: Parser, *, relax: bool = True) -> None:
    """The flags that make a matrix. A command adds its own `cases` argument, if it has one."""
    add_matrix_file(parser)
    add_repeatable(parser, "--axis", "--made-with", "--baseline", "--with", "--tag")
    if relax:
        add_repeatable(parser, "--relax")
    add_choice(parser)
    parser.set_defaults(command=[])


def add_choice(parser: Parser) -> None:
    """Which parts of a lock file are installed. They mean what they do to uv."""
    add_repeatable(parser, "--extra", "--group")
    parser.add_argument("--all-extras", action="store_true", help="include every extra")
    parser.add_argument(
        "--no-default-groups", action="store_true", help="leave out dev and the like"
    )


def choice(arguments: Arguments) -> Choice:
    given = vars(arguments)
    return Choice(
        _split_at_commas(given.get("extra", [])),
        given.get("all_extras", False),
        tuple(given.get("group", [])),
        given.get("no_default_groups", False),
    )


def add_selection(parser: Parser) -> None:
    add_repeatable(parser, "--only", "--cell", "--case", "--route", "--option", "--maker")


def add_failures(parser: Parser) -> None:
    parser.add_argument("--failures", action="store_true", help="show only failures and errors")


def add_running(parser: Parser) -> None:
    add = parser.add_argument
    add("-j", "--jobs", type=count, metavar="N", help="checks at a time (default: one a core)")
    add("--fresh", action="store_true", help="ignore stored rows")
    add("--refresh", action="store_true", help="solve again, to take in new releases")
    add("--repeat", type=count, default=1, metavar="N", help="run each check N times")
    add("--no-reuse", action="store_true", help="run each check in its own cell and process")
    add("--memory", type=size, metavar="SIZE", help="what checks may use together, such as 8G")
    add("--disk", type=size, metavar="SIZE", help="what downloads and environments may take")


def count(text: str) -> int:
    if not re.fullmatch("0*[1-9][0-9]{0,8}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def shard(text: str) -> tuple[int, int]:
    match = re.fullmatch("([0-9]{1,4})/([0-9]{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N")
    return int(match[1]), int(match[2])


def size(text: str) -> int:
    match = re.fullmatch(r"([0-9]+\.?[0-9]*) ?([MGT])i?B?", text.strip(), re.IGNORECASE)
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 500M or 8G")
    return int(float(match[1]) * 1024 ** ("MGT".index(match[2].upper()) + 2))


def pairs(flag: str, texts: Sequence[str]) -> dict[str, list[str]]:
    """NAME=V1,V2 and NAME>=V, gathered by name."""
    found: dict[str, list[str]] = {}
    for text in texts:
        match = re.fullmatch(r"\s*([^\s=<>!~]+)\s*(?:=(?!=)|(?=[<>!~=]))\s*(.+)", text)
        if not match:
            raise InputError(f"{flag} {text}: expected NAME=VALUE, as in torch=2.5.1")
        if is_specifier(match[2]) and match[2][0] != "=":
            values = [match[2]]
        else:
            values = match[2].split(",")
        found.setdefault(match[1], []).extend(value.strip() for value in values)
    return found


def overrides(arguments: Arguments) -> Overrides:
    given = vars(arguments)
    relax = given.get("relax")
    return Overrides(
        axes=pairs("--axis", given.get("axis", [])),
        made_with=pairs("--made-with", given.get("made_with", [])),
        baseline=pairs("--baseline", given.get("baseline", [])),
        cases=list(dict.fromkeys(map(case_of, given.get("cases") or []))),
        command=given.get("command", []),
        tags=given.get("tag", []),
        relax=_split_at_commas(relax) if isinstance(relax, list) else (),
        packages=given.get("with", []),
        gpus=_split_at_commas(given.get("gpu", [])),
        names=[case_of(name) for name in given.get("case", [])],
        choice=choice(arguments),
        has_environment=bool(given.get("env") or given.get("has_environment")),
    )


def matrix(
    arguments: Arguments, given: Overrides | None = None, *, with_notes: bool = True
) -> Matrix:
    given = given or overrides(arguments)
    file = matrix_file(arguments)
    if file is None and not (given.axes or given.cases or given.command or given.packages):
        raise InputError("there is no matrix.yaml here; run `compatrix init`, or give -m or --axis")
    # It is slow to import, and a command that only reads rows may not need it.
    from compatrix.config.load import load

    loaded = load(file, arguments.profile, given)
    if loaded.made_with and not loaded.makers:
        # Only a range needs the index, and with it the slow imports.
        from compatrix.runner.run import open_resolver

        loaded = open_resolver(loaded, run_options(arguments)).matrix
    if with_notes:
        for note in loaded.notes:
            say(f"note: {note}")
    return loaded


def selection(arguments: Arguments) -> Selection:
    """A command has only those of the flags that mean something to it."""
    given = vars(arguments)
    options = pairs("--option", given.get("option", ()))
    return Selection(
        only=read_selector(wrap(pairs("--only", given.get("only", ())), "--only")),
        cells=tuple(given.get("cell", ())),
        cases=tuple(given.get("case", ())),
        routes=tuple(given.get("route", ())),
        options={name: tuple(values) for name, values in options.items()},
        makers=tuple(given.get("maker", ())),
    )


def run_options(arguments: Arguments) -> RunOptions:
    given = vars(arguments)
    if arguments.out.exists() and not arguments.out.is_dir():
        raise InputError(f"--out {arguments.out}: not a folder")
    options = RunOptions(arguments.out, reuse=not given.get("no_reuse"), linking=_linking(given))
    return replace(options, **{name: given[name] for name in _RUN_OPTIONS if name in given})


def _linking(given: Mapping[str, Any]) -> Linking:
    """The commands that take `--gpu` run `link`. Other searches are about their cases alone."""
    routes = given.get("route", ())
    if "gpu" not in given:
        return Linking.NONE
    if LINK in routes:
        return Linking.ALL
    if routes and not given["gpu"]:
        return Linking.NONE
    return Linking(given.get("linking", Linking.INSTALLED))


def resumable_options(arguments: Arguments, loaded: Matrix, out: Path | None = None) -> RunOptions:
    """The options of a command that takes up where an interrupted one stopped."""
    options = replace(run_options(arguments), out=out or arguments.out)
    since = resuming.resumable_since(options.out, loaded)
    if since and not options.fresh:
        say("note: taking up an interrupted run; --fresh starts again")
    arguments.finish = functools.partial(resuming.finish, options.out)
    return replace(options, trusted_since=since or datetime.datetime.now(datetime.UTC))


def matrix_file(arguments: Arguments) -> Path | None:
    """That of `-m`, or else the matrix.yaml in this folder, if there is one."""
    file: Path | None = arguments.matrix
    return file or (DEFAULT_FILE if DEFAULT_FILE.exists() else None)


def _split_at_commas(texts: Sequence[str]) -> tuple[str, ...]:
    words: list[str] = []
    for text in texts:
        words += map(str.strip, text.split(","))
    return tuple(words)
