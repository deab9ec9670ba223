import pytest

from shapely_ad._engines.cpu.fusion import launching
from tests.fusion import bounds_checked
from tests.fusion.random_graphs import random_program
from tests.fusion.support import assert_matches_eager


@pytest.mark.parametrize("seed", range(8))
def test_a_random_program_matches_eager(seed):
    f, arguments = random_program(seed)
    assert_matches_eager(f, *arguments, tolerance=1e-2)


@pytest.mark.parametrize("seed", range(8, 16))
def test_a_random_program_also_stays_inside_its_arrays(seed, monkeypatch):
    monkeypatch.setattr(launching, "Launch", bounds_checked.CheckedLaunch)
    test_a_random_program_matches_eager(seed)
