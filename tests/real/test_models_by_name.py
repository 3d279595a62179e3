"""Each kind of model by name, on real torch and transformers, from a Hub on loopback."""

import json
import shutil

import numpy as np
import pytest
from hubs import Hub
from support import Project

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("torch")]

STACK = ["--axis=torch=2.5.1", "--axis=numpy=1.26.4", "--axis=onnxruntime=1.20.1"]
STACK += ["--axis=onnx=1.17.0"]
NEEDS = '["torch", "transformers[torch]", "torchvision", "timm", "pillow", "onnx"]'
MAKE = """
# /// script
# dependencies = {needs}
# ///
import json, os, timm, tokenizers, torch, transformers as t
from safetensors.torch import save_file
os.chdir({folder!r})
torch.manual_seed(0)
letters = ["<pad>", "</s>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
bpe = tokenizers.Tokenizer(tokenizers.models.BPE(dict(zip(letters, range(258))), []))
bpe.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel()
text = t.PreTrainedTokenizerFast(tokenizer_object=bpe, eos_token="</s>")
small = dict(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16)
ids = dict(vocab_size=258, pad_token_id=0, bos_token_id=1, eos_token_id=1)
halves = dict(d_model=16, encoder_layers=1, decoder_layers=1, decoder_start_token_id=1,
    encoder_attention_heads=2, decoder_attention_heads=2, encoder_ffn_dim=16, decoder_ffn_dim=16)
gpt2 = t.GPT2LMHeadModel(t.GPT2Config(n_embd=16, n_layer=2, n_head=2, **ids)).eval()
vit = t.ViTModel(t.ViTConfig(image_size=32, **small)).eval()
models = dict(
    bert=(t.BertModel(t.BertConfig(**small, **ids)), text),
    gpt2=(gpt2, text),
    mamba=(t.MambaForCausalLM(t.MambaConfig(hidden_size=16, num_hidden_layers=1, **ids)), text),
    bart=(t.BartForConditionalGeneration(t.BartConfig(**halves, **ids)), text),
    vit=(vit, t.ViTImageProcessor(size=32)),
    whisper=(
        t.WhisperForConditionalGeneration(t.WhisperConfig(
            max_source_positions=150, begin_suppress_tokens=None, **halves, **ids)),
        t.WhisperFeatureExtractor(chunk_length=3),
    ),
)
for name, parts in models.items():
    for part in parts:
        part.save_pretrained(name)

os.mkdir("resnet")
save_file(timm.create_model("test_resnet").state_dict(), "resnet/model.safetensors")
config = dict(architecture="test_resnet", pretrained_cfg=dict(input_size=[3, 64, 64]))
json.dump(config, open("resnet/config.json", "w"))

class Cached(torch.nn.Module):
    def forward(self, input_ids, attention_mask, past):
        present = torch.cat([past, input_ids[:, None, :, None].float()], 2)
        total = (present[:, 0, :, 0] * attention_mask).sum(1)
        return (total[:, None, None] + torch.arange(258)).sin(), present
names = ["input_ids", "attention_mask", "past_key_values.0.key"]
given = (torch.ones(2, 3).long(), torch.ones(2, 5).long(), torch.ones(2, 1, 2, 1))
axes = dict(zip(names, [{{0: "b", 1: "n"}}, {{0: "b", 1: "all"}}, {{0: "b", 2: "past"}}]))
os.mkdir("gpt2/onnx")
torch.onnx.export(Cached(), given, "gpt2/onnx/model.onnx", input_names=names,
    output_names=["logits", "present.0.key"], dynamic_axes=axes)
torch.onnx.export(vit, torch.ones(1, 3, 32, 32), "vit/model.onnx", input_names=["image"])
zeros = torch.nn.Embedding.from_pretrained(torch.zeros(258, 4))
torch.onnx.export(zeros, given[0], "gpt2/onnx/zeros.onnx", input_names=["input_ids"],
    dynamic_axes=dict(input_ids=[0, 1]))

def export(name, function, inputs, outputs):
    module = type("Stage", (torch.nn.Module,), dict(forward=lambda _, *given: function(*given)))()
    torch.onnx.export(module, tuple(inputs.values()), f"whisper/{{name}}.onnx",
        input_names=list(inputs), output_names=outputs, dynamic_axes=dict.fromkeys(inputs, [0]))
token, state = torch.ones(2, 1).long(), torch.ones(2, 1, 8)
export("encoder_model", lambda sound: sound[:, :1, :8] + 1,
    dict(input_features=torch.ones(2, 80, 300)), ["last_hidden_state"])
export("decoder_model", lambda ids, encoded: (encoded + ids[..., None], 2 * encoded),
    dict(input_ids=token, encoder_hidden_states=state), ["logits", "present.0.encoder.key"])
export("decoder_with_past_model", lambda ids, past: past + ids[..., None],
    {{"input_ids": token, "past_key_values.0.encoder.key": state}}, ["logits"])
"""
#: Runs each case that `init` wrote, in one process, as importing transformers is most of the cost.
RUN_ALL = """
# /// script
# dependencies = {needs}
# ///
import glob, inspect, json, os, runpy, torch
os.chdir({folder!r})
def shapes(given):
    if torch.is_tensor(given):
        return list(given.shape)
    if hasattr(given, "keys"):
        return {{key: shapes(given[key]) for key in given.keys()}}
    return [shapes(one) for one in given]
seen = {{}}
for path in glob.glob("*_*.py"):
    case = runpy.run_path(path)
    for step in ["first", "later"] if inspect.signature(case["model"]).parameters else [""]:
        arguments = [step] if step else []
        try:
            model, sets = case["model"](*arguments).eval(), list(case["inputs"](*arguments))
        except Exception as error:
            seen[path + step] = type(error).__name__
            continue
        outputs = [model(**one) if isinstance(one, dict) else model(*one) for one in sets]
        seen[path + step] = dict(inputs=shapes(sets), outputs=shapes(outputs))
json.dump(seen, open("seen.json", "w"))
"""
REMOTE = """
import pathlib, transformers
pathlib.Path({mark!r}).touch()
class OwnConfig(transformers.BertConfig):
    model_type = "own"
class OwnModel(transformers.BertModel):
    config_class = OwnConfig
"""


