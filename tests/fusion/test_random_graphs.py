import pytest

from tests.fusion.random_graphs import random_program
from tests.fusion.support import assert_matches_eager


@pytest.mark.parametrize("seed", range(16))
def test_a_random_program_matches_eager(seed):
    f, arguments = random_program(seed)
    assert_matches_eager(f, *arguments, tolerance=1e-2)
