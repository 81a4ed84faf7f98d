"""Text in, text out: many sentences at once against CTranslate2 and Hugging Face, and one by one against the first."""

import sys
from contextlib import ExitStack
from functools import cache, partial
from statistics import mean, median

from transformer.evaluation.metrics import bleu

from . import inputs
from .limit import operations, share
from .report import figures
from .workers import THREADS, Worker, fastest, interleave, peer_version, proc, say

CT2, HF = "CTranslate2", "Hugging Face"
TARGETS = {(CT2, "int8"): 2, (CT2, "fp32"): 1.5, (HF, "fp32"): 5, (HF, "bf16"): 10}
AVX512 = "avx512f" in proc("cpuinfo", "flags")
MKL = {"CT2_USE_MKL": "1"}
BACKENDS = [{"CT2_USE_MKL": "0"}, MKL, MKL | {"CT2_USE_EXPERIMENTAL_PACKED_GEMM": "1"}]


class Case:
    "A model and the lines that it translates. `singly` gives them one at a time."

    def __init__(self, shape, corpus, device, singly, every):
        self.shape, self.corpus, self.device, self.singly = shape, corpus, device, singly
        self.name, self.mode = f"{shape}, {corpus}", "singly" if singly else "batch"
        self.run = inputs.run_of(shape, corpus)
        self.vocab, lines = self.run.vocab(), [src for src, _ in inputs.pairs(corpus, "test")]
        self.text = inputs.exported(self.run, "model")  # where the peers find the vocabulary and the settings
        if device == "cpu":  # news is long, and slow for a large model or one that has learnt little
            lines = lines[:: 1 if shape == "quick" and corpus != "europarl" else 3 if shape == "quick" else every]
        self.lines = lines[: 400 if shape == "quick" else 5] if singly else lines
        self.few = self.lines[:: 2 if singly and shape != "quick" else 4 if shape == "quick" else 8]  # for trials
        self.for_hf = self.lines[:: 4 if device == "cpu" else 1]

    def ask(self, worker, lines, **options):
        answer = worker.ask(lines=lines, singly=self.singly, **options)
        answer["tokens"] = sum(len(self.vocab.tgt.encode(text)) + 1 for text in answer["translations"])  # with `EOS`
        return answer | {"texts": dict(zip(lines, answer["translations"], strict=True))}

    def speed(self, start, lines=None, **options):
        "Sentences a second in a trial, with a new worker."
        with start() as worker:
            lines = lines or self.few[::2]
            self.ask(worker, lines[:1], **options)
            return len(lines) / self.ask(worker, lines, **options)["seconds"]

    def batch_size(self, peer, start, beam, sizes):
        "The peer's best batch size, in source tokens."
        with ExitStack() as stack:
            worker = cache(lambda: stack.enter_context(start()))

            def speed(tokens):
                self.ask(worker(), self.few[:2], beam=beam, tokens=tokens)
                lines = self.for_hf if peer == HF else self.lines
                return len(lines) / self.ask(worker(), lines, beam=beam, tokens=tokens)["seconds"]

            key = f"{peer}, {self.name}, {self.device}, beam {beam}, batch"
            return fastest(key, sizes[:1] if self.singly else sizes, speed)


def ctranslate2(case, precision):
    "How to start it, and its batch size for a beam. Libraries and batches are tried with one translator on each core."
    setup = dict(run=case.text, exported=inputs.exported(case.run, "ctranslate2", precision), precision=precision)
    key, apart = f"{CT2} {precision}, {case.shape}, {case.mode}", dict(inter=THREADS, intra=1)
    sizes = [128, 512, 2048] if case.shape == "quick" else [512, 1024, 2048]

    def start(env, threads):
        return partial(Worker, "ctranslate2.translate", env, **setup, **threads)

    def speed(env, threads=apart, lines=None):
        return case.speed(start(env, threads), lines, beam=4, tokens=sizes[1])

    env = fastest(f"{key}, library", BACKENDS, speed)
    env = fastest(f"{key}, instructions", [env, env | {"CT2_FORCE_CPU_ISA": "AVX512"}][: 1 + AVX512], speed)
    layouts = [apart, dict(inter=1, intra=THREADS)][:THREADS]
    threads = fastest(f"{key}, {THREADS} threads", layouts, partial(speed, env, lines=case.lines))
    return start(env, threads), partial(case.batch_size, f"{CT2} {precision}", start(env, apart), sizes=sizes)


