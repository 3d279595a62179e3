"""From a cell's values to conda-build's variant config."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from compatrix.recipes.causes import BuildFailed, Cause

#: Each key's values, and the few keys that are settings, such as `zip_keys`.
Config = Mapping[str, Any]

CUDA = "cuda_compiler_version"
SETTINGS = (
    *("zip_keys", "pin_run_as_build", "extend_keys", "ignore_version", "ignore_build_only_deps"),
    "replacements",
)
#: Stands for '' on a `variant.KEY` axis, as an axis has no empty value.
EMPTY = "EMPTY"
#: These say where a job runs or uploads, and not what it builds.
PLUMBING = ("docker_image", "github_actions_labels", "channel_sources", "channel_targets")
#: The pinning holds the two halves of torch to one version.
_TWINS = {"pytorch": ("pytorch", "libtorch")}


def cell_values(python: str, cuda: str, variants: Mapping[str, str]) -> dict[str, str]:
    """A cell as variant keys, without its package axes."""
    values = {"python": python, CUDA: "None" if cuda in ("default", "cpu") else cuda}
    for key, value in variants.items():
        values[key] = "" if value == EMPTY else value
    return values


def key_of(name: str) -> str:
    """The variant key that pins a conda package."""
    return name.replace("-", "_")


def pinning(name: str, version: str) -> dict[str, str]:
    """The variant keys that build against this release of a conda package."""
    return dict.fromkeys(_TWINS.get(name, (key_of(name),)), version)


def bare(value: str) -> str:
    """Python 3.11 is written `3.11.* *_cpython`."""
    return value.partition(" ")[0].removesuffix(".*")


def position(config: Config, key: str, value: str) -> int | None:
    """Where a key has this value, as it is written or `bare`."""
    listed = [str(one) for one in config.get(key, ())]
    for candidates in (listed, [bare(one) for one in listed]):
        if value in candidates:
            return candidates.index(value)
    return None


def zipped(config: Config) -> list[list[str]]:
    groups = config.get("zip_keys") or []
    if groups and isinstance(groups[0], str):
        groups = [groups]
    present = []
    for group in groups:
        present.append([key for key in group if key in config])
    return present


def is_well_zipped(config: Config) -> bool:
    """Whether no key is in two groups, and the keys of each group have as many values."""
    seen: set[str] = set()
    for group in zipped(config):
        if seen.intersection(group) or len({len(config[key]) for key in group}) > 1:
            return False
        seen.update(group)
    return True


def overlaid(base: Config, own: Config) -> dict[str, Any]:
    """`own` over `base`. A key that it sets leaves the group that `base` zipped it in."""
    groups = zipped(own)
    for group in zipped(base):
        groups.append([key for key in group if key not in own])
    config = {**base, **own, "zip_keys": [group for group in groups if group]}
    for key, values in config.items():
        if isinstance(values, str):
            config[key] = [values]
    if not is_well_zipped(config):
        line = "zip_keys: a key is in two groups, or the keys of one differ in length"
        raise BuildFailed(Cause("render", line), "")
    return config


def one_variant(config: Config, values: Mapping[str, str]) -> dict[str, Any]:
    """Leave one value for each key: the cell's, the one zipped with the cell's, or the first."""
    chosen: dict[str, int] = {}
    for group in zipped(config):
        places = list(range(min((len(config[key]) for key in group), default=1)))
        # A Python that the pinning lacks is not its oldest one, which comes first.
        unlisted = -1 if "python" in group else 0
        is_listed = False
        for key in sorted(values.keys() & group, key=lambda key: (key != "python", key)):
            fitting = []
            for n in places:
                if values[key] in (config[key][n], bare(config[key][n])):
                    fitting.append(n)
            places, is_listed = fitting or places, is_listed or bool(fitting)
        chosen |= dict.fromkeys(group, places[0] if is_listed else unlisted)
    variant = {}
    for key, listed in config.items():
        if listed:
            variant[key] = listed if key in SETTINGS else [listed[chosen.get(key, 0)]]
    for key, value in values.items():
        place = position(config, key, value)
        variant[key] = [value if place is None else config[key][place]]
    variant["zip_keys"] = [group for group in zipped(config) if len(group) > 1]
    # The matrix names the channels.
    return {key: listed for key, listed in variant.items() if listed and key != "channel_sources"}


def rows_of(config: Config) -> list[dict[str, str]]:
    """Each variant of a config, as one value for each key."""
    keys = []
    for key in config:
        if key not in SETTINGS and isinstance(config[key], list):
            keys.append(key)
    groups = list(filter(None, zipped(config)))
    in_groups = set[str]().union(*groups)
    for key in keys:
        if key not in in_groups:
            groups.append([key])
    choices = []
    for group in groups:
        columns = zip(*(config[key] for key in group), strict=False)
        choices.append([dict(zip(group, column, strict=True)) for column in columns])
    rows = []
    for parts in itertools.product(*choices):
        row: dict[str, str] = {}
        for part in parts:
            row |= part
        rows.append({key: value for key, value in row.items() if key not in PLUMBING})
    return rows


def is_plain_cpython(python: str) -> bool:
    version = bare(python or "3.8").split(".")
    recent = version[0] == "3" and len(version) > 1 and int(version[1]) >= 8
    return recent and "pypy" not in python and not python.endswith("t")


def distinguishing_keys(
    rows: Sequence[Mapping[str, str]], first: Sequence[str] = (), followers: Collection[str] = ()
) -> list[str]:
    """`first`, and the fewest further keys that tell the variants apart.

    Of two that tell as much, one of the `followers`, such as a compiler zipped with CUDA, loses.
    """
    keys = list(first)

    def distinct(names: Sequence[str]) -> int:
        return len({tuple(map(row.get, names)) for row in rows})

    def rank(key: str) -> tuple[int, bool, bool]:
        return distinct([*keys, key]), key == "pytorch", key not in followers

    others = sorted(set[str]().union(*rows))
    while distinct(keys) < distinct(others):
        keys.append(max(others, key=rank))
    return keys
