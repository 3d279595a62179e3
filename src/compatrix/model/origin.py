"""Where a matrix, and each of its rows, came from: the command line, as typed values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from compatrix.model.axes import is_specifier

Axes = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class Origin:
    """What gives the matrix again. Paths are as they were typed."""

    #: None for `matrix.yaml`, and where there is no file.
    file: str | None = None
    profile: str | None = None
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

    #: The environment file of `--env`, and which of its parts are installed.
    env: str | None = None
    extras: tuple[str, ...] = ()
    all_extras: bool = False
    groups: tuple[str, ...] = ()
    no_default_groups: bool = False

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
