"""A pin patch: which packages it matches, and what it does to their dependencies.

The grammar is that of conda-forge's repodata patches. A conda package is matched as conda-forge
matches it. A wheel is matched as if its metadata were written in conda's form.
"""

import fnmatch
import functools
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from packaging.version import InvalidVersion, Version

from compatrix.model.names import package_name

#: The endings of a condition's key that compare, as in `version_lt`.
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "eq": operator.eq,
    "ne": operator.ne,
}
NUMBER_FIELDS = ("timestamp", "build_number", "size")
#: Matches nothing, or a space and whatever follows: `sympy?( *)` is sympy at any version.
_ANY_VERSION = "?( *)"


@dataclass(frozen=True)
class Record:
    """What a patch sees of a package, on either source."""

    name: str
    version: str
    subdir: str
    #: In conda's form, as in `sympy >=1.13.1`.
    depends: tuple[str, ...] = ()
    #: Milliseconds since 1970; 0 where the index does not say.
    timestamp: int = 0
    build: str = ""
    build_number: int = 0
    constrains: tuple[str, ...] = ()
    track_features: tuple[str, ...] = ()
    #: The name of its file.
    file: str = ""
    #: The other fields of its repodata, such as `license`.
    details: Mapping[str, str | int] = field(default_factory=dict)
    #: A wheel has PyPI's names, and may have a label after its version.
    is_wheel: bool = True


@dataclass(frozen=True)
class Action:
    """One item under `then`. It has either a list of values, or keys such as `old` and `new`."""

    kind: str
    values: tuple[str, ...]
    keys: Mapping[str, str]


@dataclass(frozen=True)
class Patch:
    """One YAML document of a patch file, with packages spelt as they were written."""

    #: The stem of its file.
    name: str
    conditions: Mapping[str, tuple[str, ...]]
    actions: tuple[Action, ...]
    #: `file:line`, for errors.
    place: str = field(default="", compare=False)

    def concerns(self, name: str, version: str | None = None) -> bool:
        """Whether it could match the package of this PyPI name, judged without its metadata."""
        fields = ("name",) if version is None else ("name", "version")
        record = Record(name, version or "", "")
        for key, wanted in self.for_wheels.conditions.items():
            if key.removeprefix("not_").startswith(fields) and not _holds(key, wanted, record):
                return False
        return True

    def matches(self, record: Record) -> bool:
        patch = self.for_wheels if record.is_wheel else self
        return all(_holds(key, wanted, record) for key, wanted in patch.conditions.items())

    @functools.cached_property
    def for_wheels(self) -> "Patch":
        """With PyPI's names."""
        return self.respelt(conda_form)

    def respelt(self, spell: Callable[[str], str]) -> "Patch":
        """With `spell` applied to every text that starts with a package's name."""
        conditions = dict(self.conditions)
        for key, values in self.conditions.items():
            if key.removeprefix("not_").startswith(("name", "has_depends", "has_constrains")):
                conditions[key] = tuple(map(spell, values))
        actions = []
        for action in self.actions:
            if not action.kind.endswith("track_features"):
                named = {}
                for key, text in action.keys.items():
                    if key in ("name", "old", "new"):
                        named[key] = spell(text)
                values = tuple(map(spell, action.values))
                action = Action(action.kind, values, {**action.keys, **named})
            actions.append(action)
        return replace(self, conditions=conditions, actions=tuple(actions))


def mention(name: str) -> str:
    """How the cause of a conflict names a patch."""
    return f"the patch {name}"


def is_mentioned(name: str, cause: str) -> bool:
    return re.search(rf"{re.escape(mention(name))}(: | and )", cause) is not None


def conda_form(dependency: str) -> str:
    """`Sympy>=1, <2` as `sympy >=1,<2`."""
    match = re.fullmatch(r"([A-Za-z0-9][\w.-]*)(.*)", dependency.strip(), re.DOTALL)
    if not match:
        return dependency.strip()
    rest = re.sub(r"\s*,\s*", ",", re.sub(r"(?<=[<>=])\s+", "", match[2]))
    if rest.lstrip().startswith(tuple("<>=!~")):
        rest = " " + rest.lstrip()
    return package_name(match[1]) + rest


def matches_glob(text: str, pattern: str) -> bool:
    """A shell pattern, with conda-forge's `?( *)`."""
    return any(fnmatch.fnmatchcase(text, plain) for plain in _plain_patterns(pattern))


@functools.lru_cache(maxsize=8192)
def _plain_patterns(pattern: str) -> tuple[str, ...]:
    head, found, tail = pattern.partition(_ANY_VERSION)
    if not found:
        return (pattern,)
    patterns = []
    for rest in _plain_patterns(tail):
        patterns += [head + rest, f"{head} *{rest}"]
    return tuple(patterns)


def _holds(key: str, wanted: tuple[str, ...], record: Record) -> bool:
    if key.startswith("not_"):
        return not _holds(key.removeprefix("not_"), wanted, record)
    if key.startswith("has_"):
        present = getattr(record, key.removeprefix("has_"))
        return all(any(matches_glob(text, one) for text in present) for one in wanted)
    name, _, ending = key.rpartition("_")
    if ending not in COMPARISONS and ending != "in":
        name, ending = key, ""
    value = record.file if name == "artifact" else getattr(record, name, record.details.get(name))
    if value is None:
        return False
    if name == "version":
        return _version_holds(ending, wanted, record)
    if ending not in COMPARISONS:
        return any(matches_glob(str(value), one) for one in wanted)
    if name in NUMBER_FIELDS:
        return COMPARISONS[ending](int(value), int(wanted[0]))
    return COMPARISONS[ending](value, wanted[0])


def _version_holds(ending: str, wanted: tuple[str, ...], record: Record) -> bool:
    text = record.version
    if record.is_wheel:
        # A patch for 2.5.1 is also one for 2.5.1+cu121.
        text = text.partition("+")[0]
        wanted = tuple(one.partition("+")[0] for one in wanted)
    version = parse_version(text)
    if ending in COMPARISONS:
        other = parse_version(wanted[0])
        return version is not None and other is not None and COMPARISONS[ending](version, other)
    if any(matches_glob(text, one) for one in wanted):
        return True
    # conda-forge's `version_in` compares text alone, so 2.5 is not in [2.5.0].
    if ending == "in" and not record.is_wheel:
        return False
    return version is not None and version in map(parse_version, wanted)


@functools.lru_cache(maxsize=8192)
def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None
