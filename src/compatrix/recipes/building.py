"""Building one variant of a recipe, once."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from compatrix.recipes import variants
from compatrix.recipes.causes import FAILED_COMMAND, BuildFailed, Cause, failure
from compatrix.recipes.rendering import Plan, variant_files
from compatrix.recipes.tools import Tools
from compatrix.system import cache
from compatrix.system.hashing import digest
from compatrix.system.limits import Finished
from compatrix.system.redact import without_credentials


@dataclass(frozen=True)
class Built:
    """One variant of a recipe, built. Its tests are for each cell to run."""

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
    plan: Plan, channels: Sequence[str], after: Sequence[str], fingerprints: Sequence[str] = ()
) -> str:
    """`channels` are as the matrix names them, so that a mirror changes nothing.

    `after` holds the keys of the builds that it needs. `fingerprints` are those of the plan's
    moving sources, and of whatever else can change unseen.
    """
    platform = "noarch" if plan.noarch else plan.platform
    return digest(plan.recipe.hash, plan.used, platform, channels, list(after), *fingerprints)


def is_built(key: str) -> bool:
    return _is_whole(cache.folder("conda-builds") / key)


def build(tools: Tools, plan: Plan, key: str, urls: Sequence[str]) -> Built:
    """Build a variant against these channels, unless the cache has it."""
    channel = cache.folder("conda-builds") / key
    if _is_whole(channel):
        return Built(plan, key, channel, None)
    # One build at a time: each takes every core, and conda's package cache has no locks.
    with cache.locked("conda-build"), cache.scratch() as folder:
        if _is_whole(channel):
            return Built(plan, key, channel, None)
        output = folder / "channel"
        program, arguments = _command(plan, folder, output)
        arguments += variant_files(plan.recipe, _with_trap(plan, folder), folder)
        for url in urls:
            arguments += ["--channel", url]
        cuda = plan.variant[variants.CUDA][0]
        # The variant says whether there is CUDA, and this machine's GPU does not.
        variables = {"CONDA_OVERRIDE_CUDA": "" if cuda == "None" else cuda}
        finished = tools.run(program, arguments, folder, variables)
        if finished.code != 0:
            raise failure(replace(finished, output=_with_command(finished, output)), "compile")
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


def _with_trap(plan: Plan, folder: Path) -> variants.Config:
    """conda-build exports every key to the build script, which then says where it stopped."""
    if plan.recipe.is_v1:
        return plan.variant
    trap = f'[ $? = 0 ] || echo "{FAILED_COMMAND}$BASH_COMMAND"'
    (folder / "trap.sh").write_text(f"unset BASH_ENV\ntrap '{trap}' EXIT\n")
    return {**plan.variant, "BASH_ENV": [str(folder / "trap.sh")]}


def _with_command(finished: Finished, output: Path) -> str:
    """rattler-build takes no trap. But a script of one command can have failed only at that."""
    scripts = list(output.glob("bld/*/work/conda_build.sh"))
    if len(scripts) != 1 or "Script failed with status" not in finished.output:
        return finished.output
    text = scripts[0].read_text(errors="replace").partition("## End of preamble")[2]
    commands = []
    for line in text.splitlines():
        if re.match(r"\s*(?!set )[^#\s]", line):
            commands.append(line.strip())
    if len(commands) != 1:
        return finished.output
    return f"{finished.output}\n{FAILED_COMMAND}{commands[0]}\n"


def _command(plan: Plan, folder: Path, output: Path) -> tuple[str, list[str | Path]]:
    if plan.recipe.is_v1:
        return "rattler-build", [
            *("build", "--recipe", plan.recipe.file, "--output-dir", output),
            *("--log-style", "plain", "--wrap-log-lines", "false", "--test", "skip"),
        ]
    return "conda-build", [
        *(plan.recipe.folder, "--output-folder", output, "--croot", folder / "work"),
        *("--cache-dir", cache.folder("conda-build", "sources")),
        *("--override-channels", "--no-anaconda-upload", "--package-format", "2"),
        *("--zstd-compression-level", "9", "--no-test"),
    ]


def _archives(channel: Path) -> list[Path]:
    return sorted([*channel.glob("*/*.conda"), *channel.glob("*/*.tar.bz2")])


def _is_whole(channel: Path) -> bool:
    marker = channel / cache.READY
    return marker.exists() and marker.read_text().split() == [f.name for f in _archives(channel)]
