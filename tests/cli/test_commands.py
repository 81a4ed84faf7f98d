"""Each command, as a user calls it."""

import gzip
import json
import math
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import COMMAND, TINY, process, snapshot, write_lines
from transformer.datasets.sample import sample_pairs
from transformer.run import Run
from transformer.translate import Translator

ENGLISH, GERMAN = "A tall cook drinks tea in the park.", "Ein großer Koch trinkt im Park Tee."


def test_help_does_not_import_torch():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "train", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "d_model=" in done.stdout
    assert "pydantic" in imported and not imported & {"torch", "nbdev", "fastcore"}


def test_line_n_answers_line_n(run):
    lines = f"\ufeff{ENGLISH}\r\n\r\n \t\n{ENGLISH} {ENGLISH}\n{ENGLISH}\u2028{ENGLISH}\x85\n{ENGLISH}"
    result = process("translate", run, stdin=lines)
    assert result == (0, f"{GERMAN}\n\n \t\n{GERMAN} {GERMAN}\n{GERMAN}\u2028{GERMAN}\x85\n{GERMAN}\n", "")


def test_a_line_is_answered_before_the_next_arrives_and_a_closed_pipe_is_quiet(run):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "translate", run], encoding="utf-8", **pipes) as child:
        print(ENGLISH, file=child.stdin, flush=True)
        assert child.stdout.readline() == GERMAN + "\n"
        child.stdout.close()
        print(ENGLISH, file=child.stdin, flush=True)
        assert child.stderr.read() == "" and child.wait() == 141


def test_a_line_past_the_limit_is_left_blank_and_the_rest_translated(cli, run):
    at_limit = ((ENGLISH + " ") * 3000)[:100_000]
    write_lines("in.txt", [ENGLISH, "a" * 100_001, at_limit, "a man sings " * 100])
    result = cli("translate", run, "--input", "in.txt", "--output", "out.txt", "--beam", 1, status=1)
    first, refused, long, unpunctuated = Path("out.txt").read_text(encoding="utf-8").splitlines()
    assert (first, refused) == (GERMAN, "") and "in.txt, line 2" in result.err
    assert long.count(GERMAN) >= at_limit.count(ENGLISH) and unpunctuated


def test_n_best_is_one_json_object_a_line(cli, run):
    write_lines("in.txt", [ENGLISH, ""])
    first, blank = map(json.loads, cli("translate", run, "--input", "in.txt", "--n-best", 6).out.splitlines())
    scores = [translation["score"] for translation in first["translations"]]
    assert first["translations"][0]["text"] == GERMAN and len(scores) == 6 and scores == sorted(scores, reverse=True)
    assert blank == {"translations": [{"text": "", "score": 0.0}]}


@pytest.mark.parametrize("precision", ["fp32", "bf16", "int8"])
def test_precisions(cli, run, precision):
    write_lines("in.txt", [ENGLISH])
    assert cli("translate", run, "--input", "in.txt", "--precision", precision).out == GERMAN + "\n"


def test_evaluate_writes_every_sentence_in_order_and_agrees_with_scoring_files(cli, run):
    pairs = [*sample_pairs("test")[:30], ("", "Leer."), ("word " * 200, "Wort."), ("A zebra.", "Ein Zebra.")]
    write_lines("test.tsv", map("\t".join, pairs))
    scores = cli("evaluate", run, "--test", "test.tsv", "--output", "out.tsv", "--json").json()
    rows = [line.split("\t") for line in Path("out.tsv").read_text(encoding="utf-8").splitlines()[1:]]
    assert [(src, ref) for src, _, ref in rows] == [(src.strip(), ref) for src, ref in pairs]
    write_lines("hyp", [row[1] for row in rows])
    write_lines("ref", [row[2] for row in rows])
    assert cli("evaluate", "--hyp", "hyp", "--ref", "ref", "--tgt", "de", "--json").json() == scores
    assert 1 < scores["bleu"] < 100 and "tok:13a" in scores["signature"]
    assert "paper's BLEU" in cli("evaluate", run, "--data", "sample").out


def test_info(cli, run):
    assert cli("info", "--preset", "base", "--json").json()["parameters"] == 63_082_496
    assert "214,245,376" in cli("info", "--preset", "big").out
    facts = cli("info", run, "--json").json()
    assert facts["step"] == 200 and len(facts["weights_sha256"]) == 64


def test_average(cli, run):
    assert "steps 100, 150, 200" in cli("average", run, "--last", 3).err
    assert Translator.load(run, weights="average").translate([ENGLISH]) == [GERMAN]


