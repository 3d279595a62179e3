# /// script
# dependencies = ["expecttest", "numpy", "packaging", "pyyaml", "setuptools", "torch"]
# [tool.compatrix]
# self-contained = true
# pickle-items = true
# tags = ["operators"]
# routes = ["torch-export", "onnx-torchscript", "onnx-dynamo", "inductor", "inductor-backward"]
# # An exporter may spell an operator with others that round differently.
# rtol = 1e-3
# atol = 1e-4
# timeout = 180
# ///
"""The samples that the installed torch tests its own operators on, a few for each.

An item is named for its operator, element type and arguments, with `<2x3>` for a tensor of that
shape, so it has the same name in every release that has the sample. A sample is left out if
rounding or chance could change its result by more than the tolerance.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import random
import re
import unittest
import warnings
from collections.abc import Mapping
from unittest import mock

import numpy as np
import torch
from _calls import recorded

FLOAT_SAMPLES = 3
MAX_CANDIDATES = 60
MAX_VALUES = 2000
MAX_NAME = 120
#: The first two give whatever the memory held. The others are Python code round other operators.
LEFT_OUT = re.compile(r"empty|resize_|^masked\.|^signal\.")
#: Inputs are moved by this share of their size, and outputs may then move 30 times as far.
NUDGE = 1e-6


class Samples(Mapping):
    """Makes an operator's samples only when one of them is asked for."""

    def __init__(self):
        try:
            from torch.testing._internal.common_methods_invocations import op_db
        except ImportError as error:
            # They are private, and what they lack is no fault of any operator.
            raise unittest.SkipTest(f"torch's samples cannot be imported: {error}") from error
        self._operators = {}
        for operator in op_db:
            name = ".".join(filter(None, [operator.name, operator.variant_test_name]))
            if not LEFT_OUT.search(name):
                self._operators[name] = operator
        self._made = {}

    def _of(self, name):
        if name not in self._made:
            with warnings.catch_warnings(), no_call_stack():
                warnings.simplefilter("ignore")
                self._made[name] = chosen_samples(name, self._operators[name])
        return self._made[name]

    def __getitem__(self, item):
        return self._of(item.partition("/")[0])[item]

    def __iter__(self):
        for name in self._operators:
            yield from self._of(name)

    def __len__(self):
        return sum(1 for _ in self)


@contextlib.contextmanager
def no_call_stack():
    """For each sample torch looks up the running test and notes who seeded it, at great cost."""
    with mock.patch("inspect.stack", no_frames), mock.patch("traceback.format_stack", no_frames):
        yield


def no_frames(*_, **__):
    return []


def chosen_samples(name, operator):
    """A few samples in float32, and one in a type that is exact."""
    supported = operator.supported_dtypes("cpu")
    floats = candidates(operator, torch.float32) if torch.float32 in supported else []
    chosen = named(f"{name}/float32", most_varied(floats, FLOAT_SAMPLES))
    # Such an operator gives positions, and whole numbers would tie for them.
    gives_positions = any(has(result, torch.int64) for _, result in floats)
    if torch.int64 in supported and not gives_positions:
        whole = [one for one in candidates(operator, torch.int64) if not has(one[1], torch.float32)]
        chosen.update(named(f"{name}/int64", most_varied(whole, 1)))
    elif torch.bool in supported and not chosen:
        chosen.update(named(f"{name}/bool", most_varied(candidates(operator, torch.bool), 1)))
    return chosen


def named(prefix, calls):
    by_name = {}
    for call in calls:
        arguments = ",".join(call.outline).replace(" ", "")
        if len(arguments) > MAX_NAME:
            digest = hashlib.sha256(arguments.encode()).hexdigest()[:8]
            arguments = f"{arguments[: MAX_NAME - 9]}~{digest}"
        by_name[f"{prefix}/{arguments}"] = call
    return by_name


def outputs_of(result):
    return list(result) if isinstance(result, (list, tuple)) else [result]


def has(result, dtype):
    return any(getattr(output, "dtype", None) == dtype for output in outputs_of(result))


def candidates(operator, dtype):
    """Each sample that eager mode can run, with its result."""
    # A sample must not depend on which operators were asked for before it.
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    found = []
    for sample in itertools.islice(operator.sample_inputs("cpu", dtype), MAX_CANDIDATES):
        try:
            call, result = recorded(operator.op, sample.input, *sample.args, **sample.kwargs)
        except Exception:
            continue
        if sum(tensor.numel() for tensor in call.tensors) <= MAX_VALUES:
            found.append((call, result))
    return found


def most_varied(samples, count):
    """Each next sample is the one with the most kinds of argument that the others lack."""
    left = [(traits(call), call, result) for call, result in samples]
    seen, chosen = set(), []
    while left and len(chosen) < count:
        best = max(left, key=lambda entry: len(entry[0] - seen))
        left.remove(best)
        its_traits, call, result = best
        if its_traits - seen and is_sound(call, result):
            seen |= its_traits
            chosen.append(call)
    return chosen


def traits(call):
    """What sort of thing each argument is: for a tensor its rank, and for a number its sign."""
    found = {"any"}
    for position, word in enumerate(call.outline):
        keyword, _, value = word.rpartition("=")
        value = re.sub(r"\d+\.\d+(e-?\d+)?|[2-9]|\d\d+", "n", value)
        found.add((keyword or position, value))
    # Of two samples that are otherwise as new, one with several values shows more.
    if all(tensor.numel() > 1 for tensor in call.tensors):
        found.add("several values")
    return found


def is_sound(call, result):
    """Whether the result is worth comparing, and is fixed by the inputs beyond their last bits."""
    expected = outputs_of(result)
    if not all(torch.is_tensor(one) and one.layout == torch.strided for one in expected):
        return False
    if any(one.is_complex() for one in expected):
        return False
    if not any(one.isfinite().any() for one in expected):
        return False
    model, state = call.module(), torch.get_rng_state()
    generator = torch.Generator().manual_seed(0)
    for share in (0, NUDGE, NUDGE, NUDGE):
        try:
            actual = outputs_of(model(*[nudged(one, share, generator) for one in call.tensors]))
        except Exception:
            return False
        if len(actual) != len(expected) or not all(map(is_close, expected, actual)):
            return False
    return torch.get_rng_state().equal(state)


def nudged(tensor, share, generator):
    """This breaks ties too, and a result that depended on one then changes."""
    if not tensor.is_floating_point():
        return tensor.clone()
    noise = torch.rand(tensor.shape, generator=generator) * 2 - 1
    return tensor * (1 + share * noise).to(tensor.dtype)


def is_close(expected, actual):
    if (expected.shape, expected.dtype) != (actual.shape, actual.dtype):
        return False
    if not expected.is_floating_point() or not expected.isfinite().any():
        return expected.equal(actual)
    typical = float(expected[expected.isfinite()].abs().double().median())
    return actual.allclose(expected, 30 * NUDGE, 30 * NUDGE * typical, equal_nan=True)


def items():
    return Samples()


def model(item):
    return item.module()


def inputs(item):
    yield tuple(item.tensors)


def standalone(item):
    return item.source()
