"""A translator on real text, and inside a larger program."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from transformer.datasets import load_dataset
from transformer.datasets.sample import sample_pairs
from transformer.evaluation.metrics import bleu
from transformer.run import Run
from transformer.translate import Translator


def test_quick_learns_multi30k_and_translates_it_as_plain_torch_does(cli, corpora):
    corpora("multi30k")
    cli("train", "--data", "multi30k", "--out", "run", "--steps", 250, "--device", "cpu")
    assert Run("run").records("valid")[-1]["bleu"] > 20

    sources, references = zip(*load_dataset("multi30k", "valid")[:500], strict=True)
    compiled, plain = (Translator.load("run", device="cpu") for _ in range(2))
    plain.backends[0].program = None
    ours, theirs = (translator.translate(sources, split=False) for translator in (compiled, plain))
    assert (
        compiled.backends[0].program and sum(a != b for a, b in zip(ours, theirs, strict=True)) <= 1
    )  # a tie may turn
    assert bleu(ours, references, "de") > max(10, bleu(theirs, references, "de") - 0.1)
    assert compiled.translate(sources[:100][::-1], batch_size=3, split=False)[::-1] == ours[:100]


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_translator_survives_copying_forking_and_threads(run, two_threads):
    lines, translator = [src for src, _ in sample_pairs("test")], Translator.load(run, device="cpu")
    expected, copies = translator.translate(lines), [copy.deepcopy(translator), pickle.loads(pickle.dumps(translator))]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(translator.translate, [lines] * 3)) == [expected] * 3
    torch.ones(999, 999).sum()  # torch's threads are awake at the fork
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(translator.translate, [lines]).get(timeout=120) == expected
    for tensors in translator.backends[0].program._held.values():  # the copies must not point here
        for tensor in tensors if isinstance(tensors, tuple) else [tensors]:
            tensor.zero_()
    assert [twin.translate(lines) for twin in copies] == [expected] * 2