def test_plot(cli, run):
    paths = cli("plot", run, "--out", "pictures", "--data", "sample", "--sentence", r"A $\frac{ cook$ 狗.").out.split()
    assert {Path(path).stem for path in paths} >= {"curves", "bleu", "attention-cross", "positions", "bleu-by-length"}
    assert all(Path(path).read_bytes().startswith(b"\x89PNG") for path in paths)


@pytest.mark.parametrize("name", ["quick", "base", "big", "base-gelu", "en-zh"])
def test_every_preset_trains_on_a_hundred_pairs(cli, corpus, name):
    cli("train", "--preset", name, *corpus, "--out", "run", "--epochs", 2, *TINY)
    (scores, *_), run = Run("run").records("valid"), Run("run")
    assert math.isfinite(scores["perplexity"]) and {"bleu", "forced_bleu", "samples"} <= scores.keys()
    assert run.weights_path().stem == ("average" if name in ("base", "big") else "best")
    assert "reference:" in Path("run/log.txt").read_text(encoding="utf-8")
    assert Translator.load("run").translate([ENGLISH])[0].strip()


@pytest.mark.parametrize("name", ["quick", "en-zh"])
def test_chinese_is_written_without_spaces_and_scored_as_chinese(cli, name):
    Path("zh.tsv.gz").write_bytes(gzip.compress("".join(f"{en}\t{zh}\n" for en, zh in sample_pairs(tgt="zh")).encode()))
    settings = [*TINY, "d_model=64", "batch_tokens=512", "lr=0.005", "dropout=0"]
    cli(
        "train",
        "--preset",
        name,
        "--train",
        "zh.tsv.gz",
        "--src",
        "en",
        "--tgt",
        "zh",
        "--out",
        "run",
        "--steps",
        250,
        *settings,
    )
    assert Run("run").records("valid")[-1]["bleu"] > 80
    assert Translator.load("run").translate([f"{ENGLISH} {ENGLISH}"]) == ["一个高大的厨师在公园里喝茶。" * 2]
    assert "tok:zh" in cli("evaluate", "run", "--data", "sample").out


def test_several_corpora_are_prepared_once_and_train_as_the_files_do(cli, corpus):
    more = sample_pairs()[90:150]
    write_lines("b.csv", ["source;target", *map(";".join, more), "Alone.;"])
    inputs = [*corpus, "--train", "b.csv"]
    report = cli("prepare", *inputs, "--out", "prepared", "--json").json()
    assert (report["read"], report["kept"], report["first_pair"]) == (161, 143, list(sample_pairs()[0]))
    assert {k: n for k, n in report["dropped"].items() if n} == {"empty": 1, "duplicate": 10, "held_out": 7}

    cli("train", "--data", "prepared", "--out", "a", "--steps", 3, *TINY)
    cli("train", *inputs, "--out", "b", "--steps", 3, *TINY)
    assert len({cli("info", name, "--json").json()["weights_sha256"] for name in "ab"}) == 1
    assert cli("evaluate", "a", "--data", "prepared", "--split", "valid", "--json").json()["sentences"] == 7


def test_fine_tuning_on_a_prepared_corpus_ends_with_its_test_score(cli, corpus, run):
    cli("prepare", *corpus, "--test", "a.en", "a.de", "--init", run, "--out", "prepared")
    command = ["train", "--init", run, "--data", "prepared", "--out", "tuned", "--steps", 2]
    cli(*command)
    (scored,) = Run("tuned").records("test")
    assert scored["bleu"] == cli("evaluate", "tuned", "--data", "prepared", "--json").json()["bleu"] > 80

    write_lines("tuned/metrics.jsonl", map(json.dumps, Run("tuned").records()[:-1]))  # as if killed while scoring
    cli(*command)
    assert Run("tuned").records("test") == [scored] and "already finished" in cli(*command).err


def test_output_is_compressed_if_its_name_says_so(cli, run):
    write_lines("in.txt", [ENGLISH])
    cli("translate", run, "--input", "in.txt", "--output", "out.gz")
    assert gzip.decompress(Path("out.gz").read_bytes()).decode() == GERMAN + "\n"


def test_sentences_inside_quotation_marks_are_all_translated(run):
    (translation,) = Translator.load(run).translate([f'"{ENGLISH} {ENGLISH} {ENGLISH}"'])
    assert translation.count("Ein") >= 3 and GERMAN in translation


