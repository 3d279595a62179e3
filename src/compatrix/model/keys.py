"""What makes two rows runs of the same check."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from compatrix.system.hashing import digest

#: The route of the one check that each cell has for its own environment.
ENV = "env"
#: The route that reads a cell's binaries, and the `execution` of its rows.
LINK = "link"
INSPECTED = "inspected"
#: The routes that belong to a cell, and take no case.
CELL_ROUTES = (ENV, LINK)
#: The route of a case that is a command line.
COMMAND = "command"
#: Of what `mark_of` gives.
MARK_LENGTH = 7
_ITEM_MARK = "::"
_KEYS_KEPT = 2**15
_sorted_json = json.JSONEncoder(sort_keys=True).encode


class CheckKey(NamedTuple):
    """Names a check, or one item of it, in any cell."""

    #: The case's name, or `NAME::ITEM`. Empty for the `env` check.
    case: str
    #: As sorted JSON.
    options: str
    route: str
    #: The maker's axes as sorted JSON. Empty where the cell makes its own files.
    made_with: str = ""

    @classmethod
    def of(
        cls,
        case: str | None,
        options: Mapping[str, object],
        route: str,
        made_with: Mapping[str, str] | None = None,
    ) -> CheckKey:
        options_text = _sorted_json(options) if options else "{}"
        return _key(case, options_text, route, tuple(made_with.items()) if made_with else ())

    @property
    def whole(self) -> CheckKey:
        """The key of the check that an item belongs to."""
        return _whole(self) if _ITEM_MARK in self.case else self

    def same_case(self, other: CheckKey) -> bool:
        """Whether the two differ in nothing but their route."""
        return self._replace(route=other.route) == other


# Every cell has much the same checks, and making a key takes longer than looking it up.
@functools.lru_cache(maxsize=_KEYS_KEPT)
def _key(
    case: str | None, options: str, route: str, made_with: tuple[tuple[str, str], ...]
) -> CheckKey:
    return CheckKey(case or "", options, route, _sorted_json(dict(made_with)) if made_with else "")


@functools.lru_cache(maxsize=_KEYS_KEPT)
def _whole(key: CheckKey) -> CheckKey:
    return key._replace(case=case_of(key.case))


class Variant(NamedTuple):
    """What a command line changed of a check, where its cell and its key do not show that.

    Rows of two variants never replace one another. All is empty for what the matrix itself runs.
    """

    #: The flags that give the cell another environment, such as `--with`.
    setup: str = ""
    #: The words after `--`, for the case that they make.
    command: str = ""
    #: The `--baseline` flags, for the route that they bear on.
    baseline: str = ""

    @property
    def call(self) -> str:
        """What differs in the check itself, and not in its environment."""
        return self.command or self.baseline


PLAIN = Variant()


class RowKey(NamedTuple):
    """Names a check, or one item of it, in one cell."""

    cell: str
    check: CheckKey
    variant: Variant = PLAIN

    @property
    def whole(self) -> RowKey:
        return RowKey(self.cell, self.check.whole, self.variant)


ENV_KEY = CheckKey("", "{}", ENV)
LINK_KEY = CheckKey("", "{}", LINK)


def item_name(case: str, item: str) -> str:
    """What a row's `case` holds. The empty item is the case as a whole."""
    return f"{case}{_ITEM_MARK}{item}" if item else case


def case_of(name: str | None) -> str:
    """`NAME` of `NAME::ITEM`."""
    return (name or "").partition(_ITEM_MARK)[0]


def mark_of(name: str) -> str:
    """What a site puts after a name from which it has taken a home folder."""
    return f"~{digest(name)}"[:MARK_LENGTH]


def item_of(name: str | None) -> str:
    """`ITEM` of `NAME::ITEM`; empty for a plain name."""
    return (name or "").partition(_ITEM_MARK)[2]


def containers_of(item: str) -> list[str]:
    """The folders, the file and the classes that a test is in, the outermost first."""
    path = item.partition("[")[0]
    containers = []
    for mark in re.finditer("/|::", path):
        if mark.start():
            containers.append(path[: mark.start()])
    return containers


def is_named(name: str, patterns: tuple[str, ...]) -> bool:
    """Whether one of the patterns is this name. In a pattern, `*` is any text."""
    return bool(_pattern(patterns).fullmatch(name))


@functools.lru_cache(maxsize=None)
def _pattern(patterns: tuple[str, ...]) -> re.Pattern[str]:
    # Not fnmatch, as brackets are common in an item's name.
    return re.compile("|".join(re.escape(text).replace(r"\*", ".*") for text in patterns))
