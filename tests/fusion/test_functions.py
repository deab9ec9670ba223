"""Each elementwise function in a kernel, on values at which implementations differ."""

import operator

import numpy as np
import pytest
from scipy import special

import shapely_ad as sa
from tests.fusion.support import work

# Not a whole number of vectors, so the last few elements take the masked path.
CELLS = 40_003
FLOATS = [np.float32, np.float64]


def edge_cases(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, info.eps, 1, 20, 88.7, 104, 709.7, 746]
    sizes = np.array([*sizes, info.max, np.inf, np.nan], dtype)
    return np.concatenate([sizes, -sizes])


def hard_values(dtype):
    rng, edges = np.random.default_rng(0), edge_cases(dtype)
    spread = rng.standard_normal(CELLS) * 10 ** rng.uniform(-6, 2, CELLS)
    return np.concatenate([spread[len(edges) :].astype(dtype), edges])


def fused(f, *arrays):
    tensors = list(map(sa.tensor, arrays))
    assert set(work(f, *tensors)) == {"kernel"}
    return [x.numpy() for x in sa.jit(f)(*tensors)]


@pytest.mark.parametrize("dtype", FLOATS)
def test_transcendental_functions_are_within_a_few_units_in_the_last_place(dtype):
    x, info = hard_values(dtype), np.finfo(dtype)
    results = fused(lambda x: (x.exp(), x.log(), x.log1p(), x.tanh(), x.sigmoid(), x.sqrt()), x)
    with np.errstate(all="ignore"):
        for got, exact in zip(
            results, [np.exp, np.log, np.log1p, np.tanh, special.expit, np.sqrt], strict=True
        ):
            expected = exact(x.astype(np.float64)).astype(dtype)
            np.testing.assert_allclose(got, expected, rtol=4 * info.eps, atol=info.tiny)


def test_gelu_is_accurate_far_into_its_tail():
    x = hard_values(np.float32)
    (got,) = fused(lambda x: [x.gelu()], x)
    np.testing.assert_allclose(got, sa.tensor(x).gelu().numpy(), rtol=2e-5, atol=1e-36)
    near = x[np.abs(x) < 2].astype(np.float64)
    np.testing.assert_allclose(got[np.abs(x) < 2], near * special.ndtr(near), 1e-6, 1e-36)


@pytest.mark.parametrize("dtype", [*FLOATS, np.int32, np.int64])
def test_exact_functions_give_what_numpy_gives(dtype):
    if dtype in FLOATS:
        edges = edge_cases(dtype)
    else:
        edges = np.array([np.iinfo(dtype).min, -7, -1, 0, 1, 3, np.iinfo(dtype).max], dtype)
    a, b = (np.resize(side, CELLS) for side in np.meshgrid(edges, edges))

    def f(a, b):
        binary = [operator.add, operator.sub, operator.mul, sa.maximum, sa.minimum]
        binary += [operator.lt, operator.le, operator.eq, operator.ne]
        binary += [operator.truediv] * (dtype in FLOATS)
        unary = [-a, a.abs(), a.relu(), a.astype(sa.Bool), a.astype(sa.F32), a.astype(sa.F64)]
        logic = sa.where((a < b) | ~(a > 0) & (b > 0), a, b), (a < b).astype(sa.I32)
        return *(op(a, b) for op in binary), *unary, *logic

    for got, expected in zip(fused(f, a, b), f(sa.tensor(a), sa.tensor(b)), strict=True):
        np.testing.assert_array_equal(got, expected.numpy(), strict=True)


def test_the_branch_not_taken_sends_back_no_nan():
    gradient = sa.grad(lambda x: sa.where(x > 0, x.sqrt(), 2 * x).sum())
    (got,) = fused(lambda x: [gradient(x)], np.resize(np.float32([-9, 16]), CELLS))
    np.testing.assert_array_equal(got, np.resize([2, 0.125], CELLS))


def test_reductions_propagate_nan_and_infinities():
    x = np.random.default_rng(0).standard_normal((1000, 37)).astype(np.float32)
    x[1, 36], x[2, 0], x[3], x[4, 5], x[4, 6] = np.nan, np.inf, -np.inf, np.inf, -np.inf

    def f(x):
        return [reduce(axis) for reduce in (x.max, x.min, x.sum) for axis in (0, 1, None)]

    for got, expected in zip(fused(f, x), f(sa.tensor(x)), strict=True):
        np.testing.assert_allclose(got, expected.numpy(), atol=1e-4)


def test_long_float32_sums_stay_accurate():
    def f(tall, wide):
        return (tall * 1.5).sum(0), (wide * 1.5).sum(1), (tall * 1.5).sum() / 2

    tenths = np.full((1_000_000, 2), 0.1 / 1.5, np.float32)
    for total in sa.jit(f)(sa.tensor(tenths), sa.tensor(tenths.T)):
        np.testing.assert_allclose(total.numpy(), 100_000, rtol=1e-6)
