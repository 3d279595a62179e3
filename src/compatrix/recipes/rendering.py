"""What a recipe would build for a cell, found without building it."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from compatrix.recipes import cisupport, variants
from compatrix.recipes.causes import failure
from compatrix.recipes.recipe import Recipe
from compatrix.recipes.tools import Tools
from compatrix.system import cache, machine
from compatrix.system.files import read_text, write_atomic
from compatrix.system.hashing import digest, file_digest

_INSIDE = Path(__file__).with_name("inside.py")
_NOT_VALUES = ("target_platform", "build_platform", "channel_targets", *variants.SETTINGS)


#: Goes up when the remembered answers gain a field.
_ANSWER_FORMAT = 2
_CHECKSUMS = ("sha256", "sha1", "md5", "sha224", "sha384", "sha512")


class Origin(NamedTuple):
    """A source that can change while its recipe does not."""

    #: A URL, or a path from the recipe's folder.
    place: str
    #: For git, the branch, tag or commit; empty for the default branch. None for anything else.
    ref: str | None = None


@dataclass(frozen=True)
class Plan:
    """One variant of a recipe, rendered."""

    recipe: Recipe
    platform: str
    #: A whole variant config, with one value for each key.
    variant: variants.Config
    #: The part of it that the recipe uses. Cells that agree on this share a build.
    used: Mapping[str, str]
    #: The packages that it makes; none if the recipe skips this variant.
    names: tuple[str, ...]
    noarch: bool
    origins: tuple[Origin, ...] = ()


def plan(tools: Tools, recipe: Recipe, platform: str, values: Mapping[str, str]) -> Plan:
    variant = variants.one_variant(base_config(tools, recipe, platform, values), values)
    own = recipe.folder / "variants.yaml"
    if recipe.is_v1 and own.exists():
        # rattler-build reads that file itself, and the pinning must not override it.
        for key in set(re.findall(r"(?m)^(\w+):", read_text(own))) - values.keys():
            variant.pop(key, None)
    render = _render_v1 if recipe.is_v1 else _render
    outputs = _remembered(
        digest(tools.prefix.name, recipe.hash, platform, variant, _ANSWER_FORMAT),
        lambda folder: render(tools, recipe, platform, variant, folder),
    )
    keys = {key.replace("-", "_") for output in outputs for key in output["keys"]}
    used = {k: v[0] for k, v in sorted(variant.items()) if k in keys and k not in _NOT_VALUES}
    names = tuple(dict.fromkeys(output["name"] for output in outputs))
    noarch = all(output["noarch"] for output in outputs)
    origins: list[Origin] = []
    for output in outputs:
        origins += _origins(output["sources"])
    return Plan(recipe, platform, variant, used, names, noarch, tuple(dict.fromkeys(origins)))


def _origins(sources: Any) -> Iterator[Origin]:
    """From a rendered `source` section, in the words of either builder."""
    if not isinstance(sources, list):
        sources = [sources]
    for source in sources:
        repository = source.get("git_url") or source.get("git")
        if source.get("path"):
            yield Origin(str(source["path"]))
        elif repository:
            keys = ("git_rev", "git_tag", "git_branch", "rev", "tag", "branch")
            yield Origin(repository, next((str(source[k]) for k in keys if source.get(k)), ""))
        elif source.get("url") and not any(source.get(key) for key in _CHECKSUMS):
            urls = source["url"]
            yield Origin(urls[0] if isinstance(urls, list) else urls)


def base_config(
    tools: Tools, recipe: Recipe, platform: str, values: Mapping[str, str]
) -> variants.Config:
    """A feedstock's own variant where one fits, or else the pinning under the recipe's config."""
    rendered = cisupport.closest(recipe.folder.parent, platform, values)
    if rendered:
        return rendered
    files = [tools.pinning, *recipe.folder.glob("conda_build_config.yaml")]
    cuda = {"CF_CUDA_ENABLED": str(values.get(variants.CUDA, "None") != "None")}
    config: variants.Config = _remembered(
        digest([file_digest(file) for file in files], platform, cuda),
        lambda folder: _ask(tools, folder, ["config", platform], files, cuda),
    )
    return config


def variant_files(recipe: Recipe, variant: variants.Config, folder: Path) -> list[str | Path]:
    """Write a variant down, and give the flags that make either builder use it and no other."""
    (folder / "variant.yaml").write_text(yaml.safe_dump(dict(variant)))
    if recipe.is_v1:
        files = [*recipe.folder.glob("variants.yaml"), folder / "variant.yaml"]
        return ["--ignore-recipe-variants", *(part for file in files for part in ("-m", file))]
    # An exclusive file takes the place of ~/conda_build_config.yaml.
    (folder / "nothing.yaml").write_text("{}\n")
    return ["-m", folder / "variant.yaml", "-e", folder / "nothing.yaml"]


def _render(
    tools: Tools, recipe: Recipe, platform: str, variant: variants.Config, folder: Path
) -> Any:
    _, file, _, nothing = variant_files(recipe, {**variant, "target_platform": [platform]}, folder)
    sources = cache.folder("conda-build", "sources")
    return _ask(tools, folder, ["render", platform], [recipe.folder, file, nothing, sources], {})


def _render_v1(
    tools: Tools, recipe: Recipe, platform: str, variant: variants.Config, folder: Path
) -> Any:
    arguments: list[str | Path] = ["build", "--render-only", "--quiet", "--recipe", recipe.file]
    arguments += variant_files(recipe, variant, folder)
    if platform != machine.subdir():
        arguments += ["--target-platform", platform]
    finished = tools.run("rattler-build", arguments, folder)
    answer = re.search(r"(?m)^\[\]?$", finished.output)
    if finished.code != 0 or not answer:
        raise failure(finished, "render")
    return [
        {
            "name": output["recipe"]["package"]["name"],
            "noarch": output["build_configuration"]["target_platform"] == "noarch",
            "keys": sorted(output["build_configuration"]["variant"]),
            "sources": _sources_v1(output["recipe"]),
        }
        for output in json.JSONDecoder().raw_decode(finished.output, answer.start())[0]
    ]


def _sources_v1(recipe: Mapping[str, Any]) -> list[Any]:
    """An output's own, and those of the staging builds that it inherits from."""
    sources: list[Any] = []
    for part in (recipe, recipe.get("cache") or {}, *recipe.get("staging_caches", [])):
        sources += part.get("source") or []
    return sources


def _ask(
    tools: Tools,
    folder: Path,
    question: list[str],
    arguments: list[Any],
    variables: Mapping[str, str],
) -> Any:
    answer = folder / "answer.json"
    finished = tools.run(
        "python", ["-P", _INSIDE, *question, answer, *arguments], folder, variables
    )
    if finished.code != 0:
        raise failure(finished, "render")
    return json.loads(answer.read_text())


def _remembered(key: str, find: Callable[[Path], Any]) -> Any:
    """conda-build takes seconds to start, and every cell asks."""
    file = cache.folder("conda-build", "answers") / f"{key}.json"
    with cache.locked(f"conda-answer-{key}"):
        if not file.exists():
            with cache.scratch() as folder:
                write_atomic(file, json.dumps(find(folder)))
    return json.loads(file.read_text())
