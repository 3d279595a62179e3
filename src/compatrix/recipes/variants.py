"""From a cell's values to conda-build's variant config."""

from collections.abc import Mapping
from typing import Any

#: Each key's values, and the few keys that are settings, such as `zip_keys`.
Config = Mapping[str, Any]

CUDA = "cuda_compiler_version"
SETTINGS = (
    *("zip_keys", "pin_run_as_build", "extend_keys", "ignore_version", "ignore_build_only_deps"),
    "replacements",
)
#: The pinning holds the two halves of torch to one version.
_TWINS = {"pytorch": ("pytorch", "libtorch")}


def cell_values(
    python: str, cuda: str, versions: Mapping[str, str], variants: Mapping[str, str]
) -> dict[str, str]:
    """A cell as variant keys. `versions` goes by conda's names."""
    values = {"python": python, CUDA: "None" if cuda in ("default", "cpu") else cuda}
    for name, version in versions.items():
        values |= dict.fromkeys(_TWINS.get(name, (name.replace("-", "_"),)), version)
    return {**values, **variants}


def position(config: Config, key: str, value: str) -> int | None:
    """Where a key has this value: Python 3.11 is written `3.11.* *_cpython`."""
    bare = [str(listed).partition(" ")[0].removesuffix(".*") for listed in config.get(key, ())]
    for candidates in (list(config.get(key, ())), bare):
        if value in candidates:
            return candidates.index(value)
    return None


def zipped(config: Config) -> list[list[str]]:
    groups = config.get("zip_keys") or []
    groups = [groups] if groups and isinstance(groups[0], str) else groups
    return [[key for key in group if key in config] for group in groups]


def one_variant(config: Config, values: Mapping[str, str]) -> dict[str, Any]:
    """Leave one value for each key: the cell's, the one zipped with the cell's, or the first."""
    chosen: dict[str, int] = {}
    for group in zipped(config):
        places = (position(config, key, values[key]) for key in group if key in values)
        found = [place for place in places if place is not None]
        # A Python that the pinning lacks is not its oldest one, which comes first.
        unlisted = -1 if "python" in group else 0
        chosen |= dict.fromkeys(group, found[0] if found else unlisted)
    variant = {
        key: listed if key in SETTINGS else [listed[chosen.get(key, 0)]]
        for key, listed in config.items()
        if listed
    }
    for key, value in values.items():
        place = position(config, key, value)
        variant[key] = [value if place is None else config[key][place]]
    variant["zip_keys"] = [group for group in zipped(config) if len(group) > 1]
    # The matrix names the channels.
    return {key: listed for key, listed in variant.items() if listed and key != "channel_sources"}
