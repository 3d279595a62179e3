# /// script
# dependencies = ["transformers==5.27.1", "torch==2.16.0", "onnx==1.24.0", "onnxruntime==1.32.0"]
# ///
# fmt: off
"""longformer on onnx-torchscript: this ends in an error while the fault is there."""

import copy

import onnxruntime
import torch
import transformers

torch.manual_seed(0)
network = transformers.AutoModel.from_config(transformers.CONFIG_MAPPING['longformer'](**{'sep_token_id': 2, 'pad_token_id': 1, 'bos_token_id': 0, 'eos_token_id': 2, 'vocab_size': 128, 'hidden_size': 32, 'num_hidden_layers': 2, 'num_attention_heads': 2, 'intermediate_size': 64, 'max_position_embeddings': 512})).float()
for weight in network.parameters():
    if weight.dim() > 1:
        torch.nn.init.normal_(weight, std=weight[0].numel() ** -0.5)
    elif weight.is_floating_point():
        weight.data += 0.1 * torch.randn_like(weight)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.network = network

    def forward(self, input_ids, attention_mask):
        outputs = leaves_of(self.network(input_ids=input_ids, attention_mask=attention_mask))
        return tuple(outputs[number] for number in [0, 1])


def leaves_of(output):
    if isinstance(output, dict):
        output = list(output.values())
    if not isinstance(output, (list, tuple)):
        return [output]
    return [leaf for inner in output for leaf in leaves_of(inner)]


model = Model().eval()
examples = [
    (torch.tensor([[60, 85, 89, 62, 32, 114, 75], [104, 88, 51, 10, 58, 16, 43]]), torch.tensor([[1, 1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 0, 0]]),),
    (torch.tensor([[6, 18, 19, 119, 11, 122, 94, 56, 58, 54, 51, 21], [25, 89, 113, 60, 94, 91, 47, 48, 55, 65, 83, 21], [7, 96, 11, 41, 70, 55, 70, 80, 118, 48, 11, 87]]), torch.tensor([[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0]]),),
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
