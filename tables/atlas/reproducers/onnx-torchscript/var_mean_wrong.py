# /// script
# dependencies = ["numpy==1.26.4", "onnx==1.24.0", "onnxruntime==1.32.0", "torch==2.16.0"]
# ///
# fmt: off
"""var_mean on onnx-torchscript: this ends in an AssertionError while the fault is there."""

import onnxruntime
import torch


class Operator(torch.nn.Module):
    def forward(self, x0):
        return torch.var_mean(x0, correction=1.3, dim=(1,))


def model():
    return Operator()


def inputs():
    yield (torch.tensor([-8.478374, -1.7658259, -4.3228045, -2.400456, -7.950587, 3.6116052, -8.067647, -0.57349384, 3.1285105, -3.0336847, 5.106745, 1.1351377, 4.9473085, 5.7744465, -3.973022, 3.2707994, -3.8938508, 2.8211474, -4.7023954, 4.163121, 1.8220074, -3.522088, -4.414461, 2.3285136, 8.3972, 4.319086, -0.86907756, -0.43684494, 5.1154985, -6.255068, 2.9920397, -2.9821851, 5.2072277, -3.210485, 0.44502783, 3.0391326, 6.1850643, -1.3228505, 8.210626, -7.6144147, -1.605404, -8.974583, 0.7455597, 2.5540218, -3.6432605, 3.7379093, -1.4589812, -7.8208904, 6.909597, 5.54907, 4.5504694, 7.1789594, 3.3094802, 4.78521, 7.468499, -1.8133439, -7.01915, -4.426131, -1.2014161, -0.9889798, -0.060997725, 5.1576467, 2.887119, -6.654526, -2.7036486, -2.1172466, 5.4775224, -3.2650123, -3.765461, -1.4470239, -2.2893395, -2.2159457, -8.80597, 8.018886, 4.79001, -4.2586794, -5.6153946, 0.31310606, 5.127964, -6.458772, -3.3991218, 3.7644825, -5.805132, -1.0021505, -6.7868814, 8.347666, 4.851363, -8.318925, -4.9690237, 3.1903396, 0.49324536, 2.3850837, -7.362712, -4.818963, 4.083637, -6.862519, -1.8878138, 3.9577925, 4.6711516, 0.5595957, 2.609019, 4.003563, -1.0514216, -2.4590802, 6.872915, 8.773388, 4.1688128, -3.9342148, -7.8285956, -8.883143, 0.06226051, -3.453124, -2.264795, -1.2656143, 8.511414, 8.530888, -0.84146476, -2.702526, 4.3707314, -0.7181722, -8.563591, 2.933708, 8.61619, -7.134056, -1.9437636], dtype=torch.float32).reshape((5, 5, 5)), )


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
