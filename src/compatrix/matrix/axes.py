"""Axis names and values, from however they were typed to one spelling."""

import datetime
import re
from dataclasses import dataclass, field

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from compatrix.errors import suggest
from compatrix.matrix.names import package_name
from compatrix.matrix.nodes import Node

#: Every cell has these.
FIXED = ("source", "platform", "python", "cuda")
SOURCES = ("pypi", "conda-forge")
PLATFORMS = ("linux-64", "linux-aarch64", "osx-64", "osx-arm64")
SYMBOLS = ("auto", "latest", "lowest")
VARIANT = "variant."

_PLURALS = {"sources": "source", "platforms": "platform", "pythons": "python"}
_SYSTEMS = {"linux": "linux", "osx": "osx", "macos": "osx", "mac": "osx", "darwin": "osx"}
_ARM, _INTEL = ("aarch64", "arm64"), ("64", "x86-64", "amd64", "x64")


@dataclass(frozen=True)
class Range:
    specifier: str
    #: `minor` (the newest release of each) or `release`.
    each: str = "minor"


@dataclass(frozen=True)
class Axis:
    values: tuple[str | Range, ...]
    #: Where it was written, for errors.
    where: str = field(default="--axis", compare=False)


def is_package(axis: str) -> bool:
    return axis not in FIXED and axis != "as-of" and not axis.startswith(VARIANT)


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
    return Range(read_specifier(node)) if is_specifier(node.text()) else axis_value(axis, node)


def is_specifier(text: str) -> bool:
    return text.startswith(("<", ">", "!=", "~=")) or (text.startswith("=") and "," in text)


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
    if axis == "as-of":
        return read_date(node)
    return text if text in SYMBOLS else _version(text, node)


def platform_name(text: str) -> str | None:
    """conda's name for a platform, however it is spelt."""
    text = text.lower().replace("_", "-")
    if text in ("aarch64", "x86-64", "amd64"):
        text = f"linux-{text}"
    system, _, machine = text.partition("-")
    if system in _SYSTEMS and machine in _ARM:
        return "linux-aarch64" if system == "linux" else "osx-arm64"
    return f"{_SYSTEMS[system]}-64" if system in _SYSTEMS and machine in _INTEL else None


def _platform(text: str, node: Node) -> str:
    if name := platform_name(text):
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
    if match := re.fullmatch(r"(?:cuda|cu|v)?(\d\d)\.?(\d)(\.\d+)?", text, re.ASCII):
        return f"{match[1]}.{match[2]}"
    raise node.error(f"{node.text()!r} is not default, cpu or a CUDA version such as 12.6")


def _version(text: str, node: Node) -> str:
    bare = re.sub(r"\.[*x]$", "", text.lstrip("= "))
    try:
        version = Version(bare)
    except (InvalidVersion, ValueError):
        hint = "write a list as [a, b]" if "," in text else suggest(text, SYMBOLS)
        raise node.error(f"{node.text()!r} is not a version such as 2.5.1; {hint}") from None
    return exact(version) if text.startswith("==") and text.endswith(bare) else str(version)


def exact(version: Version | str) -> str:
    """The axis value for just this release: 1.12 alone would mean the newest 1.12.x."""
    text = str(version)
    return text + ".0" * (2 - text.count(".")) if is_series(text) else text


def is_series(value: str) -> bool:
    """Whether a value such as 2.10 stands for the newest release that starts so."""
    return bool(re.fullmatch(r"\d+(\.\d+)?", value))


def as_specifier(value: str) -> str:
    """The releases that a package's value can stand for."""
    if value in SYMBOLS:
        return ""
    return f"=={value}.*" if is_series(value) else f"=={value}"


def read_date(node: Node) -> str:
    """A day as 2025-06-01. A time of day is kept, in UTC."""
    text = node.text().upper()
    if day := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
        text = f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}"
    try:
        moment = datetime.datetime.fromisoformat(text)
        if len(text) <= 10:
            return moment.date().isoformat()
        moment = moment.replace(tzinfo=moment.tzinfo or datetime.UTC).astimezone(datetime.UTC)
    except (ValueError, OverflowError):
        raise node.error(f"{node.text()!r} is not a date such as 2025-06-01") from None
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def cutoff(as_of: str) -> datetime.datetime:
    """The last moment that `as-of` sees. A day counts whole, in UTC."""
    return datetime.datetime.fromisoformat(as_of if "T" in as_of else f"{as_of}T23:59:59Z")
