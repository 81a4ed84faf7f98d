"""Inside someone else's program, with its threads and its defaults."""

import random
import subprocess
import sys
import threading

import pytest
import torch

from tests.helpers import SOURCES
from transformer.config import Sampling
from transformer.translate import Translator


def test_another_threads_random_numbers_are_not_the_models(run):
    done = threading.Event()

    def draw():
        while not done.is_set():
            random.random(), torch.rand(1)

    (other := threading.Thread(target=draw)).start()
    try:
        assert Translator.load(run, precision="int8").backends[0].program
    finally:
        done.set()
        other.join()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_the_default_dtype_changes_nothing(run, dtype):
    def outputs():
        translator = Translator.load(run)
        return translator.n_best(SOURCES, 2), translator.translate(SOURCES, sampling=Sampling())

    expected = outputs()
    torch.set_default_dtype(dtype)
    try:
        assert outputs() == expected
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_thread_translates_after_the_main_one_has_ended(run, two_threads):
    program = f"""
import threading
from transformer.translate import Translator

def later():
    threading.main_thread().join()
    print(*Translator.load({str(run)!r}).translate({SOURCES!r}), sep="\\n")

threading.Thread(target=later).start()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, encoding="utf-8")
    assert done.stdout.splitlines() == Translator.load(run).translate(SOURCES), done.stderr
