"""Seconds from starting `transformer translate` to its first line, less those of `python -c "import torch"`."""

import subprocess
import sys
import time
from functools import partial

from . import inputs
from .report import figures
from .workers import COMMAND, ENVIRONMENT, interleave, peak_memory

PEER = "import torch"


def import_torch():
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", PEER], env=ENVIRONMENT, check=True)
    return {"seconds": time.perf_counter() - began, "memory": 0}


def first_line(run):
    began, pipes = time.perf_counter(), dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with subprocess.Popen(
        [*COMMAND, "translate", run.name, "--tgt", "de", "--device", "cpu"], env=ENVIRONMENT, text=True, **pipes
    ) as child:
        print("A dog runs on the beach.", file=child.stdin, flush=True)
        if not child.stdout.readline().strip():
            sys.exit("benchmark: `transformer translate` gave no translation")
        return {"seconds": time.perf_counter() - began, "memory": peak_memory(child.pid)}


def rows(args):
    for shape in args.shapes(["quick", "t5-small"]):
        run = inputs.run_of(shape, "multi30k")
        jobs = {"ours": partial(first_line, run), PEER: import_torch}
        interleave(jobs, 1)  # fills the caches that a first start leaves on disk
        found = interleave(jobs, args.repeats)
        systems = {name: figures(answers, lambda answer: answer["seconds"]) for name, answers in found.items()}
        yield dict(case=shape, against=PEER, target=1, systems=systems)
