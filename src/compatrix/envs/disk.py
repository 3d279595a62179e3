"""Keeping the cache within a budget."""

import shutil
from collections.abc import Sequence

from compatrix.envs import environments
from compatrix.model.cell import Cell
from compatrix.system import cache

#: Roughly what a torch and its libraries unpack to.
_TORCH_BYTES = {"pypi": 6 * 2**30, "conda-forge": 2 * 2**30}


def trim(budget: int, coming: Sequence[Cell]) -> None:
    """Make room for these cells, giving up first what is largest and cheapest to lose.

    Environments are hard links into the downloads, so space comes back only when both go.
    """
    sizes = [_TORCH_BYTES.get(cell.axes["source"], 0) for cell in coming if "torch" in cell.axes]
    room = budget - max(sizes, default=0)
    with cache.locked("cache", wait=False) as alone:
        if not alone:
            # Another run may be using any of it.
            return
        for name in ("exports", "envs", "downloads", "objects", "bytecode"):
            if cache.size(cache.root()) <= room:
                return
            if name == "envs":
                for prefix in cache.folder("envs").iterdir():
                    environments.remove(prefix)
            shutil.rmtree(cache.root() / name, ignore_errors=True)
