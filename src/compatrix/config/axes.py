"""Axes, selectors and `zip`, from however they were typed to one spelling."""

import datetime
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from compatrix.config.nodes import Node
from compatrix.errors import suggest
from compatrix.model.axes import (
    PLATFORMS,
    SOURCES,
    SYMBOLS,
    VARIANT,
    Axis,
    Range,
    exact,
    is_package,
    is_specifier,
    platform_name,
)
from compatrix.model.names import package_name
from compatrix.model.selector import Selector

_PLURALS = {"sources": "source", "platforms": "platform", "pythons": "python"}


def axis_name(text: str, node: Node) -> str:
    if text.startswith(VARIANT):
        if not re.fullmatch(r"variant\.\w+", text, re.ASCII):
            raise node.error("a variant's name is letters, digits and _")
        return text
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", text):
        raise node.error(f"{text!r} is not a package name")
    name = package_name(text)
    if name in _PLURALS:
        raise node.error(f"unknown axis {text!r}; did you mean {_PLURALS[name]!r}?")
    return name


def read_axes(node: Node) -> dict[str, Axis]:
    axes: dict[str, Axis] = {}
    for key, child in node.mapping().items():
        name = axis_name(key, child)
        if name in axes:
            raise child.error(f"duplicate key: {key!r} is the axis {name!r} again")
        if not child.items():
            raise child.error("an axis needs at least one value")
        axes[name] = Axis(tuple(_item(name, item) for item in child.items()), child.where)
    return axes


def _item(axis: str, node: Node) -> str | Range:
    if not is_package(axis):
        return axis_value(axis, node)
    if isinstance(node.value, dict):
        keys = node.mapping(("range", "each"))
        if "range" not in keys:
            raise node.error('a range needs `range:`, as in {range: ">=1.17", each: minor}')
        each = keys["each"].choice("step", ("minor", "release")) if "each" in keys else "minor"
        return Range(read_specifier(keys["range"]), each)
    if is_specifier(node.text()):
        return Range(read_specifier(node))
    return axis_value(axis, node)


def read_specifier(node: Node) -> str:
    text = node.text()
    try:
        return "" if text == "*" else str(SpecifierSet(text))
    except InvalidSpecifier:
        raise node.error(f'{text!r} is not a version specifier such as ">=1.17,<2"') from None


def axis_value(axis: str, node: Node) -> str:
    text = node.text()
    if axis.startswith(VARIANT):
        return text
    text = text.lower()
    if axis == "source":
        source = {"conda": "conda-forge", "conda_forge": "conda-forge", "pip": "pypi"}.get(text)
        return source or node.choice("source", SOURCES)
    if axis == "platform":
        return _platform(text, node)
    if axis == "python":
        return _python(text, node)
    if axis == "cuda":
        return _cuda(text, node)
    if axis == "opset":
        if not re.fullmatch("[1-9][0-9]?", text):
            raise node.error(f"{node.text()!r} is not an opset such as 17")
        return text
    if axis == "as-of":
        return read_date(node)
    return text if text in SYMBOLS else _version(text, node)


def _platform(text: str, node: Node) -> str:
    name = platform_name(text)
    if name:
        return name
    raise node.error(f"unknown platform {node.text()!r}; {suggest(text, PLATFORMS)}")


def _python(text: str, node: Node) -> str:
    match = re.fullmatch(r"(?:python|py|cp|v|==)?\s*3\.?(\d\d?)(\.\d+|\.[*x])?", text, re.ASCII)
    if not match or int(match[1]) < 8:
        raise node.error(f"{node.text()!r} is not a Python version from 3.8 on, such as 3.11")
    return f"3.{int(match[1])}"


def _cuda(text: str, node: Node) -> str:
    if text in ("default", "cpu", "none"):
        return "default" if text == "default" else "cpu"
    match = re.fullmatch(r"(?:cuda|cu|v)?(\d\d)\.?(\d)(\.\d+)?", text, re.ASCII)
    if match:
        return f"{match[1]}.{match[2]}"
    raise node.error(f"{node.text()!r} is not default, cpu or a CUDA version such as 12.6")


def _version(text: str, node: Node) -> str:
    bare = re.sub(r"\.[*x]$", "", text.lstrip("= "))
    try:
        version = Version(bare)
    except (InvalidVersion, ValueError):
        hint = "write a list as [a, b]" if "," in text else suggest(text, SYMBOLS)
        raise node.error(f"{node.text()!r} is not a version such as 2.5.1; {hint}") from None
    if text.startswith("==") and text.endswith(bare):
        return exact(version)
    return str(version)


def read_date(node: Node) -> str:
    """A day as 2025-06-01. A time of day is kept, in UTC."""
    text = node.text().upper()
    day = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text)
    if day:
        text = f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}"
    try:
        moment = datetime.datetime.fromisoformat(text)
        if len(text) <= 10:
            return moment.date().isoformat()
        moment = moment.replace(tzinfo=moment.tzinfo or datetime.UTC).astimezone(datetime.UTC)
    except (ValueError, OverflowError):
        raise node.error(f"{node.text()!r} is not a date such as 2025-06-01") from None
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def read_selector(node: Node) -> Selector:
    wanted = {}
    for key, child in node.mapping().items():
        axis = axis_name(key, child)
        if not child.items():
            raise child.error("a value is missing")
        wanted[axis] = tuple(_wanted(axis, item) for item in child.items())
    return Selector(wanted, node.where)


def _wanted(axis: str, node: Node) -> str:
    if is_specifier(node.text()):
        return read_specifier(node)
    # Rows from an existing interpreter have a source that no matrix can name.
    if axis == "source" and node.text() == "existing":
        return "existing"
    return axis_value(axis, node)


def read_zip(
    nodes: list[Node], axes: Mapping[str, Axis], replaced: Collection[str]
) -> tuple[tuple[str, ...], ...]:
    """`replaced` holds the axes that the command line gave."""
    if nodes and all(isinstance(node.value, str) for node in nodes):
        # One group, written without its brackets.
        nodes = [replace(nodes[0], value=nodes)]
    groups, seen = [], set()
    for node in nodes:
        lengths = {}
        for item in node.items():
            name = axis_name(item.text(), item)
            if name not in axes:
                raise node.error(f"{name!r} is not an axis; {suggest(name, axes)}")
            if name in seen:
                raise node.error(f"{name!r} is zipped twice")
            seen.add(name)
            lengths[name] = len(axes[name].values)
        if len(set(lengths.values())) > 1:
            # An axis given on the command line leaves a group that it no longer fits.
            for name in replaced:
                lengths.pop(name, None)
        if len(set(lengths.values())) > 1:
            counts = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            raise node.error(f"zipped axes need the same number of values, but {counts}")
        for name in lengths:
            if any(isinstance(value, Range) for value in axes[name].values):
                raise node.error("a range cannot be zipped; list its versions")
        if lengths:
            groups.append(tuple(lengths))
    return tuple(groups)
