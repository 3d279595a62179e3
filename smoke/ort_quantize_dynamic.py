# /// script
# dependencies = ["numpy", "onnx", "onnxruntime"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "packaging", "quantization"]
# link = "https://github.com/microsoft/onnxruntime/issues/22640"
# ///
"""ONNX Runtime's quantiser works with the installed onnx.

It is written against onnx's Python API but declares no version of it, so it breaks on an onnx that
lacks a newer element type, or on one that does not bring ml_dtypes along.
"""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

rng = np.random.RandomState(0)
x, weight = rng.rand(2, 8).astype(np.float32), rng.rand(8, 4).astype(np.float32)
body = helper.make_graph(
    [helper.make_node("MatMul", ["x", "weight"], ["y"])],
    "linear",
    [helper.make_tensor_value_info("x", TensorProto.FLOAT, [2, 8])],
    [helper.make_tensor_value_info("y", TensorProto.FLOAT, [2, 4])],
    [numpy_helper.from_array(weight, "weight")],
)
proto = helper.make_model(body, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)

with tempfile.TemporaryDirectory() as folder:
    source, target = Path(folder, "float.onnx"), Path(folder, "uint8.onnx")
    onnx.save(proto, str(source))
    # Signed weights can saturate on x86 processors without VNNI.
    quantize_dynamic(source, target, weight_type=QuantType.QUInt8)
    operators = [node.op_type for node in onnx.load(str(target)).graph.node]
    session = ort.InferenceSession(str(target), providers=["CPUExecutionProvider"])

assert "MatMulInteger" in operators, f"nothing was quantised: {operators}"
np.testing.assert_allclose(session.run(None, {"x": x})[0], x @ weight, atol=0.05)
