"""Special functions. SciPy has their values, and is loaded when one is first used."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable

import numpy as np

from shapely_ad._core.primitive import Array, Primitive, Value
from shapely_ad._primitives import elementwise as e
from shapely_ad._primitives.structure import reduce_sum, reshape


def _from_scipy(name: str) -> Callable[..., Array]:
    def evaluate(*operands: Array | int) -> Array:
        special = getattr(importlib.import_module("scipy.special"), name)
        return np.asarray(special(*operands), np.result_type(operands[-1]))

    return evaluate


def _normal_density(x: Value, out: Value) -> Value:
    bell = e.exp(e.multiply(e.number(x, -0.5), e.multiply(x, x)))
    return e.multiply(e.number(x, 1 / math.sqrt(2 * math.pi)), bell)


normal_cdf = e.function("normal_cdf", _from_scipy("ndtr"), _normal_density)
lgamma = e.function("lgamma", _from_scipy("gammaln"), lambda x, out: polygamma(x, order=0))
polygamma: Primitive = e.function(
    "polygamma",
    lambda x, order: _from_scipy("polygamma")(order, x) if order else _from_scipy("psi")(x),
    lambda x, out, order: polygamma(x, order=order + 1),
)


def gelu(x: Value, approximate: bool) -> Value:
    if not approximate:
        return e.scale(x, normal_cdf(x))
    # (1 + tanh(u)) / 2 is sigmoid(2 u).
    bend = e.add(e.number(x, 1), e.multiply(e.number(x, 0.044715), e.multiply(x, x)))
    slope = e.number(x, 2 * math.sqrt(2 / math.pi))
    return e.scale(x, e.sigmoid(e.multiply(slope, e.multiply(x, bend))))


# Exp-sinh quadrature over (0, inf), which copes with integrands that decay at several scales.
_STEP = 1 / 16
_GRID = np.arange(-3.75, 2.5, _STEP)
_NODES = np.exp(np.pi / 2 * np.sinh(_GRID))
_WEIGHTS = _NODES * np.pi / 2 * np.cosh(_GRID) * _STEP


def _quantile_slope(alpha: Value, x: Value) -> Value:
    """How the gamma quantile `x` moves with `alpha`, at a fixed probability.

    Differentiating `cdf(x, alpha) = const` and substituting `t = x exp(s)` gives

        x * integral of (log x + s - digamma(alpha)) exp(alpha s - x (exp(s) - 1)) ds

    from 0 to either infinity. The side away from the mode is free of cancellation. The sum is
    made of primitives, so it has derivatives of its own.
    """
    one = e.number(x, 1)
    a, point = (reshape(value, shape=(*value.shape, 1)) for value in (alpha, x))
    upward = e.less(e.maximum(a, one), point)
    decay = e.absolute(e.subtract(a, point))
    direction = e.where(upward, one, -one)
    width = e.stop_gradient(e.divide(direction, e.add(decay, e.sqrt(e.minimum(point, a)))))
    s = e.multiply(width, _NODES)
    exponent = e.subtract(e.multiply(a, s), e.multiply(point, e.subtract(e.exp(s), one)))
    score = e.add(e.subtract(e.log(point), polygamma(a, order=0)), s)
    cells = e.multiply(e.multiply(width, _WEIGHTS), e.scale(score, e.exp(exponent)))
    return e.multiply(x, reduce_sum(cells, axes=(x.ndim,)))


def _gamma_quantile(alpha: Array, probability: Array) -> Value:
    for value in (alpha.min(initial=1), alpha.max(initial=1)):
        if not 0 < value < math.inf:
            raise ValueError(f"gamma: alpha must be positive and finite, but one is {value}")
    quantile = _from_scipy("gammaincinv")(alpha, probability)
    return np.maximum(quantile, np.finfo(np.float64).tiny)


gamma_quantile = e.elementwise(
    "gamma_quantile",
    _gamma_quantile,
    lambda t, out, alpha, probability: e.scale(t, _quantile_slope(alpha, out)),
    None,
)
"""In float64. The probability comes from a key, and has no tangent."""
