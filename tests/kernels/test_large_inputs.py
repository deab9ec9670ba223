"""Inputs big enough to use threads as shipped: bits, accuracy and memory."""

import tracemalloc

import numpy as np
import pytest

from shapely_ad._engines.cpu import kernels
from shapely_ad._engines.cpu.kernels import buffers

from .support import assert_same, sample


def zeros(*shape):
    return np.broadcast_to(np.float32(0), shape)


def at_each_thread_count(op, *args):
    for count in (1, 2, 5):
        kernels.set_num_threads(count)
        yield op(*args)


@pytest.mark.parametrize(
    ("table", "picks", "axis"),
    [
        ((5000,), 400_000, 0),
        ((50, 3), 400_001, 0),
        ((300_000,), 400_000, 0),
        ((1_000_000,), 100_000, 0),
        ((50_000, 3), 100_000, 0),
        ((9000, 13), 50_000, 0),
        ((3000, 100), 8000, 0),
        ((40_000, 64), 4000, 0),
        ((700, 600), 900, 1),
        ((20, 300, 24), 1500, 1),
    ],
)
def test_selections_have_the_same_bits_at_any_thread_count(rng, table, picks, axis):
    x, index = sample(rng, table), rng.integers(0, table[axis], picks)
    index[::3] = 7
    selected = x.take(index, axis)
    source, expected = sample(rng, selected.shape), x.astype(np.float64)
    np.add.at(expected, (slice(None),) * axis + (index,), source.astype(np.float64))
    for result in at_each_thread_count(kernels.index_select, x, index, axis):
        assert_same(result, selected)
    for result in at_each_thread_count(kernels.index_add, x, index, source, axis):
        assert_same(result, expected.astype(np.float32))


@pytest.mark.parametrize(
    ("table", "ids", "axis"),
    [
        ((900, 500), (1000, 500), 0),
        ((2, 1100, 130), (2, 6500, 130), 1),
        ((900, 500), (900, 600), 1),
        ((200_000, 5), (200_000, 1), 1),
        ((9000, 300), (500, 300), 0),
    ],
)
def test_gathers_have_the_same_bits_at_any_thread_count(rng, table, ids, axis):
    x, index, source = sample(rng, table), rng.integers(0, table[axis], ids), sample(rng, ids)
    places, expected = list(np.indices(ids)), x.astype(np.float64)
    places[axis] = index
    np.add.at(expected, tuple(places), source.astype(np.float64))
    for result in at_each_thread_count(kernels.gather, x, index, axis):
        assert_same(result, x[tuple(places)])
    for result in at_each_thread_count(kernels.scatter_add, x, index, source, axis):
        assert_same(result, expected.astype(np.float32))


@pytest.mark.parametrize("table", [(3,), (9_000_000,), (3, 2), (10_000, 8)])
def test_long_sums_stay_accurate(table):
    index = np.broadcast_to(np.int64(1), (1_000_000,))
    source = np.broadcast_to(np.float32(0.1), (1_000_000, *table[1:]))
    added = kernels.index_add(zeros(*table), index, source, 0)
    np.testing.assert_allclose(added[1], 100_000, rtol=1e-6)


def test_long_sums_stay_accurate_in_every_lane():
    index, source = np.zeros((1_000_000, 2), np.int64), np.full((1_000_000, 2), np.float32(0.1))
    np.testing.assert_allclose(kernels.scatter_add(zeros(1, 2), index, source, 0), 1e5, rtol=1e-6)


def peak_bytes(op, *args):
    op(*args)
    buffers._idle.clear()
    tracemalloc.start()
    try:
        result = op(*args)
        return tracemalloc.get_traced_memory()[1], result
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("table", [(2**22,), (2**17, 32)])
def test_scratch_does_not_grow_with_the_table(rng, table):
    index, source = rng.integers(0, table[0], 100), sample(rng, (100, *table[1:]))
    for x in (zeros(*table), np.zeros(table, np.float32, order="F")):
        peak, result = peak_bytes(kernels.index_add, x, index, source, 0)
        assert peak < 1.1 * result.nbytes
        assert peak_bytes(kernels.index_select, x, index, 0)[0] < 100_000


def test_where_does_not_expand_its_operands(rng):
    mask = np.broadcast_to(sample(rng, (128, 128), np.bool_), (8, 8, 128, 128))
    a = sample(rng, (8, 8, 1, 128))
    peak, result = peak_bytes(kernels.where, mask, a, zeros(*mask.shape))
    assert peak < 1.1 * result.nbytes
    assert_same(result, np.where(mask, a, np.float32(0)))


def test_offsets_beyond_32_bits():
    # Pages that are never touched take no memory.
    rows = 2**21 + 3
    index, source = np.int32([rows - 1]), np.arange(1024).reshape(1, 1024) % 3 == 0
    x = kernels.index_put(np.broadcast_to(False, (rows, 1024)), index, source, 0)
    assert_same(x[-1:], source)
    assert_same(kernels.index_select(x, index, 0), source)
    assert_same(kernels.index_select(x.T, index, 1), source.T)
