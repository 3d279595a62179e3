"""The routes that a case can take. The code of each step is a file in probe/steps/."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Route:
    name: str
    kind: str
    #: What it asks: `run`, `compile` or `export`.
    question: str
    #: The packages that it needs beyond the case's own.
    needs: tuple[str, ...]
    #: Modules of probe/steps/, in order. Each hands its files to the next.
    steps: tuple[str, ...]


BASELINE = "baseline"

_TORCH = ("torch", "numpy")
_ONNX = ("onnx", "onnxruntime", "numpy")
# torch's compiler imports setuptools, and older releases do not declare it.
_COMPILER = ("setuptools",)
_CONVERTER = (*_ONNX, "torch", "onnx2torch")

#: The first of each kind is the reference that the others stand on.
ROUTES = {
    route.name: route
    for route in (
        Route("eager", "model", "run", _TORCH, ("eager",)),
        Route("inductor", "model", "compile", (*_TORCH, *_COMPILER), ("inductor",)),
        Route("torch-export", "model", "export", (*_TORCH, *_COMPILER), ("torch_export",)),
        Route("onnx-torchscript", "model", "export", ("torch", *_ONNX), ("torchscript", "runtime")),
        Route(
            "onnx-dynamo",
            "model",
            "export",
            ("torch", *_ONNX, "onnxscript", *_COMPILER),
            ("dynamo", "runtime"),
        ),
        Route("ort-unoptimized", "graph", "run", _ONNX, ("ort_unoptimized",)),
        Route("ort-optimized", "graph", "run", _ONNX, ("ort_optimized",)),
        Route("onnx2torch", "graph", "run", _CONVERTER, ("converted",)),
        Route(
            "onnx2torch-inductor",
            "graph",
            "compile",
            (*_CONVERTER, *_COMPILER),
            ("converted_inductor",),
        ),
        # Its first step runs in the baseline cell. It takes models and graphs alike.
        Route(BASELINE, "", "run", (), ("record", "replay")),
        Route("script", "script", "run", (), ("script",)),
        Route("command", "command", "run", (), ()),
    )
}


def of_kind(kind: str) -> list[Route]:
    return [route for route in ROUTES.values() if route.kind == kind]


def reference(kind: str) -> Route:
    return of_kind(kind)[0]
