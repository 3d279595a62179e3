"""Building a matrix's recipes for a cell."""

import dataclasses
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from rattler import RepoDataRecord
from rattler.index import index_fs

from compatrix.errors import MachineError
from compatrix.model.outcome import Outcome
from compatrix.recipes import building, rendering, tools
from compatrix.recipes.building import Built
from compatrix.recipes.causes import BuildFailed
from compatrix.recipes.recipe import Recipe
from compatrix.recipes.rendering import Plan
from compatrix.sources import fingerprints
from compatrix.sources.conda.channels import Channels
from compatrix.sources.conda.packages import Package
from compatrix.sources.conda.prefixes import prefix_with
from compatrix.sources.conda.waiting import wait
from compatrix.sources.downloads import failed_download
from compatrix.sources.faults import machine_fault
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.client import Client
from compatrix.system import cache, machine


def toolchain() -> tools.Tools:
    return tools.Tools(prefix_with(tools.PACKAGES))


def packages_of(built: Built) -> list[Package]:
    records = (wait(RepoDataRecord.from_package_archive(file)) for file in built.files)
    # With no date, `as-of` does not hide it.
    return [dataclasses.replace(Package.of(r, str(built.channel)), timestamp=0) for r in records]


def channel_fingerprints(channels: Channels, platform: str) -> list[str]:
    """Of the channels on this machine, where a package can be rebuilt under its old name."""
    found = []
    for folder in channels.local_folders():
        for subdir in (platform, "noarch"):
            found.append(fingerprints.of_file(folder / subdir / "repodata.json"))
    return found


def publish(builds: Sequence[Built], channel: Path) -> None:
    """Add these builds to a channel on disk that plain conda can install from."""
    (channel / "noarch").mkdir(parents=True, exist_ok=True)
    for built in builds:
        for file in built.files:
            (channel / file.parent.name).mkdir(exist_ok=True)
            shutil.copyfile(file, channel / file.parent.name / file.name)
    # Forced, as a package may have been replaced under its old name.
    wait(index_fs(channel, write_zst=False, write_shards=False, force=True))


class Recipes:
    """A matrix's recipes, and the builds of them that its cells share."""

    def __init__(self, recipes: Sequence[Recipe], channels: Channels, client: Client) -> None:
        self.all = recipes
        self._channels = channels
        self._client = client
        #: A variant that failed is not tried again for the next cell that shares it.
        self._failed: dict[str, BuildFailed] = {}
        #: Each is taken once in a run, so that a lock and its build agree.
        self._fingerprints: dict[rendering.Origin, str] = {}

    def fingerprints(self, plan: Plan) -> list[str]:
        """Of the sources that can change while the recipe does not."""
        for origin in plan.origins:
            if origin not in self._fingerprints:
                self._fingerprints[origin] = self._fingerprint(plan.recipe, origin)
        return [self._fingerprints[origin] for origin in plan.origins]

    def _fingerprint(self, recipe: Recipe, origin: rendering.Origin) -> str:
        place = origin.place
        if not re.match(r"[\w+]+://|[\w.-]+@[\w.-]+:", place):
            place = (recipe.folder / os.path.expanduser(place)).resolve().as_uri()
        if origin.ref is None:
            return fingerprints.of_download(place, self._client)
        return fingerprints.of_git(place, origin.ref, toolchain().prefix / "bin/git")

    def plans(self, platform: str, values: Mapping[str, str]) -> list[Plan]:
        plans = []
        for recipe in self.all:
            with _as_finding(recipe):
                plans.append(rendering.plan(toolchain(), recipe, platform, values))
                if plans[-1].names and plans[-1].noarch:
                    plans[-1] = rendering.plan(toolchain(), recipe, machine.subdir(), values)
            if not plans[-1].names:
                raise Refused(Outcome.UNAVAILABLE, f"the recipe {recipe.name} skips this variant")
        return plans

    def build(self, plans: Sequence[Plan], *, cached_only: bool = False) -> list[Built]:
        """Build in the matrix's order. A recipe can depend on what an earlier one made."""
        done: list[Built] = []
        for plan in plans:
            if plan.platform != machine.subdir():
                cause = f"the recipe {plan.recipe.name} is built on a {plan.platform} machine"
                raise Refused(Outcome.NOT_RUN, cause, stage="build")
            after = [built for built in done if any(map(plan.recipe.mentions, built.plan.names))]
            inputs = [
                *self.fingerprints(plan),
                *channel_fingerprints(self._channels, plan.platform),
            ]
            key = building.build_key(plan, list(self._channels.urls), after, inputs)
            if cached_only and not building.is_built(key):
                cause = f"the recipe {plan.recipe.name} is not built, and --solve-only builds none"
                raise Refused(Outcome.NOT_RUN, cause, stage="build")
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
        line = failed.cause.line
        if failed.cause.machine or machine_fault(line) or failed_download(line):
            raise MachineError(cause, failed.log) from None
        raise Refused(Outcome.FAIL, cause, failed.log, "build") from None
