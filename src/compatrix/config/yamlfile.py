"""YAML as nodes: text only, no duplicate keys, and a bounded size."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from compatrix.config.nodes import Node
from compatrix.errors import InputError
from compatrix.system.files import read_text, unpasted

MAX_NODES = 100_000
MAX_DEPTH = 30

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_CURLY = re.compile("^[\u201c\u2018](.*)[\u201d\u2019]$")


def read_documents(path: Path) -> list[Node]:
    return parse_documents(read_text(path), str(path))


def parse_documents(text: str, name: str) -> list[Node]:
    text = re.sub(r"(?m)^[ \t]+$", "", unpasted(text))
    try:
        return _Builder(yaml.parse(text, Loader=_Loader), name).documents()
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        line = "".join(text.split("\n")[number : number + 1])
        problem = f"not valid YAML: {error.problem}"
        if re.match(r" *\t", line):
            problem = "indented with a tab; YAML needs spaces"
        elif line.startswith("```"):
            problem = "a Markdown fence was pasted with the YAML; remove it"
        elif re.search(r"[:\[,-]\s*[>!*]\S", line):
            problem += "; put quotes around a value that starts with >, ! or *"
        raise InputError(f"{name}:{number + 1}: {problem}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{name}: not valid YAML: {str(error).splitlines()[0]}") from None


class _Builder:
    def __init__(self, events: Iterator[yaml.Event], name: str) -> None:
        self._events = events
        self._name = name
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._count = 0

    def documents(self) -> list[Node]:
        return [
            self._node(next(self._events), "", 0)
            for event in self._events
            if isinstance(event, yaml.DocumentStartEvent)
        ]

    def _node(self, event: yaml.Event, path: str, depth: int, place: str = "") -> Node:
        place = place or f"{self._name}:{event.start_mark.line + 1 if event.start_mark else 1}"
        here, before = Node(None, place, path), self._count
        if depth > MAX_DEPTH:
            raise here.error(f"nested deeper than the limit of {MAX_DEPTH} levels")
        assert isinstance(event, yaml.NodeEvent)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise here.error(f"no anchor &{event.anchor} stands before this alias")
            node, size = self._anchors[event.anchor]
            self._spend(size, here)
            return Node(node.value, place, path)
        self._spend(1, here)
        tag = getattr(event, "tag", None)
        if tag and not tag.startswith("tag:yaml.org,2002:"):
            raise here.error(f"{tag!r} reads as a YAML tag; put quotes around it")
        if isinstance(event, yaml.ScalarEvent):
            null = not event.style and event.value in ("", "~", "null")
            text = event.value if event.style else _CURLY.sub(r"\1", event.value)
            node = Node(None if null else text, place, path)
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
        if merged := own.pop("<<", None):
            for parent in merged.items():
                own |= {k: v for k, v in parent.mapping().items() if k not in own}
        return own

    def _children(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _spend(self, count: int, node: Node) -> None:
        self._count += count
        if self._count > MAX_NODES:
            raise node.error(f"expands past the limit of {MAX_NODES:,} values")
