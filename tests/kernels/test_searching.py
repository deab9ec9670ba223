"""The kernels that search and that pool bags, also on the paths for large inputs."""

import numpy as np
import pytest

from shapely_ad._engines.cpu.kernels import bags, searching

pytestmark = pytest.mark.usefixtures("scale")


@pytest.mark.parametrize("size", [0, 1, 9])
@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted(size, side, rng):
    rows, values = np.sort(rng.normal(size=(3, size)).round()), rng.normal(size=(3, 7)).round()
    expected = [np.searchsorted(*pair, side) for pair in zip(rows, values, strict=True)]
    np.testing.assert_array_equal(searching.searchsorted(rows, values, side == "right"), expected)


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 0), (7,), (3, 1, 4)])
def test_nonzero(shape, rng):
    mask = np.asarray(rng.random(shape) < 0.6)
    np.testing.assert_array_equal(searching.nonzero(mask), np.argwhere(mask), strict=True)


def test_bags_are_summed_in_order_at_any_thread_count(rng):
    table, index = rng.normal(size=(9, 3)), rng.integers(9, size=20)
    offsets = np.array([0, 0, 7, 7, 8, 20])
    numbers = bags.bag_numbers(offsets, 20)
    assert numbers.tolist() == [1] * 7 + [3] + [4] * 12
    expected = np.zeros((6, 3))
    np.add.at(expected, numbers, table[index])
    np.testing.assert_array_equal(bags.bag_sums(table, index, offsets), expected)
