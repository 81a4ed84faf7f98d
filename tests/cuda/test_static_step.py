"""All of the GPU's step but its recording also runs on a CPU."""

import pytest

from tests.helpers import check_step, random_model
from transformer.cuda.decoding import StaticStep


@pytest.mark.parametrize("positions", ["sinusoidal", "rotary", "relative"])
def test_it_answers_as_the_whole_model(positions):
    check_step(StaticStep, random_model(positions=positions))
