"""The limits on a process, and how it ended."""

from __future__ import annotations

import resource
from dataclasses import dataclass
from typing import Literal

from compatrix.system.output import TAIL_BYTES


@dataclass(frozen=True)
class Limits:
    seconds: float | None = None
    memory: int | None = None
    #: A regular expression to look for in all of the output, even the part that is not kept.
    watch: str | None = None
    tail_bytes: int = TAIL_BYTES


@dataclass(frozen=True)
class Finished:
    #: The exit status, or minus the signal's number.
    code: int
    #: stdout and stderr together.
    output: str
    seconds: float
    peak_memory: int
    exceeded: Literal["time", "memory"] | None = None
    found: str | None = None


def shell_limits() -> dict[str, int]:
    """The `ulimit` settings that are usually unlimited and here are not, by their flag."""
    kinds = {
        "-v": resource.RLIMIT_AS,
        "-d": resource.RLIMIT_DATA,
        "-t": resource.RLIMIT_CPU,
        "-f": resource.RLIMIT_FSIZE,
    }
    limits = {flag: resource.getrlimit(kind)[0] for flag, kind in kinds.items()}
    return {flag: limit for flag, limit in limits.items() if limit != resource.RLIM_INFINITY}
