"""A pin patch: which packages it matches, and what it does to their dependencies."""

import fnmatch
import functools
import operator
from collections.abc import Mapping
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

ORDERINGS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}


@dataclass(frozen=True)
class Record:
    """What a patch sees of a package, on either source."""

    #: The normalised PyPI name, where it has one.
    name: str
    version: str
    subdir: str
    #: In conda's form, as in `sympy >=1.13.1`.
    depends: tuple[str, ...] = ()
    #: Milliseconds since 1970; 0 where the index does not say.
    timestamp: int = 0
    build: str = ""
    build_number: int = 0


@dataclass(frozen=True)
class Action:
    kind: str
    values: tuple[str, ...]
    keys: Mapping[str, str]


@dataclass(frozen=True)
class Patch:
    #: The stem of its file.
    name: str
    conditions: Mapping[str, tuple[str, ...]]
    actions: tuple[Action, ...]

    def concerns(self, name: str, version: str | None = None) -> bool:
        """Whether it could match, judged before a package's metadata is at hand."""
        fields = ("name",) if version is None else ("name", "version")
        record = Record(name, version or "", "")
        return all(
            _holds(key, wanted, record)
            for key, wanted in self.conditions.items()
            if key.removeprefix("not_").startswith(fields)
        )

    def matches(self, record: Record) -> bool:
        return all(_holds(key, wanted, record) for key, wanted in self.conditions.items())


def matches_glob(text: str, pattern: str) -> bool:
    """A shell pattern, with conda-forge's `?( *)` for "alone, or followed by a space"."""
    if pattern.endswith("?( *)"):
        stem = pattern.removesuffix("?( *)")
        return matches_glob(text, stem) or matches_glob(text, f"{stem} *")
    return fnmatch.fnmatchcase(text, pattern)


def _holds(key: str, wanted: tuple[str, ...], record: Record) -> bool:
    if key.startswith("not_"):
        return not _holds(key.removeprefix("not_"), wanted, record)
    if key == "has_depends":
        return all(any(matches_glob(d, one) for d in record.depends) for one in wanted)
    field, _, ordering = key.rpartition("_")
    if ordering in ORDERINGS:
        if field != "version":
            return bool(ORDERINGS[ordering](getattr(record, field), int(wanted[0])))
        version = public_version(record.version)
        return version is not None and bool(ORDERINGS[ordering](version, Version(wanted[0])))
    field = key.removesuffix("_in")
    value = str(getattr(record, field))
    if field == "version" and (version := public_version(value)):
        # A patch for 2.5.1 is also one for 2.5.1+cu121.
        return any(version == public_version(w) or matches_glob(str(version), w) for w in wanted)
    return any(matches_glob(value, one) for one in wanted)


@functools.lru_cache(maxsize=4096)
def public_version(text: str) -> Version | None:
    try:
        return Version(Version(text).public)
    except InvalidVersion:
        return None
