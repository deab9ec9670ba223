"""Activations, statistics, ranges and draws, at their edges and with bad input."""

import math

import numpy as np
import pytest

import shapely_ad as sa

from .support import f64, gradient_of_sum

INF, NAN, KEY = math.inf, math.nan, sa.random.key(0)


@pytest.mark.parametrize(
    ("name", "values", "slopes"),
    [
        ("softplus", [0, 0, 1e4, INF], [0, 0, 1, 1]),
        ("log_sigmoid", [-INF, -1e4, 0, 0], [1, 1, 0, 0]),
        ("elu", [-1, -1, 1e4, INF], [0, 0, 1, 1]),
        *((name, [0, 0, 1e4, INF], [0, 0, 1, 1]) for name in ("silu", "mish", "hardswish")),
    ],
)
def test_activations_of_huge_values(name, values, slopes):
    f, x = getattr(sa.Tensor, name), sa.tensor([-INF, -1e4, 1e4, INF])
    assert (f(x).tolist(), gradient_of_sum(f, x).tolist()) == (values, slopes)


def test_smooth_functions_keep_their_curvature_where_their_formulas_have_a_kink():
    assert sa.grad(sa.grad(sa.Tensor.softplus))(f64(0.0)).item() == 0.25
    assert sa.grad(sa.grad(lambda x: sa.logaddexp(x, 3.0)))(f64(3.0)).item() == 0.25


def test_logaddexp_of_two_impossible_events_sends_back_no_nan():
    value, slope = sa.value_and_grad(lambda x: sa.logaddexp(x[0], x[1]))(f64([-INF, -INF]))
    assert (value.item(), slope.tolist()) == (-INF, [0.5, 0.5])


def test_values_are_classified():
    x = sa.tensor([1.0, NAN, INF, -INF])
    found = sa.stack([x.isfinite(), x.isnan(), x.isinf()]).astype(sa.I64)
    assert found.tolist() == [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1]]


def test_a_product_of_zeros_has_exact_derivatives():
    x = f64([0.0, 3.0, 0.0])
    assert sa.hessian(sa.Tensor.prod)(x).tolist() == [[0, 0, 3], [0, 0, 0], [3, 0, 0]]
    assert sa.jacfwd(sa.hessian(sa.Tensor.prod))(x)[0, 1, 2].item() == 1


def test_factors_after_a_zero_may_overflow_without_harm():
    x = sa.tensor([2.0, 0.0, 1e30, 1e30, 1e30])
    assert gradient_of_sum(lambda x: x.cumprod(0), x).tolist() == [1, INF, 0, 0, 0]


def test_a_correction_that_leaves_no_terms_gives_no_finite_variance():
    assert f64([1.0, 2.0]).var(correction=2).item() == INF
    assert math.isnan(f64([1.0]).std(correction=1).item())


@pytest.mark.parametrize(
    "span", [(2, 7), (0, 7, 3), (7, 0, -2), (-3, -3), (2**62, 2**62 + 3), (0, 1, 0.25), (0.5, 3)]
)
def test_arange_counts_as_numpy_does(span):
    x, whole = sa.arange(*span), all(isinstance(end, int) for end in span)
    assert x.tolist() == list(range(*span) if whole else np.arange(*span))
    assert (x.dtype, x.shape) == (sa.I64 if whole else sa.F32, x.numpy().shape)


def test_arange_takes_each_argument_by_name():
    assert sa.arange(n=2).tolist() == sa.arange(stop=2).tolist() == [0, 1]
    assert sa.arange(start=1, stop=4, step=2, dtype=sa.F64).tolist() == [1.0, 3.0]


@pytest.mark.parametrize("bounds", [(-1e-3, 1e-3), (0, INF), (-INF, -50), (-INF, INF)])
def test_truncated_draws_are_finite_distinct_and_within_bounds(bounds):
    x = sa.random.truncated_normal(KEY, (500,), *bounds, sa.F64).numpy()
    assert bounds[0] < x.min() < x.max() < bounds[1] and len(set(x)) == 500


def test_certain_events():
    draws = sa.random.bernoulli(KEY, sa.tensor([0.0, 1.0]), (500, 2))
    assert draws.sum(0).tolist() == [0, 500]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: sa.arange(), TypeError, "either n, or start and stop"),
        (lambda: sa.arange(5, step=2), TypeError, "needs both ends"),
        (lambda: sa.arange(0, 5, 0), ValueError, "step cannot be 0"),
        (lambda: sa.arange(5, 0), sa.ShapeError, "ends before it starts"),
        (lambda: sa.arange(1.0, 0.0, 0.5), ValueError, "do not lead from 1.0 to 0.0"),
        (lambda: sa.arange(0, 1e30), ValueError, "too many to hold"),
        (lambda: sa.arange(0, INF), ValueError, "must be finite"),
        (lambda: sa.arange(0, 2.5, dtype=sa.I64), sa.DTypeError, "range of floats"),
        (lambda: sa.arange(2**63 - 1, 2**63 + 1), OverflowError, "does not fit I64"),
        (lambda: sa.arange(2**31, 2**31 + 1, dtype=sa.I32), OverflowError, "does not fit I32"),
        (lambda: sa.linspace(0, NAN, 3), ValueError, "must be finite"),
        (lambda: sa.linspace(0, sa.ones(()), 3), TypeError, "Python number"),
        (lambda: sa.one_hot(sa.tensor([3]), 3), IndexError, "one_hot.*index 3 is out of range"),
        (lambda: sa.jit(lambda i: sa.one_hot(i, 3))(sa.tensor([-1])), IndexError, "-1"),
        (lambda: sa.ones(2).leaky_relu("0.1"), TypeError, "slope must be a Python number"),
        (lambda: sa.ones(2).std(correction=NAN), ValueError, "correction must be finite"),
        (lambda: sa.ones(0).argmin(), ValueError, "empty axis"),
        (lambda: sa.random.bernoulli(KEY, 1.5), ValueError, "between 0 and 1, not 1.5"),
        (lambda: sa.jit(sa.random.bernoulli)(KEY, sa.tensor([NAN])), ValueError, "not nan"),
        (lambda: sa.random.bernoulli(KEY, (2,), 0.5), TypeError, "p comes before the shape"),
        (lambda: sa.random.truncated_normal(KEY, 2, 1, 1), ValueError, "not below high"),
    ],
)
def test_bad_input_names_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()
