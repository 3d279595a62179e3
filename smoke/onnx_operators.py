# /// script
# dependencies = ["numpy", "onnx", "onnxruntime"]
# [tool.compatrix]
# self-contained = true
# tags = ["operators"]
# # What ONNX holds a back end to.
# rtol = 1e-3
# timeout = 120
# ///
"""ONNX's own node tests, from the installed onnx, each held to its stored outputs."""

from __future__ import annotations

import unittest

import numpy as np
import onnx
from _node_tests import node_tests
from onnx import TensorProto, numpy_helper

#: What numpy holds by itself, on every version.
PLAIN_TYPES = {
    *(TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE),
    *(TensorProto.INT8, TensorProto.INT16, TensorProto.INT32, TensorProto.INT64),
    *(TensorProto.UINT8, TensorProto.UINT16, TensorProto.UINT32, TensorProto.UINT64),
    *(TensorProto.BOOL, TensorProto.STRING),
}


def _array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def items():
    return node_tests()


def graph(item):
    model = item.model
    for value in (*model.graph.input, *model.graph.output):
        if value.type.tensor_type.elem_type not in PLAIN_TYPES:
            raise unittest.SkipTest("it takes or gives something other than a plain tensor")
    # onnx stamps its newest IR version on everything, which says nothing about the operator.
    opsets = [entry for entry in model.opset_import if entry.domain == ""]
    model.ir_version = max(onnx.helper.find_min_ir_version_for(opsets), 4)
    return model


def inputs(item):
    names = [value.name for value in item.model.graph.input]
    for given, _ in item.data_sets:
        yield dict(zip(names, map(_array, given)))


def expected(item):
    for _, outputs in item.data_sets:
        yield [_array(output) for output in outputs]
