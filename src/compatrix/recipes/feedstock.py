"""Writing a conda-forge feedstock, which conda-smithy then lints and renders."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from compatrix.errors import InputError
from compatrix.recipes import rendering, variants
from compatrix.recipes.causes import failure
from compatrix.recipes.configs import Configs
from compatrix.recipes.recipe import Recipe
from compatrix.recipes.tools import Tools
from compatrix.system import cache
from compatrix.system.files import read_text

PLACEHOLDER = "YOUR-GITHUB-HANDLE"
_MARK = "# Written by `compatrix feedstock`, which replaces this file and recipe/ when run again.\n"
_REPLACED = (
    *("recipe", ".ci_support", ".scripts", ".azure-pipelines", "azure-pipelines.yml"),
    ".github/workflows/conda-build.yml",
)


@dataclass(frozen=True)
class Feedstock:
    folder: Path
    #: The stems of the files in .ci_support.
    jobs: tuple[str, ...]
    #: What `conda smithy lint` printed, and whether it passed.
    lint: str
    clean: bool
    notes: tuple[str, ...]


def write_feedstock(
    tools: Tools,
    configs: Configs,
    cells: Sequence[tuple[str, Mapping[str, str]]],
    target: Path,
    maintainers: Sequence[str] = (),
) -> Feedstock:
    """`cells` holds each cell's platform and its values as variant keys."""
    recipe = configs.recipe
    _check(recipe, target)
    platforms = list(dict.fromkeys(platform for platform, _ in cells))
    plans = (configs.plan(platform, values) for platform, values in cells)
    plan = next((plan for plan in plans if plan.names), None)
    if not plan:
        raise InputError(f"{recipe.file}: the recipe skips every cell of the matrix")
    base = configs.base(plan.platform, {})
    config, notes = _variant_config(base, plan, [values for _, values in cells])
    text = recipe.text
    if "recipe-maintainers" not in text:
        text = _with_maintainers(text, maintainers or [PLACEHOLDER])
        if not maintainers:
            notes.append(f"put your own handle for {PLACEHOLDER} (--maintainer)")
    elif maintainers:
        notes.append("--maintainer is not used: the recipe lists its maintainers")
    with cache.scratch() as scratch:
        folder = scratch / f"{recipe.name}-feedstock"
        shutil.copytree(
            recipe.folder, folder / "recipe", ignore=shutil.ignore_patterns("__pycache__")
        )
        (folder / "recipe" / recipe.file.name).write_text(text, encoding="utf-8")
        _merge(folder / "recipe/conda_build_config.yaml", config)
        settings = _settings(recipe, ["linux-64"] if plan.noarch else platforms)
        (folder / "conda-forge.yml").write_text(_MARK + yaml.safe_dump(settings))
        # conda-smithy stages its files in the nearest repository, which must not be the user's.
        variables = {"XDG_CACHE_HOME": str(scratch / "cache")}
        for program, *arguments in (
            ("git", "init", "--quiet"),
            ("conda-smithy", "rerender", "--no-check-uptodate", "-e", str(tools.pinning)),
        ):
            finished = tools.run(program, arguments, folder, variables)
            if finished.code != 0:
                raise failure(finished, "render")
        lint = tools.run("conda-smithy", ["lint", "recipe"], folder, variables)
        for name in _REPLACED:
            path = target / name
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        shutil.copytree(folder, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git"))
    jobs = tuple(sorted(file.stem for file in target.glob(".ci_support/*.yaml")))
    return Feedstock(target, jobs, lint.output.strip(), lint.code == 0, tuple(notes))


def _check(recipe: Recipe, target: Path) -> None:
    for source in recipe.sources:
        if not source.is_relative_to(recipe.folder):
            raise InputError(f"{recipe.file}: a feedstock cannot hold {source}; give it a `url:`")
    here, settings = target.resolve(), target / "conda-forge.yml"
    if recipe.folder.is_relative_to(here) or here.is_relative_to(recipe.folder):
        raise InputError(f"{target}: the feedstock and the recipe may not lie one in the other")
    ours = settings.is_file() and read_text(settings).startswith(_MARK)
    if target.is_file() or (not ours and any(p.name != ".git" for p in target.glob("*"))):
        raise InputError(f"{target}: neither an empty folder nor a feedstock that compatrix wrote")


def _variant_config(
    base: variants.Config, plan: rendering.Plan, cells: Sequence[Mapping[str, str]]
) -> tuple[dict[str, Any], list[str]]:
    """Python and CUDA are zipped in the pinning already, so only the other keys can be zipped."""
    named = []
    for key in plan.used:
        if any(key in values for values in cells):
            named.append(key)
    rows = [{**plan.variant, **variants.one_variant(base, values)} for values in cells]
    apart = {variants.CUDA}.union(*variants.zipped(base))
    groups = [[key] for key in named if key in apart] + [[k for k in named if k not in apart]]
    shared = set(rows[0]).intersection(*rows)
    config: dict[str, Any] = {}
    count = 1
    for group in filter(None, groups):
        if group == ["python"]:
            group = [*group, "is_python_min"]
        group = [key for key in group if key in shared]
        columns = _distinct(rows, group)
        for i, key in enumerate(group):
            config[key] = [column[i] for column in columns]
        count *= len(columns)
        if len(group) > 1 and group[0] not in apart:
            config["zip_keys"] = [group]
    more = count - len(_distinct(rows, named))
    return config, [f"{more} variants that the matrix excludes are built too"] if more > 0 else []


def _distinct(rows: Sequence[variants.Config], keys: Sequence[str]) -> list[tuple[str, ...]]:
    """The combinations of values that these keys have."""
    found = []
    for row in rows:
        found.append(tuple(row[key][0] for key in keys))
    return list(dict.fromkeys(found))


def _merge(file: Path, config: Mapping[str, Any]) -> None:
    """Edit the recipe's own config as text, since its selectors are comments."""
    text = read_text(file) if file.exists() else ""
    config = dict(config)
    own = re.search(r"(?m)^zip_keys:.*\n( *)-", text)
    if "zip_keys" in config and own:
        line = f"{own[1]}- [{', '.join(config.pop('zip_keys')[0])}]\n"
        text = text[: own.start(1)] + line + text[own.start(1) :]
    for key in config:
        text = re.sub(rf"(?m)^{key}:.*\n?(?:[ \t-].*\n?)*", "", text)
    if config:
        added = "# From the matrix.\n" + yaml.safe_dump(config, sort_keys=False)
        file.write_text(f"{text.rstrip()}\n\n{added}".lstrip(), encoding="utf-8")


def _with_maintainers(text: str, handles: Sequence[str]) -> str:
    block = "extra:\n  recipe-maintainers:\n" + "".join(f"    - {handle}\n" for handle in handles)
    text, found = re.subn(r"(?m)^extra:.*\n", lambda _: block, text, count=1)
    if found:
        return text
    return f"{text.rstrip()}\n\n{block}"


def _settings(recipe: Recipe, platforms: Sequence[str]) -> dict[str, Any]:
    """conda-forge.yml, with conda-forge's own choice of service for each platform."""
    provider: dict[str, str | None] = dict.fromkeys(("linux_64", "osx_64", "win_64"))
    for platform in platforms:
        service = "azure" if platform.startswith("osx") else "github_actions"
        provider[platform.replace("-", "_")] = service
    settings: dict[str, Any] = {
        "conda_forge_output_validation": True,
        "github": {"branch_name": "main", "tooling_branch_name": "main"},
        "provider": provider,
    }
    if recipe.is_v1:
        settings |= {"conda_build_tool": "rattler-build", "conda_install_tool": "pixi"}
    return settings
