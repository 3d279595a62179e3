"""`python node_tests.py ROUTE OUT.json PATTERN`: ONNX's node tests in a plain loop."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

TESTS = Path(onnx.__file__).parent / "backend/test/data/node"
LEVELS = {"ort-unoptimized": "ORT_DISABLE_ALL", "ort-optimized": "ORT_ENABLE_ALL"}


def arrays(folder: Path, prefix: str) -> list[np.ndarray]:
    count = len(list(folder.glob(f"{prefix}_*.pb")))
    files = [folder / f"{prefix}_{number}.pb" for number in range(count)]
    return [numpy_helper.to_array(onnx.load_tensor(str(file))) for file in files]


def is_same(expected: np.ndarray, actual: np.ndarray) -> bool:
    if expected.shape != actual.shape:
        return False
    if expected.dtype.kind != "f":
        return bool((expected == actual).all())
    # ONNX's own tolerance, and room for what is left when large values cancel.
    scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    return np.allclose(actual, expected, 1e-3, 1e-7 + 1e-5 * scale, equal_nan=True)


def verdict(folder: Path, options: onnxruntime.SessionOptions) -> str:
    model = onnx.load(str(folder / "model.onnx"))
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [value.name for value in model.graph.input]
    for data in folder.glob("test_data_set_*"):
        actual = session.run(None, dict(zip(names, arrays(data, "input"), strict=False)))
        if not all(map(is_same, arrays(data, "output"), actual)):
            return "mismatch"
    return "pass"


options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, LEVELS[sys.argv[1]])
verdicts = {}
for folder in sorted(TESTS.glob(sys.argv[3])):
    try:
        verdicts[folder.name] = verdict(folder, options)
    except Exception as error:
        print(folder.name, error)
        verdicts[folder.name] = "fail"
Path(sys.argv[2]).write_text(json.dumps(verdicts))
