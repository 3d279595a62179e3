"""Programs from conda-forge that compatrix itself needs, each set in a cached prefix."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from compatrix.errors import MachineError
from compatrix.sources.conda.channels import Channels
from compatrix.sources.conda.install import link
from compatrix.sources.conda.solver import Problem, solve
from compatrix.sources.policy import Unsolvable
from compatrix.sources.protocol import Refused
from compatrix.system import cache, machine
from compatrix.system.hashing import digest


def prefix_with(specs: Sequence[str], platform: str | None = None) -> Path:
    """A prefix that holds these match specs, such as `python 3.12.*`. It is made on first use."""
    platform = platform or machine.subdir()
    key = digest(sorted(specs), platform)
    prefix = cache.folder("conda-tools") / key
    with cache.locked(f"conda-tools-{key}"):
        if not (prefix / cache.READY).exists():
            # conda packages hold their prefix's path, so it cannot be made elsewhere and moved.
            shutil.rmtree(prefix, ignore_errors=True)
            channels = Channels()
            try:
                link(solve(Problem(channels, platform, tuple(specs))), prefix, platform, channels)
            except (Unsolvable, Refused) as error:
                wanted = ", ".join(specs)
                raise MachineError(f"cannot set up {wanted} for {platform}", error.log) from None
            (prefix / cache.READY).touch()
    return prefix
