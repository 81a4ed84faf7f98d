"""The corpora, prepared data and runs that all systems share. Each is made once, and kept in the cache."""

import os
import random
import shutil
import sys
from contextlib import contextmanager
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

from transformer.corpus import Corpus
from transformer.corpus.vocab import Vocab
from transformer.data import Subwords
from transformer.datasets import load_dataset
from transformer.datasets.sample import sample_pairs
from transformer.experiment import train
from transformer.prepare import prepare
from transformer.presets import preset
from transformer.pretrained import open_run
from transformer.pretrained.ctranslate2 import to_ctranslate2
from transformer.pretrained.huggingface import to_huggingface
from transformer.pretrained.sharing import to_model
from transformer.run import Run
from transformer.sources import read_pairs
from transformer.sources.columns import Layout

from .workers import CACHE, say

DATA = Path(os.environ.get("TRANSFORMER_DATA") or "data").expanduser()
FOLDERS = {"multi30k": ["multi30k"], "europarl": ["europarl", "newstest"], "tatoeba": ["tatoeba/en-zh"], "sample": []}
FOLDERS["newstest"] = ["newstest"]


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
    shutil.rmtree(unfinished := folder.with_name(f"{folder.name}.partial"), ignore_errors=True)
    CACHE.mkdir(exist_ok=True)
    yield unfinished
    unfinished.rename(folder)


def prepared(corpus, size):
    "A prepared folder with exactly `size` symbols, unused ones if the corpus has too few; and its ids as text."
    if not (folder := CACHE / f"{corpus}-{size}").exists():
        with _making(folder) as new:
            made = prepare(preset("base", src="en", tgt="de", vocab_size=size), new, **_text(corpus))
            known = made.vocab.src
            full = Subwords([*known.learnt, *(f" <unused{i}>" for i in range(size - len(known)))], known.merges)
            Vocab(full, full).save(new / "vocab.json")
            for name, side in [("src", made.train.src), ("tgt", made.train.tgt)]:
                write_ids(new / f"{name}.txt", (side.ids[a : b - 1] for a, b in pairwise(side.offsets)))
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
        with _making(folder) as new:
            train(c, new, **_text(corpus))
    return Run(folder)


def t5_run():
    return open_run("hf:google-t5/t5-small", "en", "de")


def run_of(shape, corpus):
    return quick_run(corpus) if shape == "quick" else t5_run()


def exported(run, form, precision="fp32"):
    "`run` as a `model`, or for `ctranslate2` or `huggingface`."
    write = {
        "model": to_model,
        "huggingface": to_huggingface,
        "ctranslate2": partial(to_ctranslate2, precision=precision),
    }
    folder = CACHE / f"{Path(run.name).name}-{form}-{precision}"
    return folder if folder.exists() else write[form](run, folder)
