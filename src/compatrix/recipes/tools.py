"""Running the programs of the build toolchain, apart from the user's own conda."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from compatrix.system import cache, machine, processes
from compatrix.system.limits import Finished, Limits

#: What the toolchain's prefix holds.
PACKAGES = (
    *("conda-build >=26.3", "conda-smithy >=3.57", "conda-forge-pinning"),
    *("rattler-build >=0.63", "git", "patch"),
)
# The first error of a parallel build can lie megabytes before the end.
_KEPT_BYTES = 32 * 2**20
_LEAKS = ("CONDA", "MAMBA_", "RATTLER_BUILD_", "PYTHON", "VIRTUAL_ENV", "CF_CUDA_ENABLED")
_PASSED = ("CONDA_SSL_VERIFY", "CONDA_BUILD_SYSROOT")


@dataclass(frozen=True)
class Tools:
    prefix: Path

    @property
    def pinning(self) -> Path:
        """conda-forge's global variant config."""
        return self.prefix / "conda_build_config.yaml"

    def run(
        self,
        program: str,
        arguments: Sequence[str | Path],
        folder: Path,
        variables: Mapping[str, str] | None = None,
    ) -> Finished:
        inherited = {}
        for name, value in os.environ.items():
            if name in _PASSED or not name.startswith(_LEAKS):
                inherited[name] = value
        env = {
            "CPU_COUNT": str(machine.cores()),
            **inherited,
            "PATH": os.pathsep.join([str(self.prefix / "bin"), os.environ.get("PATH", os.defpath)]),
            "PYTHONNOUSERSITE": "1",
            "PYTHONUNBUFFERED": "1",
            "CONDA_PKGS_DIRS": str(cache.folder("conda-build", "packages")),
            "CONDA_CHANNEL_PRIORITY": "strict",
            "CONDA_REGISTER_ENVS": "false",
            "CONDA_NOTIFY_OUTDATED_CONDA": "false",
            "RATTLER_CACHE_DIR": str(cache.folder("conda-build", "rattler")),
            **(variables or {}),
        }
        return processes.run(
            [self.prefix / "bin" / program, *arguments],
            env=env,
            cwd=folder,
            limits=Limits(tail_bytes=_KEPT_BYTES),
        )
