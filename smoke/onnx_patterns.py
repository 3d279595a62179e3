# /// script
# dependencies = ["numpy", "onnx", "onnxruntime"]
# [tool.compatrix]
# self-contained = true
# tags = ["operators"]
# routes = ["ort-optimized"]
# timeout = 60
# ///
"""Chains of two to four operators with constant operands, optimised against unoptimised.

Every pair is there, and a seeded choice of longer chains. An item is named for its element type,
its input's rank and its links. Inputs and constants are exact in binary, so that no rounding error
can reach an operator that would magnify it.
"""

from __future__ import annotations

import itertools
import random

import numpy as np
from _patterns import LINKS, NUMBERS, Chain

SHAPES = {2: (6, 6), 4: (2, 6, 6, 6)}
LONGER_CHAINS = 1000


def fits(dtype, rank, links):
    rounded = False
    for link in links:
        if dtype not in link.dtypes or rank not in link.ranks or (rounded and link.jumps):
            return False
        rank = link.rank_after or rank
        rounded = rounded or link.rounds
    return True


def named_chain(dtype, links):
    """On the highest rank that the links can take, if any."""
    for rank in (4, 2):
        if fits(dtype, rank, links):
            name = f"{dtype}/{rank}d/" + "-".join(link.name for link in links)
            return {name: (dtype, SHAPES[rank], links)}
    return {}


def items():
    found = {}
    for dtype in NUMBERS:
        for pair in itertools.product(LINKS, repeat=2):
            found.update(named_chain(dtype, pair))
    chance = random.Random(0)
    wanted = len(found) + LONGER_CHAINS
    while len(found) < wanted:
        found.update(named_chain("float32", chance.choices(LINKS, k=chance.choice((3, 4)))))
    return found


def graph(item):
    dtype, shape, links = item
    chain = Chain(dtype, shape)
    for link in links:
        link.add(chain)
    return chain.model()


def inputs(item):
    dtype, shape, _ = item
    values = np.random.RandomState(0).randint(-12, 13, shape)
    if dtype != "int32":
        values = values / 4
    yield {"x": values.astype(dtype)}