def test_settings_come_from_file_then_set_then_options(cli, corpus):
    Path("a.toml").write_text("dropout = 0.3\nsmoothing = 0.2\nseed = 5\nepochs = 9\n")
    cli(
        "train",
        *corpus,
        "--out",
        "run",
        "--config",
        "a.toml",
        *TINY,
        "--set",
        "smoothing=0",
        "seed=6",
        "--seed",
        7,
        "--steps",
        1,
    )
    config = Run("run").config
    assert (config.dropout, config.smoothing, config.seed, config.steps, config.epochs) == (0.3, 0, 7, 1, None)


TRAIN = "train --out new --src en --tgt de --train"
MISTAKES = {
    f"{TRAIN} a.en nowhere.de": "nowhere.de: No such file",
    f"{TRAIN} a.en short.de": "a.en has 100 lines but short.de has 2",
    f"{TRAIN} a.en a.de --valid a.en short.de": "a.en has 100 lines but short.de has 2",
    f"{TRAIN} latin.de short.de": "latin.de, line 2: cannot be decoded",
    f"{TRAIN} empty empty": "empty and empty: empty",
    f"{TRAIN} a.en": "a.en, line 1: no tab",
    f"{TRAIN} a.en a.de --set layers=2": "unknown setting 'layers'",
    f"{TRAIN} a.en a.de --set heads=3": "heads=3 does not divide d_model=128",
    f"{TRAIN} a.en a.de --set max_length=2": "longer than max_length=2",
    f"{TRAIN} a.en a.de --steps 0": "steps=0",
    f"{TRAIN} a.en a.de --preset huge": "unknown preset 'huge'",
    f"{TRAIN} a.en a.de --device cuda:99": "device 'cuda:99' is not available",
    f"{TRAIN} a.en a.de --config a.en": "a.en is not a valid",
    f"{TRAIN} a.en a.de --encoding klingon": "unknown encoding",
    "train --out new --train a.en a.de": "name the two languages",
    "train --out new --data wmt99": "unknown dataset",
    "train --out . --data sample": "is not a run",
    "train --out a.en --data sample": "is not a run",
    "train --out trained --data sample": "trained was made with other settings",
    "translate nowhere --input a.en": "nowhere is not a run folder",
    "translate trained --input nowhere": "cannot read nowhere",
    "translate trained --input a.en --output ./a.en": "is also an input",
    "translate trained --input a.en --output trained/best.safetensors": "is also an input",
    "prepare --data sample --out trained": "not empty",
    "prepare --train a.en short.de --src en --tgt de --out new": "a.en has 100 lines but short.de has 2",
    "prepare --train a.de a.en --src en --tgt de --out new": "look swapped",
    "train --data trained --out new": "prepared.json is missing",
    "translate trained --input latin.de --output a.de": "latin.de, line 2",
    "translate trained --input a.en --output no/folder": "there is no folder no",
    "translate trained --input a.en --beam 1000": "beam=1000",
    "translate trained --input a.en --precision fp8": "unknown precision",
    "translate trained --input a.en --weights average": "no average weights",
    "evaluate trained": "give either",
    "evaluate trained --test a.en a.de --output a.de": "is also an input",
    "evaluate trained --data sample --split dev": "no split 'dev'",
    "evaluate --hyp a.de --ref short.de --tgt de": "a.de has 100 lines but short.de has 2",
    "evaluate --hyp a.de --ref a.de": "--tgt",
    "evaluate --hyp a.de --ref a.de --tgt de --beam 2": "no options of a run",
    "info": "give either",
    "plot nowhere": "not a run folder",
}


@pytest.mark.parametrize("command", MISTAKES)
def test_a_mistake_gets_one_message_and_changes_nothing(cli, corpus, run, command):
    write_lines("short.de", ["Eins.", "Zwei."])
    Path("latin.de").write_bytes("Eins.\nFünf.\n".encode("latin-1"))
    Path("empty").touch()
    before = snapshot(".")
    result = cli(*command.split(), status=1)
    assert result.out == "" and result.err.count("transformer: error:") == 1 and MISTAKES[command] in result.err
    assert snapshot(".") == before and not Path("new").exists()


@pytest.mark.parametrize("name", ["run.json", "vocab.json", "best.safetensors"])
def test_a_damaged_file_is_named(cli, corpus, run, name):
    (run / name).write_bytes((run / name).read_bytes()[:200])
    assert f"{name} is damaged" in cli("translate", run, "--input", "a.en", status=1).err
