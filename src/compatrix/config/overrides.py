"""What the command line changes in a matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

DEFAULT_FILE = Path("matrix.yaml")


@dataclass(frozen=True)
class Overrides:
    """What the command line changes. Paths are relative to the working folder."""

    #: Each replaces the axis of its name.
    axes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    made_with: Mapping[str, Sequence[str]] = field(default_factory=dict)
    baseline: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: Files, folders or builtin:NAME; with `command`, they replace the matrix's cases.
    cases: Sequence[str] = ()
    command: Sequence[str] = ()
    tags: Sequence[str] = ()
    relax: Sequence[str] = ()
    packages: Sequence[str] = ()
    #: Cases that are asked for by name, and so need no tag.
    names: Sequence[str] = ()


def as_arguments(file: Path | None, profile: str | None, given: Overrides) -> tuple[str, ...]:
    words = list(given.cases)
    words += ["-m", str(file)] if file and file != DEFAULT_FILE else []
    words += ["--profile", profile] if profile else []
    by_flag = {"--axis": given.axes, "--made-with": given.made_with, "--baseline": given.baseline}
    for flag, axes in by_flag.items():
        for name, values in axes.items():
            words += [flag, f"{name}={','.join(values)}"]
    for flag, values in (
        ("--tag", given.tags),
        ("--relax", given.relax),
        ("--with", given.packages),
    ):
        words += [word for value in values for word in (flag, value)]
    return tuple(words)
