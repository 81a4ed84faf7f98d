"""The later layers are those of the transformers library: Llama's for rotary positions, and T5's for the rest."""

import pytest
import torch
from torch.testing import assert_close
from transformers import LlamaConfig, T5Config
from transformers.models.llama.modeling_llama import LlamaDecoderLayer, LlamaRotaryEmbedding
from transformers.models.t5.modeling_t5 import T5Stack

from tests.helpers import random_model
from transformer.model import causal_mask

LATER = {"norm": "pre", "norm_kind": "rms", "norm_eps": 1e-6, "bias": False, "gated": True, "dropout": 0}


def copy_weights(ours, theirs, names):
    for mine, other in names.items():
        theirs.get_submodule(other).weight.data = ours.get_submodule(mine).weight.data


def test_a_layer_is_llamas():
    ours = random_model(**LATER, activation="silu", positions="rotary").encoder[0]
    config = LlamaConfig(hidden_size=32, intermediate_size=80, num_attention_heads=2, attn_implementation="eager")
    theirs = LlamaDecoderLayer(config, 0)
    names = {f"self_attention.{name}": f"self_attn.{name[0]}_proj" for name in ("query", "key", "value", "out")}
    names |= {f"feed_forward.{name}": f"mlp.{name}_proj" for name in ("gate", "up", "down")}
    copy_weights(
        ours, theirs, names | {"residuals.0.norm": "input_layernorm", "residuals.1.norm": "post_attention_layernorm"}
    )

    x, mask = torch.randn(2, 150, 32), causal_mask(150)
    turns = LlamaRotaryEmbedding(config)(x, torch.arange(150)[None])
    assert_close(ours(x, mask), theirs(x, mask[None, None], position_embeddings=turns), atol=1e-4, rtol=0)


@pytest.mark.parametrize("side", ["encoder", "decoder"])
@pytest.mark.parametrize(("buckets", "farthest"), [(32, 128), (10, 40)])
def test_the_bias_by_distance_is_t5s(side, buckets, farthest):
    model = random_model(positions="relative", distance_buckets=buckets, max_distance=farthest)
    shape = {"relative_attention_num_buckets": buckets, "relative_attention_max_distance": farthest}
    config = T5Config(vocab_size=30, d_model=32, num_heads=2, num_layers=1, is_decoder=side == "decoder", **shape)
    ours, theirs = getattr(model, f"{side}_distances"), T5Stack(config).block[0].layer[0].SelfAttention
    theirs.relative_attention_bias.weight = ours.weight
    assert_close(ours(torch.zeros(1, 1, 1, 1), torch.arange(300), torch.arange(300)), theirs.compute_bias(300, 300))
