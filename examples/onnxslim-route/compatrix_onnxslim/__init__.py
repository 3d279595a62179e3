"""Declares the route. This file runs in compatrix, and its steps in each cell."""

from pathlib import Path

from compatrix import Route, Step

HERE = Path(__file__).parent

ROUTE = Route(
    name="onnxslim",
    kind="graph",
    steps=[
        Step(HERE / "slim.py", needs=["onnx", "onnxslim"]),
        Step(HERE / "compare.py", needs=["onnx", "onnxruntime", "numpy"]),
    ],
    default=False,
)
