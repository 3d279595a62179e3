# /// script
# dependencies = ["transformers==5.27.1", "torch==2.16.0", "onnx==1.24.0", "onnxruntime==1.32.0"]
# ///
# fmt: off
"""led on onnx-torchscript: this ends in an error while the fault is there."""

import copy

import onnxruntime
import torch
import transformers

torch.manual_seed(0)
network = transformers.AutoModel.from_config(transformers.CONFIG_MAPPING['led'](**{'vocab_size': 128, 'encoder_layers': 2, 'encoder_ffn_dim': 64, 'encoder_attention_heads': 2, 'decoder_layers': 2, 'decoder_ffn_dim': 64, 'decoder_attention_heads': 2, 'use_cache': False, 'd_model': 32, 'decoder_start_token_id': 2, 'pad_token_id': 1, 'bos_token_id': 0, 'eos_token_id': 2})).float()
for weight in network.parameters():
    if weight.dim() > 1:
        torch.nn.init.normal_(weight, std=weight[0].numel() ** -0.5)
    elif weight.is_floating_point():
        weight.data += 0.1 * torch.randn_like(weight)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.network = network

    def forward(self, input_ids, attention_mask, decoder_input_ids):
        outputs = leaves_of(self.network(input_ids=input_ids, attention_mask=attention_mask, decoder_input_ids=decoder_input_ids))
        return tuple(outputs[number] for number in [0, 1])


def leaves_of(output):
    if isinstance(output, dict):
        output = list(output.values())
    if not isinstance(output, (list, tuple)):
        return [output]
    return [leaf for inner in output for leaf in leaves_of(inner)]


model = Model().eval()
examples = [
    (torch.tensor([[100, 101, 34, 83, 106, 43, 61], [27, 61, 35, 32, 23, 48, 39]]), torch.tensor([[1, 1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 0, 0]]), torch.tensor([[47, 12, 71, 98, 57], [31, 91, 44, 101, 111]]),),
    (torch.tensor([[89, 10, 52, 113, 35, 65, 104, 77, 8, 37, 100, 13], [105, 8, 11, 12, 113, 113, 19, 122, 93, 37, 33, 41], [86, 110, 122, 84, 19, 12, 109, 104, 82, 68, 7, 120]]), torch.tensor([[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0]]), torch.tensor([[94, 61, 106, 25, 65, 86, 80, 104, 88, 23], [122, 122, 76, 87, 8, 115, 73, 82, 51, 9], [6, 121, 14, 47, 98, 97, 102, 103, 26, 57]]),),
]
with torch.no_grad():
    wanted = [copy.deepcopy(model)(*example) for example in examples]
names, axes = ['input_ids', 'attention_mask', 'decoder_input_ids'], [[0, 1], [0, 1], [0, 1]]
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
