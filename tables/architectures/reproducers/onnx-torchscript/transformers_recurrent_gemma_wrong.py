# /// script
# dependencies = ["transformers==5.27.1", "torch==2.16.0", "onnx==1.24.0", "onnxruntime==1.32.0"]
# ///
# fmt: off
"""recurrent_gemma on onnx-torchscript: this ends in an error while the fault is there."""

import copy

import onnxruntime
import torch
import transformers

torch.manual_seed(0)
network = transformers.AutoModel.from_config(transformers.CONFIG_MAPPING['recurrent_gemma'](**{'num_hidden_layers': 2, 'vocab_size': 128, 'hidden_size': 32, 'intermediate_size': 64, 'num_attention_heads': 2, 'lru_width': 32, 'use_cache': False, 'pad_token_id': 0, 'eos_token_id': 1, 'bos_token_id': 2, 'num_key_value_heads': 2, 'head_dim': 16})).float()


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.network = network

    def forward(self, input_ids, attention_mask):
        outputs = leaves_of(self.network(input_ids=input_ids, attention_mask=attention_mask))
        return tuple(outputs[number] for number in [0])


def leaves_of(output):
    if isinstance(output, dict):
        output = list(output.values())
    if not isinstance(output, (list, tuple)):
        return [output]
    return [leaf for inner in output for leaf in leaves_of(inner)]


model = Model().eval()
examples = [
    (torch.tensor([[31, 109, 71, 56, 63, 111, 59], [75, 120, 93, 68, 115, 106, 61]]), torch.tensor([[1, 1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 0, 0]]),),
    (torch.tensor([[119, 112, 18, 25, 37, 110, 76, 21, 105, 38, 91, 110], [57, 96, 57, 25, 75, 55, 40, 74, 31, 85, 92, 98], [56, 96, 46, 6, 48, 34, 22, 91, 118, 104, 103, 112]]), torch.tensor([[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0]]),),
]
with torch.no_grad():
    wanted = [copy.deepcopy(model)(*example) for example in examples]
names, axes = ['input_ids', 'attention_mask'], [[0, 1], [0, 1]]
settings = {"input_names": names, "dynamic_axes": dict(zip(names, axes))}
torch.onnx.export(model, examples[0], "model.onnx", dynamo=False, **settings)
session = onnxruntime.InferenceSession("model.onnx")
for one in session.get_inputs():
    if any(isinstance(one.shape[axis], int) for axis in axes[names.index(one.name)]):
        raise RuntimeError(f"a dynamic size of {one.name} was fixed")
actual = []
for example in examples:
    feed = {one.name: example[names.index(one.name)].numpy() for one in session.get_inputs()}
    actual.append(tuple(map(torch.from_numpy, session.run(None, feed))))
torch.testing.assert_close(actual, wanted, rtol=1e-3, atol=1e-3)
