"""Graphs that say what they expect, rightly or wrongly."""

import numpy as np
from samples import GRAPHS, NAN, X, parsed

#: Each has a graph of samples.py, and what it expects.
STATED = {
    "right": ("healthy", {"y": np.sqrt(X)}),
    "in_order": ("healthy", [np.sqrt(X.astype(np.float64))]),
    "wrong": ("healthy", {"y": X}),
    "min": ("min", {"y": [1, NAN, NAN, 1]}),
    "shape": ("shape", {"y": [4]}),
    "infinite": ("infinite", np.full(4, np.inf)),
    "undecided": ("contrib", {"y": X}),
    "misnamed": ("healthy", {"z": X}),
}


def items():
    return list(STATED)


def graph(item):
    return parsed(GRAPHS[STATED[item][0]][0])


def inputs(item):
    return GRAPHS[STATED[item][0]][1:] or [{"x": X}]


def expected(item):
    yield STATED[item][1]
