"""Reads and updates against plain loops, exactly."""

import numpy as np
import pytest

from shapely_ad._engines.cpu import kernels
from shapely_ad._ir.errors import OutOfRange

from .support import (
    assert_same,
    gather_pairs,
    layouts,
    read_by_loop,
    sample,
    selection_pairs,
    update_by_loop,
)

pytestmark = pytest.mark.usefixtures("scale")

# The table's shape, the index's shape, the axis and batch_dims.
SELECTIONS = [
    ((7,), (), 0, 0),
    ((1,), (5,), 0, 0),
    ((7,), (3, 40), 0, 0),
    ((500,), (20,), 0, 0),
    ((150_000,), (100,), 0, 0),
    ((9, 3), (50,), 0, 0),
    ((30, 37), (50,), 0, 0),
    ((400, 4, 5), (2, 9), 0, 0),
    ((4, 2100), (6,), 0, 0),
    ((6, 11), (20,), 1, 0),
    ((3, 8, 17), (20,), 1, 0),
    ((4, 9), (4,), 1, 1),
    ((3, 5, 9, 2), (3,), 2, 1),
    ((4, 9, 20), (4, 25), 1, 1),
    ((2, 3, 9), (2, 5, 2), 2, 1),
    ((2, 3, 90, 2), (2, 4), 2, 1),
    ((2, 3, 2, 5, 16), (2, 3, 7), 3, 2),
    ((3, 2), (0,), 0, 0),
    ((3, 0), (4,), 0, 0),
    ((0, 3), (0, 2), 1, 1),
]
# The table's shape, the index's shape and the axis.
GATHERS = [
    ((9,), (30,), 0),
    ((20, 50), (20, 1), 1),
    ((9, 5, 3, 2), (9, 1, 3), 1),
    ((5, 12), (5, 30), 1),
    ((6, 5), (20, 5), 0),
    ((20, 37), (25, 37), 0),
    ((90, 37), (3, 37), 0),
    ((2, 6, 3, 16), (2, 9, 3, 16), 1),
    ((2, 6, 19, 3), (2, 9, 19), 1),
    ((6, 3, 20), (19, 3), 0),
    ((60, 3, 20), (2, 3), 0),
    ((4, 6, 20), (4, 1), 1),
    ((4, 6), (4, 0), 1),
    ((4, 6, 0), (4, 2), 1),
]


def selection_shape(table, index, axis, batch_dims):
    return table[:axis] + index[batch_dims:] + table[axis + 1 :]


def starting_tables(x):
    yield from layouts(x)
    yield np.broadcast_to(x.dtype.type(0), x.shape)
    yield np.broadcast_to(x.dtype.type(3), x.shape)
    yield np.broadcast_to(x[:1], x.shape)


@pytest.mark.parametrize("padding", [None, -1, 0])
@pytest.mark.parametrize(("table", "ids", "axis", "batch_dims"), SELECTIONS)
def test_index_select_and_add(rng, table, ids, axis, batch_dims, padding):
    shape = selection_shape(table, ids, axis, batch_dims)
    index = rng.integers(padding or 0, table[axis], ids)
    source = sample(rng, shape)
    pairs = list(selection_pairs(index, axis, batch_dims, padding))
    for x in starting_tables(sample(rng, table)):
        selected = kernels.index_select(x, index, axis, batch_dims, padding)
        assert_same(selected, read_by_loop(x, pairs, shape))
        added = kernels.index_add(x, index, source, axis, batch_dims, padding)
        assert_same(added, update_by_loop(np.add, x, pairs, source))
        assert not np.shares_memory(added, x)


@pytest.mark.parametrize(("table", "ids", "axis", "batch_dims"), SELECTIONS)
def test_index_max_propagates_nan(rng, table, ids, axis, batch_dims):
    x, source = sample(rng, table), sample(rng, selection_shape(table, ids, axis, batch_dims))
    x.ravel()[::7] = source.ravel()[::11] = np.nan
    index = rng.integers(0, table[axis], ids)
    expected = update_by_loop(np.maximum, x, selection_pairs(index, axis, batch_dims), source)
    assert_same(kernels.index_max(x, index, source, axis, batch_dims), expected)


@pytest.mark.parametrize(("table", "ids", "axis", "batch_dims"), SELECTIONS)
def test_index_put_of_last_writes(rng, table, ids, axis, batch_dims):
    x, source = sample(rng, table), sample(rng, selection_shape(table, ids, axis, batch_dims))
    index = rng.integers(0, table[axis], ids)
    lines = index.reshape(*ids[:batch_dims], np.prod(ids[batch_dims:], dtype=int))
    winners = kernels.last_writes(lines, table[axis]).reshape(ids)
    pairs = selection_pairs(index, axis, batch_dims)
    expected = update_by_loop(lambda old, new: new, x, pairs, source)
    assert_same(kernels.index_put(x, winners, source, axis, batch_dims), expected)