def hugging_face(case, precision):
    setup = dict(
        run=case.text, exported=inputs.exported(case.run, "huggingface"), precision=precision, device=case.device
    )

    def start(attention):
        return partial(Worker, "huggingface.translate", **setup, attention=attention)

    kinds, sizes = (["sdpa", "eager"], [256, 1024, 4096]) if case.device == "cpu" else (["sdpa"], [4096, 16384, 32768])
    kind = fastest(f"{HF}, {case.shape}, attention", kinds, lambda kind: case.speed(start(kind), beam=4, tokens=1024))
    return start(kind), partial(case.batch_size, HF, start(kind), sizes=sizes)


def peers(case, precision):
    if case.device == "cpu" and peer_version("ctranslate2"):
        yield CT2, ctranslate2(case, precision)
    if (HF, precision) in TARGETS and not case.singly and peer_version("transformers"):
        yield HF, hugging_face(case, precision)


def compare(case, precision, repeats):
    "The rows of one model and precision. Greedy search goes first, since a process's peak memory only rises."
    beams, starts, options = [1, 4] if case.device == "cpu" else [4], {}, {}
    setup = dict(run=case.run.name, tgt=case.run.config.tgt, precision=precision, device=case.device)
    starts["ours"] = partial(Worker, "ours.translate", **setup)
    for name, (start, batch_size) in peers(case, precision):
        starts[name] = start
        options |= {(name, beam): {"tokens": batch_size(beam)} for beam in beams}
    with ExitStack() as stack:
        workers = {name: stack.enter_context(start()) for name, start in starts.items()}
        for beam in beams:
            jobs = {}
            for name, worker in workers.items():
                ask = partial(case.ask, worker, beam=beam, **options.get((name, beam), {}))
                ask(case.few if case.device == "cpu" else case.lines)
                jobs[name] = partial(ask, case.for_hf if name == HF else case.lines)
            if HF in jobs:
                jobs["ours, on its lines"] = partial(case.ask, workers["ours"], case.for_hf, beam=beam)
            found = interleave(jobs, repeats)
            if not (others := [name for name in workers if name != "ours"]):
                say("  no peer is installed; ours is timed alone")
            for peer in others or [None]:
                ours, lines = ("ours, on its lines", case.for_hf) if peer == HF else ("ours", case.lines)
                yield row(case, lines, precision, beam, peer, found | {"ours": found[ours]})


def row(case, lines, precision, beam, peer, found):
    def value(answer):
        return 1000 * answer["seconds"] / len(lines) if case.singly else answer["tokens"] / answer["seconds"]

    ours = found["ours"][-1]
    result = dict(
        case=f"{case.name}, {precision}, {'greedy' if beam == 1 else f'beam {beam}'}",
        against=peer,
        target=1 if case.singly else TARGETS.get((peer, precision)),
        systems={name: figures(answers, value) for name, answers in found.items() if name in ("ours", peer)},
        sentences=len(lines),
    )
    if peer and case.shape != "quick" and not case.singly:
        references = dict(inputs.pairs(case.corpus, "test"))
        for name in "ours", peer:
            texts = found[name][-1]["texts"]
            result["systems"][name]["bleu"] = bleu([*texts.values()], [references[line] for line in texts], "de")
    if peer:
        result["same"] = mean(text == ours["texts"][line] for line, text in found[peer][-1]["texts"].items())
        if (precision, beam) == ("fp32", 1) and result["same"] < 0.9:
            sys.exit(f"benchmark: {peer} agrees with only {result['same']:.0%} of our translations ({result['case']})")
    sources = sum(len(case.vocab.source(line)) + len(case.vocab.leads[0]) + 1 for line in lines)
    work = operations(
        case.run.config.model_dump() | {"vocab_size": len(case.vocab.tgt)}, sources, beam * ours["tokens"]
    )
    return result | share(work / median(answer["seconds"] for answer in found["ours"]), precision, case.device)


def rows(args, singly=False):
    quick = ["multi30k"] if singly else ["multi30k", "europarl", "tatoeba"]
    for shape in args.shapes(["quick", "t5-small"]):
        for corpus in args.corpora(quick if shape == "quick" else ["newstest"]):
            case = Case(shape, corpus, args.device, singly, args.every)
            for precision in ["int8", "fp32"] if args.device == "cpu" else ["bf16"]:
                yield from compare(case, precision, args.repeats)
