"""Which variants a recipe has: by its own config, its feedstock's files and the global pinning."""

import functools
import logging
import re
from collections.abc import Callable, Collection, Mapping, Sequence

from compatrix.recipes import cisupport, rendering, variants
from compatrix.recipes.causes import BuildFailed
from compatrix.recipes.recipe import Recipe
from compatrix.recipes.rendering import Plan
from compatrix.recipes.tools import Tools
from compatrix.recipes.variants import CUDA, Config, bare
from compatrix.system.files import read_text

_log = logging.getLogger(__name__)
#: conda-smithy works these out from several keys, so they need not be as the recipe has them.
_DERIVED = ("MACOSX_DEPLOYMENT_TARGET", "MACOSX_SDK_VERSION", "c_stdlib_version", "target_platform")
_Row = dict[str, str]


class Configs:
    """One recipe's variant configs. `toolchain` is called only once something is rendered."""

    def __init__(self, recipe: Recipe, toolchain: Callable[[], Tools]) -> None:
        self.recipe = recipe
        self._toolchain = toolchain
        self._feedstock = cisupport.read_variants(recipe.folder.parent)
        self._rendered = functools.cache(self._unless_stale)

    @property
    def has_variants(self) -> bool:
        return bool(self.recipe.configs or self._feedstock)

    def plan(self, platform: str, values: Mapping[str, str]) -> Plan:
        variant = variants.one_variant(self.base(platform, values), values)
        return rendering.plan(self._toolchain(), self.recipe, platform, variant)

    def base(self, platform: str, values: Mapping[str, str]) -> Config:
        """A feedstock's variant where one fits, or else the pinning under the recipe's config."""
        rendered = cisupport.closest(self._rendered(platform), values)
        if rendered:
            return rendered
        tools, cuda = self._toolchain(), values.get(CUDA, "None") != "None"
        files = [tools.pinning, *self.recipe.configs]
        try:
            combined = rendering.read_configs(tools, "combine", files, platform, cuda)
            if variants.is_well_zipped(combined):
                return combined
        except BuildFailed as failed:
            if not self.recipe.is_v1 or failed.cause.machine:
                raise
        # rattler-build lets a recipe zip keys in another way than the pinning does.
        pinning = rendering.read_configs(tools, "parse", files[:1], platform, cuda)
        return variants.overlaid(
            pinning, rendering.read_configs(tools, "parse", files[1:], platform, cuda)
        )

    def own(self, platform: str, *, cuda: bool = False) -> dict[str, list[str]]:
        """The values that the recipe's own config gives each key."""
        if not self.recipe.configs:
            return {}
        files = self.recipe.configs
        config = rendering.read_configs(self._toolchain(), "parse", files, platform, cuda)
        own = {}
        for key, values in config.items():
            if key not in (*variants.SETTINGS, *variants.PLUMBING):
                own[key] = [values] if isinstance(values, str) else values
        return own

    def is_built_on(self, platform: str) -> bool:
        """False where a feedstock has no job on that system, and ships another's noarch build."""
        systems = {config["target_platform"][0].partition("-")[0] for config in self._feedstock}
        return not systems or platform.partition("-")[0] in systems

    def has_pin(self, platform: str, key: str) -> bool:
        """Whether the recipe or its feedstock sets a key, and not the global pinning alone."""
        return key in self.own(platform) or any(key in config for config in self._feedstock)

    def rows(self, platform: str, values: Mapping[str, str]) -> list[_Row]:
        """The variants that these values leave, in the keys that the recipe or feedstock sets."""
        rows = []
        for config in cisupport.for_cell(self._rendered(platform), values):
            rows += variants.rows_of(config)
        if not rows and self.recipe.configs:
            own = self.own(platform, cuda=values.get(CUDA, "None") != "None")
            keys = set()
            for key in own:
                if self.recipe.may_read(key):
                    keys.add(key)
            base = self.base(platform, values)
            for group in variants.zipped(base):
                if keys.intersection(group):
                    keys.update(group)
            rows = variants.rows_of({k: base[k] for k in base if k in keys or k == "zip_keys"})
        for key, value in values.items():
            rows = _having(rows, key, value)
        return rows or [{}]

    def picked(
        self, platform: str, values: Mapping[str, str], versions: Mapping[str, str]
    ) -> dict[str, str]:
        """Where a package's key has several values, the one that its version falls in."""
        picked = {}
        for name, version in versions.items():
            key = variants.key_of(name)
            listed = set()
            for row in self.rows(platform, values):
                if key in row:
                    listed.add(row[key])
            fitting = [one for one in listed if f"{version}.".startswith(f"{bare(one)}.")]
            if fitting and len(listed) > 1:
                picked[key] = max(sorted(fitting), key=lambda one: len(bare(one)))
        return picked

    def choices(self, platform: str, values: Mapping[str, str]) -> list[_Row]:
        """The further values that tell apart a cell's builds, less those that are skipped."""
        rows = []
        for row in self.rows(platform, values):
            rows.append({key: value for key, value in row.items() if key not in values})
        if len(rows) == 1:
            return [{}]
        builds: dict[object, _Row] = {}
        for row in rows:
            try:
                plan = self.plan(platform, {**values, **row})
            except BuildFailed:
                # Its own cell says why.
                builds[tuple(row.items())] = row
                continue
            if plan.names:
                builds.setdefault(tuple(plan.used.items()), row)
        keys = variants.distinguishing_keys([rows[0], *builds.values()])
        choices = []
        for row in builds.values():
            choices.append({key: row[key] for key in keys if key in row})
        return choices or [{}]

    def _unless_stale(self, platform: str) -> list[Config]:
        rendered = []
        for one in self._feedstock:
            if one["target_platform"] == [platform]:
                rendered.append(one)
        difference = rendered and self._difference(platform, rendered)
        if not difference:
            return rendered
        _log.warning(
            "note: %s is stale for %s, and is not used: %s; run `conda smithy rerender`",
            self.recipe.folder.parent / ".ci_support",
            platform,
            difference,
        )
        return []

    def _difference(self, platform: str, rendered: Sequence[Config]) -> str | None:
        """Between what the recipe's config asks for and what was last rendered from it."""
        has_cuda = any(config.get(CUDA, ["None"]) != ["None"] for config in rendered)
        own = self.own(platform, cuda=has_cuda)
        for key in sorted(own.keys() - {*_DERIVED, *self._migrated()}):
            listed = []
            for config in rendered:
                listed += config.get(key, ())
            for value in listed:
                if value not in own[key]:
                    return f"it has {key} {value}, and {self.recipe.configs[-1].name} does not"
            for value in own[key]:
                if value not in listed and self._is_built(platform, rendered, key, value):
                    return f"it lacks {key} {value}, which {self.recipe.configs[-1].name} has"
        return None

    def _is_built(self, platform: str, rendered: Sequence[Config], key: str, value: str) -> bool:
        """A rerender leaves out a value that the recipe skips, or does not read."""
        config = rendered[0]
        follows = any(key in group and CUDA in group for group in variants.zipped(config))
        if not self.recipe.may_read(key) or (follows and key != CUDA):
            return False
        variant = variants.one_variant(config, {key: value})
        try:
            return key in rendering.plan(self._toolchain(), self.recipe, platform, variant).used
        except BuildFailed:
            # It may read a key that was added with this one.
            return True

    def _migrated(self) -> Collection[str]:
        """The keys that a migration sets over the recipe's config."""
        keys = set()
        for file in self.recipe.folder.parent.glob(".ci_support/migrations/*.yaml"):
            keys.update(re.findall(r"(?m)^([\w-]+):", read_text(file)))
        return keys


def _having(rows: list[_Row], key: str, value: str) -> list[_Row]:
    """A value that no row has takes the place of the first one; a Python, of the last."""
    listed = [row[key] for row in rows if key in row]
    if not listed:
        return rows
    chosen = listed[-1] if key == "python" else listed[0]
    for one in listed:
        if value in (one, bare(one)):
            chosen = one
            break
    return [row for row in rows if row.get(key, chosen) == chosen]
