"""`python plain.py CASE ROUTE [OPTIONS]`: one route of a model or graph case, with no compatrix.

It makes the calls that a user would, and shares no code with the probe. It raises if the route
does, or if the numbers differ by far more than rounding.
"""

import copy
import importlib.util
import inspect
import itertools
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

spec: Any = importlib.util.spec_from_file_location("case", sys.argv[1])
sys.modules["case"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["case"])
case, route = vars(sys.modules["case"]), sys.argv[2]
options = json.loads(sys.argv[3]) if sys.argv[3:] else {}


def call(name: str, *arguments: Any) -> Any:
    wanted = inspect.signature(case[name]).parameters
    return case[name](*arguments, **{k: v for k, v in options.items() if k in wanted})


def flat(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from flat(inner)
    elif value is not None:
        yield value


def same(expected: Any, actual: Any) -> None:
    for want, got in zip(flat(expected), flat(actual), strict=True):
        tolerance = 0.1 if "float16" in str(want.dtype) else 1e-3
        want, got = (np.array(one.tolist(), float) for one in (want, got))
        if want.shape != got.shape or not np.allclose(got, want, tolerance, tolerance, True):
            raise AssertionError(f"the outputs differ:\n{got}\nwhere the reference has\n{want}")


def session(path: str, level: str = "ORT_ENABLE_ALL") -> Any:
    import onnxruntime as ort

    settings = ort.SessionOptions()
    settings.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    return ort.InferenceSession(path, settings, ["CPUExecutionProvider"])


def check_graph() -> None:
    import onnx

    np.random.seed(0)
    onnx.save(call("graph"), "model.onnx")
    for number, feed in enumerate(call("inputs")):
        actual = expected = session("model.onnx", "ORT_DISABLE_ALL").run(None, feed)
        if route == "ort-unoptimized" and "expected" in case:
            expected = list(call("expected"))[number]
        elif route == "ort-optimized":
            actual = session("model.onnx").run(None, feed)
        elif route.startswith("onnx2torch"):
            import onnx2torch
            import torch

            module = onnx2torch.convert(onnx.load("model.onnx")).eval()
            module = torch.compile(module) if route.endswith("inductor") else module
            actual = module(*map(torch.from_numpy, feed.values()))
        same(expected, actual)


def check_model() -> None:
    import torch

    torch.manual_seed(0)
    model = call("model").eval()
    torch.manual_seed(1)
    inputs = list(call("inputs"))
    if dtype := getattr(torch, options.get("dtype", ""), None):
        model = model.to(dtype)
        inputs = [tuple(x.to(dtype) if x.is_floating_point() else x for x in xs) for xs in inputs]
    if isinstance(inputs[0], Mapping):
        model, inputs = by_keyword(model, list(inputs[0])), [tuple(i.values()) for i in inputs]
    eager = copy.deepcopy(model)
    with torch.no_grad():
        expected = [eager(*copy.deepcopy(given)) for given in inputs]
    other = converted(model, inputs)
    with torch.no_grad():
        same(expected, [other(*copy.deepcopy(given)) for given in inputs])


def by_keyword(model: Any, names: list[str]) -> Any:
    import torch

    class Positional(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *tensors: Any) -> Any:
            return tuple(flat(self.model(**dict(zip(names, tensors, strict=True)))))

    return Positional().eval()


def converted(model: Any, inputs: list[tuple[Any, ...]]) -> Callable[..., Any]:
    import torch

    if route in ("eager", "inductor"):
        return torch.compile(model) if route == "inductor" else model
    names = [f"x{n}" for n in range(len(list(flat(inputs[0]))))]
    columns = list(zip(*map(flat, inputs), strict=True))
    sizes = [list(zip(*(tensor.shape for tensor in column), strict=True)) for column in columns]
    varying = [{d: seen for d, seen in enumerate(dims) if len(set(seen)) > 1} for dims in sizes]
    first = copy.deepcopy(inputs[0])
    if route == "onnx-torchscript":
        axes = {n: {d: f"{n}_{d}" for d in dims} for n, dims in zip(names, varying, strict=True)}
        old = {"dynamo": False} if torch.__version__ >= "2.5" else {}
        torch.onnx.export(model, first, "model.onnx", input_names=names, dynamic_axes=axes, **old)
    else:
        # torch.export fixes a size that it sees as 0 or 1.
        large = (all(s[n] > 1 for d in varying for s in d.values()) for n in range(len(inputs)))
        first = copy.deepcopy(next(itertools.compress(inputs, large), first))
        made: dict[tuple[int, ...], Any] = {}
        for seen in (seen for dims in varying for seen in dims.values()):
            named = torch.export.Dim(f"n{len(made)}", min=min(seen), max=max(*seen, 3))
            made.setdefault(seen, getattr(torch.export.Dim, "AUTO", named))
        shapes: Any = tuple({d: made[seen] for d, seen in dims.items()} or None for dims in varying)
        if "tensors" in inspect.signature(model.forward).parameters:
            shapes = (shapes,)
        dynamic = {"dynamic_shapes": shapes} if made else {}
        with torch.no_grad():
            if route == "torch-export":
                return torch.export.export(model, first, **dynamic).module()
            torch.onnx.export(model, first, "model.onnx", dynamo=True, **dynamic)
    runtime = session("model.onnx")
    wanted = [one.name for one in runtime.get_inputs()]
    keys = names if route == "onnx-torchscript" else wanted

    def run(*given: Any) -> Any:
        feed = zip(keys, flat(given), strict=True)
        return runtime.run(None, {k: v.numpy() for k, v in feed if k in wanted})

    return run


check_graph() if "graph" in case else check_model()
