"""Axes, and what their values mean."""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from packaging.version import Version

#: Every cell has these.
FIXED = ("source", "platform", "python", "cuda")
SOURCES = ("pypi", "conda-forge")
PLATFORMS = ("linux-64", "linux-aarch64", "osx-64", "osx-arm64")
SYMBOLS = ("auto", "latest", "lowest")
VARIANT = "variant."
#: Its value names one of `Matrix.environments`. compatrix sets it, and nobody writes it.
ENV_AXIS = "env"
_SETTINGS = (*FIXED, "as-of", "opset", ENV_AXIS)
_SYSTEMS = {"linux": "linux", "osx": "osx", "macos": "osx", "mac": "osx", "darwin": "osx"}
_ARM = ("aarch64", "arm64")
_INTEL = ("64", "x86-64", "amd64", "x64")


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
    #: Whether nobody wrote it, and it has the value that every cell needs.
    is_default: bool = field(default=False, compare=False)


def is_package(axis: str) -> bool:
    return axis not in _SETTINGS and not axis.startswith(VARIANT)


def is_specifier(text: str) -> bool:
    return text.startswith(("<", ">", "!=", "~=")) or (text.startswith("=") and "," in text)


def platform_name(text: str) -> str | None:
    """conda's name for a platform, however it is spelt."""
    text = text.lower().replace("_", "-")
    if text in ("aarch64", "x86-64", "amd64"):
        text = f"linux-{text}"
    system, _, machine = text.partition("-")
    if system in _SYSTEMS and machine in _ARM:
        if system == "linux":
            return "linux-aarch64"
        return "osx-arm64"
    if system in _SYSTEMS and machine in _INTEL:
        return f"{_SYSTEMS[system]}-64"
    return None


def exact(version: Version | str) -> str:
    """The axis value for just this release: 1.12 alone would mean the newest 1.12.x."""
    text = str(version)
    if is_series(text):
        return text + ".0" * (2 - text.count("."))
    return text


def is_series(value: str) -> bool:
    """Whether a value such as 2.10 stands for the newest release that starts so."""
    return bool(re.fullmatch(r"\d+(\.\d+)?", value))


def as_specifier(value: str) -> str:
    """The releases that a package's value can stand for."""
    if value in SYMBOLS:
        return ""
    if is_series(value):
        return f"=={value}.*"
    return f"=={value}"


def cutoff(as_of: str) -> datetime.datetime:
    """The last moment that `as-of` sees. A day counts whole, in UTC."""
    return datetime.datetime.fromisoformat(as_of if "T" in as_of else f"{as_of}T23:59:59Z")
