# /// script
# dependencies = ["numpy==1.26.4", "onnx==1.24.0", "onnxruntime==1.31.1"]
# ///
# fmt: off
"""Pad → MaxPool on ort-optimized: this ends in an AssertionError while the fault is there."""

import numpy as np
import onnx
import onnxruntime

GRAPH = """
<
   ir_version: 8,
   opset_import: ["" : 17]
>
chain (float[2, 6, 6, 6] x) => (float[2, 6, 7, 7] v1)
   <int64[8] c0 =  {0, 0, 1, 1, 0, 0, 1, 1},  float[2, 6, 8, 8] v0>
{
   v0 = Pad <mode: string = "constant"> (x,  c0)
   v1 = MaxPool <kernel_shape: ints = [2,  2],  pads: ints = [0,  0,  0,  0]> (v0)
}
"""
onnx.save(onnx.parser.parse_model(GRAPH), "model.onnx")
values = np.random.RandomState(0).randint(-12, 13, (2, 6, 6, 6)) / 4
feed = {"x": values.astype("float32")}

options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
expected = onnxruntime.InferenceSession("model.onnx", options).run(None, feed)

options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
actual = onnxruntime.InferenceSession("model.onnx", options).run(None, feed)

np.testing.assert_allclose(actual[0], expected[0], rtol=1e-3, atol=1e-4)
