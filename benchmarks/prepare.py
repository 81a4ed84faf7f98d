"""Time `transformer prepare` on a generated corpus of WMT14's shape, and the start of training on the result.

    TRANSFORMER_DATA=folder python benchmarks/prepare.py --pairs 450000 --peer

Sentences are drawn from Europarl and newstest. Rare words, made by joining two real ones, are mixed in with Zipf
frequencies, so that the number of distinct words grows with the corpus as it does in real text.
"""

import argparse
import math
import os
import random
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from transformer.corpus import Corpus
from transformer.data import PAD, epoch_batches
from transformer.sources import read_pairs

STEMS = ["europarl/europarl", "newstest/newstest2013", "newstest/newstest2014", "newstest/newstest2017"]
OURS = "transformer prepare --preset base --train text.en text.de --src en --tgt de --out prepared"
PEER = """
for l in en de; do sacremoses -l $l -j $CORES -q tokenize < text.$l > tok.$l; done
cat tok.en tok.de > tok.both
subword-nmt learn-bpe --total-symbols -s 37000 --num-workers $CORES -i tok.both -o codes
for l in en de; do subword-nmt apply-bpe -c codes --num-workers $CORES -i tok.$l -o bpe.$l; done
"""
TRAIN = "transformer train --preset base --data prepared --out run --save-every 1 --set accumulate=2 batch_tokens=1000"


def generate(count, folder):
    real = list(
        read_pairs([Path(os.environ["TRANSFORMER_DATA"], f"{s}.{lang}") for s in STEMS for lang in ("en", "de")])
    )
    rng = random.Random(0)
    rows = [rng.randrange(len(real)) for _ in range(count)]
    for side, (lang, rare_words) in enumerate([("en", 1), ("de", 2)]):
        sentences = [pair[side].split() for pair in real]
        stems = sorted({word.lower() for words in sentences for word in words if word.isalpha() and len(word) < 9})
        rng.shuffle(stems)
        distinct = set()
        with open(folder / f"text.{lang}", "w", encoding="utf-8") as file:
            for row in rows:
                words = sentences[row].copy()
                for _ in range(rare_words):
                    first, second = divmod(int(1e7 ** rng.random()), len(stems))
                    words.insert(rng.randrange(len(words) + 1), stems[second] + stems[(first + second) % len(stems)])
                distinct.update(words)
                print(" ".join(words), file=file)
        print(f"{lang}: {len(distinct):,} distinct words, {(folder / f'text.{lang}').stat().st_size / 1e6:,.0f} MB")


def start(command, folder, **options):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "CORES": str(os.cpu_count()),
    }
    return psutil.Popen(["bash", "-ec", command], cwd=folder, env=environment, text=True, **options)


def measure(name, command, folder, limit=math.inf):
    "Print and return the seconds; print the peak memory of all the command's processes together."
    began, peak, child = time.perf_counter(), 0, start(command, folder, stderr=subprocess.DEVNULL)
    while child.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [child, *child.children(recursive=True)]))
        if time.perf_counter() - began > limit:
            for process in [child, *child.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.kill()
            print(f"{name}: unfinished, and stopped after {limit:.0f} s; the ratio below is a lower bound")
            return limit
        time.sleep(0.1)
    assert child.returncode == 0, f"{name} failed"
    seconds = time.perf_counter() - began
    print(f"{name}: {seconds:.0f} s, {peak / 1e9:.2f} GB", flush=True)
    return seconds


def batching(folder):
    pairs = Corpus.open(folder / "prepared").train
    began = time.perf_counter()
    batches = epoch_batches(pairs, 3300, tight=True)
    shuffled = time.perf_counter()
    sides = [side.numpy() for rows in batches[:2000] for side in pairs.batch(rows)]
    each = (time.perf_counter() - shuffled) / (len(sides) / 2)
    padding = sum(np.sum(side == PAD) for side in sides) / sum(side.size for side in sides)
    print(f"shuffling an epoch: {shuffled - began:.1f} s; a micro-batch: {each * 1e3:.2f} ms; padding: {padding:.1%}")


def time_to_first_update(folder):
    "The time includes the first update, which is made small, since the paper's takes half a minute on a CPU."
    for name in ("start", "resume"):
        log = folder / "run/metrics.jsonl"
        seen = log.read_text().count("\n") if log.exists() else 0
        began, child = time.perf_counter(), start(f"exec {TRAIN} log_every=1", folder, stderr=subprocess.DEVNULL)
        while not (log.exists() and log.read_text().count("\n") > seen):
            assert child.poll() is None, "training failed"
            time.sleep(0.02)
        print(f"base, from {name} to the end of the first update: {time.perf_counter() - began:.1f} s", flush=True)
        child.terminate()  # it saves, and stops
        child.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pairs", type=int, default=4_500_000)
    parser.add_argument("--peer", action="store_true", help="also time sacremoses and subword-nmt")
    parser.add_argument("--stop-at", type=float, default=math.inf, metavar="RATIO", help="give up on the peer there")
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        generate(args.pairs, Path(scratch))
        ours = measure("transformer prepare", OURS, Path(scratch))
        batching(Path(scratch))
        time_to_first_update(Path(scratch))
        if args.peer:
            theirs = measure("sacremoses + subword-nmt", PEER, Path(scratch), args.stop_at * ours)
            print(f"ratio: {theirs / ours:.1f}x")
