"""Long sums, infinities, NaN, ties and values far from zero."""

import itertools
import math

import numpy as np
import pytest
from scipy import special

import shapely_ad as sa
from shapely_ad import nn

from .references import networks as loops
from .support import assert_matches, f64, gradient_of_sum

INF, NAN = math.inf, math.nan
LONG = 1_000_000


@pytest.fixture(scope="module")
def tenths():
    return sa.tensor(np.full((LONG, 2), 0.1, np.float32))


def pulled_back(f, shape, cotangent):
    return sa.vjp(f, sa.ones(shape))[1](cotangent)[0]


def first(*shape):
    return sa.zeros(shape, sa.I64)


# Each gives sums of a million tenths.
LONG_SUMS = {
    "sum": lambda x: x.sum(0),
    "sum of all": lambda x: x.sum() / 2,
    "sum of a view": lambda x: x.T.sum(1),
    "sum of a broadcast": lambda x: sa.full((2, LONG), 0.1).sum(1),
    "sum of a middle axis": lambda x: x[None].sum(1),
    "mean": lambda x: x.mean(0) * LONG,
    "var": lambda x: sa.concat([x.sqrt(), -x.sqrt()]).var(0) * LONG,
    "cumsum": lambda x: x.cumsum(0)[-1],
    "softmax": lambda x: 0.1 / x.softmax(0)[0],
    "vector @ matrix": lambda x: sa.ones(LONG) @ x,
    "matrix @ vector": lambda x: x.T @ sa.ones(LONG),
    "vector @ vector": lambda x: x[:, 0] @ sa.ones(LONG),
    "matrix @ matrix": lambda x: x.T @ sa.ones((LONG, 3)),
    "einsum": lambda x: sa.einsum("ij,ij->j", x, sa.ones_like(x)),
    "einsum of one": lambda x: sa.einsum("ij->j", x),
    "index_add": lambda x: sa.zeros((1, 2)).index_add(first(LONG), x),
    "scatter_add": lambda x: sa.zeros((1, 2)).scatter_add(first(LONG, 2), x, 0),
    "scatter_add_at": lambda x: sa.zeros((1, 2)).scatter_add_at(first(LONG, 1), x),
    "avg_pool": lambda x: nn.avg_pool(x.reshape(1, 1000, 1000, 2), 1000) * LONG,
    "conv2d": lambda x: nn.conv2d(x.reshape(2, 1000, 1000, 1), sa.ones((1, 1000, 1000, 1))),
    "batch_norm": lambda x: nn.batch_norm(x, sa.ones(2), sa.ones(2))[1] * LONG,
    "mse_loss": lambda x: nn.mse_loss(x.sqrt(), sa.zeros_like(x)) * LONG,
    "back through +": lambda x: pulled_back(lambda b: x + b, 2, x),
    "back through *": lambda x: pulled_back(lambda b: sa.ones_like(x) * b, 2, x),
    "back through where": lambda x: pulled_back(lambda b: sa.where(x > 0, b, x), 2, x),
    "back through repeat": lambda x: pulled_back(lambda b: b.repeat(LONG, 1), (1, 2), x),
    "back through @": lambda x: pulled_back(lambda w: sa.ones((LONG, 3)) @ w, (3, 2), x),
    "back through cumsum": lambda x: pulled_back(lambda b: b.cumsum(0), x.shape, x)[0],
    "back through index_select": lambda x: pulled_back(lambda w: w[first(LONG)], (1, 2), x),
    "back through gather": lambda x: pulled_back(lambda w: w.gather(first(LONG, 2), 0), (1, 2), x),
    "back through conv2d": lambda x: pulled_back(
        lambda w: nn.conv2d(sa.ones((1, 1000, 1000, 1)), w),
        (2, 1, 1, 1),
        x.reshape(1, 1000, 1000, 2),
    ),
}


@pytest.mark.parametrize("name", LONG_SUMS)
def test_long_float32_sums(name, tenths):
    total = LONG_SUMS[name](tenths)
    assert total.dtype is sa.F32
    np.testing.assert_allclose(total, 100_000, rtol=1e-6)


@pytest.mark.parametrize(
    ("left", "right"),
    [((3, 5001), (5001, 2)), ((2, 1, 3, 4100), (4, 4100, 9)), ((0, 5000), (5000, 2))],
)
def test_long_products_keep_every_term(left, right):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-3, 4, shape).astype(np.float32) for shape in (left, right))
    assert_matches(sa.tensor(a) @ sa.tensor(b), a @ b, tolerance=0)


