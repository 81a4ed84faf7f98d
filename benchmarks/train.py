"""Target tokens a second, padding excluded: training against `nn.Transformer` and eole, and fine-tuning against
transformers."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from . import inputs
from .limit import operations, share
from .report import figures
from .workers import Worker, fastest, interleave, peer_version, proc

KEYS = ("encoder_layers", "decoder_layers", "d_model", "d_ff", "heads", "vocab_size")
SHAPES = {"tiny": (4, 4, 128, 256, 4, 8000), "small": (3, 3, 256, 1024, 4, 8000), "base": (6, 6, 512, 2048, 8, 37_000)}
STEPS = {"tiny": 10, "small": 8, "base": 3}  # in the warm-up, and in each timed stretch
BF16 = "bf16" in proc("cpuinfo", "flags")  # without it, bf16 is many times slower than fp32


def network(*shape):
    "Pre-norm on every side, which is eole's usual layout."
    return dict(zip(KEYS, shape, strict=True), norm="pre", dropout=0.1)


def rate(lap):
    return lap["tokens"] / lap["seconds"]


def eole_lap(**setup):
    "One timed stretch, after a warm-up."
    with TemporaryDirectory() as scratch, Worker("eole.train", scratch=scratch, **setup) as worker:
        worker.ask()
        return worker.ask()


def eole_mixed(name, setup):
    "Is eole faster with fp32 weights under autocast than with bf16 weights?"
    return fastest(f"eole, {name}, mixed", [False, True], lambda mixed: rate(eole_lap(**setup, mixed=mixed)))


def cell(shape, corpus, args):
    model, gpu = network(*SHAPES[shape]), args.device == "cuda"
    data, size = inputs.prepared(corpus, model["vocab_size"]), 25_000 if gpu else 2048
    setup = dict(data=data, model=model, batch_tokens=size, steps=50 if gpu else STEPS[shape], device=args.device)
    systems = {"ours": ("ours.train", {}), "nn.Transformer": ("nn_transformer.train", {})}
    if gpu or args.compile:
        systems["nn.Transformer, compiled"] = "nn_transformer.train", {"compiled": True}
    if not gpu and peer_version("eole"):
        mixed = eole_mixed(shape, setup)
        systems[f"eole, {'mixed' if mixed else 'pure'} bf16"] = "eole.train", {"mixed": mixed}
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        jobs = {
            name: stack.enter_context(Worker(job, scratch=scratch, **setup, **options)).ask
            for name, (job, options) in systems.items()
        }
        with ThreadPoolExecutor(len(jobs) if gpu else 1) as warming:  # compiling takes minutes, and needs no GPU
            list(warming.map(lambda job: [job() for _ in range(1 + gpu)], jobs.values()))
        found = {name: figures(laps, rate) for name, laps in interleave(jobs, args.repeats).items()}
    work = 3 * operations(model, inputs.source_share(data), 1) * median(found["ours"]["values"])
    row = dict(case=f"{shape}, {corpus}", against="fastest", target=2, systems=found)
    return row | share(work, "bf16", args.device)


def rows(args):
    for shape in args.shapes(["base"] if args.device == "cuda" else SHAPES):
        for corpus in args.corpora(["multi30k", "europarl"]):
            yield cell(shape, corpus, args)


def fine_tuning_rows(args):
    if not args.shapes(["t5-small"]) or not inputs.available("multi30k"):
        return
    run, gpu = inputs.t5_run(), args.device == "cuda"
    setup = dict(config=run.config.model_dump(), steps=20 if gpu else 4, device=args.device)
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        (pairs := Path(scratch, "pairs.json")).write_text(json.dumps(inputs.pairs("multi30k", "train")))
        setup |= dict(scratch=scratch, pairs=pairs)
        theirs = setup | dict(exported=inputs.exported(run, "huggingface"), prefix=run.direction.leads[0])

        def speed(mixed):
            with Worker("huggingface.fine_tune", **theirs | dict(steps=1, mixed=mixed)) as worker:
                return rate([worker.ask() for _ in range(2)][-1])

        mixed = fastest(f"transformers, {args.device}, bf16", [True, False] if gpu or BF16 else [False], speed)
        workers = {
            "ours": Worker("ours.fine_tune", run=run.name, **setup),
            f"transformers, {'bf16' if mixed else 'fp32'}": Worker("huggingface.fine_tune", mixed=mixed, **theirs),
        }
        jobs = {name: stack.enter_context(worker).ask for name, worker in workers.items()}
        interleave(jobs, 1)
        found = {name: figures(laps, rate) for name, laps in interleave(jobs, args.repeats).items()}
    yield dict(case="t5-small, multi30k", against="transformers", target=2.5, systems=found)