@pytest.fixture(scope="module")
def hub(tmp_path_factory, real_cache):
    folder = tmp_path_factory.mktemp("models")
    maker = Project(tmp_path_factory.mktemp("maker"), {"COMPATRIX_CACHE_DIR": real_cache})
    maker.write("make.py", MAKE.format(needs=NEEDS, folder=str(folder)))
    maker.run("make.py", *STACK)
    server = Hub()
    server.folder = folder
    for model in folder.iterdir():
        server.publish(f"tiny/{model.name}", files_in(model))
    yield server
    server.stop()


@pytest.fixture
def project(real_project, hub, tmp_path):
    real_project.variables |= hub.variables(tmp_path / "hf")
    return real_project


def files_in(folder):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def test_a_decoder_is_exported_with_its_cache_and_padding_and_no_file_is_written(project):
    rows = project.run("hf:tiny/gpt2", *STACK, "--route", "onnx-torchscript", status=1)
    assert rows.one(route="onnx-torchscript", options={"step": "later"})["outcome"] == "pass"
    # This exporter gives NaN for a token that attends to nothing, which only padding shows.
    first = rows.one(route="onnx-torchscript", options={"step": "first"})
    assert first["outcome"] == "mismatch" and "(nan, " in first["cause"]
    assert [path.name for path in project.path.iterdir()] == [".compatrix"]


def test_every_kind_gets_batches_of_several_sizes_and_remote_code_waits_to_be_asked(project, hub):
    bert = files_in(hub.folder / "bert")
    offers = {"AutoConfig": "own.OwnConfig", "AutoModel": "own.OwnModel"}
    config = {"model_type": "own", "architectures": ["OwnModel"], "auto_map": offers}
    for name in ("refused", "trusted"):
        code = REMOTE.format(mark=str(project.path / f"{name}.ran"))
        settings = json.loads(bert["config.json"]) | config
        hub.publish(f"tiny/{name}", bert | {"config.json": settings, "own.py": code})
    hub.publish("tiny/pickled", {"config.json": bert["config.json"], "pytorch_model.bin": "x"})
    names = [f"hf:tiny/{model.name}" for model in hub.folder.iterdir()]
    names += ["hf:tiny/refused", "hf:tiny/trusted+remote-code", "hf:tiny/pickled"]
    project.cli("init", *names, "torchvision:squeezenet1_1", "torchvision:resnet81")
    project.write("all.py", RUN_ALL.format(needs=NEEDS, folder=str(project.path)))
    project.run("all.py", *STACK)
    seen = json.loads((project.path / "seen.json").read_text())

    blocked = ["hf_mamba.pylater", "hf_pickled.py", "hf_refused.py", "torchvision_resnet81.py"]
    failed = {name: found for name, found in seen.items() if isinstance(found, str)}
    assert failed == dict.fromkeys(blocked, "Blocked")
    assert [path.name for path in project.path.glob("*.ran")] == ["trusted.ran"]

    tokens = [one["input_ids"] for one in seen["hf_bert.py"]["inputs"]]
    assert [batch for batch, _ in tokens] == [2, 3, 1]
    assert len({length for _, length in tokens}) == 3
    assert seen["hf_vit.py"]["inputs"][1] == {"pixel_values": [3, 3, 32, 32]}
    assert seen["hf_resnet.py"]["inputs"][1] == [[3, 3, 64, 64]]
    assert seen["torchvision_squeezenet1_1.py"]["outputs"] == [[2, 1000], [3, 1000], [1, 1000]]
    assert seen["hf_whisper.pyfirst"]["inputs"][0]["source"] == {"input_features": [2, 80, 300]}
    for name in ("gpt2", "bart", "whisper"):
        later = seen[f"hf_{name}.pylater"]
        for given, output in zip(later["inputs"], later["outputs"], strict=True):
            assert output["cache"][0][0][2] == given["past"][0][0][2] + 1


