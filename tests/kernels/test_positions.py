import pickle

import numpy as np
import pytest

from shapely_ad._engines.cpu import kernels
from shapely_ad._ir.errors import OutOfRange

from .support import assert_same, layouts

pytestmark = pytest.mark.usefixtures("scale")


@pytest.mark.parametrize("sizes", [(), (5,), (4, 7, 3), (2**20, 2**20)])
@pytest.mark.parametrize("shape", [(), (0,), (6, 9)])
def test_flat_positions(rng, shape, sizes):
    coords = (rng.random((*shape, len(sizes))) * sizes).astype(np.int32)
    expected = np.zeros(shape, np.int64)
    for axis, size in enumerate(sizes):
        expected[...] = expected * size + coords[..., axis]
    for held in layouts(coords):
        assert_same(kernels.flat_positions(held, sizes), expected)


@pytest.mark.parametrize("bad", [3, -1])
def test_each_coordinate_is_checked_against_its_own_size(bad):
    coords = np.int32([[1, 1], [0, bad], [9, 0]])
    with pytest.raises(OutOfRange, match=f"index {bad} is out of range for axis 1, of size 3"):
        kernels.flat_positions(coords, (5, 3))


def test_kept_positions():
    assert_same(kernels.kept_positions(np.array([[4, 1], [1, 0]]), 6), np.int64([2, 3, 5]))
    assert_same(kernels.kept_positions(np.int64(0), 1), np.int64([]))
    assert_same(kernels.kept_positions(np.int64([]), 2), np.int64([0, 1]))
    with pytest.raises(OutOfRange, match="index -1 "):
        kernels.kept_positions(np.array([0, -1]), 6)


@pytest.mark.parametrize("spacing", [1, 2**40])
@pytest.mark.parametrize("shape", [(0,), (3, 0), (1,), (200,), (2, 3, 40)])
def test_last_writes(rng, shape, spacing):
    index = rng.integers(0, 50, shape) * spacing
    expected = index.copy()
    for *line, j in np.ndindex(shape):
        if index[(*line, j)] in index[(*line, slice(j + 1, None))]:
            expected[(*line, j)] = -1
    assert_same(kernels.last_writes(index, 50 * spacing), expected)


def test_check_range_finds_the_first_in_row_major_order():
    index = np.zeros((70, 70), np.int32)
    kernels.check_range(index, 1)
    index[3, 3], index[40, 60], index[41, 0] = -1, 7, 8
    for held in layouts(index):
        with pytest.raises(OutOfRange, match="index -1 "):
            kernels.check_range(held, 3)
        with pytest.raises(OutOfRange, match="index 7 "):
            kernels.check_range(held, 3, padding_index=-1)


def test_negative_int32_is_out_of_range_on_a_huge_axis():
    with pytest.raises(OutOfRange):
        kernels.check_range(np.int32([-1]), 2**40)


def test_out_of_range_pickles():
    error = pickle.loads(pickle.dumps(OutOfRange(7, 0, 3)))
    assert isinstance(error, IndexError)
    assert (error.value, error.axis, error.size) == (7, 0, 3)
    assert str(error) == "index 7 is out of range for axis 0, of size 3"
