# /// script
# dependencies = ["torch", "transformers[torch]", "numpy", "setuptools"]
# [tool.compatrix]
# self-contained = true
# tags = ["architectures"]
# routes = ["torch-export", "onnx-torchscript", "onnx-dynamo", "inductor"]
# # An exporter may spell an operator with others that round differently.
# rtol = 1e-3
# atol = 1e-3
# timeout = 900
# ///
"""Each architecture of the installed transformers, tiny and seeded, on two sizes of input.

An item is a `model_type`. It is built as `AutoModel` builds it, with its default attention and
without a cache, and gets every kind of input that it takes: padded tokens, pictures and sound.
"""

from __future__ import annotations

import copy
import functools
import inspect
from unittest import mock

import torch
import transformers
from _architectures import first_that_works, require_small
from _seeded import enliven
from transformers.models.auto import modeling_auto

VOCABULARY = 128
#: The batch, and the length of a text. Only the first is traced.
SIZES = ((2, 7), (3, 12))
#: Each small value, with the names that configurations have for it.
SMALL = {
    1: "n_group topk_group first_k_dense_replace n_shared_experts mamba_n_groups n_groups",
    2: """num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers depth
        num_decoder_layers num_encoder_layers num_attention_heads n_head n_heads num_heads
        encoder_attention_heads decoder_attention_heads num_key_value_heads num_kv_heads
        num_encoder_attention_heads num_decoder_attention_heads attention_heads
        num_experts_per_tok moe_topk moe_k top_k_experts num_conv_pos_embedding_groups
        linear_num_key_heads linear_num_value_heads index_n_heads""",
    4: """num_experts num_local_experts n_routed_experts moe_num_experts mamba_n_heads
        mamba_num_heads""",
    8: "rotary_dim state_size mamba_d_state ssm_state_size chunk_size mamba_chunk_size",
    16: """head_dim d_kv d_head kv_channels v_head_dim qk_rope_head_dim qk_nope_head_dim
        kv_lora_rank q_lora_rank mamba_d_head mamba_head_dim linear_key_head_dim index_head_dim
        linear_value_head_dim num_conv_pos_embeddings attention_head_dim global_head_dim""",
    32: """hidden_size d_model n_embd dim embed_dim emb_dim embedding_size embedding_dim
        projection_dim word_embed_proj_dim pooler_hidden_size output_hidden_size d_embed
        attention_hidden_size lru_width input_embedding_size output_embedding_size
        hidden_size_per_layer_input""",
    64: """intermediate_size ffn_dim d_ff n_inner d_inner dff hidden_dim encoder_ffn_dim
        decoder_ffn_dim moe_intermediate_size shared_expert_intermediate_size ffn_hidden_size
        shared_intermediate_size intermediate_size_mlp expert_ffn_hidden_size mlp_dim
        mamba_d_ssm dense_intermediate_size""",
    VOCABULARY: """vocab_size src_vocab_size tgt_vocab_size decoder_vocab_size entity_vocab_size
        vocab_size_per_layer_input""",
    512: "max_position_embeddings n_positions",
}
_SMALL_BY_NAME = {name: value for value, names in SMALL.items() for name in names.split()}
#: Lists with an entry for each stage of a convolutional model, and the most that one may be.
STAGES = {"depths": 1, "layer_depths": 1, "num_encoder_blocks_per_stage": 1, "conv_dim": 32}
#: Sizes that some configurations leave unset, and then cannot do without.
UNSET = {"vocab_size", "head_dim", "num_key_value_heads", "num_experts", "num_experts_per_tok"}
UNSET |= {"n_routed_experts", "n_shared_experts"}
#: Lists with an entry for each layer.
LAYERS = ("layer_types", "mlp_layer_types", "layers_block_type", "no_rope_layers")
#: A model that takes one of these would be only partly tested by the inputs made here.
OTHER_INPUTS = {"pixel_values_videos", "audio_values", "image_pixel_values", "flattened_patches"}


def small_settings(config, shrinks):
    """The keywords for a configuration like this one. `shrinks` says which sizes may change."""
    settings = {}
    for name, value in vars(config).items():
        if isinstance(value, transformers.PretrainedConfig):
            settings[name] = {"model_type": value.model_type, **small_settings(value, shrinks)}
        elif name == "use_cache":
            settings[name] = False
        elif not shrinks(name):
            continue
        elif type(value) is int and name in _SMALL_BY_NAME:
            settings[name] = min(value, _SMALL_BY_NAME[name])
        elif value is None and name in UNSET and shrinks is also_unset:
            settings[name] = _SMALL_BY_NAME[name]
        elif type(value) is int and name.endswith(("_token_id", "_token_index")):
            settings[name] = min(value, VOCABULARY - 1)
        elif type(value) is int and name == "image_size":
            patch = getattr(config, "patch_size", None)
            settings[name] = 4 * patch if type(patch) is int and patch > 7 else value
        elif isinstance(value, (list, tuple)) and name in STAGES:
            settings[name] = [min(size, STAGES[name]) for size in value]
        elif isinstance(value, (list, tuple)) and name in LAYERS:
            # One layer of each of its first two kinds.
            settings[name] = (list(dict.fromkeys(value)) * 2)[:2]
    return settings


