"""The dtypes that data and scalars get, and minibatches."""

import math

import numpy as np
import pytest

import shapely_ad as sa
from shapely_ad import F32, F64, I32, I64, Bool


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        *((1.5, F32), (1, I64), (True, Bool), ([], F32), ([True, 2], I64), (range(3), I64)),
        *(([2**70, 1.0], F32), ([np.ones(2), np.ones(2)], F64), (np.float64(1), F64)),
        *((np.ones(2, kind), I64) for kind in ("i1", "i2", "u1", "u2", "u4", "u8")),
        *((np.ones(2, "f2"), F32), (np.ones(2, "f8"), F64), (np.ones(2, "i4"), I32)),
    ],
)
def test_default_dtypes(data, dtype):
    x = sa.tensor(data)
    assert x.dtype is dtype
    assert x.tolist() == np.asarray(data).tolist()


def test_a_given_dtype_loses_no_precision_on_the_way():
    assert sa.tensor([0.1], F64).item() == 0.1
    assert sa.tensor([2**70], F64).item() == 2.0**70
    assert sa.tensor([2**62 + 1], I64).item() == 2**62 + 1
    assert (sa.ones(1, F64) * 0.1).item() == 0.1


@pytest.mark.parametrize("scalar", [2, 2.0, np.float64(2), np.float32(2), np.int8(2)])
@pytest.mark.parametrize("dtype", [F32, F64])
def test_scalars_adopt_the_dtype(dtype, scalar):
    x = sa.ones(2, dtype)
    for y in (x * scalar, scalar * x, sa.maximum(scalar, x), x.clip(scalar)):
        assert y.dtype is dtype
        assert (y.numpy().dtype, y.tolist()) == (x.numpy().dtype, [2, 2])


def test_a_float_beyond_f32_rounds_to_infinity():
    for x in (sa.ones(1) * 1e300, sa.full(1, 1e300), sa.tensor(1e300, F64).astype(F32)):
        assert x.item() == math.inf


def test_a_diagonal_may_lie_anywhere():
    x = sa.ones((2, 3))
    sums = [part(far).sum().item() for part in (x.tril, x.triu) for far in (10**30, -(10**30))]
    assert sums == [6, 0, 0, 6]


@pytest.mark.parametrize("count", range(12))
def test_chunks_are_sized_as_in_numpy(count):
    pieces = np.array_split(np.arange(count), 4)
    assert [x.tolist() for x in sa.arange(count).chunk(4)] == [x.tolist() for x in pieces]


@pytest.mark.parametrize(
    ("count", "drop_last", "sizes"),
    [(7, False, [3, 3, 1]), (7, True, [3, 3]), (6, False, [3, 3]), (2, True, []), (0, False, [])],
)
@pytest.mark.parametrize("key", [None, sa.random.key(0)])
def test_batch_sizes(count, drop_last, sizes, key):
    batches = sa.batches(sa.arange(count), size=3, key=key, drop_last=drop_last)
    assert [len(x) for (x,) in batches] == sizes


def test_shuffling_keeps_rows_together_and_uses_each_once():
    rows = sa.arange(50)
    xs, ys = zip(*sa.batches(rows, -rows, size=8, key=sa.random.key(0)), strict=True)
    order = sa.concat(xs).tolist()
    assert order == (-sa.concat(ys)).tolist()
    assert order != sorted(order) == rows.tolist()
