"""Faults that users have met in other toolkits, each tried in every place where it could arise here.

The notebooks check the others beside the code they concern: search, resuming, accumulation and divergence.
"""

import json
import re
from itertools import combinations
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
import torch
from conftest import TINY, write_lines

from transformer.config import ModelConfig
from transformer.corpus import Corpus
from transformer.data import PAD
from transformer.model import Transformer, as_mask, attention
from transformer.run import Run
from transformer.sample import sample_pairs

FORMATS = ["txt", "sgm", "tsv", "csv", "xlsx", "jsonl", "json", "parquet", "tmx"]
SMALL = ModelConfig(encoder_layers=3, decoder_layers=3, d_model=16, d_ff=24, heads=2)


def save(kind, pairs, end="\n", encoding="utf-8"):
    "Write `pairs`, which need no quoting, in the format `kind`, and return the files' names."
    records = [{"en": en, "de": de} for en, de in pairs]
    if kind == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), "a.parquet")
        return ["a.parquet"]
    if kind == "xlsx":
        book = openpyxl.Workbook()
        for row in [("en", "de"), *pairs]:
            book.active.append([cell.replace("\r", "_x000D_").replace("\f", "_x000C_") for cell in row])
        book.save("a.xlsx")
        return ["a.xlsx"]
    unit = '<tu><tuv lang="en"><seg>{en}</seg></tuv><tuv lang="de"><seg>{de}</seg></tuv></tu>'
    files = {
        "txt": {f"a.{lang}": [r[lang] for r in records] for lang in ("en", "de")},
        "sgm": {f"a.{lang}.sgm": [f"<seg>{r[lang]}</seg>" for r in records] for lang in ("en", "de")},
        "tsv": {"a.tsv": map("\t".join, pairs)},
        "csv": {"a.csv": map(",".join, pairs)},
        "jsonl": {"a.jsonl": [json.dumps(r, ensure_ascii=False) for r in records]},
        "json": {"a.json": [json.dumps(records, ensure_ascii=False)]},
        "tmx": {"a.tmx": ["<tmx>", *(unit.format(**r).replace("\f", " ") for r in records), "</tmx>"]},  # XML bans \f
    }[kind]
    for name, lines in files.items():
        Path(name).write_bytes("".join(line + end for line in lines).encode(encoding))
    return list(files)


def prepare(cli, files, *options, tgt="de"):
    "The report of `prepare`, the pairs that training would see, and the vocabulary."
    write_lines("valid.tsv", ["Other.\tAnders。其他"])
    inputs = ["--train", *files, "--valid", "valid.tsv", "--src", "en", "--tgt", tgt]
    report = cli("prepare", *inputs, "--out", "new", "--json", *options).json()
    corpus = Corpus.open(Path("new"))
    src, tgt = (side.tolist() for side in corpus.train.batch(torch.arange(report["kept"]).numpy()))
    vocab = corpus.vocab
    return report, [(vocab.src.decode(s), vocab.tgt.decode(t)) for s, t in zip(src, tgt, strict=True)], vocab


@pytest.mark.parametrize("saved", [("\n", "utf-8"), ("\r\n", "utf-8-sig")], ids=["plain", "windows"])
@pytest.mark.parametrize("kind", FORMATS)
def test_only_a_line_feed_ends_a_line(cli, kind, saved):
    marks = "\r\u2028\u2029\x85\f"
    pairs = [(f"a{mark}{i}", f"b {i}") for i, mark in enumerate(marks)]
    pairs += [(f"c {i}", f"d{mark}{i}") for i, mark in enumerate(marks)]
    expected = [tuple(" ".join(side.split()) for side in pair) for pair in pairs]
    assert prepare(cli, save(kind, pairs, *saved))[1] == expected


def test_scoring_keeps_its_place_too(cli):
    write_lines("hyp", ["a\rb\u2028c\x85d\fe", "", "f g h i"])
    Path("ref").write_bytes("a b c d e\r\n\r\nf g h i\r\n".encode("utf-8-sig"))
    scores = cli("evaluate", "--hyp", "hyp", "--ref", "ref", "--tgt", "de", "--json").json()
    assert (scores["sentences"], round(scores["bleu"])) == (3, 100)


@pytest.mark.parametrize("option", ["--train", "--valid", "--test"])
@pytest.mark.parametrize("counts", [(30, 29), (29, 30)])
@pytest.mark.parametrize("suffix", ["", ".sgm"])
def test_sides_of_unequal_length_are_both_named_and_counted(cli, corpus, option, counts, suffix):
    names = [f"b.{lang}{suffix}" for lang in ("en", "de")]
    for name, count in zip(names, counts, strict=True):
        write_lines(name, [f"<seg>{i}</seg>" for i in range(count)])
    message = cli("prepare", *corpus, option, *names, "--out", "new", status=1).err
    assert f"{names[0]} has {counts[0]} lines but {names[1]} has {counts[1]}" in message


