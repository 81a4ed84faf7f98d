"""Hugging Face `generate` with our weights: Marian for post-norm, and its pre-norm twin Pegasus otherwise."""

import re

import torch
from safetensors.torch import load_file
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForSeq2SeqLM

from transformer.data import BOS, EOS, PAD

from ..workers import serve
from .text import Text

NAMES = {  # ours: theirs, applied in this order
    r"src_embedding": "shared",
    r"^(\w+coder)_norm": r"\1.layer_norm",
    r"^(\w+coder)\.(\d+)": r"\1.layers.\2",
    r"residuals\.0\.norm": "self_attn_layer_norm",
    r"^(decoder.*)residuals\.1\.norm": r"\1encoder_attn_layer_norm",
    r"residuals\.\d\.norm": "final_layer_norm",
    r"self_attention": "self_attn",
    r"cross_attention": "encoder_attn",
    r"\.(q|k|v|out)(uery|ey|alue)?\.": r".\1_proj.",
    r"feed_forward\.up": "fc1",
    r"feed_forward\.down": "fc2",
}


def _network(c, vocab_size, weights):
    shape = {"layers": "{}_layers", "attention_heads": "heads", "ffn_dim": "d_ff"}
    config = AutoConfig.for_model(
        "marian" if c["norm"] == "post" else "pegasus",
        **{
            f"{stack}_{theirs}": c[ours.format(stack)]
            for stack in ("encoder", "decoder")
            for theirs, ours in shape.items()
        },
        **dict(vocab_size=vocab_size, d_model=c["d_model"], activation_function=c["activation"], scale_embedding=True),
        **dict(pad_token_id=PAD, eos_token_id=EOS, forced_eos_token_id=None, decoder_start_token_id=BOS),
    )
    network = AutoModelForSeq2SeqLM.from_config(config).eval().requires_grad_(False)
    for name, tensor in load_file(weights).items():
        for ours, theirs in NAMES.items():
            name = re.sub(ours, theirs, name)
        network.model.get_parameter(name).data = tensor
    for stack in (network.model.encoder, network.model.decoder):  # it puts all the sines before the cosines
        table = stack.embed_positions.weight
        table.data = torch.stack(table.chunk(2, dim=1), dim=2).flatten(1)
    return network


def translate(run, weights, precision, device, attention):
    text = Text(run)
    network = _network(text.config, len(text.vocab.tgt), weights)
    network.to(device, {"fp32": torch.float32, "bf16": torch.bfloat16}[precision]).set_attn_implementation(attention)

    @torch.inference_mode()
    def answer(lines, beam, tokens):
        def search(sources, steps):
            src = pad_sequence([torch.tensor([*ids, EOS]) for ids in sources], True, PAD).to(device)
            options = dict(num_beams=beam, length_penalty=text.config["alpha"], early_stopping=True) if beam > 1 else {}
            return network.generate(src, attention_mask=src != PAD, max_new_tokens=steps, **options)[:, 1:].tolist()

        return text.translate(lines, search, tokens)

    serve(answer, device)
