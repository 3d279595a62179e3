"""The links of which onnx_patterns makes its chains: one operator, with constant operands."""

from __future__ import annotations

from typing import Callable, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

FLOAT32 = ("float32",)
FLOATS = ("float32", "float64")
NUMBERS = ("float32", "float64", "int32")
_TYPES = {"float32": TensorProto.FLOAT, "float64": TensorProto.DOUBLE, "int32": TensorProto.INT32}


class Chain:
    """A graph that grows by one node at a time, each on the output of the one before."""

    def __init__(self, dtype, shape):
        self.dtype = dtype
        self.shape = shape
        self._input = helper.make_tensor_value_info("x", _TYPES[dtype], shape)
        self._nodes = []
        self._constants = []
        self._last = "x"

    def add(self, operator, *operands, constant_first=False, **attributes):
        names = [self._last]
        for operand in operands:
            names.append(f"c{len(self._constants)}")
            self._constants.append(numpy_helper.from_array(np.asarray(operand), names[-1]))
        if constant_first:
            names.reverse()
        self._last = f"v{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [self._last], **attributes))

    def number(self, value):
        return np.array(value, dtype=self.dtype)

    def weights(self, *shape):
        """Small whole numbers, none zero, so that sums and products of them are exact."""
        values = np.random.RandomState(len(self._constants)).choice([-2, -1, 1, 2, 4], shape)
        return values.astype(self.dtype)

    def model(self):
        output = helper.make_tensor_value_info(self._last, _TYPES[self.dtype], None)
        graph = helper.make_graph(self._nodes, "chain", [self._input], [output], self._constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


class Link(NamedTuple):
    name: str
    add: Callable[[Chain], None]
    dtypes: tuple[str, ...] = NUMBERS
    ranks: tuple[int, ...] = (2, 4)
    #: The rank that it leaves, where that is another.
    rank_after: int | None = None
    #: Whether its result may be rounded, and whether a rounding error before it could be magnified.
    rounds: bool = False
    jumps: bool = False


def _plain(operator, **attributes):
    return lambda chain: chain.add(operator, **attributes)


def _with_numbers(operator, *values, **attributes):
    return lambda chain: chain.add(operator, *map(chain.number, values), **attributes)


def _per_channel(operator):
    def add(chain):
        trailing = [1] * (len(chain.shape) - 2)
        chain.add(operator, chain.weights(chain.shape[1], *trailing))

    return add


def _pad(mode, *value):
    def add(chain):
        widths = [0] * (len(chain.shape) - 2) + [1, 1]
        chain.add("Pad", np.array(widths * 2), *map(chain.number, value), mode=mode)
        chain.shape = tuple(size + 2 * width for size, width in zip(chain.shape, widths))

    return add


def _window(operator, pad, *, weighted=False, **attributes):
    def add(chain):
        batch, channels, height, width = chain.shape
        operands = [chain.weights(channels, channels, 2, 2), chain.weights(channels)]
        operands = operands if weighted else []
        chain.add(operator, *operands, kernel_shape=[2, 2], pads=[pad] * 4, **attributes)
        chain.shape = (batch, channels, height + 2 * pad - 1, width + 2 * pad - 1)

    return add


def _batch_norm(chain):
    scale, bias, mean, variance = (chain.weights(4, chain.shape[1])[row] for row in range(4))
    chain.add("BatchNormalization", scale, bias, mean, np.abs(variance))


def _transpose(*order):
    def add(chain):
        chain.add("Transpose", perm=order)
        chain.shape = tuple(chain.shape[axis] for axis in order)

    return add


def _product(operator, **attributes):
    def add(chain):
        rows, columns = chain.shape[-2:]
        if attributes.get("transA"):
            rows, columns = columns, rows
        operands = [chain.weights(columns, columns)]
        if "beta" in attributes:
            operands.append(chain.weights(columns))
        chain.add(operator, *operands, **attributes)
        chain.shape = (*chain.shape[:-2], rows, columns)

    return add


def _cast_through(through):
    def add(chain):
        chain.add("Cast", to=through)
        chain.add("Cast", to=_TYPES[chain.dtype])

    return add


def _reshape(chain):
    chain.shape = (int(np.prod(chain.shape[:-1])), chain.shape[-1])
    chain.add("Reshape", np.array(chain.shape))


def _slice(chain):
    chain.add("Slice", np.array([1]), np.array([2**31]), np.array([-1]))
    chain.shape = (*chain.shape[:-1], chain.shape[-1] - 1)


LINKS = [
    Link("Identity", _plain("Identity")),
    Link("Neg", _plain("Neg")),
    Link("Abs", _plain("Abs")),
    Link("Relu", _plain("Relu")),
    Link("LeakyRelu", _plain("LeakyRelu", alpha=0.25), FLOAT32),
    Link("Sigmoid", _plain("Sigmoid"), FLOAT32, rounds=True),
    Link("Softmax", _plain("Softmax"), FLOAT32, rounds=True),
    Link("Floor", _plain("Floor"), FLOAT32, jumps=True),
    Link("Clip(-1,2)", _with_numbers("Clip", -1, 2)),
    Link("Clip(1,6)", _with_numbers("Clip", 1, 6)),
    Link("Max(1)", _with_numbers("Max", 1)),
    *(Link(f"Add({n})", _with_numbers("Add", n)) for n in (0, 3)),
    *(Link(f"Mul({n})", _with_numbers("Mul", n)) for n in (1, -2)),
    *(Link(f"Div({n})", _with_numbers("Div", n)) for n in (1, 2)),
    *(Link(f"Sub({n},x)", _with_numbers("Sub", n, constant_first=True)) for n in (0, 1)),
    *(Link(f"{name}(channels)", _per_channel(name)) for name in ("Add", "Mul")),
    Link("Cast(int32)", _cast_through(TensorProto.INT32), jumps=True),
    Link("Cast(bool)", _cast_through(TensorProto.BOOL), jumps=True),
    Link("Pad", _pad("constant")),
    Link("Pad(1)", _pad("constant", 1)),
    Link("Pad(reflect)", _pad("reflect")),
    Link("Slice", _slice),
    Link("Reshape", _reshape, rank_after=2),
    *(Link(f"Transpose{o}", _transpose(*map(int, o)), ranks=(2,)) for o in ("01", "10")),
    *(
        Link(f"Transpose{o}", _transpose(*map(int, o)), ranks=(4,))
        for o in ("0123", "0132", "0231")
    ),
    Link("MatMul", _product("MatMul")),
    Link("Gemm", _product("Gemm"), FLOATS, (2,)),
    Link("Gemm(scaled)", _product("Gemm", alpha=0.5, beta=2.0), FLOATS, (2,)),
    Link("Gemm(transA)", _product("Gemm", transA=1), FLOATS, (2,)),
    Link("BatchNorm", _batch_norm, FLOAT32, (4,), rounds=True),
    *(Link(f"Conv(pad{n})", _window("Conv", n, weighted=True), FLOAT32, (4,)) for n in (0, 1)),
    *(Link(f"MaxPool(pad{n})", _window("MaxPool", n), FLOAT32, (4,)) for n in (0, 1)),
    *(Link(f"AveragePool(pad{n})", _window("AveragePool", n), FLOAT32, (4,)) for n in (0, 1)),
]
