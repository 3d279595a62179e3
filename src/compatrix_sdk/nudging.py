"""A copy of an ONNX graph that rounds otherwise each time that it is run.

A sound kernel gives the exact result for inputs that are off in their last bits. So the copy
changes those bits at random, before each operator whose result depends on how it is computed.
Operators that are exact, or rounded in one way only, are left alone: sizes are made with them.
"""

from __future__ import annotations

import os
from typing import Any

import onnx
from onnx import TensorProto, helper

from . import rounding, structure

_QUANTISING = {
    *("QuantizeLinear", "DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM"),
    "MatMulNBits",
}
#: A step seldom flips, and a few runs have to see it do so wherever a runtime could.
_BEFORE_QUANTISING = 8
# ReduceSum and CumSum are not here, as they often count: tokens in a mask, or frames of sound.
_INEXACT = {
    *_QUANTISING,
    *("MatMul", "Gemm", "Conv", "ConvTranspose", "Einsum", "LSTM", "GRU", "RNN", "DFT", "STFT"),
    *("AveragePool", "GlobalAveragePool", "ReduceMean", "ReduceL2", "ReduceLogSumExp"),
    *("BatchNormalization", "InstanceNormalization", "GroupNormalization", "LayerNormalization"),
    *("RMSNormalization", "LpNormalization", "Softmax", "LogSoftmax", "Attention"),
    *("Sigmoid", "Tanh", "Erf", "Gelu", "Softplus", "Mish", "Exp", "Sin", "Cos"),
    # ONNX Runtime's own fusions of those.
    *("FusedMatMul", "FusedGemm", "FusedConv", "MultiHeadAttention", "GroupQueryAttention"),
    *("SkipLayerNormalization", "SimplifiedLayerNormalization", "SkipSimplifiedLayerNormalization"),
    *("FastGelu", "BiasGelu", "QuickGelu"),
}
_FLOATS = {TensorProto.FLOAT: "float32", TensorProto.FLOAT16: "float16"}


def is_quantised(model: Any) -> bool:
    return any(node.op_type in _QUANTISING for node in structure.every_node(model))


def is_inexact(model: Any) -> bool:
    return any(node.op_type in _INEXACT for node in structure.every_node(model))


def write_nudged(path: str, folder: str, times: int) -> str:
    """Write the copy into a folder, and give its path. `times` is a multiple of the usual nudge."""
    model = onnx.shape_inference.infer_shapes(onnx.load(path, load_external_data=False))
    nudger = _Nudger(structure.coarsest_float(model) or "float32", times)
    for body in (model.graph, *model.functions):
        nudger.rewrite(body, {})
    onnx.load_external_data_for_model(model, os.path.dirname(path))
    return structure.save_large(model, os.path.join(folder, f".nudged{times}.onnx"))


class _Nudger:
    def __init__(self, usual_dtype: str, times: int) -> None:
        """`usual_dtype` is that of a value whose type onnx cannot infer."""
        self._usual_dtype, self._times = usual_dtype, times
        self._count = 0

    def rewrite(self, body: Any, outer_types: dict[str, int]) -> None:
        types, weights = dict(outer_types), set()
        if isinstance(body, onnx.GraphProto):
            types.update(structure.element_types(body))
            weights = {tensor.name for tensor in body.initializer}
        nodes = []
        for node in body.node:
            for inner in structure.subgraphs(node):
                self.rewrite(inner, types)
            size = self._size_for(node, types)
            if size and node.input[0] not in weights:
                nodes += self._nudged(node, size)
            else:
                nodes.append(node)
        del body.node[:]
        body.node.extend(nodes)

    def _size_for(self, node: Any, types: dict[str, int]) -> float:
        if node.op_type not in _INEXACT or not node.input:
            return 0.0
        dtype = self._usual_dtype
        if node.input[0] in types:
            dtype = _FLOATS.get(types[node.input[0]], "")
        if dtype not in _FLOATS.values():
            return 0.0
        if node.op_type in _QUANTISING and dtype == "float32":
            return _BEFORE_QUANTISING * rounding.NUDGES[dtype]
        return self._times * rounding.NUDGES[dtype]

    def _nudged(self, node: Any, size: float) -> list[Any]:
        self._count += 1
        name = f"compatrix/nudged{self._count}"
        nodes = [*self._product(node.input[0], name, size), node]
        node.input[0] = name
        # Normalised values cancel whatever the input is, so a search for residue needs this too.
        if self._times > 1 and node.output[0]:
            self._count += 1
            name = f"compatrix/exact{self._count}"
            nodes += self._product(name, node.output[0], size)
            node.output[0] = name
        return nodes

    def _product(self, source: str, result: str, size: float) -> list[Any]:
        factor = f"compatrix/factor{self._count}"
        drawn = {"low": 1 - size, "high": 1 + size, "seed": float(self._count)}
        return [
            helper.make_node("RandomUniformLike", [source], [factor], **drawn),
            helper.make_node("Mul", [source, factor], [result]),
        ]
