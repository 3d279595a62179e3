# /// script
# dependencies = ["torch", "timm", "numpy", "setuptools"]
# [tool.compatrix]
# self-contained = true
# tags = ["architectures"]
# routes = ["torch-export", "onnx-torchscript", "onnx-dynamo", "inductor"]
# # An exporter may spell an operator with others that round differently.
# rtol = 1e-3
# atol = 1e-3
# timeout = 900
# ///
"""One small model of each family of the installed timm, seeded, on two sizes of batch.

An item is the module that defines a family. Its log names the model that stands for it.
"""

from __future__ import annotations

import functools
import re

import torch
import timm
from _architectures import first_that_works, require_small
from _seeded import enliven

#: What small models are called, the smallest first.
SMALL = ("^test_", "atto|zepto", "femto", "pico", "nano", "xxs", "tiny|_ti_", "xs", "small|_s$")
#: Ways to ask for few blocks. A family takes one of them, or none.
SHALLOW = ({"depth": 2}, {"depths": (1, 1, 1, 1)}, {"layers": (1, 1, 1, 1)}, {})
SMALL_PICTURE = 256


def smallness(name):
    for rank, pattern in enumerate(SMALL):
        if re.search(pattern, name):
            return rank
    return len(SMALL)


def build(name, depth):
    config = timm.get_pretrained_cfg(name)
    size = config.input_size
    settings = {"num_classes": 10, "exportable": True, **depth}
    if not config.fixed_input_size:
        size = config.min_input_size or (size[0], 96, 96)
    elif size[1] > 2 * SMALL_PICTURE:
        size = (size[0], SMALL_PICTURE, SMALL_PICTURE)
        settings["img_size"] = SMALL_PICTURE

    def make():
        return timm.create_model(name, **settings)

    require_small(make)
    examples = [(torch.randn(batch, *size),) for batch in (2, 3)]
    network = enliven(make(), *examples[0])
    network.built_as = f"timm.create_model({name!r}, **{settings})"
    return network, examples


@functools.lru_cache(maxsize=1)
def built(family):
    builders = []
    # timm lists them by their numbers, so the sort leaves resnet10 before resnet200.
    for name in sorted(timm.list_models(module=family), key=smallness)[:3]:
        builders += [functools.partial(build, name, depth) for depth in SHALLOW]
    return first_that_works(builders)


def items():
    return sorted(family for family in timm.list_modules() if timm.list_models(module=family))


def model(item):
    network = built(item)[0]
    print("built as", network.built_as)
    return network


def inputs(item):
    return built(item)[1]
