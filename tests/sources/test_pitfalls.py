"""Faults that users have met in other toolkits, each tried in every format where it could arise here."""

import json
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
import torch

from tests.helpers import write_lines
from transformer.corpus import Corpus

FORMATS = ["txt", "sgm", "tsv", "csv", "xlsx", "jsonl", "json", "parquet", "tmx"]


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
    pairs = [
        (f"line {i % 450}", "".join(chr(0x4E00 + (7 * i + j) % 900) for j in range(4)) + f"，{i}") for i in range(1800)
    ]
    _, _, vocab = prepare(cli, save("tsv", pairs), "--set", f"vocab={kind}", "tied=false", "vocab_size=400", tgt="zh")
    assert vocab.sizes == (400, 400)
