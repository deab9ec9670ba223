"""Further elementwise functions. Most fuse by way of those in `elementwise`."""

from __future__ import annotations

import math

import numpy as np

from shapely_ad._ir.primitive import Primitive
from shapely_ad._ir.values import Value
from shapely_ad._ops import elementwise as e
from shapely_ad._shapes.dtypes import Float


def times(x: Value, factor: float) -> Value:
    return e.multiply(x, e.number(x, factor))


def square(x: Value) -> Value:
    return e.multiply(x, x)


def _one_minus_square(x: Value) -> Value:
    """In factors, which stay accurate near 1."""
    one = e.number(x, 1)
    return e.multiply(e.subtract(one, x), e.add(one, x))


def _expm1(x: Value) -> Value:
    return e.multiply(e.tanh(times(x, 0.5)), e.add(e.exp(x), e.number(x, 1)))


def _cosh(x: Value) -> Value:
    root = e.exp(times(e.absolute(x), 0.5))  # `exp(x)` would overflow before the result does.
    return e.add(e.multiply(root, times(root, 0.5)), e.divide(e.number(x, 0.5), square(root)))


def _logarithm(name: str, evaluate: np.ufunc, base: int) -> Primitive:
    """A quotient of logarithms would not be exact at the powers of the base."""
    return e.function(name, evaluate, lambda x, out: times(e.log_slope(x), 1 / math.log(base)))


floor = e.elementwise("floor", np.floor, takes=(Float,))
ceil = e.elementwise("ceil", np.ceil, takes=(Float,))
trunc = e.elementwise("trunc", np.trunc, takes=(Float,))
round_to_even = e.elementwise("round", np.rint, takes=(Float,))

rsqrt = e.function(
    "rsqrt",
    lambda x: 1 / np.sqrt(x),
    lambda x, out: e.multiply(times(out, -0.5), square(out)),
    decompose=lambda x: e.reciprocal(e.sqrt(x)),
)
expm1 = e.function("expm1", np.expm1, lambda x, out: e.exp(x), decompose=_expm1)
log2 = _logarithm("log2", np.log2, 2)
log10 = _logarithm("log10", np.log10, 10)

asin = e.function("asin", np.arcsin, lambda x, out: rsqrt(_one_minus_square(x)))
acos = e.function("acos", np.arccos, lambda x, out: e.negate(rsqrt(_one_minus_square(x))))
sinh: Primitive = e.function(
    "sinh", np.sinh, lambda x, out: cosh(x), decompose=lambda x: e.multiply(e.tanh(x), _cosh(x))
)
cosh: Primitive = e.function("cosh", np.cosh, lambda x, out: sinh(x), decompose=_cosh)
asinh = e.function("asinh", np.arcsinh, lambda x, out: e.reciprocal(cosh(out)))
acosh = e.function("acosh", np.arccosh, lambda x, out: e.reciprocal(sinh(out)))
atanh = e.function(
    "atanh",
    np.arctanh,
    lambda x, out: e.reciprocal(_one_minus_square(x)),
    decompose=lambda x: times(e.subtract(e.log1p(x), e.log1p(e.negate(x))), 0.5),
)


def _over_squared_radius(side: Value, y: Value, x: Value) -> Value:
    """Zero at the origin."""
    return e.multiply_no_nan(side, e.reciprocal(e.add(square(y), square(x))))


atan2 = e.elementwise(
    "atan2",
    np.arctan2,
    lambda t, out, y, x: e.multiply_no_nan(t, _over_squared_radius(x, y, x)),
    lambda t, out, y, x: e.multiply_no_nan(t, _over_squared_radius(e.negate(y), y, x)),
    takes=(Float, Float),
)


def _gap(a: Value, b: Value) -> Value:
    """`a - b`, but zero between equal infinities."""
    same_infinity = e.logical_and(e.equal(a, b), e.logical_not(e.is_finite(a)))
    return e.where(same_infinity, e.number(a, 0), e.subtract(a, b))


def excess(gap: Value) -> Value:
    """By how much `logaddexp` exceeds the greater of two values that are `gap` apart."""
    return e.log1p(e.exp(e.negate(e.absolute(gap))))


logaddexp = e.elementwise(
    "logaddexp",
    np.logaddexp,
    lambda t, out, a, b: e.multiply_no_nan(t, e.sigmoid(_gap(a, b))),
    lambda t, out, a, b: e.multiply_no_nan(t, e.sigmoid(_gap(b, a))),
    takes=(Float, Float),
    decompose=lambda a, b: e.add(e.maximum(a, b), excess(_gap(a, b))),
)
