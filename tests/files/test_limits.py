"""Input past a stated limit is refused, and memory stays bounded, under a cap far below the input's size."""

import gzip
import resource
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.helpers import COMMAND

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory in Linux's way")
GIGABYTE = gzip.compress(b"a" * (1 << 24)) * 64  # about a megabyte, packed


def capped(*args):
    "Run with at most 1.5 GB of writable memory, torch's own included."

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20,) * 2)

    environment = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([*COMMAND, *map(str, args)], capture_output=True, text=True, preexec_fn=cap, env=environment)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done


def test_translate_skips_a_line_of_two_gigabytes(cli, run):
    Path("in.gz").write_bytes(GIGABYTE * 2 + gzip.compress(b"\nA tall cook drinks tea in the park.\n"))
    done = capped("translate", run, "--input", "in.gz")
    assert done.stdout == "\nEin großer Koch trinkt im Park Tee.\n" and "line 1: longer" in done.stderr


@pytest.mark.parametrize(
    ("suffix", "start"), [("tsv", b""), ("csv", b""), ("jsonl", b""), ("json", b""), ("tmx", b"<tmx><tu><tuv><seg>")]
)
def test_prepare_refuses_an_endless_line(cli, suffix, start):
    Path(f"a.{suffix}.gz").write_bytes(gzip.compress(start) + GIGABYTE * 8)
    assert (
        "limit of"
        in capped("prepare", "--train", f"a.{suffix}.gz", "--src", "en", "--tgt", "de", "--out", "new").stderr
    )


def test_prepare_refuses_a_huge_archive_from_its_header(cli):
    member = tarfile.TarInfo("a.tsv")
    member.size = 17 << 30
    Path("a.tar").write_bytes(member.tobuf(tarfile.GNU_FORMAT) + b"a\tb\n" * 1024)
    assert "16 GB" in capped("prepare", "--train", "a.tar", "--src", "en", "--tgt", "de", "--out", "new").stderr
