# /// script
# dependencies = ["numpy==1.26.4", "onnx==1.24.0", "onnxruntime==1.32.0", "onnxscript==0.7.2", "torch==2.16.0"]
# ///
# fmt: off
"""linspace.tensor_overload on onnx-dynamo: this ends in an AssertionError while the fault is there."""

import onnxruntime
import torch


class Operator(torch.nn.Module):
    def forward(self, x0, x1):
        return torch.linspace(x0, x1, 1, dtype=torch.float32)


def model():
    return Operator()


def inputs():
    yield (torch.tensor([-2.0], dtype=torch.float32).reshape(()), torch.tensor([-3], dtype=torch.int64).reshape(()), )


def flat(result):
    return list(result) if isinstance(result, (list, tuple)) else [result]


def fresh():
    return next(inputs())


expected = flat(model().eval()(*fresh()))
names = [f"x{number}" for number in range(len(fresh()))]
torch.onnx.export(model().eval(), fresh(), "model.onnx", input_names=names, dynamo=True)
session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
feed = {one.name: fresh()[names.index(one.name)].numpy() for one in session.get_inputs()}
actual = []
for output in session.run(None, feed):
    actual += map(torch.from_numpy, flat(output))
torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4, equal_nan=True)
