"""Building a matrix's recipes for a cell."""

import dataclasses
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from rattler import RepoDataRecord
from rattler.index import index_fs

from compatrix.errors import MachineError
from compatrix.recipes import building, rendering, tools
from compatrix.recipes.building import Built
from compatrix.recipes.causes import BuildFailed
from compatrix.recipes.recipe import Recipe
from compatrix.recipes.rendering import Plan
from compatrix.sources.conda.channels import Channels
from compatrix.sources.conda.packages import Package
from compatrix.sources.conda.prefixes import prefix_with
from compatrix.sources.conda.waiting import wait
from compatrix.sources.faults import machine_fault
from compatrix.sources.protocol import Refused
from compatrix.system import cache, machine


def toolchain() -> tools.Tools:
    return tools.Tools(prefix_with(tools.PACKAGES))


def packages_of(built: Built) -> list[Package]:
    records = (wait(RepoDataRecord.from_package_archive(file)) for file in built.files)
    # With no date, `as-of` does not hide it.
    return [dataclasses.replace(Package.of(r, str(built.channel)), timestamp=0) for r in records]


def publish(builds: Sequence[Built], channel: Path) -> None:
    """Add these builds to a channel on disk that plain conda can install from."""
    (channel / "noarch").mkdir(parents=True, exist_ok=True)
    for file in (file for built in builds for file in built.files):
        (channel / file.parent.name).mkdir(exist_ok=True)
        shutil.copyfile(file, channel / file.parent.name / file.name)
    # Forced, as a package may have been replaced under its old name.
    wait(index_fs(channel, write_zst=False, write_shards=False, force=True))


class Recipes:
    def __init__(self, recipes: Sequence[Recipe], channels: Channels) -> None:
        self.all = recipes
        self._channels = channels
        #: A variant that failed is not tried again for the next cell that shares it.
        self._failed: dict[str, BuildFailed] = {}

    def plans(self, platform: str, values: Mapping[str, str]) -> list[Plan]:
        plans = []
        for recipe in self.all:
            with _as_finding(recipe):
                plans.append(rendering.plan(toolchain(), recipe, platform, values))
                if plans[-1].names and plans[-1].noarch:
                    plans[-1] = rendering.plan(toolchain(), recipe, machine.subdir(), values)
            if not plans[-1].names:
                raise Refused("unavailable", f"the recipe {recipe.name} skips this variant")
        return plans

    def build(self, plans: Sequence[Plan]) -> list[Built]:
        """Build in the matrix's order. A recipe can depend on what an earlier one made."""
        done: list[Built] = []
        for plan in plans:
            if plan.platform != machine.subdir():
                cause = f"the recipe {plan.recipe.name} is built on a {plan.platform} machine"
                raise Refused("not-run", cause, stage="build")
            after = [built for built in done if any(map(plan.recipe.mentions, built.plan.names))]
            key = building.build_key(plan, list(self._channels.urls), after)
            urls = [*(built.channel.as_uri() for built in after), *self._channels.urls.values()]
            with cache.locked(f"conda-variant-{key}"), _as_finding(plan.recipe):
                if key in self._failed:
                    raise self._failed[key]
                try:
                    done.append(building.build(toolchain(), plan, key, urls))
                except BuildFailed as failed:
                    self._failed[key] = failed
                    raise
        return done


@contextmanager
def _as_finding(recipe: Recipe) -> Iterator[None]:
    try:
        yield
    except BuildFailed as failed:
        cause = f"{recipe.name}: {failed.cause}"
        if failed.cause.machine or machine_fault(failed.cause.line):
            raise MachineError(cause, failed.log) from None
        raise Refused("fail", cause, failed.log, "build") from None
