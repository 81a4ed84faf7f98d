"""The corpora, prepared data and runs that all systems share. Each is made once, and kept in the cache."""

import os
import random
import shutil
import sys
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path

import torch

from transformer.corpus import Corpus
from transformer.corpus.vocab import Vocab
from transformer.data import EOS, Subwords
from transformer.datasets import load_dataset
from transformer.datasets.sample import sample_pairs
from transformer.experiment import train
from transformer.model import Transformer
from transformer.prepare import prepare
from transformer.presets import preset
from transformer.pretrained.ctranslate2 import to_ctranslate2
from transformer.run import Run
from transformer.run.weights import save_weights, weights_of
from transformer.sources import read_pairs
from transformer.sources.columns import Layout

from .workers import CACHE, say

DATA = Path(os.environ.get("TRANSFORMER_DATA") or "data").expanduser()
FOLDERS = {"multi30k": ["multi30k"], "europarl": ["europarl", "newstest"], "tatoeba": ["tatoeba/en-zh"], "sample": []}


def available(corpus):
    return all((DATA / folder).is_dir() for folder in FOLDERS[corpus])


@cache
def pairs(corpus, split):
    "The `train`, `valid` or `test` pairs. Europarl is tested on news; the sample's sentences are joined in threes."
    if corpus == "multi30k":
        splits = ["test", "test2017", "mscoco"] if split == "test" else [split]
        return [pair for split in splits for pair in load_dataset(corpus, split)]
    if corpus == "sample":
        rng, short = random.Random(0), sample_pairs(split)
        count = 200 if split == "valid" else 20_000
        return [tuple(map(" ".join, zip(*rng.sample(short, 3), strict=True))) for _ in range(count)]
    if not available(corpus):
        sys.exit(f"benchmark: {DATA} lacks {' or '.join(FOLDERS[corpus])}; set TRANSFORMER_DATA (see data/README.md)")
    if corpus == "tatoeba":
        names = ["valid", "test"] if split == "test" else [split]  # only speed is measured on them
        return list(read_pairs([DATA / f"tatoeba/en-zh/{name}.tsv" for name in names], Layout(columns=(1, 2))))
    stem = {"train": "europarl/europarl", "valid": "newstest/newstest2013", "test": "newstest/newstest2014"}[split]
    return list(read_pairs([DATA / f"{stem}.{lang}" for lang in ("en", "de")]))


def _text(corpus):
    return {"train": pairs(corpus, "train"), "valid": pairs(corpus, "valid")[:200]}


@contextmanager
def _making(folder):
    "Yield a path that becomes `folder` once it is complete."
    say(f"  making {folder.relative_to(CACHE)}")
    shutil.rmtree(partial := folder.with_name(f"{folder.name}.partial"), ignore_errors=True)
    CACHE.mkdir(exist_ok=True)
    yield partial
    partial.rename(folder)


def prepared(corpus, size):
    "A prepared folder with exactly `size` symbols, unused ones if the corpus has too few; and its ids as text."
    if not (folder := CACHE / f"{corpus}-{size}").exists():
        with _making(folder) as partial:
            made = prepare(preset("base", src="en", tgt="de", vocab_size=size), partial, **_text(corpus))
            known = made.vocab.src
            full = Subwords([*known.learnt, *(f" <unused{i}>" for i in range(size - len(known)))], known.merges)
            Vocab(full, full).save(partial / "vocab.json")
            for name, side in [("src", made.train.src), ("tgt", made.train.tgt)]:
                write_ids(partial / f"{name}.txt", (side.ids[a : b - 1] for a, b in pairwise(side.offsets)))
    return folder


def write_ids(path, sentences):
    path.write_text("".join(" ".join(map(str, ids)) + "\n" for ids in sentences))


def source_share(folder):
    "Source tokens for each target token."
    train = Corpus.open(folder).train
    return len(train.src.ids) / len(train.tgt.ids)


def quick_run(corpus):
    "`quick`, trained for 1,500 updates."
    c = preset("quick", src="en", tgt="zh" if corpus == "tatoeba" else "de", steps=1500, auto=None)
    shape = f"{c.encoder_layers}-{c.decoder_layers}-{c.d_model}-{c.d_ff}-{c.heads}-{c.norm}-{c.vocab_size}"
    if not (folder := CACHE / f"quick-{corpus}-{shape}").exists():
        with _making(folder) as partial:
            train(c, partial, **_text(corpus))
    return Run(folder)


def base_run(corpus):
    "`base` with random weights. It never chooses `EOS`, so a translation is one token longer than its source."
    if not (folder := CACHE / f"base-{corpus}").exists():
        config = preset("base", src="en", tgt="de", extra_length=1)
        vocab = Vocab.load(prepared(corpus, config.vocab_size) / "vocab.json")
        with _making(folder) as partial:
            partial.mkdir()
            torch.manual_seed(0)
            weights = weights_of(Transformer(config, *vocab.sizes))
            weights["src_embedding.weight"][EOS] = 0  # its score is then 0, below that of half the vocabulary
            vocab.save(partial / "vocab.json")
            save_weights(Run.create(partial, config, {}).path("best"), weights, {"step": 0})
    return Run(folder)


def exported(run, precision):
    folder = run.folder / f"ctranslate2-{precision}"
    return folder if folder.exists() else to_ctranslate2(run, folder, precision)
