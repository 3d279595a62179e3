"""A feedstock's rendered variants: the files in .ci_support."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from compatrix.config.yamlfile import parse_plain
from compatrix.errors import InputError
from compatrix.model.axes import PLATFORMS, VARIANT
from compatrix.recipes.variants import (
    CUDA,
    EMPTY,
    Config,
    bare,
    distinguishing_keys,
    is_plain_cpython,
    position,
    rows_of,
    zipped,
)
from compatrix.system.files import read_text


def read_variants(feedstock: Path) -> list[Config]:
    configs: list[Config] = []
    for file in sorted(feedstock.glob(".ci_support/*.yaml")):
        config = parse_plain(read_text(file), file)
        if not isinstance(config, dict):
            raise InputError(f"{file}: expected a variant config, with a list for each key")
        lists = {}
        for key, values in config.items():
            if values:
                lists[key] = [values] if isinstance(values, str) else values
        # Old feedstocks name the platform in the file's name alone.
        named = []
        for subdir in PLATFORMS:
            if file.stem.startswith(subdir.replace("-", "_")):
                named.append(subdir)
        configs.append({"target_platform": named or [file.stem.partition("_")[0]], **lists})
    return configs


def for_cell(configs: Sequence[Config], values: Mapping[str, str]) -> list[Config]:
    """Those for the cell's CUDA."""
    fitting = []
    for config in configs:
        if CUDA not in config or values.get(CUDA) in config[CUDA]:
            fitting.append(config)
    return fitting


def closest(configs: Sequence[Config], values: Mapping[str, str]) -> Config | None:
    """The variant for this CUDA that has the most of these values."""
    return max(
        for_cell(configs, values),
        key=lambda config: sum(position(config, *item) is not None for item in values.items()),
        default=None,
    )


def as_matrix(feedstock: Path) -> tuple[dict[str, Any], list[str]]:
    """The keys of a matrix.yaml with one cell for each variant, and what was left out."""
    configs = read_variants(feedstock)
    if not configs:
        raise InputError(f"{feedstock}: no .ci_support/*.yaml; is it a rendered feedstock?")
    others = sorted({c["target_platform"][0] for c in configs} - set(PLATFORMS))
    notes = []
    for platform in others:
        notes.append(f"the variants for {platform} are left out: it is not supported")
    configs = [config for config in configs if config["target_platform"][0] in PLATFORMS]
    if not configs:
        raise InputError(f"{feedstock}: it has no variant for {', '.join(PLATFORMS)}")
    rows = []
    for config in configs:
        rows += rows_of(config)
    kept = []
    for row in rows:
        if is_plain_cpython(row.get("python", "")):
            kept.append(row)
    if len(kept) < len(rows):
        notes.append(
            "the variants for PyPy, free-threaded Python and Python before 3.8 are left out"
        )
    if not kept:
        raise InputError(f"{feedstock}: it has no variant for CPython 3.8 or later")
    keys = []
    for key in ("target_platform", "python", CUDA):
        if any(key in row for row in kept):
            keys.append(key)
    followers = set()
    for config in configs:
        for group in zipped(config):
            followers.update(group)
    keys = distinguishing_keys(kept, keys, followers)
    cells: list[dict[str, str]] = []
    for row in kept:
        cell = _cell(row, keys)
        if cell not in cells:
            cells.append(cell)
    axes, rest = _product(cells)
    matrix: dict[str, Any] = {"axes": {"source": ["conda-forge"], **axes}}
    if rest:
        matrix["include"] = rest
    channels: list[str] = []
    for config in configs:
        for text in config.get("channel_sources", ()):
            for name in map(str.strip, text.split(",")):
                if name not in ("conda-forge", "defaults", *channels):
                    channels.append(name)
    if channels:
        matrix["channels"] = channels
    return matrix, notes


def _cell(row: Mapping[str, str], keys: Sequence[str]) -> dict[str, str]:
    cell = {"platform": row["target_platform"]}
    python = row.get("python") or row.get("python_min")
    if python:
        cell["python"] = bare(python)
    if CUDA in keys:
        cell["cuda"] = "cpu" if row.get(CUDA, "None") == "None" else row[CUDA]
    for key in keys:
        if key in row and key not in ("target_platform", "python", CUDA):
            cell[VARIANT + key] = row[key] or EMPTY
    return cell


def _product(cells: list[dict[str, str]]) -> tuple[dict[str, list[str]], list[dict[str, str]]]:
    """The axes of the largest block of cells that is a full product, and the other cells."""
    blocks = [cells]
    for platform in PLATFORMS:
        blocks.append([cell for cell in cells if cell["platform"] == platform])
    blocks += [[cell] for cell in cells]
    for block in sorted(filter(None, blocks), key=len, reverse=True):
        axes = {}
        for name in block[0]:
            axes[name] = list(dict.fromkeys(c.get(name, "") for c in block))
        rest = []
        for cell in cells:
            if cell not in block:
                rest.append(cell)
        # An included cell inherits an axis that has one value, so it may not lack such an axis.
        inherited = {name for name, values in axes.items() if len(values) == 1}
        is_full = math.prod(map(len, axes.values())) == len(block)
        is_alike = all(cell.keys() == axes.keys() for cell in block)
        if is_full and is_alike and all(inherited <= cell.keys() for cell in rest):
            return axes, rest
    first = min(cells, key=len)
    return {name: [value] for name, value in first.items()}, [c for c in cells if c != first]
