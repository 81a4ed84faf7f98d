"""The named datasets. They run when TRANSFORMER_DATA holds the corpora; data/README.md gives the layout."""

import hashlib

from transformer import datasets
from transformer.datasets import downloads


def test_multi30k_has_its_checksums_and_sizes(corpora):
    for name, expected in downloads._MULTI30K_SHA256.items():
        assert hashlib.sha256(corpora(f"multi30k/{name}").read_bytes()).hexdigest() == expected
    sizes = [len(datasets.load_dataset("multi30k", split)) for split in datasets.DATASETS["multi30k"].splits]
    assert sizes == [29_000, 1014, 1000, 1000, 461]


def test_the_splits_of_tatoeba_share_no_source(corpora):
    corpora("tatoeba/cmn-eng.zip")
    splits = [datasets.load_dataset("tatoeba-en-zh", split) for split in ("train", "valid", "test")]
    sources = [{src for src, _ in pairs} for pairs in splits]
    assert sum(map(len, splits)) == 22_075 and all(500 < len(pairs) < 1000 for pairs in splits[1:])
    assert len(set.union(*sources)) == sum(map(len, sources))
