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
from compatrix.recipes import building, rendering, tools, variants
from compatrix.recipes.building import Built
from compatrix.recipes.causes import BuildFailed
from compatrix.recipes.configs import Configs
from compatrix.recipes.recipe import Recipe
from compatrix.recipes.rendering import Plan
from compatrix.sources import fingerprints
from compatrix.sources.conda import forecast
from compatrix.sources.conda.channels import Channels
from compatrix.sources.conda.install import prefix_with
from compatrix.sources.conda.packages import Package
from compatrix.sources.conda.waiting import wait
from compatrix.sources.faults import failed_download, machine_fault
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


@dataclasses.dataclass(frozen=True)
class Wanted:
    """What a cell asks of a recipe."""

    #: Its Python, its CUDA and its `variant.KEY` axes, as variant keys.
    values: Mapping[str, str]
    #: Its package axes, by conda's names.
    versions: Mapping[str, str]


class Recipes:
    """A matrix's recipes, and the builds of them that its cells share."""

    def __init__(self, recipes: Sequence[Recipe], channels: Channels, client: Client) -> None:
        self.all = recipes
        self.configs = [Configs(recipe, toolchain) for recipe in recipes]
        self._channels = channels
        self._client = client
        #: A variant that failed is not tried again for the next cell that shares it.
        self._failed: dict[str, BuildFailed] = {}
        #: Each is taken once in a run, so that a lock and its build agree.
        self._fingerprints: dict[rendering.MovingSource, str] = {}

    def fingerprints(self, plan: Plan) -> list[str]:
        """Of the sources that can change while the recipe does not."""
        for source in plan.moving_sources:
            if source not in self._fingerprints:
                self._fingerprints[source] = self._fingerprint(plan.recipe, source)
        return [self._fingerprints[source] for source in plan.moving_sources]

    def _fingerprint(self, recipe: Recipe, source: rendering.MovingSource) -> str:
        place = source.place
        if not re.match(r"[\w+]+://|[\w.-]+@[\w.-]+:", place):
            place = (recipe.folder / os.path.expanduser(place)).resolve().as_uri()
        if source.ref is None:
            return fingerprints.of_download(place, self._client)
        return fingerprints.of_git(place, source.ref, toolchain().prefix / "bin/git")

    def plans(self, platform: str, wanted: Wanted) -> list[Plan]:
        plans = []
        for configs in self.configs:
            with _as_finding(configs.recipe.name):
                plan = configs.plan(platform, self.values(configs, platform, wanted))
                if plan.names and plan.noarch and platform != machine.subdir():
                    plan = self._native_if_same(configs, plan, wanted)
            if not plan.names:
                raise Refused(Outcome.UNAVAILABLE, f"the recipe {plan.title} skips this variant")
            plans.append(plan)
        return plans

    def _native_if_same(self, configs: Configs, foreign: Plan, wanted: Wanted) -> Plan:
        """A noarch package is built on this machine, unless selectors make it another there."""
        here = configs.plan(machine.subdir(), self.values(configs, machine.subdir(), wanted))
        if not here.names:
            return foreign
        if not configs.is_built_on(foreign.platform) or _run_needs(here) == _run_needs(foreign):
            return here
        return foreign

    def values(self, configs: Configs, platform: str, wanted: Wanted) -> dict[str, str]:
        """The variant keys that a cell sets. An axis on a run requirement changes no pin."""
        values = {**configs.picked(platform, wanted.values, wanted.versions), **wanted.values}
        open_versions = {}
        for name, version in wanted.versions.items():
            key = variants.key_of(name)
            if key not in values and any(map(configs.recipe.may_read, variants.pinning(name, ""))):
                open_versions[name] = version
        if not open_versions:
            return values
        try:
            shipped = configs.plan(platform, values)
        except BuildFailed:
            # It may read a key that only an axis gives, as for its own version.
            shipped = None
        for name, version in open_versions.items():
            if not shipped or not self._keeps_pin(configs, shipped, name):
                values = {**variants.pinning(name, version), **values}
        return values

    def _keeps_pin(self, configs: Configs, shipped: Plan, name: str) -> bool:
        """Whether the binary that would be shipped needs this package to run."""
        if name == "pytorch" and not shipped.noarch and not configs.has_pin(shipped.platform, name):
            # A binary fits one minor of torch, as of Python, and no feedstock has said which.
            return False
        for output in shipped.outputs:
            if name in output.names("run", "run_constraints"):
                return True
            if name in output.names("host") and self._has_run_exports(shipped, name):
                return True
        return False

    def _has_run_exports(self, plan: Plan, name: str) -> bool:
        spec = forecast.pinned(plan, name)
        builds = [one for one in self._channels.builds(name, plan.platform) if one.matches(spec)]
        if not builds:
            return variants.key_of(name) in plan.variant
        newest = max(builds, key=lambda one: (one.order, one.build_number, -one.size))
        exports = forecast.run_exports(self._channels, newest)
        kinds = ["noarch"] if plan.noarch else ["weak", "strong"]
        return any(exports.get(kind) for kind in kinds)

    def choices(self, platform: str, wanted: Wanted) -> list[dict[str, str]]:
        """The further variant keys of each build that the recipes' configs ask for."""
        found: list[dict[str, str]] = [{}]
        for configs in self.configs:
            picked = configs.picked(platform, wanted.values, wanted.versions)
            earlier, found = found, []
            for choice in earlier:
                for more in configs.choices(platform, {**picked, **wanted.values, **choice}):
                    found.append({**choice, **more})
        return found

    def why_unbuilt(self, plans: Sequence[Plan], *, cached_only: bool) -> str | None:
        """Why these cannot be had here and now, if so."""
        keys: list[tuple[Plan, str]] = []
        for plan in plans:
            if plan.platform != machine.subdir():
                return f"the recipe {plan.title} can be built only on {plan.platform}"
            keys.append((plan, self._key(plan, keys)))
            if cached_only and not building.is_built(keys[-1][1]):
                return f"the recipe {plan.title} is not built, and --solve-only builds none"
        return None

    def build(self, plans: Sequence[Plan]) -> list[Built]:
        """Build in the matrix's order. A recipe can depend on what an earlier one made."""
        done: list[Built] = []
        for plan in plans:
            key = self._key(plan, [(built.plan, built.key) for built in done])
            urls = []
            for built in done:
                if _needs(plan, built.plan):
                    urls.append(built.channel.as_uri())
            urls += self._channels.urls.values()
            with cache.locked(f"conda-variant-{key}"), _as_finding(plan.title):
                try:
                    if key in self._failed:
                        raise self._failed[key]
                    done.append(building.build(toolchain(), plan, key, urls))
                except BuildFailed as failed:
                    self._failed[key] = failed
                    if failed.cause.phase == "solve":
                        self._explain(plans[: len(done) + 1], failed)
                    raise
        return done

    def _key(self, plan: Plan, earlier: Sequence[tuple[Plan, str]]) -> str:
        after = [key for other, key in earlier if _needs(plan, other)]
        inputs = [*self.fingerprints(plan), *channel_fingerprints(self._channels, plan.platform)]
        return building.build_key(plan, list(self._channels.urls), after, inputs)

    def _explain(self, plans: Sequence[Plan], failed: BuildFailed) -> None:
        """Raise the conflict that `--solve-only` finds, which names the pins that clash."""
        try:
            forecast.forecast(self._channels, plans)
        except Refused as refused:
            raise Refused(refused.outcome, refused.cause, failed.log, refused.stage) from None


def _run_needs(plan: Plan) -> list[object]:
    needs: list[object] = []
    for output in plan.outputs:
        needs += [output.requirements.get("run"), output.requirements.get("run_constraints")]
    return needs


def _needs(plan: Plan, earlier: Plan) -> bool:
    return any(map(plan.recipe.mentions, earlier.names))


@contextmanager
def _as_finding(title: str) -> Iterator[None]:
    try:
        yield
    except BuildFailed as failed:
        cause = f"{title}: {failed.cause}"
        line = failed.cause.line
        if failed.cause.machine or machine_fault(line) or failed_download(line):
            raise MachineError(cause, failed.log) from None
        outcome = Outcome.CONFLICT if failed.cause.phase == "solve" else Outcome.FAIL
        raise Refused(outcome, cause, failed.log, "build") from None
