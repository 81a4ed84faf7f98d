"""Seconds of training until the validation set of Multi30k is translated with 35 sacreBLEU, at beam 4."""

import sys
from tempfile import TemporaryDirectory

from transformer.corpus.vocab import Vocab
from transformer.datasets import load_dataset
from transformer.evaluation.metrics import bleu
from transformer.run import Run
from transformer.translate import Translator

from . import inputs
from .report import stored
from .train import eole_lap, eole_mixed, network
from .workers import Worker, command, say

GOAL, CHECKPOINTS, LONGEST = 35, 20, 20 * 60
EOLE = network(2, 2, 128, 512, 4, 4000)
RECIPE = dict(learning_rate=0.004, decay_method="cosine", warmup_steps=400)


def score(translate, split):
    sources, references = zip(*load_dataset("multi30k", split), strict=True)
    return bleu(translate(sources), references, "de")


def outcome(seconds, memory, valid, test, tried):
    return dict(values=[seconds], memory=memory, reached=valid >= GOAL, valid=valid, test=test, tried=tried)


def ours(budgets):
    "A run of `quick` for each budget in turn, until one gets there. Its clock includes its validations."
    tried = []
    for minutes in sorted(budgets):
        with TemporaryDirectory() as folder:
            memory = command(
                "train",
                "--data",
                "multi30k",
                "--out",
                folder,
                "--minutes",
                minutes,
                "--device",
                "cpu",
                "--set",
                "auto=none",
            )
            seconds, translator = Run(folder).records("valid")[-1]["seconds"], Translator.load(folder, device="cpu")

        def translate(lines, translator=translator):
            return translator.translate(lines, beam=4, split=False)

        tried.append((seconds, valid := score(translate, "valid")))
        say(f"  ours, {seconds:.0f} s: {valid:.2f} BLEU")
        if valid >= GOAL:
            break
    return outcome(seconds, memory, valid, score(translate, "test"), tried)


def eole(minutes):
    "One run whose schedule fits `minutes`. Its checkpoints are scored from the last, back to one that is far short."
    data = inputs.prepared("multi30k", EOLE["vocab_size"])
    vocab, setup = Vocab.load(data / "vocab.json"), dict(data=data, model=EOLE, batch_tokens=2048)
    trial = setup | dict(steps=25, device="cpu")
    mixed = eole_mixed("race", trial)
    every = max(1, round(60 * minutes / CHECKPOINTS * trial["steps"] / eole_lap(**trial, mixed=mixed)["seconds"]))
    setup |= dict(steps=every * CHECKPOINTS, every=every, mixed=mixed, recipe=RECIPE, limit=LONGEST)
    say(f"  eole: {setup['steps']:,} updates")
    with TemporaryDirectory() as scratch, Worker("eole.race", scratch=scratch, **setup) as worker:

        def translator(step):
            def translate(lines):
                sources = [vocab.src.encode(line) for line in lines]
                return [vocab.tgt.decode(ids) for ids in worker.ask(step=step, sources=sources)["targets"]]

            return translate

        trained, tried = worker.ask(), []
        for step, seconds in reversed(trained["checkpoints"]):
            tried.append((seconds, valid := score(translator(step), "valid"), step))
            say(f"  eole, {seconds:.0f} s: {valid:.2f} BLEU")
            if valid < GOAL - 1:
                break
        seconds, valid, step = min((each for each in tried if each[1] >= GOAL), default=tried[0])
        return outcome(seconds, trained["memory"], valid, score(translator(step), "test"), tried)


def rows(args):
    if args.reuse_eole:
        earlier = [row["systems"]["eole"] for row in stored(args.out).values() if row["section"] == "race"]
        theirs = earlier[0] | {"reused": True} if earlier else sys.exit(f"benchmark: {args.out} holds no earlier race")
    else:
        theirs = eole(args.eole_minutes)
    yield dict(case="multi30k", against="eole", target=10, systems={"ours": ours(args.minutes), "eole": theirs})
