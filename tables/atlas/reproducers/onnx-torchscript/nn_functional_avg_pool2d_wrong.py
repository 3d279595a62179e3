# /// script
# dependencies = ["numpy==1.26.4", "onnx==1.24.0", "onnxruntime==1.32.0", "torch==2.16.0"]
# ///
# fmt: off
"""nn.functional.avg_pool2d on onnx-torchscript: this ends in an AssertionError while the fault is there."""

import onnxruntime
import torch


class Operator(torch.nn.Module):
    def forward(self, x0):
        return torch.nn.functional.avg_pool2d(x0, (2, 2), (), (0,), False, True, -2)


def model():
    return Operator()


def inputs():
    yield (torch.tensor([-8.478374, -1.7658259, -4.3228045, -2.400456, -7.950587, 3.6116052, -8.067647, -0.57349384, 3.1285105, -3.0336847, 5.106745, 1.1351377, 4.9473085, 5.7744465, -3.973022, 3.2707994], dtype=torch.float32).reshape((1, 1, 4, 4)), )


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