@pytest.mark.parametrize(("table", "ids", "axis"), GATHERS)
def test_gather_and_scatter_add(rng, table, ids, axis):
    index = rng.integers(0, table[axis], ids)
    source = sample(rng, ids + table[len(ids) :])
    pairs = list(gather_pairs(index, axis))
    for x in starting_tables(sample(rng, table)):
        assert_same(kernels.gather(x, index, axis), read_by_loop(x, pairs, source.shape))
        added = kernels.scatter_add(x, index, source, axis)
        assert_same(added, update_by_loop(np.add, x, pairs, source))


@pytest.mark.parametrize("table", [(9,), (9, 20)])
@pytest.mark.parametrize(
    ("dtype", "index_dtype"),
    [(np.float64, np.int64), (np.int32, np.int32), (np.int64, np.int64), (np.bool_, np.int64)],
)
def test_dtypes(rng, table, dtype, index_dtype):
    x, source = sample(rng, table, dtype), sample(rng, (6, *table[1:]), dtype)
    index = np.array([8, 0, 3, -1, 5, 1], index_dtype)
    pairs = list(selection_pairs(index, 0, 0, -1))
    assert_same(kernels.index_select(x, index, 0, 0, -1), read_by_loop(x, pairs, source.shape))
    if dtype == np.bool_:
        expected = update_by_loop(lambda old, new: new, x, pairs, source)
        assert_same(kernels.index_put(x, index, source, 0), expected)
    else:
        expected = update_by_loop(np.add, x, pairs, source)
        assert_same(kernels.index_add(x, index, source, 0, 0, -1), expected)


def test_layouts_of_index_and_source(rng):
    x, index, source = sample(rng, (6, 5)), rng.integers(0, 6, (9, 5)), sample(rng, (9, 5))
    indices = [*layouts(index), np.broadcast_to(index[:, :1], index.shape)]
    sources = [*layouts(source), np.broadcast_to(np.float32(2), source.shape)]
    for ids, terms in zip(indices, sources, strict=True):
        pairs = list(gather_pairs(ids, 0))
        assert_same(kernels.gather(x, ids, 0), read_by_loop(x, pairs, ids.shape))
        assert_same(kernels.scatter_add(x, ids, terms, 0), update_by_loop(np.add, x, pairs, terms))


def test_numpy_scalars():
    x = np.float32([1, 2, 3])
    assert_same(kernels.index_select(x, np.int64(1), 0), np.array(2, np.float32))
    assert_same(kernels.index_add(x, np.int64(1), np.float32(5), 0), np.float32([1, 7, 3]))
    assert_same(kernels.index_put(x, np.int64(1), np.float32(5), 0), np.float32([1, 5, 3]))


def test_padding_alone_may_index_an_empty_table():
    x, index = np.zeros((0, 2), np.float32), np.array([-1, -1])
    assert_same(kernels.index_select(x, index, 0, 0, -1), np.zeros((2, 2), np.float32))
    assert_same(kernels.index_add(x, index, np.ones((2, 2), np.float32), 0, 0, -1), x)


def spoil(index, bad):
    """Put `bad` in the middle of `index`, and another bad value after it."""
    index.flat[-1] = -9
    index.flat[index.size // 2] = bad
    return index


def assert_out_of_range(expected, op, *args):
    with pytest.raises(OutOfRange) as caught:
        op(*args)
    assert (caught.value.value, caught.value.axis, caught.value.size) == expected


@pytest.mark.parametrize(
    ("table", "ids", "axis", "batch_dims"), [case for case in SELECTIONS if 0 not in case[1]]
)
def test_selections_report_the_first_bad_value(rng, table, ids, axis, batch_dims):
    x, source = sample(rng, table), sample(rng, selection_shape(table, ids, axis, batch_dims))
    for bad in (table[axis], -1, -2, 2**32, 2**63 - 1, -(2**63)):
        index = spoil(rng.integers(0, table[axis], ids), bad)
        expected = (bad, axis, table[axis])
        for held in (x, x.copy(order="F")):
            assert_out_of_range(expected, kernels.index_select, held, index, axis, batch_dims)
        for op in [kernels.index_add, kernels.index_max] + [kernels.index_put] * (bad != -1):
            assert_out_of_range(expected, op, x, index, source, axis, batch_dims)


@pytest.mark.parametrize(("table", "ids", "axis"), [case for case in GATHERS if 0 not in case[1]])
def test_gathers_report_the_first_bad_value(rng, table, ids, axis):
    x, source = sample(rng, table), sample(rng, ids + table[len(ids) :])
    for bad in (table[axis], -1, -(2**63)):
        index = spoil(rng.integers(0, table[axis], ids), bad)
        expected = (bad, axis, table[axis])
        assert_out_of_range(expected, kernels.gather, x, index, axis)
        assert_out_of_range(expected, kernels.scatter_add, x, index, source, axis)