@pytest.mark.parametrize("kind", FORMATS)
def test_a_blank_side_drops_its_whole_pair_and_is_counted(cli, kind):
    pairs = [("", "eins"), ("two", "zwei"), ("three", ""), (" ", "vier"), ("five", "fünf"), ("six", "")]
    report, kept, _ = prepare(cli, save(kind, pairs))
    assert kept == [("two", "zwei"), ("five", "fünf")] and (report["read"], report["dropped"]["empty"]) == (6, 4)


@pytest.mark.parametrize("kind", ["bpe", "word"])
def test_markers_emoji_and_full_width_punctuation_reach_training_unchanged(cli, kind):
    pairs = [("a@@ b @@ ▁c</w>", "你好，世界？"), ("👩‍👩‍👧 नमस्ते ﬁ", "（Ａ１）：好！；…")] * 2
    options = ["--set", f"vocab={kind}", "tied=false", "deduplicate=false", "max_ratio=none"]
    assert prepare(cli, save("tsv", pairs), *options, tgt="zh")[1] == pairs


@pytest.mark.parametrize("kind", ["bpe", "word"])
def test_a_chinese_vocabulary_is_no_larger_than_asked(cli, kind):
    pairs = [(f"line {i}", "".join(chr(0x4E00 + (7 * i + j) % 900) for j in range(4))) for i in range(600)]
    _, _, vocab = prepare(cli, save("tsv", pairs), "--set", f"vocab={kind}", "tied=false", "vocab_size=400", tgt="zh")
    assert vocab.sizes == (400, 400)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_fully_masked_row_stays_finite(dtype):
    x = torch.randn(3, 8, requires_grad=True)
    model, ids = Transformer(SMALL, 9, 9), torch.tensor([[4, 5], [PAD, PAD]])
    with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
        outputs = [attention(x, x, x, as_mask(torch.ones(3, 3, dtype=torch.bool)))[0], model(ids, ids)]
    sum(output.float().square().sum() for output in outputs).backward()
    assert all(tensor.isfinite().all() for tensor in [*outputs, x.grad, *(p.grad for p in model.parameters())])


@pytest.mark.parametrize(("norm", "closing"), [("post", 0), ("pre", 2)])
def test_no_two_matrices_start_equal_and_no_norm_is_doubled(norm, closing):
    model = Transformer(SMALL.replace(norm=norm), 9, 9)
    matrices = [p for stack in (model.encoder, model.decoder) for p in stack.parameters() if p.dim() == 2]
    assert len(matrices) == 3 * 6 + 3 * 10 and not any(torch.equal(a, b) for a, b in combinations(matrices, 2))
    assert sum(isinstance(module, torch.nn.LayerNorm) for module in model.modules()) == 3 * 2 + 3 * 3 + closing


def test_perplexity_does_not_depend_on_smoothing(cli, corpus):
    cli("train", *corpus, "--out", "parent", "--steps", 5, *TINY)
    for smoothing in "0", "0.5":
        cli("train", *corpus, "--init", "parent", "--out", smoothing, "--steps", 1, "--set", f"smoothing={smoothing}")
    plain, smoothed = Run("0"), Run("0.5")
    assert plain.records("train")[0]["loss"] != smoothed.records("train")[0]["loss"]
    assert plain.records("valid")[0]["perplexity"] == smoothed.records("valid")[0]["perplexity"]  # of the same weights


@pytest.mark.parametrize(("tgt", "flavours"), [("de", ["13a", "moses+compound-split", "moses"]), ("zh", ["zh"])])
def test_each_reported_bleu_names_its_tokeniser(cli, tgt, flavours):
    write_lines("a.tsv", map("\t".join, sample_pairs(tgt=tgt)[:40]))
    write_lines("b.tsv", map("\t".join, sample_pairs("test", tgt=tgt)[:5]))
    inputs = ["--train", "a.tsv", "--test", "b.tsv", "--src", "en", "--tgt", tgt]
    trained = cli("train", *inputs, "--out", "run", "--steps", 1, *TINY).err.partition("Test set")[2]
    for text in trained, cli("evaluate", "run", "--test", "b.tsv").out:
        assert [re.search(r"tok:([^|]+)", line)[1] for line in text.splitlines() if "BLEU" in line] == flavours
