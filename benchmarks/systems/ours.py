"""This toolkit, through its Python interface."""

from transformer.experiment import train as fit
from transformer.presets import preset
from transformer.translate import Translator

from ..workers import Laps, serve


def train(data, scratch, model, batch_tokens, steps, device):
    "The process is ended long before the first validation or save."
    laps, never = Laps(device), 1_000_000

    def watch(run):
        last = run.records("train")[-1]
        if last["step"] % steps == 0:
            laps.end(last["tokens"])

    intervals = dict(log_every=steps, valid_every=never, save_every=never)
    config = preset("base", **model, **intervals, batch_tokens=batch_tokens, accumulate=1, device=device)
    fit(config, f"{scratch}/ours", data=data, watch=watch)


def translate(run, precision, device):
    translator = Translator.load(run, device=device, precision=precision)
    serve(lambda lines, beam: translator.translate(lines, beam=beam, split=False), device)