def test_many_overlapping_windows_add_up_accurately():
    tenths = sa.full((1, 64, 64, 1), 0.1 * 64**2)
    spread = pulled_back(lambda x: nn.avg_pool(x, 64, 1), (1, 127, 127, 1), tenths)
    assert spread[0, 63, 63, 0].item() == pytest.approx(0.1 * 64**2, rel=1e-6)


def test_no_update_is_lost_at_any_thread_count():
    before = sa.get_num_threads()
    source = sa.random.normal(sa.random.key(0), LONG)
    seen = set()
    try:
        for threads in (1, 2, 5):
            sa.set_num_threads(threads)
            assert sa.zeros(1).index_add(first(LONG), sa.ones(LONG)).item() == LONG
            seen.add(sa.zeros(1).scatter_add(first(LONG), source).item())
    finally:
        sa.set_num_threads(before)
    assert len(seen) == 1


@pytest.mark.parametrize(
    "branch",
    [
        lambda x: x.sqrt(),
        lambda x: x.log(),
        lambda x: x**0.5,
        lambda x: x**x,
        lambda x: 1 / (x + 9),
        lambda x: (-200 * x).exp() * x,
        lambda x: x.sqrt().sin().tanh().sigmoid().gelu().atan(),
        lambda x: x.lgamma() + x.digamma(),
        lambda x: sa.maximum(x.sqrt(), x).abs().relu().clip(0, 99),
    ],
)
def test_the_branch_not_taken_sends_back_nothing(branch):
    def f(x):
        return sa.where(x > 0, branch(x), 2 * x)

    x = f64([-9, 16])
    assert gradient_of_sum(f, x).tolist() == [2, gradient_of_sum(branch, x[1]).item()]
    assert sa.jvp(f, (x,), (sa.ones_like(x),))[1][0].item() == 2
    assert gradient_of_sum(lambda x: gradient_of_sum(f, x), x)[0].item() == 0


def test_max_pool_with_ties_infinities_and_nan():
    x = f64([3, 3, -INF, -INF, 1, NAN]).reshape(1, 1, 6, 1)
    assert_matches(nn.max_pool(x, (1, 2)).flatten(), np.array([3, -INF, NAN]))
    gradient = gradient_of_sum(lambda x: nn.max_pool(x, (1, 2)), x)
    assert gradient.flatten().tolist() == [1, 0, 1, 0, 0, 1]


def test_padding_never_wins_a_max_pool():
    x = np.full((1, 3, 3, 1), -INF)
    pooled, places = nn.max_pool_with_indices(sa.tensor(x), 3, 1, "full")
    assert_matches(places, loops.max_pool_with_indices(x, 3, 1, "full")[1])
    assert (pooled == -INF).all()


@pytest.mark.parametrize(
    ("f", "at", "value", "gradient"),
    [
        (lambda x: x.max(), [3, 3, 1], 3, [0.5, 0.5, 0]),
        (lambda x: x.min(), [-INF, -INF, 1], -INF, [0.5, 0.5, 0]),
        (lambda x: x.max(), [1, NAN, 2], NAN, [0, 1, 0]),
        (lambda x: sa.maximum(x[0], x[1]), [2, 2], 2, [0.5, 0.5]),
        (lambda x: sa.minimum(x[0], x[1]), [2, NAN], NAN, [0, 1]),
        (lambda x: x.top_k(2, 0)[0].sum(), [5, 5, 5], 10, [1, 1, 0]),
        (lambda x: (x.relu() + x.abs()).sum(), [0], 0, [0]),
        (lambda x: x.clip(0, 1).sum(), [0, 1, 2, -INF], 2, [1, 1, 0, 0]),
        (lambda x: (x**2 + x**0).sum(), [0, -1], 3, [0, -2]),
        (lambda x: (0.0**x).sum(), [2], 0, [0]),
        (lambda x: x.sigmoid().sum(), [-1000, 1000], 1, [0, 0]),
        (lambda x: x.tanh().sum(), [-INF, 1000], 0, [0, 0]),
        (lambda x: x.gelu().sum(), [-INF, 1000], 1000, [0, 1]),
        (lambda x: x.gelu(True).sum(), [-1e200, 1000], 1000, [0, 1]),
        (lambda x: x.logsumexp(), [1000, 1000, -INF], 1000 + math.log(2), [0.5, 0.5, 0]),
        (lambda x: x.logsumexp(), [-INF, -INF], -INF, [0, 0]),
        (lambda x: x.softmax(0)[1], [-INF, 1000, 1000], 0.5, [0, 0.25, -0.25]),
        (lambda x: x.log_softmax(0)[1], [0, -1000], -1000, [-1, 1]),
        (lambda x: nn.cross_entropy(x, sa.tensor(1)), [-INF, 0, 0], math.log(2), [0, -0.5, 0.5]),
        (lambda x: x.relu().sum(), [NAN, -0.0, INF, -INF], NAN, [1, 0, 1, 0]),
        (lambda x: nn.cross_entropy(x, sa.tensor(1)), [INF, 0, 1], INF, [NAN] * 3),
        (lambda x: nn.cross_entropy(x, sa.tensor(1)), [-INF, -INF], NAN, [NAN] * 2),
        (lambda x: nn.cross_entropy(x, sa.tensor(0)), [-INF, 0], INF, [-1, 1]),
        (lambda x: x.log_softmax(0)[1], [INF, 0], -INF, [NAN] * 2),
        (lambda x: x.logsumexp(), [INF, 0], INF, [NAN] * 2),
        (lambda x: x.softmax(0)[1], [-INF, -INF], NAN, [NAN] * 2),
        (lambda x: (1 + x.exp()).log().sum(), [1000, 0], INF, [NAN, 0.5]),
        (lambda x: (x * x).sum() ** 0.5, [1e200], INF, [NAN]),
        (lambda x: x.exp().sum().sqrt(), [1000], INF, [NAN]),
        (lambda x: x.reshape(2, 2).softmax(1)[1, 0], [-INF, -INF, 0, 0], 0.5, [0, 0, 0.25, -0.25]),
        (lambda x: x.reshape(2, 2).log_softmax(1)[1, 0], [INF, 0, 0, -INF], 0, [0, 0, 0, 0]),
        (lambda x: x.reshape(2, 2).tril().sum(), [1, NAN, 1, 1], 3, [1, 0, 1, 1]),
    ],
)
def test_awkward_points(f, at, value, gradient):
    out, slope = sa.value_and_grad(f)(f64(at))
    assert_matches(out, np.float64(value))
    assert_matches(slope, np.float64(gradient))


