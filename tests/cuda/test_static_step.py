"""All of the GPU's step but its recording also runs on a CPU."""

from tests.helpers import check_step, random_model
from transformer.cuda.decoding import StaticStep


def test_it_answers_as_the_whole_model():
    check_step(StaticStep, random_model())
