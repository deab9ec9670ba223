"""Special functions. SciPy has their values, and is loaded when one is first used."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from shapely_ad._interrupts import imported
from shapely_ad._ir.parameters import is_count, is_flag, is_pair
from shapely_ad._ir.primitive import Primitive, may_raise
from shapely_ad._ir.values import Array, Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.composite import composite
from shapely_ad._ops.functions import square, times
from shapely_ad._shapes.dtypes import F64


def from_scipy(name: str) -> Callable[..., Array]:
    def evaluate(*operands: Array | int) -> Array:
        special = getattr(imported("scipy.special"), name)
        return np.asarray(special(*operands), np.result_type(operands[-1]))

    return evaluate


def _normal_density(x: Value, out: Value) -> Value:
    bell = e.exp(e.multiply(e.number(x, -0.5), e.multiply(x, x)))
    return e.multiply(e.number(x, 1 / math.sqrt(2 * math.pi)), bell)


# The Bernoulli numbers B16, B14, ..., B2, with which the series is exact in float64 from here on.
_BERNOULLI = (-3617 / 510, 7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6)
_SERIES_START = 10


def _polygamma(x: Array, order: int) -> Array:
    if order == 0:
        return from_scipy("psi")(x)
    if order > 1 or not (x > 0).all():
        return from_scipy("polygamma")(order, x)
    # This is the slope of digamma, for which SciPy takes fifteen times as long as for digamma.
    wide = x.astype(np.float64)
    inverse = 1 / (wide + _SERIES_START)
    total = inverse + inverse**2 * (0.5 + inverse * np.polyval(_BERNOULLI, inverse**2))
    for shift in reversed(range(_SERIES_START)):
        total += np.square(1 / (wide + shift))
    return np.asarray(total, x.dtype)


normal_cdf = e.function("normal_cdf", from_scipy("ndtr"), _normal_density)
erf = e.function(
    "erf",
    from_scipy("erf"),
    lambda x, out: times(e.exp(e.negate(square(x))), 2 / math.sqrt(math.pi)),
)
lgamma = e.function("lgamma", from_scipy("gammaln"), lambda x, out: polygamma(x, order=0))
polygamma: Primitive = e.function(
    "polygamma",
    _polygamma,
    lambda x, out, order: polygamma(x, order=order + 1),
    parameters={"order": is_count},
)


def _gelu(x: Value, approximate: bool) -> Value:
    if not approximate:
        return e.multiply_no_nan(x, normal_cdf(x))
    # (1 + tanh(u)) / 2 is sigmoid(2 u).
    bend = e.add(e.number(x, 1), e.multiply(e.number(x, 0.044715), e.multiply(x, x)))
    slope = e.number(x, 2 * math.sqrt(2 / math.pi))
    return e.multiply_no_nan(x, e.sigmoid(e.multiply(slope, e.multiply(x, bend))))


gelu: Primitive = composite(
    _gelu,
    parameters={"approximate": is_flag},
    accepts=lambda x, approximate: True,
    batch=lambda batched, x, approximate: gelu(x, approximate=approximate),
)


# Exp-sinh quadrature over (0, inf), which copes with integrands that decay at several scales.
_STEP = 1 / 16
_GRID = np.arange(-3.75, 2.5, _STEP)
_NODES = np.exp(np.pi / 2 * np.sinh(_GRID))
_WEIGHTS = _NODES * np.pi / 2 * np.cosh(_GRID) * _STEP
# With a value for each node, this many draws stay in the CPU's cache.
_BLOCK = 128


def _quantile_slope(alpha: Value, x: Value) -> Value:
    """How the gamma quantile `x` moves with `alpha`, at a fixed probability.

    Differentiating `cdf(x, alpha) = const` and substituting `t = x exp(s)` gives

        x * integral of (log x + s - digamma(alpha)) exp(alpha s - x (exp(s) - 1)) ds

    from 0 to either infinity. The side away from the mode is free of cancellation.
    """
    plain, weighted = (gamma_moment(alpha, x, powers=(power, 0)) for power in (0, 1))
    score = e.subtract(e.log(x), polygamma(alpha, order=0))
    return e.multiply(x, e.add(e.multiply(score, plain), weighted))


def _gamma_moment(alpha: Array, x: Array, powers: tuple[int, int]) -> Array:
    alpha, x = np.broadcast_arrays(alpha, x)
    alphas, points, out = alpha.reshape(-1, 1), x.reshape(-1, 1), np.empty(x.size)
    for start in range(0, x.size, _BLOCK):
        a, point = alphas[start : start + _BLOCK], points[start : start + _BLOCK]
        direction = np.where(np.maximum(a, 1) < point, 1, -1)
        width = direction / (np.abs(a - point) + np.sqrt(np.minimum(point, a)))
        s = width * _NODES
        fall = 1 - np.exp(s)
        terms = np.exp(a * s + point * fall)
        for factor, power in zip((s, fall), powers, strict=True):
            if power:
                np.multiply(terms, factor**power, terms, where=terms != 0)
        out[start : start + _BLOCK] = width[:, 0] * np.einsum("ij,j->i", terms, _WEIGHTS)
    return out.reshape(x.shape)


def _next_moment(operand: int) -> Callable[..., Value]:
    def term(tangent: Value, out: Value, alpha: Value, x: Value, powers: Sizes) -> Value:
        raised = tuple(power + (at == operand) for at, power in enumerate(powers))
        return e.multiply_no_nan(tangent, gamma_moment(alpha, x, powers=raised))

    return term


gamma_moment: Primitive = e.elementwise(
    "gamma_moment",
    _gamma_moment,
    _next_moment(0),
    _next_moment(1),
    takes=(F64, F64),
    parameters={"powers": is_pair},
)
"""The integral of `s**p f**q exp(alpha s + x f)`, where `f = 1 - exp(s)` and `powers` is (p, q).

Each derivative raises one of the powers.
"""


def _gamma_quantile(alpha: Array, probability: Array) -> Value:
    for value in (alpha.min(initial=1), alpha.max(initial=1)):
        if not 0 < value < math.inf:
            raise ValueError(f"gamma: alpha must be positive and finite, but one is {value}")
    quantile = from_scipy("gammaincinv")(alpha, probability)
    return np.maximum(quantile, np.finfo(np.float64).tiny)


gamma_quantile = e.elementwise(
    "gamma_quantile",
    _gamma_quantile,
    lambda t, out, alpha, probability: e.multiply_no_nan(t, _quantile_slope(alpha, out)),
    None,
    takes=(F64, F64),
    check=may_raise,
)
"""In float64. The probability comes from a key, and has no tangent."""
