"""Distributions, the promised streams, and the derivatives of `gamma`."""

import math

import numpy as np
import pytest
from scipy import special, stats

import shapely_ad as sa
from shapely_ad import random

from .references import streams
from .support import f64, gradient_of_sum

KEY = random.key(7)
DRAWS = 20_000
UNLIKELY = 1e-3


def test_streams_never_change():
    assert random.split(KEY)[1].tolist() == [1580810879357656745, 9113309944511401544]
    assert random.randint(KEY, 5, 0, 100).tolist() == [76, 55, 20, 22, 30]
    assert random.permutation(KEY, 5).tolist() == [0, 4, 1, 3, 2]
    assert random.categorical(KEY, sa.zeros((5, 9))).tolist() == [0, 4, 0, 0, 4]
    assert random.uniform(KEY, 2).tolist() == pytest.approx([0.87207347, 0.29536539])
    assert random.normal(KEY, 2).tolist() == pytest.approx([-0.50677234, 0.99206191])
    assert random.gamma(KEY, sa.full(2, 2.0)).tolist() == pytest.approx([3.5774386, 1.0847017])


@pytest.mark.parametrize("draw", ["uniform", "normal"])
def test_a_long_draw_follows_the_stream(draw):
    expected = getattr(streams, draw)(KEY.numpy(), (300_001,))
    np.testing.assert_allclose(getattr(random, draw)(KEY, 300_001, sa.F64), expected, atol=1e-9)


SAMPLERS = {
    "split": random.split,
    "uniform": random.uniform,
    "normal": lambda key, n: random.normal(key, n, sa.F64),
    "randint": lambda key, n: random.randint(key, n, -5, 1000),
    "permutation": random.permutation,
    "categorical": lambda key, n: random.categorical(key, sa.zeros((n, 3))),
    "gamma": lambda key, n: random.gamma(key, sa.ones(n)),
}


@pytest.mark.parametrize(
    ("name", "keys", "size"),
    [
        *((name, 9, size) for name in SAMPLERS for size in (0, 1, 7)),
        *(("normal", keys, size) for keys, size in ((3, 5), (41, 1001), (9, 5000), (2, 33_000))),
    ],
)
def test_mapped_keys_give_what_each_gives_alone(name, keys, size):
    keys = random.split(KEY, keys)
    mapped = sa.vmap(lambda key: SAMPLERS[name](key, size))(keys)
    np.testing.assert_array_equal(mapped, [SAMPLERS[name](key, size).numpy() for key in keys])


@pytest.mark.parametrize("name", SAMPLERS)
def test_many_keys_do_not_take_a_generator_each(name, monkeypatch):
    keys = random.split(KEY, 500)
    monkeypatch.delattr(np.random, "Philox")
    assert len(sa.vmap(lambda key: SAMPLERS[name](key, 3))(keys)) == 500


@pytest.mark.parametrize("dtype", [sa.F32, sa.F64])
def test_continuous_distributions(dtype):
    assert stats.kstest(random.uniform(KEY, DRAWS, dtype).numpy(), "uniform").pvalue > UNLIKELY
    assert stats.kstest(random.normal(KEY, DRAWS, dtype).numpy(), "norm").pvalue > UNLIKELY
    for alpha in (0.2, 30.0):
        draws = random.gamma(KEY, sa.full(DRAWS, alpha, dtype)).numpy()
        assert stats.kstest(draws, stats.gamma(alpha).cdf).pvalue > UNLIKELY


def test_randint_is_even():
    values, counts = np.unique(random.randint(KEY, DRAWS, -3, 4), return_counts=True)
    assert values.tolist() == list(range(-3, 4))
    assert stats.chisquare(counts).pvalue > UNLIKELY


def test_permutations_are_even():
    orders = [random.permutation(key, 3).tolist() for key in random.split(KEY, 1200)]
    _, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > UNLIKELY


def test_categorical_follows_the_softmax():
    shares = np.array([0.1, 0.0, 0.6, 0.3])
    logits = (sa.tensor(shares).log() + 1000).broadcast_to((DRAWS, 4))
    counts = np.bincount(random.categorical(KEY, logits))
    assert counts[1] == 0
    assert stats.chisquare(counts[shares > 0], shares[shares > 0] * DRAWS).pvalue > UNLIKELY


def test_related_keys_are_uncorrelated():
    children = random.split(KEY, 3)
    keys = [KEY, random.key(8), random.key(-7), *children, *random.split(children[0])]
    correlations = np.corrcoef([random.normal(key, DRAWS).numpy() for key in keys])
    assert np.abs(correlations - np.eye(len(keys))).max() < 4 / math.sqrt(DRAWS)


def test_uniform_reaches_neither_end():
    extremes = np.int64([0, -1])
    for dtype in ("float32", "float64"):
        low, high = sa._ops.sampling.unit_interval(extremes, dtype=dtype)
        assert 0 < low < high < 1


def test_a_small_alpha_still_gives_positive_draws_and_finite_gradients():
    alpha = sa.full(200, 1e-3)
    assert (random.gamma(KEY, alpha) > 0).all()
    assert np.isfinite(gradient_of_sum(lambda a: random.gamma(KEY, a).log(), alpha)).all()


@pytest.mark.parametrize("alpha", [0.05, 0.5, 1.0, 2.0, 40.0, 5000.0])
def test_gamma_moves_with_alpha_as_its_quantile_does(alpha):
    def slope(alphas):
        return gradient_of_sum(lambda a: random.gamma(KEY, a), alphas)

    probabilities, step = random.uniform(KEY, 200, sa.F64).numpy(), 1e-4 * alpha
    below, at, above = (special.gammaincinv(alpha + h, probabilities) for h in (-step, 0, step))
    alphas = f64([alpha] * 200)
    np.testing.assert_allclose(slope(alphas), (above - below) / (2 * step), rtol=1e-4)
    curvature = (above - 2 * at + below) / step**2
    np.testing.assert_allclose(
        gradient_of_sum(slope, alphas), curvature, rtol=1e-3, atol=1e-6 / alpha
    )
