"""Time this toolkit against its peers, and merge the results into speed.json, speed-table.md and speed.png.

Every system gets the cores that this process may use, so choose them with `taskset`. Corpora are read from
TRANSFORMER_DATA. Prepared data, trained runs and the peers' best settings are kept in benchmarks/cache.
"""

import sys
import time
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from functools import partial
from pathlib import Path

import torch

from transformer.files import UserError

from . import inputs, race, report, startup, train, translate
from .workers import CACHE, ROOT, peer_version, say

SECTIONS = {
    "train": train.rows,
    "fine-tune": train.fine_tuning_rows,
    "translate": translate.rows,
    "latency": partial(translate.rows, singly=True),
    "startup": startup.rows,
    "race": race.rows,
    "report": lambda args: [],
}


def arguments():
    p = ArgumentParser("python -m benchmarks", description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    p.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)} (default: all); report only draws")
    p.add_argument(
        "--shape", nargs="+", choices=["tiny", "small", "quick", "base", "t5-small"], help="only these models"
    )
    p.add_argument("--corpus", nargs="+", choices=list(inputs.FOLDERS), help="only these corpora")
    p.add_argument("--every", type=int, default=6, metavar="N", help="on a CPU, t5-small gets every Nth line")
    p.add_argument("--repeats", type=int, default=3)
    p.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="cuda: train, fine-tune and translate")
    p.add_argument("--compile", action="store_true", help="also compile nn.Transformer on a CPU; takes minutes a row")
    p.add_argument(
        "--minutes", nargs="+", type=float, default=[0.6, 0.7, 0.8, 1, 1.5, 2], help="our budgets in the race"
    )
    p.add_argument("--eole-minutes", type=float, default=10, help="eole's budget in the race")
    p.add_argument("--reuse-eole", action="store_true", help="race against eole's stored result")
    p.add_argument("--out", type=Path, default=ROOT / "docs", help="the folder of the results (default: docs)")
    args = p.parse_args()

    possible = list(SECTIONS) if args.device == "cpu" else ["train", "fine-tune", "translate", "report"]
    args.sections = args.sections or possible
    if unknown := set(args.sections) - set(possible):
        p.error(f"no section {min(unknown)!r} on {args.device}; choose from {', '.join(possible)}")
    if args.repeats < 1:
        p.error("--repeats must be at least 1")
    if args.device == "cuda" and not torch.cuda.is_available():
        p.error("torch finds no CUDA GPU")
    needed = ["ctranslate2", "transformers"] + ["eole"] * bool({"train", "race"} & {*args.sections})
    if args.device == "cpu" and not all(map(peer_version, needed)):
        p.error("the peers are not installed; `make bench` installs them")
    if args.device == "cuda" and not args.corpus:
        args.corpus = ["europarl", "newstest"] if inputs.available("europarl") else ["sample"]
    args.shapes = lambda usual: [shape for shape in usual if shape in (args.shape or usual)]
    args.corpora = lambda usual: [name for name in args.corpus or usual if name in [*usual, "sample"]]
    return args


def main():
    args = arguments()
    CACHE.mkdir(exist_ok=True)
    machine = report.machine(args.device)
    say(machine)
    try:
        for section in args.sections:
            began = time.monotonic()
            for row in SECTIONS[section](args):
                row |= {"section": section, "device": args.device, "machine": machine}
                report.save(args.out, row)
                print(section, *filter(None, report.cells(row)), sep=" | ", flush=True)
            say(f"{section} took {time.monotonic() - began:.0f} s")
    except UserError as error:
        sys.exit(f"benchmark: {error}")
    finally:
        report.draw(args.out)


if __name__ == "__main__":
    main()