def test_a_file_gets_its_processors_inputs_and_its_cells_gain_no_package(project, hub, tmp_path):
    shutil.copytree(hub.folder / "vit", project.path / "vit")
    cases = ["hf:tiny/gpt2/onnx/model.onnx", "vit/model.onnx"]
    cases.append("hf:tiny/whisper/decoder_with_past_model.onnx")
    rows = project.run(*cases, *STACK[1:], "--route", "ort-optimized").where(route="ort-optimized")
    assert [(row["outcome"], row["inputs"]) for row in rows] == [("pass", "given")] * 3
    assert not any("transformers" in row["packages"] for row in rows)

    project.cli("bundle", cases[0], "--route", "ort-optimized", "-o", "checks.pyz")
    shutil.unpack_archive(project.path / "checks.pyz", tmp_path / "bundle", "zip")
    (file,) = (tmp_path / "bundle/inputs").iterdir()
    with np.load(file) as arrays:
        prompt, mask = arrays["0:input_ids"], arrays["0:attention_mask"]
        assert (mask[0, 0], mask[0, -1], mask[1, 0]) == (0, 1, 1)
        assert arrays["0:past_key_values.0.key"].shape[2] == 0
        assert arrays["1:input_ids"].shape == (2, 1)
        assert (arrays["1:past_key_values.0.key"][:, 0, :, 0] == prompt).all()


def test_outputs_that_a_processors_inputs_leave_constant_prove_nothing(project):
    case = "hf:tiny/gpt2/onnx/zeros.onnx"
    rows = project.run(case, *STACK[1:], "--route", "ort-unoptimized", status=1)
    row = rows.one(case=case)
    assert (row["outcome"], row["inputs"]) == ("blocked", "given")
    assert "stays constant" in row["cause"]


def test_an_architecture_that_cannot_be_built_is_blocked(project):
    # Beside its tensors, this one gives sizes, which a trace makes tensors of.
    items = [f"builtin:transformers_architectures::{name}" for name in ("maskformer-swin", "bros")]
    rows = project.run(*items, *STACK, "--route", "onnx-torchscript", status=None)
    outcomes = {(row["case"], row["route"]): row["outcome"] for row in rows if row["case"]}
    assert outcomes == {
        ("transformers_architectures::maskformer-swin", "eager"): "pass",
        ("transformers_architectures::maskformer-swin", "onnx-torchscript"): "pass",
        ("transformers_architectures::bros", "eager"): "blocked",
        ("transformers_architectures::bros", "onnx-torchscript"): "blocked",
    }


def test_a_change_in_the_making_of_a_cases_own_inputs_shows(project):
    case = """
        import numpy, torch
        OWN_INPUTS = {}
        def model(): return torch.nn.ReLU()
        def inputs(): yield (torch.arange(4.0) + int(numpy.__version__[0]),)
    """
    flags = ("--axis=torch=2.5.1", "--axis=numpy=2.0.2", "--baseline=numpy=1.26.4")
    for is_own, status in ((False, 0), (True, 1)):
        project.write("case.py", case.format(is_own))
        rows = project.run("case.py", *flags, "--route=baseline", status=status)
    assert rows.one(route="baseline")["cause"].startswith("its processor gives other inputs")
