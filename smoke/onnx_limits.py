# /// script
# dependencies = ["numpy", "onnx", "onnxruntime"]
# [tool.compatrix]
# self-contained = true
# tags = ["facts"]
# ///
"""The highest IR version and opset that ONNX Runtime loads, and those that onnx writes.

Each is found by trial and left in the row's metrics, from which the site makes its tables.
"""

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper

BEYOND_ANY = 64

# Neg has not changed since opset 13, so a refusal is about the version and not a missing kernel.
body = helper.make_graph(
    [helper.make_node("Neg", ["x"], ["y"])],
    "negate",
    [helper.make_tensor_value_info("x", TensorProto.FLOAT, [3])],
    [helper.make_tensor_value_info("y", TensorProto.FLOAT, [3])],
)
x = np.array([1, -2, 3], dtype=np.float32)


def run(ir_version=7, opset=13):
    proto = helper.make_model(body, opset_imports=[helper.make_opsetid("", opset)])
    proto.ir_version = ir_version
    session = ort.InferenceSession(proto.SerializeToString(), providers=["CPUExecutionProvider"])
    np.testing.assert_array_equal(session.run(None, {"x": x})[0], -x)


def highest(name, start):
    for value in range(start + 1, BEYOND_ANY):
        try:
            run(**{name: value})
        except Exception as error:
            # Any other error is no measurement of the limit.
            if ("ir version" if name == "ir_version" else "opset") not in str(error).lower():
                raise
            print(f"{name} {value} is refused: {error}")
            return value - 1
    raise AssertionError(f"the runtime refuses no {name}, so its limit cannot be measured")


run()
written = onnx.load_from_string(helper.make_model(body).SerializeToString())
onnx.checker.check_model(written)
METRICS = {
    "runtime_ir": highest("ir_version", 7),
    "runtime_opset": highest("opset", 13),
    "onnx_ir": written.ir_version,
    "onnx_opset": written.opset_import[0].version,
}
print(METRICS)