def test_kernels_give_the_same_gradients_at_the_edges():
    logits = np.zeros((64, 256), np.float32)
    logits[0, 0], logits[1], logits[2, 0] = INF, -INF, NAN
    x, labels = sa.tensor(logits), sa.ones(64, sa.I64)
    slope = sa.jit(sa.grad(nn.cross_entropy))(x, labels).numpy()
    assert np.isnan(slope[:3]).all() and np.isfinite(slope[3:]).all()
    assert sa.jit(sa.grad(lambda x: x.relu().sum()))(x)[:4, 0].tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-7), (np.float64, 1e-14)])
def test_trigamma_over_its_whole_range(dtype, tolerance):
    x = np.array([*np.logspace(-15, 30, 200), *np.linspace(0.1, 12, 200), INF], dtype)
    expected = special.polygamma(1, np.float64(x))
    np.testing.assert_allclose(sa.tensor(x).polygamma(1), expected, rtol=tolerance)


def test_nan_sorts_as_the_greatest():
    x = f64([1, NAN, INF, 1])
    assert x.argsort(0).tolist() == [0, 3, 2, 1]
    assert x.argsort(0, descending=True).tolist() == [1, 2, 0, 3]
    assert x.argmax().item() == 1


@pytest.mark.parametrize("centre", [1e3, 1e6])
def test_normalising_far_from_zero(centre):
    x = np.float32(centre + np.random.default_rng(0).normal(size=(30, 7)))
    arguments = sa.tensor(x), sa.ones(7), sa.zeros(7)
    expected = loops.batch_norm(np.float64(x), 1, 0)
    for got, wanted in zip(nn.batch_norm(*arguments), expected, strict=True):
        assert_matches(got, np.float32(wanted))
    assert_matches(nn.layer_norm(*arguments), np.float32(loops.layer_norm(np.float64(x), 1, 0)))
    assert_matches(sa.tensor(x).var(0), np.float32(expected[2]))


def test_a_constant_normalises_to_zero():
    assert nn.layer_norm(sa.full(7, 100_000.1), sa.ones(7), sa.zeros(7)).tolist() == [0] * 7


def forward(f):
    return lambda x: sa.jvp(f, (x,), (sa.ones_like(x),))[1]


@pytest.mark.parametrize(("outer", "inner"), list(itertools.product((forward, sa.grad), repeat=2)))
def test_nested_derivatives_keep_their_variables_apart(outer, inner):
    assert outer(lambda x: x * inner(lambda y: x * y**2)(f64(2)))(f64(3)).item() == 24


def test_a_long_graph():
    def count_up(x):
        for _ in range(50_000):
            x = x + 1
        return x

    assert sa.grad(count_up)(f64(0)).item() == 1
