"""Ensembles, sampling, consensus and prefixes, through the command line."""

import json
import subprocess
from pathlib import Path

from tests.helpers import COMMAND, SOURCES, TINY, write_lines
from transformer.config import Sampling
from transformer.translate import Translator

SAMPLE = ["--data", "sample", *TINY]


def test_an_ensemble_needs_one_vocabulary_and_no_more(cli, run, lines):
    cli("train", "--out", "other", "--steps", 30, *SAMPLE)  # narrower, and barely trained
    assert lines(run, run) == lines(run) != lines("other")
    assert lines(run, "other") == lines("other", run) == Translator.load([run, "other"]).translate(SOURCES)
    alone, weak, together = (
        [float(line.split()[0]) for line in cli("score", *runs, "--test", "in.en", "ref.de").out.splitlines()]
        for runs in ([run], ["other"], [run, "other"])
    )
    assert sum(weak) < sum(together) < sum(alone)
    cli("train", "--out", "small", "--steps", 1, *SAMPLE, "vocab_size=400")
    assert "another vocabulary" in cli("translate", run, "small", "--input", "in.en", status=1).err


def test_sampling_depends_on_the_seed_and_not_on_how_the_input_arrives(cli, run, lines, two_threads):
    hot = ["--temperature", 2, "--top-k", 10, "--top-p", 0.99]
    drawn = lines(run, *hot)
    assert drawn == lines(run, *hot, "--batch-size", 2) != lines(run, *hot, "--seed", 2)
    assert drawn == Translator.load(run).translate(SOURCES, sampling=Sampling(temperature=2, top_k=10, top_p=0.99))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*COMMAND, "translate", run, *map(str, hot)], **pipes) as child:
        for source, expected in zip(SOURCES[:5], drawn, strict=False):
            print(source, file=child.stdin, flush=True)
            assert child.stdout.readline() == expected + "\n"
    assert {len(json.loads(line)["translations"]) for line in lines(run, "--sample", "--n-best", 7)} == {7}
    assert "add --sample" in cli("translate", run, "--seed", 2, "--input", "in.en", status=1).err


def test_consensus_beats_one_sample(cli, run):
    one, many = (
        cli("evaluate", run, "--data", "sample", "--json", "--epsilon", 0, *more).json() for more in ([], ["--mbr", 16])
    )
    assert many["chrf"] > one["chrf"] + 5


def test_prefixes_go_line_by_line(cli, run, lines):
    assert all(line.startswith("Kein Koch") for line in lines(run, "--prefix", "Kein Koch"))
    prefixes = ["", "Oh, ein"] * 15
    write_lines("starts", prefixes)
    found = lines(run, "--prefixes", "starts")
    assert found[::2] == lines(run)[::2] and all(line.startswith("Oh, ein") for line in found[1::2])
    for wrong, word in (prefixes[1:], "fewer"), ([*prefixes, "Ein"], "more"):
        write_lines("starts", wrong)
        result = cli("translate", run, "--input", "in.en", "--prefixes", "starts", "--output", "out", status=1)
        assert f"starts has {word} lines" in result.err and not Path("out").exists()
