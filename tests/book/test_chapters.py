"""Faults that users have met in other toolkits, and real text. The chapters check the rest beside their code."""

import re
import unicodedata
from collections import Counter
from itertools import combinations

import pytest
import torch

from tests.helpers import check_step, random_model
from transformer.beam import PlainStep
from transformer.config import ModelConfig
from transformer.data import PAD, Subwords, pieces
from transformer.files.lines import File
from transformer.model import Transformer, as_mask, attention
from transformer.sources import read_pairs

SMALL = ModelConfig(encoder_layers=3, decoder_layers=3, d_model=16, d_ff=24, heads=2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_fully_masked_row_stays_finite(dtype):
    x = torch.randn(3, 8, requires_grad=True)
    model, ids = Transformer(SMALL, 9, 9), torch.tensor([[4, 5], [PAD, PAD]])
    with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
        outputs = [attention(x, x, x, as_mask(torch.ones(3, 3, dtype=torch.bool)))[0], model(ids, ids)]
    sum(output.float().square().sum() for output in outputs).backward()
    assert all(tensor.isfinite().all() for tensor in [*outputs, x.grad, *(p.grad for p in model.parameters())])


@pytest.mark.parametrize(("norm", "closing"), [("post", 0), ("pre", 2)])
def test_no_two_matrices_start_equal_and_no_norm_is_doubled(norm, closing):
    model = Transformer(SMALL.replace(norm=norm), 9, 9)
    matrices = [p for stack in (model.encoder, model.decoder) for p in stack.parameters() if p.dim() == 2]
    assert len(matrices) == 3 * 6 + 3 * 10 and not any(torch.equal(a, b) for a, b in combinations(matrices, 2))
    assert sum(isinstance(module, torch.nn.LayerNorm) for module in model.modules()) == 3 * 2 + 3 * 3 + closing


def test_real_text_round_trips_through_a_vocabulary_of_other_text(corpora):
    pairs = list(read_pairs(corpora("tatoeba/en-zh/valid.tsv")))
    subwords = Subwords.learn(Counter(piece for pair in pairs for side in pair for piece in pieces(side)), 1500)
    assert len(subwords) == 1500
    for name in ["multi30k/train.de.gz", "newstest/newstest2014.de", "ntrex/newstest2019-ref.zho-CN.txt"]:
        for line in File(corpora(name)).lines():
            assert subwords.decode(subwords.encode(line)) == unicodedata.normalize(
                "NFC", " ".join(re.sub("[\xad\u200b\u200e]", "", line).split())
            )


def test_the_plain_step_answers_as_the_whole_model():
    check_step(PlainStep, random_model())
