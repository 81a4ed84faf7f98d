"""What each research feature costs: python benchmarks/features.py RUN RUN, with two Multi30k runs of one vocabulary."""

import io
import subprocess
import sys
import time
from contextlib import redirect_stderr
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from transformer.comparison import compare
from transformer.config import Sampling
from transformer.datasets import load_dataset
from transformer.evaluation.metrics import score
from transformer.experiment import train
from transformer.files.tables import Table
from transformer.likelihood import likelihoods
from transformer.prepare import prepare
from transformer.presets import preset
from transformer.run import Run
from transformer.translate import Translator


def seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times)


def command(*args):
    args = [sys.executable, "-m", "transformer", *map(str, args)]
    return seconds(lambda: subprocess.run(args, check=True, capture_output=True), 1)


def around_training(run, folder):
    "Commands of 20 updates a run, less those updates: starting, preparing the corpus, validating and reporting."
    cases = {"train": [], "train --init": [run], "sweep --seeds": [1, 2, 3, 4]}
    rows = Table()
    for name, args in cases.items():
        whole = command(*name.split(), *args, "--data", "multi30k", "--steps", 20, "--out", folder / name)
        runs = [Run(path.parent) for path in (folder / name).rglob("run.json")]
        updates = sum(each.records("train")[-1]["seconds"] for each in runs)
        rows.append({"command": name, "runs": len(runs), "s a run, besides updates": (whole - updates) / len(runs)})
    return rows


def training(folder):
    "Updates 20 to 100 of `quick`. The first ones fill caches, as BPE-dropout's still do here."
    config, rows = preset("quick", steps=100, auto=None), Table()
    prepare(config, folder / "data", data="multi30k")
    options = {"rdrop": 3, "both_directions": 1, "bpe_dropout": 0.1, "ema": 0.999, "tensorboard": True}
    for name, changes in {"plain": {}, **{f"{k}={v}": {k: v} for k, v in options.items()}}.items():
        _, first, *_, last = train(config.replace(**changes), folder / name, data=folder / "data").records("train")
        rows.append({"training": name, "ms an update": 1000 * (last["seconds"] - first["seconds"]) / 80})
        rows[-1]["against plain"] = rows[-1]["ms an update"] / rows[0]["ms an update"]
    return rows


def decoding(runs, folder):
    pairs, one, both = load_dataset("multi30k", "valid"), Translator.load(runs[0]), Translator.load(runs)
    sources, references = map(list, zip(*pairs, strict=True))
    for name, lines in ("in", sources), ("ref", references):
        (folder / name).write_text("\n".join(lines), encoding="utf-8")

    cases = [
        ("", one, lambda n: {}),
        ("--beam 1", one, lambda n: {"beam": 1}),
        ("", both, lambda n: {}),
        ("--sample", one, lambda n: {"sampling": Sampling()}),
        ("--top-p 0.9", one, lambda n: {"sampling": Sampling(top_p=0.9)}),
        ("--mbr 16", one, lambda n: {"mbr": 16}),
        ("--top-k 10 --mbr 32", one, lambda n: {"sampling": Sampling(top_k=10), "mbr": 32}),
        ("--prefix Ein", one, lambda n: {"prefixes": ["Ein"] * n}),
    ]
    rows, outputs = Table(), []
    for options, translator, how in cases:

        def work(n=len(pairs), translator=translator, how=how):  # noqa: B008
            return translator.translate(sources[:n], split=False, **how(n))

        whole = seconds(lambda: outputs.append(work()), 1 if "mbr" in options else 3)
        scores, used = score(outputs[-1], references, "de"), runs[: len(translator.backends)]
        rows.append(
            {"decoding": options or ("an ensemble of two" if used[1:] else "beam search")}
            | {"one sentence, ms": 1000 * seconds(lambda: work(1), 9), "all, s": whole}
            | {"command, s": command("translate", *used, "--no-split", "--input", folder / "in", *options.split())}
            | {"sacreBLEU": scores.bleu, "chrF": scores.chrf}
        )
    rows.append(
        {"decoding": "score", "one sentence, ms": 1000 * seconds(lambda: likelihoods(one, pairs[:1]), 9)}
        | {"all, s": seconds(lambda: likelihoods(one, pairs))}
        | {"command, s": command("score", runs[0], "--test", folder / "in", folder / "ref")}
    )
    rows.append(
        {
            "decoding": "compare",
            "all, s": seconds(lambda: compare({"a": outputs[0], "b": outputs[-1]}, references, "de"), 1),
        }
        | {"command, s": command("compare", *runs, "--test", folder / "in", folder / "ref")}
    )
    return rows


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print(decoding(sys.argv[1:3], Path(scratch)), end="\n\n", flush=True)
        print(around_training(sys.argv[1], Path(scratch)), end="\n\n", flush=True)
        with redirect_stderr(io.StringIO()):
            print(training(Path(scratch)))
