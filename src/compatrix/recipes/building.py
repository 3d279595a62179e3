"""Building one variant of a recipe, once."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from compatrix.recipes import variants
from compatrix.recipes.causes import BuildFailed, Cause, failure
from compatrix.recipes.rendering import Plan, variant_files
from compatrix.recipes.tools import Tools
from compatrix.system import cache
from compatrix.system.hashing import digest
from compatrix.system.redact import without_credentials


@dataclass(frozen=True)
class Built:
    """One variant of a recipe, built and tested."""

    plan: Plan
    key: str
    #: A channel that holds this variant alone.
    channel: Path
    #: None if an earlier run built it.
    seconds: float | None

    @property
    def files(self) -> list[Path]:
        return _archives(self.channel)

    @property
    def log(self) -> Path:
        return self.channel / "build.log"


def build_key(
    plan: Plan, channels: Sequence[str], after: Sequence[Built], fingerprints: Sequence[str] = ()
) -> str:
    """`channels` are as the matrix names them, so that a mirror changes nothing.

    `fingerprints` are those of the plan's origins, and of whatever else can change unseen.
    """
    platform = "noarch" if plan.noarch else plan.platform
    earlier = [built.key for built in after]
    return digest(plan.recipe.hash, plan.used, platform, channels, earlier, *fingerprints)


def is_built(key: str) -> bool:
    return _is_whole(cache.folder("conda-builds") / key)


def build(tools: Tools, plan: Plan, key: str, urls: Sequence[str]) -> Built:
    """Build and test a variant against these channels, unless the cache has it."""
    channel = cache.folder("conda-builds") / key
    if _is_whole(channel):
        return Built(plan, key, channel, None)
    # One build at a time: each takes every core, and conda's package cache has no locks.
    with cache.locked("conda-build"), cache.scratch() as folder:
        if _is_whole(channel):
            return Built(plan, key, channel, None)
        output = folder / "channel"
        program, arguments = _command(plan, folder, output)
        arguments += variant_files(plan.recipe, plan.variant, folder)
        arguments += [part for url in urls for part in ("--channel", url)]
        cuda = plan.variant[variants.CUDA][0]
        # The variant says whether there is CUDA, and this machine's GPU does not.
        variables = {"CONDA_OVERRIDE_CUDA": "" if cuda == "None" else cuda}
        finished = tools.run(program, arguments, folder, variables)
        if finished.code != 0:
            raise failure(finished, "compile")
        if not _archives(output):
            raise BuildFailed(Cause("package", f"{program} made no package"), finished.output)
        for child in output.iterdir():
            if child.is_dir() and child.name not in ("noarch", plan.platform):
                shutil.rmtree(child)
        (output / "build.log").write_text(without_credentials(finished.output), encoding="utf-8")
        (output / cache.READY).write_text("\n".join(file.name for file in _archives(output)))
        shutil.rmtree(channel, ignore_errors=True)
        output.rename(channel)
    return Built(plan, key, channel, finished.seconds)


def _command(plan: Plan, folder: Path, output: Path) -> tuple[str, list[str | Path]]:
    if plan.recipe.is_v1:
        return "rattler-build", [
            *("build", "--recipe", plan.recipe.file, "--output-dir", output),
            *("--log-style", "plain", "--wrap-log-lines", "false"),
        ]
    return "conda-build", [
        *(plan.recipe.folder, "--output-folder", output, "--croot", folder / "work"),
        *("--cache-dir", cache.folder("conda-build", "sources")),
        *("--override-channels", "--no-anaconda-upload", "--package-format", "2"),
        *("--zstd-compression-level", "9"),
    ]


def _archives(channel: Path) -> list[Path]:
    return sorted([*channel.glob("*/*.conda"), *channel.glob("*/*.tar.bz2")])


def _is_whole(channel: Path) -> bool:
    marker = channel / cache.READY
    return marker.exists() and marker.read_text().split() == [f.name for f in _archives(channel)]
