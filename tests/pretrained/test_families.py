"""Each family gives the ids, scores and translations that transformers gives, on the way in and on the way out."""

import os
import shutil

import pytest
import torch
import transformers as hf

from tests.helpers import SOURCES
from tests.pretrained.stand_ins import KINDS, PREFIX, Original
from transformer.data import EOS, Pairs
from transformer.datasets.sample import sample_pairs
from transformer.files import UserError
from transformer.likelihood import likelihoods
from transformer.pretrained.standalone import Model
from transformer.translate import Translator

ALL_LINES = bool(os.environ.get("FULL_PARITY"))  # 500 for the downloaded models too, which takes minutes


@pytest.fixture
def news(corpora):
    english, german = (
        corpora(f"newstest/newstest2013.{lang}").read_text("utf-8").splitlines() for lang in ("en", "de")
    )
    return list(zip(english, german, strict=True))[:500]


@torch.no_grad()
def check_ids_and_scores(translator, original, pairs):
    vocab, batch = translator.vocab, original.encode(*map(list, zip(*pairs, strict=True)))
    led = [([*vocab.leads[0], *src], [*vocab.leads[1], *tgt]) for src, tgt in vocab.encode(pairs)]
    ours = Pairs.of(led).batch(torch.arange(len(pairs)).numpy())
    src_rows, tgt_rows = torch.tensor(vocab.src.rows), torch.tensor(vocab.tgt.rows)
    assert src_rows[ours.src].equal(batch.input_ids) and tgt_rows[ours.tgt].equal(batch.labels)

    expected = original.model(**batch).logits[..., tgt_rows]
    real = ours.tgt != 0
    found = translator.model(ours.src, ours.tgt_in)
    assert (found - expected)[real].abs().max() < 1e-4 * (expected[real].max() - expected[real].min())
    log_p = expected.log_softmax(-1).gather(2, ours.tgt[..., None])[..., 0] * real
    on_the_engine = [each.log_p for each in likelihoods(translator, pairs)]
    assert on_the_engine == pytest.approx(log_p[:, len(vocab.leads[1]) :].sum(1).tolist(), rel=1e-4, abs=1e-3)
    assert translator.backends[0].program and ours.tgt[0].tolist().count(EOS) == 1


def alike(ours, theirs):
    assert len(set(ours)) > 3
    return sum(a == b for a, b in zip(ours, theirs, strict=True)) / len(ours)


@pytest.mark.parametrize("kind", KINDS)
def test_a_family_comes_in_and_goes_out(kind, stand_in, cli, corpus):
    folder, original = stand_in(kind)
    translator = Translator.load(folder, src="en", tgt="de")
    check_ids_and_scores(translator, original, sample_pairs("test")[:8])
    extra = translator.config.extra_length
    assert translator.translate(SOURCES, beam=1, split=False) == original.greedy(SOURCES, extra)

    copy = shutil.copytree(folder, "copy")
    assert ", compiled" in cli("train", "--init", copy, *corpus, "--out", "tuned", "--steps", 3).err
    shutil.rmtree(copy)
    tuned = Translator.load("tuned", "last")
    assert not tuned.model.decoder[0].feed_forward.up.weight.equal(translator.model.decoder[0].feed_forward.up.weight)
    expected = tuned.translate(SOURCES, beam=1, split=False)
    for form in "huggingface", "ctranslate2", "model":
        cli("export", "tuned", "--weights", "last", "--format", form, "--out", form)
    loaded = (auto.from_pretrained("huggingface") for auto in (hf.AutoModelForSeq2SeqLM, hf.AutoTokenizer))
    assert Original(*loaded, original.prefix, original.language).greedy(SOURCES, extra) == expected
    assert Model("ctranslate2").translate(SOURCES) == expected
    for again in "huggingface", "model":
        (back := Translator.load(again, src="en", tgt="de")).config = tuned.config
        assert back.translate(SOURCES, beam=1, split=False) == expected


@pytest.mark.parametrize("kind", ["marian", "m2m100", "nllb", "mt5", "madlad"])
def test_a_stand_in_agrees_on_news(kind, stand_in, news):
    (folder, original), lines = stand_in(kind), [src for src, _ in news]
    translator = Translator.load(folder, src="en", tgt="de")
    translator.config = translator.config.replace(extra_length=10)
    assert alike(translator.translate(lines, beam=1, split=False), original.greedy(lines, 10)) >= 0.99


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_a_downloaded_model_agrees_on_news(name, news):
    try:
        translator = Translator.load(f"hf:{name}", src="en", tgt="de")
    except UserError as error:
        if "cannot fetch" not in str(error):
            raise
        pytest.skip(str(error))
    loaded = (auto.from_pretrained(name) for auto in (hf.AutoModelForSeq2SeqLM, hf.AutoTokenizer))
    original, lines = Original(*loaded, PREFIX), [src for src, _ in news]
    assert [original.encode([line]).input_ids[0].tolist() for line in lines] == [
        [translator.vocab.src.rows[i] for i in (*translator.vocab.leads[0], *translator.vocab.source(line), EOS)]
        for line in lines
    ]
    check_ids_and_scores(translator, original, news[:4])
    lines, extra = lines if ALL_LINES else sorted(lines, key=len)[30:50], 50 if ALL_LINES else 10
    translator.config = translator.config.replace(extra_length=extra)
    share = alike(translator.translate(lines, beam=1, split=False), original.greedy(lines, extra))
    print(f"{name}: {share:.1%} of {len(lines)} alike")
    assert share >= 0.99
    if name.endswith("/t5-small"):
        (text,) = translator.translate(["Use {name} now."])
        assert "{name}" in text and "unk" not in text
        side, text = translator.vocab.src, "Add ½ cup"
        assert side.decode(side.encode(text), side.unknown(text)) == "Add 1⁄2 cup"
        (text,) = translator.translate(["Open the vault at {time}."], glossary={"vault": "Tresor"})
        assert "Tresor" in text and "Gewölbe" not in text
        (text,) = translator.translate(["The public in Austria wants an amendment."])
        assert "Öffentlichkeit" in text and "Österreich" in text and "Änderung" in text
