# /// script
# dependencies = ["numpy", "onnx", "onnxruntime", "torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "packaging"]
# link = "https://github.com/pytorch/pytorch/issues/165748"
# ///
"""A plain `torch.onnx.export` call works with only torch and onnx installed.

Once the dynamo exporter became the default, the same call needed onnxscript, which torch does not
declare. It is left out of the dependencies here on purpose.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch

# isort: split
import onnxruntime as ort

torch.manual_seed(0)
linear = torch.nn.Linear(4, 3).eval()
x = torch.randn(2, 4)

with tempfile.TemporaryDirectory() as folder:
    path = str(Path(folder, "linear.onnx"))
    torch.onnx.export(linear, (x,), path)
    session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])

got = session.run(None, {session.get_inputs()[0].name: x.numpy()})[0]
np.testing.assert_allclose(got, linear(x).detach().numpy(), atol=1e-5)
