"""What a recipe would build for a cell, found without building it."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import yaml

from compatrix.model.conda_names import spec_name
from compatrix.recipes import variants
from compatrix.recipes.causes import failure
from compatrix.recipes.recipe import Recipe
from compatrix.recipes.tools import Tools
from compatrix.system import cache
from compatrix.system.files import write_atomic
from compatrix.system.hashing import digest, file_digest

_INSIDE = Path(__file__).with_name("inside.py")
_NOT_VALUES = ("target_platform", "build_platform", "channel_targets", *variants.SETTINGS)


#: Goes up when the remembered answers gain a field.
_ANSWER_FORMAT = 4
_CHECKSUMS = ("sha256", "sha1", "md5", "sha224", "sha384", "sha512")


class MovingSource(NamedTuple):
    """A source that can change while its recipe does not."""

    #: A URL, or a path from the recipe's folder.
    place: str
    #: For git, the branch, tag or commit; empty for the default branch. None for anything else.
    ref: str | None = None


@dataclass(frozen=True)
class Output:
    """A package that a recipe makes, or a staging build that its packages are cut from."""

    name: str
    version: str
    build: str
    noarch: bool
    is_staging: bool
    #: As rattler-build renders them: `build`, `host`, `run`, `run_constraints`, `run_exports` and
    #: `ignore_run_exports`. A pin such as `pin_compatible` is a mapping, and all else a match spec.
    #: A meta.yaml also has `pin_run_as_build`; see inside.py.
    requirements: Mapping[str, Any]

    def names(self, *sections: str) -> set[str]:
        """The packages that these sections of its requirements name."""
        found = set()
        for section in sections:
            for entry in self.requirements.get(section) or []:
                found.add(entry_name(entry))
        return found


def entry_name(entry: str | Mapping[str, Any]) -> str:
    if isinstance(entry, str):
        return spec_name(entry.rpartition("::")[2])
    (pin,) = entry.values()
    return str(pin["name"])


@dataclass(frozen=True)
class Plan:
    """One variant of a recipe, rendered."""

    recipe: Recipe
    platform: str
    #: A whole variant config, with one value for each key.
    variant: variants.Config
    #: The part of it that the recipe uses. Cells that agree on this share a build.
    used: Mapping[str, str]
    #: None if the recipe skips this variant.
    outputs: tuple[Output, ...]
    moving_sources: tuple[MovingSource, ...] = ()

    @property
    def names(self) -> list[str]:
        """The packages that it makes."""
        return list(dict.fromkeys(one.name for one in self.outputs if not one.is_staging))

    @property
    def noarch(self) -> bool:
        return all(one.noarch for one in self.outputs if not one.is_staging)

    @property
    def title(self) -> str:
        """What a message calls it."""
        if len(self.names) == 1:
            return self.names[0]
        return self.recipe.name


def plan(tools: Tools, recipe: Recipe, platform: str, variant: variants.Config) -> Plan:
    render = _render_v1 if recipe.is_v1 else _render
    rendered = _remembered(
        digest(tools.prefix.name, recipe.hash, platform, variant, _ANSWER_FORMAT),
        lambda folder: render(tools, recipe, platform, variant, folder),
    )
    keys: set[str] = set()
    moving: list[MovingSource] = []
    outputs = []
    for one in rendered:
        keys.update(map(variants.key_of, one["keys"]))
        moving += _moving_sources(one["sources"])
        described = (one["name"], one["version"], one["build"], one["noarch"])
        outputs.append(Output(*described, one.get("is_staging", False), one["requirements"]))
    if outputs and recipe.selects_by_python:
        # The builders leave it out for a noarch recipe, which still differs by Python.
        keys.add("python")
    used = {}
    for key, values in sorted(variant.items()):
        if variants.key_of(key) in keys and key not in _NOT_VALUES:
            used[key] = values[0]
    return Plan(recipe, platform, variant, used, tuple(outputs), tuple(dict.fromkeys(moving)))


def _moving_sources(sources: Any) -> Iterator[MovingSource]:
    """From a rendered `source` section, in the words of either builder."""
    if not isinstance(sources, list):
        sources = [sources]
    for source in sources:
        repository = source.get("git_url") or source.get("git")
        if source.get("path"):
            yield MovingSource(str(source["path"]))
        elif repository:
            keys = ("git_rev", "git_tag", "git_branch", "rev", "tag", "branch")
            ref = next(filter(None, map(source.get, keys)), "")
            yield MovingSource(repository, str(ref))
        elif source.get("url") and not any(source.get(key) for key in _CHECKSUMS):
            urls = source["url"]
            yield MovingSource(urls[0] if isinstance(urls, list) else urls)


def read_configs(
    tools: Tools,
    question: Literal["parse", "combine"],
    files: list[Path],
    platform: str,
    cuda: bool,
) -> variants.Config:
    """Variant configs as conda-build reads them for a platform; see inside.py."""
    variables = {"CF_CUDA_ENABLED": str(cuda), "BUILD_PLATFORM": platform}
    contents = [(file.name, file_digest(file)) for file in files]
    config: variants.Config = _remembered(
        digest(question, contents, variables, _ANSWER_FORMAT),
        lambda folder: _ask(tools, folder, [question, platform], files, variables),
    )
    return config


def variant_files(recipe: Recipe, variant: variants.Config, folder: Path) -> list[str | Path]:
    """Write a variant down, and give the flags that make either builder use it and no other."""
    text = yaml.safe_dump(dict(variant))
    if recipe.is_v1:
        # To rattler-build the text 'false' is true.
        (folder / "variant.yaml").write_text(re.sub(r"(?m)^- '(true|false)'$", r"- \1", text))
        return ["--ignore-recipe-variants", "-m", folder / "variant.yaml"]
    (folder / "variant.yaml").write_text(text)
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
    arguments += ["--build-platform", platform, "--target-platform", platform]
    finished = tools.run("rattler-build", arguments, folder)
    answer = re.search(r"(?m)^\[\]?$", finished.output)
    if finished.code != 0 or not answer:
        raise failure(finished, "render")
    described = []
    for output in json.JSONDecoder().raw_decode(finished.output, answer.start())[0]:
        rendered, configuration = output["recipe"], output["build_configuration"]
        common = {
            "name": rendered["package"]["name"],
            "version": rendered["package"]["version"],
            "build": rendered["build"]["string"],
            "noarch": configuration["target_platform"] == "noarch",
            "keys": sorted(configuration["variant"]),
        }
        stages = list(rendered.get("staging_caches", []))
        if rendered.get("cache"):
            stages.append(rendered["cache"])
        for part in (*stages, rendered):
            own = {"sources": part.get("source") or [], "is_staging": part is not rendered}
            described.append({**common, **own, "requirements": part.get("requirements") or {}})
    return described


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
