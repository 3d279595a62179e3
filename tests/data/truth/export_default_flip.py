"""A plain torch.onnx.export call needs onnxscript once the dynamo exporter is the
default, and fails where it is not installed (pytorch#165748)."""

import os
import tempfile

import numpy as np
import onnxruntime as ort
import torch

torch.manual_seed(0)
model = torch.nn.Linear(4, 3).eval()
x = torch.randn(2, 4)

with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.onnx")
    torch.onnx.export(model, (x,), path)
    session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    got = session.run(None, {session.get_inputs()[0].name: x.numpy()})[0]

want = model(x).detach().numpy()
assert got.shape == want.shape, f"shape {got.shape}, eager gives {want.shape}"
error = np.abs(got - want).max()
assert error < 1e-4, f"exported model differs from eager by {error:.3g}"
