"""`score`, `compare` and `sweep`, through the command line."""

import csv
import json
import math
import signal
import subprocess
from pathlib import Path

import pytest

from tests.helpers import COMMAND, REFERENCES, TINY, snapshot, wait_until, write_lines
from transformer.run import Run


def test_score_agrees_with_the_search_and_keeps_line_n(cli, run, lines):
    best = [json.loads(line)["translations"][0] for line in lines(run, "--n-best", 1)]
    write_lines("hyp.de", [best[0]["text"], "ein " * 2000, *(each["text"] for each in best[2:])])
    result = cli("score", run, "--test", "in.en", "hyp.de", "--json", status=1)
    first, blank, *others = result.out.splitlines()
    assert not blank and len(others) == 28 and "Pair 2" in result.err
    scored = json.loads(first)
    assert "".join(scored["tokens"]) == f" {best[0]['text']}</s>"
    assert math.fsum(scored["token_log_p"]) == pytest.approx(scored["log_p"])
    penalty = ((5 + len(scored["tokens"])) / 6) ** Run(run).config.alpha
    assert scored["log_p"] / penalty == pytest.approx(best[0]["score"], abs=1e-4)


def test_compare_takes_runs_and_files(cli, run, lines):
    write_lines("same.de", lines(run, "--no-split"))
    write_lines("bad.de", REFERENCES[::-1])
    found = cli("compare", run, "same.de", "bad.de", run, "--test", "in.en", "ref.de", "--json").json()
    assert [row["bleu_p"] for row in found["systems"]] == [None, 1, pytest.approx(0.001, abs=1e-4), 1]
    assert found["systems"][0]["bleu"] == cli("evaluate", run, "--test", "in.en", "ref.de", "--json").json()["bleu"]
    assert len(found["sentences"]) == 5
    assert "within noise" in cli("compare", "same.de", "same.de", "--ref", "ref.de", "--tgt", "de").out
    write_lines("short.de", REFERENCES[1:])
    assert (
        "short.de: cannot score 29"
        in cli("compare", "same.de", "short.de", "--ref", "ref.de", "--tgt", "de", status=1).err
    )


def test_scores_stay_beside_the_rows_of_a_table(cli, run):
    write_lines("pairs.tsv", ["A dog.\tEin Hund.", "", "\t", "A cook sings.\tEin Koch singt."])
    write_lines("a.en", ["A dog.", "", "", "A cook sings."])
    write_lines("a.de", ["Ein Hund.", "", "", "Ein Koch singt."])
    assert cli("score", run, "--test", "pairs.tsv").out == cli("score", run, "--test", "a.en", "a.de").out


def test_a_sweep_says_when_it_cannot_compare(cli, corpus):
    Path("plan.toml").write_text("[variants]\nshort = {steps = 1}\nlong = {steps = 9}")
    told = cli("sweep", "plan.toml", *corpus, *TINY, "--steps", 2, "--out", "a").err
    assert "these variants too: short; long" in told and "short and long have the same settings" in told
    assert "no other" in cli("sweep", *corpus, "--grid", "steps=1,2", "--steps", 3, "--out", "b", status=1).err
    assert "every run" in cli("sweep", *corpus, *TINY, "lr=1e30", "--steps", 40, "--out", "c", status=1).err


def test_a_sweep_resumes_and_is_shared(cli, corpus):
    Path("plan.toml").write_text("seeds = [1, 2]\nsettings = {steps = 60}\n[variants]\nplain = {}\nwide = {d_ff = 96}")
    args = ["sweep", "plan.toml", *corpus, *TINY, "log_every=1", "--json", "--out"]
    unbroken = cli(*args, "unbroken").json()

    with subprocess.Popen([*COMMAND, *args, "broken"]) as child:
        wait_until(child, Path("broken/wide/seed-1/metrics.jsonl").exists)
        child.send_signal(signal.SIGSTOP)  # in mid-run, holding its lock
        finished = snapshot("broken/plain/seed-1")
        with subprocess.Popen([*COMMAND, *args, "broken"], stdout=subprocess.DEVNULL) as helper:
            try:
                wait_until(helper, Path("broken/wide/seed-2/last.safetensors").exists)
            finally:
                child.kill()
    assert helper.returncode == 0 and snapshot("broken/plain/seed-1") == finished
    rows = list(csv.DictReader(Path("broken/table.csv").read_text().splitlines()))
    for key in "perplexity", "perplexity sd", "valid BLEU", "parameters":
        assert [float(row[key]) for row in rows] == [row[key] for row in unbroken]
    assert "±" in Path("broken/table.md").read_text(encoding="utf-8") and Path("broken/curves.png").stat().st_size
