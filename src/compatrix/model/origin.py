"""Where a matrix, and each of its rows, came from: the command line, as typed values."""

import functools
import json
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from compatrix.model.axes import is_specifier
from compatrix.model.keys import COMMAND, Variant
from compatrix.model.names import package_name

DEFAULT_FILE_NAME = "matrix.yaml"
DEFAULT_OUT = Path(".compatrix")
Axes = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What gives the matrix again. Paths are as they were typed."""

    #: None for `matrix.yaml`, and where there is no file.
    file: str | None = None
    profile: str | None = None
    #: Whether the profile has packages, patches or the like of its own.
    profile_changes_environment: bool = False
    #: Cases that were given as arguments, and the words after `--`. Both replace the file's.
    cases: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    axes: Axes = field(default_factory=dict)
    made_with: Axes = field(default_factory=dict)
    baseline: Axes = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    relax: tuple[str, ...] = ()
    #: Those of `--with`.
    packages: tuple[str, ...] = ()
    #: Those of `--gpu`.
    gpus: tuple[str, ...] = ()

    #: The environment file of `--env`, and which of its parts are installed.
    env: str | None = None
    extras: tuple[str, ...] = ()
    all_extras: bool = False
    groups: tuple[str, ...] = ()
    no_default_groups: bool = False

    # Only a row's origin has the rest.
    #: The interpreter of `--python`.
    python: str | None = None
    #: None for the default folder.
    out: str | None = None
    emulate: bool = False
    #: Whether the row is of an item that its command repeats without the case's other items.
    item_alone: bool = False

    @property
    def chose_cells(self) -> bool:
        """Whether the command line chose the cell or the maker, and not the file."""
        return bool(self.axes or self.made_with or self.env or self.python)

    def variant_of(self, route: str) -> Variant:
        """What tells its checks on this route from those that other command lines run."""
        return self._variants.get(route) or self._variants[""]

    @functools.cached_property
    def _variants(self) -> dict[str, Variant]:
        # Spellings of one setup are made alike. A matrix file lies elsewhere on each machine.
        name = os.path.basename(self.file or "")
        plain = Origin(
            file=None if name == DEFAULT_FILE_NAME else name,
            profile=self.profile if self.profile_changes_environment else None,
            relax=_sorted(map(package_name, self.relax)),
            packages=_sorted(self.packages),
            env=self.env and os.path.normpath(self.env),
            extras=_sorted(self.extras),
            all_extras=self.all_extras,
            groups=_sorted(self.groups),
            no_default_groups=self.no_default_groups,
        )
        setup = shlex.join([*plain.arguments, *_flag("--python", self.python)])
        baseline = _axis_flags("--baseline", dict(sorted(self.baseline.items())))
        return {
            "": Variant(setup),
            COMMAND: Variant(setup, command=shlex.join(self.command)),
            "baseline": Variant(setup, baseline=shlex.join(baseline)),
        }

    @functools.cached_property
    def text(self) -> str:
        """All its values, to be searched."""
        return repr(self)

    def as_dict(self) -> dict[str, Any]:
        """With lists for tuples, as JSON has it."""
        values: dict[str, Any] = json.loads(json.dumps(asdict(self)))
        return values

    @property
    def run_flags(self) -> list[str]:
        """Those that say how to run it, and are no part of the matrix."""
        words = [*_flag("--python", self.python), *_flag("--out", self.out)]
        if self.emulate:
            words.append("--emulate")
        return words

    @property
    def arguments(self) -> list[str]:
        """For `compatrix run`, without the words after `--`."""
        return [
            *self.cases,
            *_flag("-m", self.file),
            *_flag("--profile", self.profile),
            *_axis_flags("--axis", self.axes),
            *_axis_flags("--made-with", self.made_with),
            *_axis_flags("--baseline", self.baseline),
            *_flags("--tag", self.tags),
            *_flags("--relax", self.relax),
            *_flags("--with", self.packages),
            *_flags("--gpu", self.gpus),
            *self._env_flags(),
        ]

    def _env_flags(self) -> list[str]:
        words = [*_flag("--env", self.env), *_flags("--extra", self.extras)]
        if self.all_extras:
            words.append("--all-extras")
        words += _flags("--group", self.groups)
        if self.no_default_groups:
            words.append("--no-default-groups")
        return words


def _sorted(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(texts)))


def _flag(flag: str, value: str | None) -> list[str]:
    return [flag, value] if value else []


def _flags(flag: str, values: Sequence[str]) -> list[str]:
    words = []
    for value in values:
        words += [flag, value]
    return words


def _axis_flags(flag: str, axes: Axes) -> list[str]:
    words = []
    for name, values in axes.items():
        if any(map(is_specifier, values)):
            # A specifier has commas of its own.
            words += _flags(flag, [f"{name}={value}" for value in values])
        else:
            words += [flag, f"{name}={','.join(values)}"]
    return words