def every_size(name):
    return True


def also_unset(name):
    return True


def all_but_layers(name):
    return "layer" not in name or "per_layer_input" in name


def all_but_widths(name):
    is_width = _SMALL_BY_NAME.get(name) in (8, 16, 32) or "head" in name
    return not is_width and name != "image_size"


class Tensors(torch.nn.Module):
    """Takes tensors in order, and gives those among the model's outputs."""

    def __init__(self, network, keywords):
        super().__init__()
        self.network, self.names = network, list(keywords)
        # Under a trace a size is a tensor too, so eager mode says which outputs are.
        with torch.no_grad():
            outputs = leaves_of(copy.deepcopy(network).eval()(**keywords))
        self.positions = [number for number, one in enumerate(outputs) if torch.is_tensor(one)]

    def forward(self, *tensors):
        outputs = leaves_of(self.network(**dict(zip(self.names, tensors))))
        return tuple(outputs[number] for number in self.positions)


def leaves_of(output):
    if isinstance(output, dict):
        output = list(output.values())
    if not isinstance(output, (list, tuple)):
        return [output]
    leaves = []
    for inner in output:
        leaves += leaves_of(inner)
    return leaves


def keywords_for(network, batch, length):
    config = network.config
    takes = inspect.signature(network.forward).parameters
    if OTHER_INPUTS & set(takes) - {network.main_input_name}:
        raise ValueError(f"it takes {min(OTHER_INPUTS & set(takes))}")
    given = {}
    if "input_ids" in takes:
        given["input_ids"] = torch.randint(5, VOCABULARY - 5, (batch, length))
        if "attention_mask" in takes:
            given["attention_mask"] = torch.ones(batch, length, dtype=torch.long)
            given["attention_mask"][-1, -2:] = 0
    if "decoder_input_ids" in takes:
        given["decoder_input_ids"] = torch.randint(5, VOCABULARY - 5, (batch, length - 2))
    if "pixel_values" in takes:
        given["pixel_values"] = pictures(getattr(config, "vision_config", config), batch)
    if "input_values" in takes:
        given["input_values"] = torch.randn(batch, 400 * length)
    if "input_features" in takes:
        given["input_features"] = features(config, batch, length)
    if not given:
        raise ValueError(f"it takes {next(iter(takes))}")
    return given


def pictures(config, batch):
    size = getattr(config, "image_size", None) or 64
    height, width = size if isinstance(size, (list, tuple)) else (size, size)
    frames = [config.num_frames] if hasattr(config, "num_frames") else []
    if height * width > 512 * 512:
        raise ValueError(f"it keeps pictures of {height} by {width}")
    return torch.randn(batch, *frames, getattr(config, "num_channels", 3), height, width)


def features(config, batch, length):
    if config.model_type == "whisper":
        return torch.randn(batch, config.num_mel_bins, 2 * config.max_source_positions)
    for name in ("input_feat_per_channel", "feature_projection_input_dim", "num_mel_bins"):
        if hasattr(config, name):
            return torch.randn(batch, 8 * length, getattr(config, name))
    raise ValueError("the shape of its input_features is not known")


def import_models(config):
    """A module that is first imported on the meta device can fail, or keep tensors with no data."""
    modeling_auto.MODEL_MAPPING.get(type(config), None)
    for value in vars(config).values():
        if isinstance(value, transformers.PretrainedConfig):
            import_models(value)


def build(model_type, shrinks):
    config_class = transformers.CONFIG_MAPPING[model_type]
    settings = small_settings(config_class(), shrinks)

    def make():
        return transformers.AutoModel.from_config(config_class(**settings)).float()

    import_models(config_class())
    require_small(make)
    network = make()
    keywords = [keywords_for(network, *sizes) for sizes in SIZES]
    examples = [tuple(given.values()) for given in keywords]
    return enliven(Tensors(network, keywords[0]), *examples[0]), examples


@functools.lru_cache(maxsize=1)
def built(model_type):
    ways = (every_size, also_unset, all_but_layers, all_but_widths)
    # A few configurations would fetch their backbone's from the Hub.
    with mock.patch("huggingface_hub.constants.HF_HUB_OFFLINE", True):
        return first_that_works([functools.partial(build, model_type, way) for way in ways])


def items():
    return sorted(modeling_auto.MODEL_MAPPING_NAMES)


def model(item):
    return built(item)[0]


def inputs(item):
    return built(item)[1]
