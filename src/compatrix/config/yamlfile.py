"""YAML as nodes: text only, no duplicate keys, and a bounded size."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from compatrix.config.nodes import Node
from compatrix.errors import InputError
from compatrix.system.files import normalise_spaces, read_text

MAX_NODES = 100_000
MAX_DEPTH = 30

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_CURLY = re.compile("^[\u201c\u2018](.*)[\u201d\u2019]$")


def read_documents(path: Path) -> list[Node]:
    return parse_documents(read_text(path), str(path))


def filled_documents(path: Path) -> list[Node]:
    """Without the empty ones that a stray `---` makes."""
    return [node for node in read_documents(path) if node.value is not None]


def parse_plain(text: str, name: object) -> Any:
    """Another tool's YAML, as dicts and lists. Scalars stay text, and a key may stand twice."""
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{name}: not valid YAML: {' '.join(str(error).split())}") from None


def parse_documents(text: str, name: str) -> list[Node]:
    text = re.sub(r"(?m)^[ \t]+$", "", normalise_spaces(text))
    try:
        return _Builder(yaml.parse(text, Loader=_Loader), name).documents()
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        lines = text.split("\n")
        line = lines[number] if number < len(lines) else ""
        raise InputError(f"{name}:{number + 1}: {_explain(error, line)}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{name}: not valid YAML: {str(error).splitlines()[0]}") from None


def _explain(error: yaml.MarkedYAMLError, line: str) -> str:
    if re.match(r" *\t", line):
        return "indented with a tab; YAML needs spaces"
    if line.startswith("```"):
        return "a Markdown fence was pasted with the YAML; remove it"
    problem = f"not valid YAML: {error.problem}"
    if re.search(r"[:\[,-]\s*[>!*]\S", line):
        problem += "; put quotes around a value that starts with >, ! or *"
    return problem


def _scalar(event: yaml.ScalarEvent) -> str | None:
    if event.style:
        return event.value
    if event.value in ("", "~", "null"):
        return None
    # A word processor's quotes are no quotes to YAML.
    return _CURLY.sub(r"\1", event.value)


class _Builder:
    """Makes nodes from the parser's events, so that each keeps its line and aliases are counted."""

    def __init__(self, events: Iterator[yaml.Event], name: str) -> None:
        self._events = events
        self._name = name
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._count = 0

    def documents(self) -> list[Node]:
        documents = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                documents.append(self._node(next(self._events), "", 0))
        return documents

    def _node(self, event: yaml.Event, path: str, depth: int, place: str = "") -> Node:
        if not place:
            line = event.start_mark.line if event.start_mark else 0
            place = f"{self._name}:{line + 1}"
        here, before = Node(None, place, path), self._count
        if depth > MAX_DEPTH:
            raise here.error(f"nested deeper than the limit of {MAX_DEPTH} levels")
        assert isinstance(event, yaml.NodeEvent)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise here.error(f"no anchor &{event.anchor} stands before this alias")
            node, size = self._anchors[event.anchor]
            self._spend(size, here)
            return Node(node.value, place, path, node.unquoted)
        self._spend(1, here)
        tag = getattr(event, "tag", None)
        if tag and not tag.startswith("tag:yaml.org,2002:"):
            raise here.error(f"{tag!r} reads as a YAML tag; put quotes around it")
        if isinstance(event, yaml.ScalarEvent):
            node = Node(_scalar(event), place, path, unquoted=not event.style and not tag)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node([self._node(e, path, depth + 1) for e in self._children()], place, path)
        else:
            node = Node(self._mapping(path, depth + 1), place, path)
        if event.anchor:
            self._anchors[event.anchor] = (node, self._count - before)
        return node

    def _mapping(self, path: str, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        for event in self._children():
            key = self._node(event, path, depth)
            name = key.text()
            if name in own:
                raise key.error(f"duplicate key {name!r}; it also stands at {own[name].place}")
            inner = f"{path}.{name}" if path else name
            own[name] = self._node(next(self._events), inner, depth, key.place)
        if "<<" in own:
            for parent in own.pop("<<").items():
                for name, child in parent.mapping().items():
                    own.setdefault(name, child)
        return own

    def _children(self) -> Iterator[yaml.Event]:
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield event

    def _spend(self, count: int, node: Node) -> None:
        self._count += count
        if self._count > MAX_NODES:
            raise node.error(f"expands past the limit of {MAX_NODES:,} values")
