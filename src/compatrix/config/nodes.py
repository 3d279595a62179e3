"""Parsed input that remembers where it stood, so that every error can name the place."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from compatrix.errors import InputError, suggest
from compatrix.model.case import as_text
from compatrix.system.urls import notice_urls


@dataclass(frozen=True)
class Node:
    """Scalars are always text, so that an unquoted 2.10 never becomes 2.1."""

    value: "str | list[Node] | dict[str, Node] | None"
    #: `file:line`, or the flag that gave the value.
    place: str
    #: The keys that lead to it, as in `axes.torch`.
    path: str = ""
    #: Whether it stood in YAML without quotes, where other readers may take it for a number.
    unquoted: bool = field(default=False, compare=False)

    @property
    def where(self) -> str:
        if self.path:
            return f"{self.place}: {self.path}"
        return self.place

    def error(self, message: str) -> InputError:
        return InputError(f"{self.where}: {message}")

    def text(self, *, empty: bool = False) -> str:
        if isinstance(self.value, list | dict):
            kind = "list" if isinstance(self.value, list) else "mapping"
            raise self.error(f"expected a single value, not a {kind}")
        # Every setting is read here, from whatever file or flag.
        notice_urls(self.value or "")
        if empty:
            return self.value or ""
        if self.value is None or not self.value.strip():
            raise self.error("a value is missing")
        return self.value.strip()

    def items(self) -> list["Node"]:
        """A list's items. A single value is a list of one."""
        if self.value is None:
            return []
        if isinstance(self.value, list):
            return self.value
        return [self]

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self.items())

    def mapping(self, keys: Collection[str] | None = None) -> dict[str, "Node"]:
        """A mapping's entries. With `keys`, any other key is an error."""
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            raise self.error("expected `key: value` pairs (with a space after each colon)")
        for key, child in self.value.items():
            if keys is not None and key not in keys:
                raise child.error(f"unknown key {key!r}; {suggest(key, keys)}")
        return self.value

    def choice(self, what: str, choices: Collection[str]) -> str:
        text = self.text().lower()
        if text not in choices:
            raise self.error(f"unknown {what} {self.text()!r}; {suggest(text, choices)}")
        return text

    def choices(self, what: str, choices: Collection[str]) -> tuple[str, ...]:
        return tuple(item.choice(what, choices) for item in self.items())

    def number(self, *, positive: bool = False) -> float:
        try:
            number = float(self.text())
        except ValueError:
            raise self.error(f"{self.text()!r} is not a number") from None
        if not 0 <= number < float("inf") or (positive and number == 0):
            raise self.error("must be " + ("more than 0" if positive else "0 or more"))
        return number

    def boolean(self) -> bool:
        return self.choice("value", ("true", "false", "yes", "no")) in ("true", "yes")

    def pattern(self) -> str:
        self.text()
        try:
            re.compile(self.text(empty=True))
        except (re.error, OverflowError, RecursionError) as error:
            raise self.error(f"not a regular expression: {error}") from None
        return self.text(empty=True)


#: Stands for a key that is not there.
ABSENT = Node(None, "")


def wrap(value: object, place: str, path: str = "") -> Node:
    """Nodes for values that did not come from YAML."""
    if isinstance(value, dict):
        children = {str(k): wrap(v, place, f"{path}.{k}".lstrip(".")) for k, v in value.items()}
        return Node(children, place, path)
    if isinstance(value, list | tuple):
        return Node([wrap(item, place, path) for item in value], place, path)
    return Node(None if value is None else as_text(value), place, path)
