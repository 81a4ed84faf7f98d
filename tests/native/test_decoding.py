"""The engine answers the search as torch does, with widths that fill no vector and with every weight random."""

import numpy as np
import pytest

from tests.helpers import check_step, random_model
from transformer.beam import Task, grammar_of
from transformer.data import PAD
from transformer.native.decoding import NativeStep
from transformer.native.memory import spare
from transformer.native.recorder import Program


def native(precision):
    return lambda model, task: NativeStep(Program(model, precision), model, task)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("bf16", 0.1), ("int8", 0.3)])
@pytest.mark.parametrize(
    "change",
    [
        {},
        {"norm": "pre", "activation": "gelu"},
        {"positions": "learned", "tied": False, "output_bias": True},
        {"d_k": 3, "d_v": 21, "heads": 3},
        {"positions": "rotary", "norm_kind": "rms", "gated": True, "activation": "silu", "unit_embeddings": True},
        {"positions": "relative", "bias": False, "activation": "gelu_tanh", "scale_embeddings": False},
        {"encoder_layers": 3, "decoder_layers": 1, "d_model": 15, "d_ff": 7, "heads": 1},
        {"d_model": 128, "heads": 4, "size": 1100},
    ],
)
def test_every_variant_in_every_format(change, precision, tolerance):
    check_step(native(precision), random_model(**change), tolerance)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("int8", 0.3)])
def test_more_rows_than_a_block(precision, tolerance):
    check_step(native(precision), random_model(600), tolerance, sentences=70, length=3)


def test_a_beam_wider_than_the_vocabulary_and_then_memory_that_was_left_dirty():
    check_step(native("fp32"), random_model(7), beam=9)
    for array in vars(spare).values():
        array.fill(np.nan)
    check_step(native("int8"), random_model(d_k=3, d_v=2, d_model=15, heads=3), 0.3)
    check_step(native("fp32"), random_model(), sentences=1, beam=1, length=70)


@pytest.mark.parametrize("src", [[4, 30], [-1], [PAD], [4] * 1025], ids=["unknown", "negative", "empty", "long"])
def test_a_source_that_would_lead_it_astray_is_refused(src):
    with pytest.raises(ValueError):
        native("fp32")(random_model(), Task(np.array([src]), 1, 5, grammar_of(30).table))
