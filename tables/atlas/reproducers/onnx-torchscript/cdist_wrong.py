# /// script
# dependencies = ["numpy==1.26.4", "onnx==1.24.0", "onnxruntime==1.32.0", "torch==2.16.0"]
# ///
# fmt: off
"""cdist on onnx-torchscript: this ends in an AssertionError while the fault is there."""

import onnxruntime
import torch


class Operator(torch.nn.Module):
    def forward(self, x0, x1):
        return torch.functional.cdist(x0, x1, compute_mode='use_mm_for_euclid_dist', p=1.0)


def model():
    return Operator()


def inputs():
    yield (torch.tensor([-8.478374, -1.7658259, -4.3228045, -2.400456, -7.950587, 3.6116052], dtype=torch.float32).reshape((1, 2, 3)), torch.tensor([-8.067647, -0.57349384, 3.1285105, -3.0336847, 5.106745, 1.1351377], dtype=torch.float32).reshape((1, 2, 3)), )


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
