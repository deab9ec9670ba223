import itertools
import operator

import numpy as np
import pytest

import shapely_ad as sa
from tests.native.support import (
    as_it_lies,
    assert_close,
    assert_kernels_agree,
    fenced_copy,
    normal,
    on_kernels,
)

SIZES = [
    *((1, 1, 1), (1, 37, 5), (3, 100, 4200), (4, 9, 33), (5, 16, 16), (7, 300, 1), (9, 1, 70)),
    *((6, 256, 64), (49, 257, 65), (101, 40, 300), (800, 17, 49), (13, 5000, 18), (2, 17_000, 9)),
]


def by_columns(x):
    return x.mT.copy().mT


@pytest.mark.parametrize(("rows", "depth", "columns"), SIZES)
def test_matrices_by_rows_and_by_columns(rows, depth, columns):
    a, b = normal(rows, depth), normal(depth, columns, seed=1)
    for left, right in itertools.product((a, by_columns(a)), (b, by_columns(b))):
        assert_kernels_agree(operator.matmul, left, right)


@pytest.mark.parametrize("rows", [2, 20])
def test_stacks_that_broadcast_or_lie_in_any_order(rows):
    for left, right in [((3, 1), (1, 4)), ((), (5,)), ((2, 1, 2, 1, 2), (2, 1, 2, 1))]:
        assert_kernels_agree(operator.matmul, normal(*left, rows, 7), normal(*right, 7, 19))
    heads = normal(2, rows, 3, 8).swapaxes(1, 2)
    assert_kernels_agree(lambda q, k: q @ k.mT, heads, normal(2, 30, 3, 8).swapaxes(1, 2))


@pytest.mark.parametrize("rows", [2, 20])
def test_views_with_gaps_repeats_and_negative_strides(rows):
    def views(*shape):
        wide = normal(*(2 * size for size in shape))
        repeated = (np.broadcast_to(x, shape) for x in (wide[0, : shape[1]], wide[: shape[0], :1]))
        return wide[::2, ::2], wide[::-2, : shape[1]], wide[: shape[0], ::-2], *repeated

    for a, b in itertools.product(views(rows, 21), views(21, 35)):
        assert_kernels_agree(operator.matmul, a, b)


@pytest.mark.parametrize("dtype", [sa.BF16, sa.F16])
@pytest.mark.parametrize("size", [(1, 300, 70), (3, 21, 200), (30, 270, 33), (200, 40, 1)])
def test_sixteen_bits_are_summed_in_float32(size, dtype):
    a, b = (sa.tensor(normal(*shape)).astype(dtype).numpy() for shape in (size[:2], size[1:]))
    expected = a.astype(np.float64) @ b.astype(np.float64)
    for right in (b, by_columns(b)):
        with on_kernels():
            got = as_it_lies(fenced_copy(a)) @ as_it_lies(fenced_copy(right))
        assert got.dtype is dtype
        assert_close(got.numpy().astype(np.float64), expected, 2**-8)


@pytest.mark.parametrize("rows", [1, 10])
def test_nan_and_infinity_reach_their_own_rows_and_columns_only(rows):
    a, b = normal(rows, 40), normal(40, 37)
    a[-1, 5], b[7, 36], b[0, 0] = 0, np.inf, np.nan
    b[5, 3] = -np.inf
    for right in (b, by_columns(b)):
        assert_kernels_agree(operator.matmul, a, right)


def test_a_long_product_stays_accurate():
    got = sa.full((5, 1_000_000), 0.1) @ sa.ones((1_000_000, 5))
    assert_close(got.numpy(), np.full((5, 5), 1e5), 3e-6)


@pytest.mark.parametrize("stack", [(), (3,)])
def test_small_factors_of_a_large_result_wake_no_blas_threads(stack, monkeypatch):
    a, b, multiplications = normal(*stack, 257, 10), by_columns(normal(10, 512)), []

    def counted(left, right, *out, matmul=np.matmul):
        multiplications.append(left.shape[-2] * right.size)
        return matmul(left, right, *out)

    monkeypatch.setattr(np, "matmul", counted)
    assert_close((as_it_lies(a) @ as_it_lies(b)).numpy(), a.astype(float) @ b)
    assert max(multiplications) <= 1 << 18
