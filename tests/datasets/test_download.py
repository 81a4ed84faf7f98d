"""Named datasets and the demo's fallback, against a server on this machine."""

import gzip
import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest.mock import Mock

import pytest

from tests.helpers import TINY
from transformer.datasets import load_dataset
from transformer.datasets.downloads import DOWNLOADS, Unavailable
from transformer.datasets.sample import sample_pairs


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        if (content := site.files.get(self.path[1:])) is None:
            return self.send_error(404)
        site.agents.append(self.headers["User-Agent"])
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: site.cuts.pop() if site.cuts else None])

    def log_message(self, *args):
        pass


@pytest.fixture
def site(cli, monkeypatch):
    "A download site. It starts empty; `publish` adds a file and makes its checksum the expected one."

    def publish(name, content):
        url, checksum = DOWNLOADS[name]
        server.files[name] = content
        monkeypatch.setitem(DOWNLOADS, name, (url, checksum and hashlib.sha256(content).hexdigest()))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(files={}, agents=[], cuts=[], publish=publish)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("TRANSFORMER_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr("pooch.core.time", Mock())  # no pause between tries
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("TRANSFORMER_DATA", raising=False)
        yield server
        server.shutdown()


def lines(texts):
    return "".join(text + "\n" for text in texts).encode()


def tgz(members):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def tatoeba(name, pairs):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(name, lines(f"{en}\t{other}\tCC-BY" for en, other in pairs))
        archive.writestr("_about.txt", "About.")
    return packed.getvalue()


def test_the_papers_recipe_runs_from_downloads_to_the_test_score(cli, site):
    def aligned(stem, pairs):
        return {f"{stem}.de": lines(de for _, de in pairs), f"{stem}.en": lines(en for en, _ in pairs)}

    def sgml(texts):
        return lines(["<doc>", *(f'<seg id="{i}">{text}</seg>' for i, text in enumerate(texts)), "</doc>"])

    train, valid, test = sample_pairs()[:90], sample_pairs("valid")[:7], sample_pairs("test")[:11]
    news = [*train[60:], ("A bare\rreturn.", "Ein Wagenrücklauf."), test[0]]
    for name, members in {
        "training-parallel-europarl-v7": aligned("training/europarl-v7.cs-en", valid)
        | aligned("training/europarl-v7.de-en", train[:30]),
        "training-parallel-commoncrawl": aligned("commoncrawl.de-en", train[30:60]),
        "training-parallel-nc-v9": aligned("training/news-commentary-v9.de-en", news),
        "dev": aligned("dev/newstest2012", test) | aligned("dev/newstest2013", valid),
        "test-full": {
            "test-full/newstest2014-deen-src.en.sgm": sgml(en for en, _ in test),
            "test-full/newstest2014-deen-ref.de.sgm": sgml(de for _, de in test),
        },
    }.items():
        site.publish(f"wmt14/{name}.tgz", tgz(members))

    log = cli(
        "train", "--preset", "base", "--data", "wmt14-en-de", "--out", "run", "--steps", 6, "--save-every", 1, *TINY
    ).err
    for part in [
        "Kept 91 of 92",
        "1 overlap",
        "Validation: 7",
        "steps 2, 3, 4, 5, 6",
        "11 sentences, with average",
        "paper's BLEU",
    ]:
        assert part in log
    assert load_dataset("wmt14-en-de", "test", "de", "en") == [(de, en) for en, de in test]


@pytest.mark.parametrize("name", ["tatoeba-en-de", "tatoeba-en-zh", "news-commentary-en-zh"])
def test_a_corpus_that_is_published_whole_is_split(site, name):
    pairs = sample_pairs(tgt=name[-2:])
    site.publish("tatoeba/deu-eng.zip", tatoeba("deu.txt", pairs))
    site.publish("tatoeba/cmn-eng.zip", tatoeba("cmn.txt", pairs))
    site.publish(
        "news-commentary/news-commentary-v14.en-zh.tsv.gz", gzip.compress(lines([*map("\t".join, pairs), "\t"]))
    )
    splits = [load_dataset(name, split) for split in ("train", "valid", "test")]
    assert all(splits) and sorted(sum(splits, [])) == sorted(pairs) and len(site.agents) == 1


def test_tatoeba_comes_from_opus_and_in_one_script(site):
    pairs = [(f"Eat {i}.", f"他在{'这里吃饭' if i % 2 else '這裡吃飯'}{i}。") for i in range(50)]
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for end, texts in zip(["en", "cmn", "xml"], [*zip(*pairs, strict=True), ["<cesAlign/>"]], strict=True):
            archive.writestr(f"Tatoeba.cmn-en.{end}", lines(texts))
        archive.writestr("README", "About.")
    site.publish("tatoeba/cmn-en.txt.zip", packed.getvalue())
    site.publish("tatoeba/cmn-eng.zip", tatoeba("cmn.txt", [("Not this.", "不是。")]))
    assert {zh[:6] for zh, _ in load_dataset("tatoeba-en-zh", "train", "zh", "en")} == {"他在这里吃饭"}
    assert len({zh[:6] for _, zh in load_dataset("tatoeba-en-zh", "train", script="mixed")}) == 2


def test_a_download_that_is_cut_off_is_tried_three_times(site):
    site.publish("tatoeba/deu-eng.zip", content := tatoeba("deu.txt", sample_pairs()))
    site.cuts = [200_000] * 5
    with pytest.raises(Unavailable, match="Try again, or save that file as data/tatoeba/deu-eng.zip"):
        load_dataset("tatoeba-en-de", "valid")
    assert not list(Path("data").glob("*/*"))
    assert load_dataset("tatoeba-en-de", "valid") and Path("data/tatoeba/deu-eng.zip").read_bytes() == content
    assert len(site.agents) == 6 and all(agent.startswith("transformer") for agent in site.agents)


@pytest.mark.parametrize(
    ("dataset", "name"), [("multi30k", "multi30k/val.en.gz"), ("tatoeba-en-de", "tatoeba/deu-eng.zip")]
)
def test_a_corrupted_download_is_not_kept(site, dataset, name):
    for language in ("en", "de"):
        site.publish(f"multi30k/val.{language}.gz", gzip.compress(b"Text.\n" * 50, compresslevel=0))
    site.publish("tatoeba/deu-eng.zip", tatoeba("deu.txt", sample_pairs()))
    good = site.files[name]
    site.files[name] = good[:100] + b"?" + good[101:]
    with pytest.raises(Unavailable, match="wrong checksum"):
        load_dataset(dataset, "valid")
    assert not list(Path("data").glob("*/[!.]*"))
    site.files[name] = good
    assert load_dataset(dataset, "valid")


def test_without_multi30k_the_demo_runs_on_the_sample_and_says_so(cli, site):
    assert "TRANSFORMER_DATA" in cli("train", "--data", "multi30k", "--out", "run", status=1).err
    result = cli("demo")
    assert "NOT Multi30k" in result.out and "TRANSFORMER_DATA" in result.out and "sacreBLEU" in result.out
    assert "Ein fröhliches Mädchen isst heute unter einem Baum einen Apfel." in result.out
    assert [path.name for path in Path("runs").iterdir()] == ["sample"] and Path(
        "runs/sample/plots/curves.png"
    ).exists()
