"""Files as published. They run when TRANSFORMER_DATA holds the corpora; data/README.md gives the layout."""

import pytest

from transformer.sources import read_pairs
from transformer.sources.columns import Layout


@pytest.mark.parametrize(
    ("names", "layout", "count"),
    [
        ("europarl/europarl.en europarl/europarl.de", Layout("en", "de"), 20_000),
        ("ntrex/newstest2019-src.eng.txt ntrex/newstest2019-ref.zho-CN.txt", Layout("en", "zh"), 1997),
        ("tatoeba/en-zh/train.tsv", Layout("en", "zh"), 26_540),
        ("tatoeba/cmn-eng.zip", Layout("en", "zh"), 22_075),
        ("tatoeba/deu-eng.zip", Layout("en", "de"), 169_197),
        ("formats/tico19.en-zh.tmx", Layout("en", "zh"), 3071),
        ("formats/mmt16_task1_test.tar.gz", Layout("en", "de"), 1000),
        ("formats/wmt18-annotated.de-en.csv", Layout("de", "en", columns=["src", "ref"], skip_malformed=True), 3415),
        ("formats/wmt16-val.en-ro.hf.jsonl", Layout("en", "ro"), 16),
    ],
)
def test_real_files_load(corpora, names, layout, count):
    pairs = list(read_pairs([corpora(name) for name in names.split()], layout))
    assert len(pairs) == count and not any(side.endswith("\r") for pair in pairs for side in pair)
    assert sum(bool(src.strip() and tgt.strip()) for src, tgt in pairs) > 0.99 * count


@pytest.mark.parametrize("columns", ["src,ref", "2,4"])
def test_the_one_broken_row_of_a_real_csv_is_named_and_counted(corpora, cli, columns):
    path = corpora("formats/wmt18-annotated.de-en.csv")
    result = cli(
        "prepare", "--train", path, "--src", "de", "--tgt", "en", "--columns", columns, "--out", "new", "--json"
    )
    assert (result.json()["read"], result.json()["dropped"]["malformed"]) == (3415, 1) and "line 1383" in result.err


def test_sgml_equals_the_plain_text(corpora):
    sgml, plain = (
        [(en.split(), de.split()) for en, de in read_pairs([corpora(f"newstest/newstest2014{end}") for end in ends])]
        for ends in (["-deen-src.en.sgm", "-deen-ref.de.sgm"], [".en", ".de"])
    )
    assert len(sgml) == 3003 and sgml == plain
