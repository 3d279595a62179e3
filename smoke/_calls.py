"""One call of a torch function, as source that stands without torch's test code."""

from __future__ import annotations

import inspect
import math
import re

import torch
from torch.overrides import TorchFunctionMode, resolve_name

_CASE = """\
import torch


class Operator(torch.nn.Module):
    def forward(self, {parameters}):
        return {expression}


def model():
    return Operator()


def inputs():
    yield ({tensors})
"""


class Unwritable(Exception):
    """The call holds something that has no plain spelling."""


class Call:
    """A function and its arguments. The tensors among them are a model's inputs."""

    def __init__(self, function, arguments, keywords, gives_complex):
        self.tensors = []
        keywords = _without_defaults(function, keywords)
        words = _spelt_arguments(arguments, keywords, self._parameter)
        self.expression = _spelt_call(resolve_name(function), words)
        if gives_complex:
            # ONNX has a complex number only as a pair of real ones.
            self.expression = f"torch.view_as_real({self.expression}.resolve_conj())"
        #: Each argument, with a tensor's shape in place of its values.
        self.outline = _spelt_arguments(arguments, keywords, _shape)

    def _parameter(self, tensor):
        if tensor.layout != torch.strided or tensor.is_complex() or tensor.is_quantized:
            raise Unwritable
        self.tensors.append(tensor.detach().clone(memory_format=torch.contiguous_format))
        return f"x{len(self.tensors) - 1}"

    def source(self, *, with_values=True):
        """A model case."""
        return _CASE.format(
            parameters=", ".join(f"x{number}" for number in range(len(self.tensors))),
            expression=self.expression,
            tensors="".join(f"{_values(one)}, " for one in self.tensors if with_values),
        )

    def module(self):
        namespace = {"__name__": __name__}
        exec(self.source(with_values=False), namespace)
        return namespace["model"]()


class _Recorder(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        result = function(*arguments, **keywords)
        self.calls.append((function, arguments, keywords, result))
        return result


def recorded(function, *arguments, **keywords):
    """The call of torch's own API from which `function` has its result, and that result.

    torch's tests wrap many operators, to seed them or to put their arguments in another order.
    """
    with _Recorder() as recorder:
        result = function(*arguments, **keywords)
    gives_complex = torch.is_tensor(result) and result.is_complex()
    for called, its_arguments, its_keywords, its_result in recorder.calls:
        if its_result is result:
            call = Call(called, its_arguments, its_keywords, gives_complex)
            return call, torch.view_as_real(result.resolve_conj()) if gives_complex else result
    raise Unwritable


def _without_defaults(function, keywords):
    """A function in Python passes on every keyword, and has more of them in later releases."""
    parameters = inspect.signature(function).parameters if inspect.isfunction(function) else {}
    given = {}
    for name, value in keywords.items():
        default = parameters[name].default if name in parameters else inspect.Parameter.empty
        is_default = type(value) is type(default) and value == default
        if not is_default and name not in ("device", "requires_grad"):
            given[name] = value
    return given


def _spelt_call(name, words):
    if name is None:
        raise Unwritable
    # The one function has both names, and torch gives the odd one.
    name = name.replace("torch.spmm", "torch.mm")
    method = re.fullmatch(r"torch\.Tensor\.(\w+)(\.__get__)?", name)
    if not method:
        return f"{name}({', '.join(words)})"
    if method[2]:
        return f"{words[0]}.{method[1]}"
    return f"{words[0]}.{method[1]}({', '.join(words[1:])})"


def _spelt_arguments(arguments, keywords, spell_tensor):
    words = [_spelt(argument, spell_tensor) for argument in arguments]
    for name, value in sorted(keywords.items()):
        words.append(f"{name}={_spelt(value, spell_tensor)}")
    return words


def _spelt(value, spell_tensor):
    if torch.is_tensor(value):
        return spell_tensor(value)
    if isinstance(value, (list, tuple)):
        inner = ", ".join(_spelt(one, spell_tensor) for one in value)
        if isinstance(value, list):
            return f"[{inner}]"
        return f"({inner},)" if len(value) == 1 else f"({inner})"
    if isinstance(value, slice):
        return "slice" + _spelt((value.start, value.stop, value.step), spell_tensor)
    if type(value) is float and not math.isfinite(value):
        return f"float('{value}')"
    plain = (bool, int, float, str, torch.dtype, torch.memory_format)
    if value is None or value is Ellipsis or type(value) in plain:
        return repr(value)
    raise Unwritable


def _shape(tensor):
    return "<" + "x".join(map(str, tensor.shape)) + ">"


def _values(tensor):
    numbers = tensor.flatten().tolist()
    if tensor.dtype == torch.float32:
        # The shortest text that reads back as the same float32.
        numbers = [float(str(number)) for number in tensor.flatten().numpy()]
    flat = f"torch.tensor({_spelt(numbers, None)}, dtype={tensor.dtype})"
    return flat if tensor.dim() == 1 else f"{flat}.reshape({tuple(tensor.shape)})"
