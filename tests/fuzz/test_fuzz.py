"""A quick slice of `make fuzz`, and evidence that the fuzzer can find a fault."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from shapely_ad._shapes.rules import RULES

from .campaign import disagreements, report
from .generators import GENERATORS
from .programs import generate

SEED = 0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@pytest.fixture(scope="module")
def programs():
    return [generate(SEED, number) for number in range(2000)]


def test_every_op_is_generated(programs):
    # Sparse matrices are no tensors, and tests/sparse holds their ops against mypy.
    assert {op for op in RULES if not op.startswith("sparse.")} <= set(GENERATORS)
    assert {op for program in programs for op in program.ops} == set(GENERATORS)


def test_a_seed_gives_the_same_program(programs):
    assert generate(SEED, 17) == programs[17] != generate(SEED + 1, 17)


def test_the_checker_agrees_with_the_running_program(folder):
    counts = Counter()
    found = [report(*pair) for pair in disagreements(SEED, range(400), folder, counts)]
    assert not found, "\n".join(found)
    assert counts["types compared"] > 5000
    assert min(counts["refused by the checker"], counts["runs that raised a shape error"]) > 50


def test_planted_faults_are_found(folder, programs):
    faults = {
        "Tensor.transpose": "wrong type",
        "nn.mse_loss": "missed error",
        "Tensor.flip": "false error",
    }
    shutil.copy(Path(__file__).with_name("planted.py"), folder)
    numbers = [n for n, program in enumerate(programs) if faults.keys() & set(program.ops)]
    found = disagreements(SEED, numbers, folder, Counter(), module="planted")
    caught = {(op, disagreement.kind) for program, disagreement in found for op in program.ops}
    assert set(faults.items()) <= caught
