# /// script
# dependencies = ["numpy==1.26.4", "onnx==1.24.0", "onnxruntime==1.32.0", "torch==2.16.0"]
# ///
# fmt: off
"""addcmul on onnx-torchscript: this ends in an AssertionError while the fault is there."""

import onnxruntime
import torch


class Operator(torch.nn.Module):
    def forward(self, x0, x1, x2):
        return torch.addcmul(x0, x1, x2, value=3)


def model():
    return Operator()


def inputs():
    yield (torch.tensor([-8, 6, 9, 0, 0, 5, 5, 7, 6, 5, 1, -5, 2, -1, 8, -4, 0, -6, 3, -5, 9, 2, -5, -2, -2], dtype=torch.int64).reshape((5, 5)), torch.tensor([1, -7, -4, -6, -7, -1, -5, 2, -6, -6, 6, 9, 9, 2, 5, 9, 1, 7, 8, -5, -7, -4, 4, 7, 5], dtype=torch.int64).reshape((5, 5)), torch.tensor([1, -1, -2, -3, 7, -2, 6, -1, -5, -9, -6, 2, 3, -2, 1, -3, -3, -5, 7, 4, 5, -5, -9, -5, -4], dtype=torch.int64).reshape((5, 5)), )


def flat(result):
    return list(result) if isinstance(result, (list, tuple)) else [result]


def fresh():
    return next(inputs())


expected = flat(model().eval()(*fresh()))
names = [f"x{number}" for number in range(len(fresh()))]
torch.onnx.export(model().eval(), fresh(), "model.onnx", input_names=names, dynamo=False)
session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
feed = {one.name: fresh()[names.index(one.name)].numpy() for one in session.get_inputs()}
actual = []
for output in session.run(None, feed):
    actual += map(torch.from_numpy, flat(output))
torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4, equal_nan=True)
