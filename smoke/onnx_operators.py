# /// script
# dependencies = ["numpy", "onnx", "onnxruntime"]
# [tool.compatrix]
# self-contained = true
# tags = ["operators"]
# timeout = 120
# ///
"""ONNX's own node tests, from the installed onnx, each held to its stored outputs."""

from __future__ import annotations

import unittest
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

STORED = Path(onnx.__file__).parent / "backend/test/data/node"
#: Their stored outputs are one draw of chance, or one of many ways to write a float as text.
UNDEFINED = ("test_bernoulli", "test_training_dropout", "FLOAT_to_STRING")
#: What numpy holds by itself, on every version.
PLAIN_TYPES = {
    *(TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE),
    *(TensorProto.INT8, TensorProto.INT16, TensorProto.INT32, TensorProto.INT64),
    *(TensorProto.UINT8, TensorProto.UINT16, TensorProto.UINT32, TensorProto.UINT64),
    *(TensorProto.BOOL, TensorProto.STRING),
}


class StoredTest:
    """A test's folder, with the attributes of a test that onnx has generated."""

    def __init__(self, folder):
        self.name = folder.name
        self._folder = folder

    @property
    def model(self):
        return onnx.load(str(self._folder / "model.onnx"))

    @property
    def data_sets(self):
        folders = sorted(self._folder.glob("test_data_set_*"))
        return [(_tensors(folder, "input"), _tensors(folder, "output")) for folder in folders]


def _tensors(folder, prefix):
    count = len(list(folder.glob(f"{prefix}_*.pb")))
    return [onnx.load_tensor(str(folder / f"{prefix}_{number}.pb")) for number in range(count)]


def _array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def items():
    if STORED.is_dir():
        tests = [StoredTest(folder) for folder in sorted(STORED.glob("test_*"))]
    else:
        # Later wheels carry only the code that makes the tests.
        from onnx.backend.test.case.node import collect_testcases

        tests = collect_testcases(None)
    return {test.name: test for test in tests if not any(word in test.name for word in UNDEFINED)}


def graph(item):
    model = item.model
    for value in (*model.graph.input, *model.graph.output):
        if value.type.tensor_type.elem_type not in PLAIN_TYPES:
            raise unittest.SkipTest("it takes or gives something other than a plain tensor")
    # onnx stamps its newest IR version on everything, which says nothing about the operator.
    needed = onnx.helper.find_min_ir_version_for(model.opset_import, ignore_unknown=True)
    model.ir_version = max(needed, 4)
    return model


def inputs(item):
    names = [value.name for value in item.model.graph.input]
    for given, _ in item.data_sets:
        yield dict(zip(names, map(_array, given)))


def expected(item):
    for _, outputs in item.data_sets:
        yield [_array(output) for output in outputs]
