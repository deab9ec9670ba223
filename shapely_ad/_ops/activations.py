"""Activation functions. At a kink, each has the derivative that PyTorch gives it."""

from __future__ import annotations

from shapely_ad._ir.primitive import Primitive
from shapely_ad._ir.values import Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.composite import composite
from shapely_ad._ops.functions import excess, expm1, times


def _softplus(x: Value) -> Value:
    return e.add(e.relu(x), excess(x))


def _silu(x: Value) -> Value:
    return e.multiply_no_nan(x, e.sigmoid(x))


# It needs a slope of its own, since the kinks of its parts cancel only in the value.
softplus = e.function("softplus", _softplus, lambda x, out: e.sigmoid(x), decompose=_softplus)
silu: Primitive = composite(_silu, accepts=lambda x: True, batch=lambda batched, x: silu(x))


def log_sigmoid(x: Value) -> Value:
    return e.negate(softplus(e.negate(x)))


def mish(x: Value) -> Value:
    return e.multiply_no_nan(x, e.tanh(softplus(x)))


def _unless_positive(x: Value, otherwise: Value) -> Value:
    return e.where(e.less(e.number(x, 0), x), x, otherwise)


def elu(x: Value, alpha: float) -> Value:
    return _unless_positive(x, times(expm1(x), alpha))


def leaky_relu(x: Value, slope: float) -> Value:
    return _unless_positive(x, e.multiply_no_nan(x, e.number(x, slope)))


def relu6(x: Value) -> Value:
    six = e.number(x, 6)
    return e.where(e.less_equal(six, x), six, e.relu(x))


def hardsigmoid(x: Value) -> Value:
    return e.divide(relu6(e.add(x, e.number(x, 3))), e.number(x, 6))


def hardswish(x: Value) -> Value:
    return e.multiply_no_nan(x, hardsigmoid(x))
