"""This toolkit, through its Python interface."""

import json
from pathlib import Path

from transformer.config import Config
from transformer.experiment import train as fit
from transformer.presets import preset
from transformer.translate import Translator

from ..workers import Laps, serve


def _timed(config, scratch, steps, **inputs):
    "The process is ended long before the first save, and validates at most before its warm-up."
    laps, never = Laps(config.device), 1_000_000

    def watch(run):
        if (last := run.records()[-1])["kind"] == "train" and last["step"] % steps == 0:
            laps.end(last["tokens"])

    fit(config.replace(log_every=steps, valid_every=never, save_every=never), f"{scratch}/ours", watch=watch, **inputs)


def train(data, scratch, model, batch_tokens, steps, device):
    _timed(preset("base", **model, batch_tokens=batch_tokens, accumulate=1, device=device), scratch, steps, data=data)


def fine_tune(run, pairs, scratch, config, steps, device):
    pairs = list(map(tuple, json.loads(Path(pairs).read_bytes())))
    _timed(Config(**config).replace(device=device), scratch, steps, init=run, train=pairs, valid=pairs[:2])


def translate(run, tgt, precision, device):
    translator = Translator.load(run, device=device, precision=precision, src="en", tgt=tgt)
    serve(lambda lines, beam: translator.translate(lines, beam=beam, split=False), device)
