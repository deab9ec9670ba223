"""Primitives that work across an axis, and the stable formulas that are built from them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shapely_ad._ir.dtypes import NUMBERS, share_dtype
from shapely_ad._ir.parameters import is_count, is_flag, is_sizes
from shapely_ad._ir.primitive import Primitive, never_raises
from shapely_ad._ir.values import Array, Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.composite import composite
from shapely_ad._ops.structure import (
    accumulator,
    are_axes,
    constant,
    flipped,
    linear,
    reduce_sum,
    reshaped,
    shifted,
    with_ones,
    without,
)

_I64 = np.dtype(np.int64)


def kept(reduced: Value, x: Value, axes: Sizes) -> Value:
    """A reduction of `x`, with its axes put back so that it broadcasts against `x`."""
    return reshaped(reduced, with_ones(x.shape, axes))


def _extreme_jvp(tangents: Sequence[Value], out: Value, x: Value, axes: Sizes) -> Value:
    """Elements that tie share the derivative equally."""
    winners = e.indicator(e.attains(x, kept(out, x, axes)), x)
    shares = e.divide(winners, kept(reduce_sum(winners, axes=axes), x, axes))
    return reduce_sum(e.multiply_no_nan(tangents[0], shares), axes=axes)


def _has_extreme(x: Value, axes: Sizes) -> bool:
    return are_axes(x, axes) and all(x.shape[axis] for axis in axes)


def _extreme(name: str, operation: np.ufunc) -> Primitive:
    primitive: Primitive = Primitive(
        name,
        lambda x, axes: operation.reduce(x, axes),
        parameters={"axes": is_sizes},
        accepts=_has_extreme,
        check=never_raises,
        infer=lambda x, axes: (without(x.shape, axes), x.dtype),
        jvp=_extreme_jvp,
        batch=lambda batched, x, axes: primitive(x, axes=shifted(axes)),
    )
    return primitive


reduce_max = _extreme("max", np.maximum)
reduce_min = _extreme("min", np.minimum)


def _position(name: str, find: Callable[[Array, int], Array]) -> Primitive:
    primitive: Primitive = Primitive(
        name,
        lambda x, axis: find(x, axis).astype(_I64, copy=False),
        parameters={"axis": is_count},
        accepts=lambda x, axis: _has_extreme(x, (axis,)),
        check=never_raises,
        jvp=None,
        infer=lambda x, axis: (without(x.shape, (axis,)), _I64),
        batch=lambda batched, x, axis: primitive(x, axis=axis + 1),
    )
    return primitive


argmax = _position("argmax", lambda x, axis: x.argmax(axis))
argmin = _position("argmin", lambda x, axis: x.argmin(axis))


def _argsort(x: Array, axis: int, descending: bool) -> Array:
    if not descending:
        return np.argsort(x, axis, kind="stable").astype(_I64, copy=False)
    # Sorting the reversed axis keeps ties in order, where negating would overflow or misplace NaN.
    return np.asarray(x.shape[axis] - 1 - np.flip(_argsort(np.flip(x, axis), axis, False), axis))


argsort: Primitive = Primitive(
    "argsort",
    _argsort,
    parameters={"axis": is_count, "descending": is_flag},
    accepts=lambda x, axis, descending: axis < x.ndim,
    check=never_raises,
    jvp=None,
    infer=lambda x, axis, descending: (x.shape, _I64),
    batch=lambda batched, x, axis, descending: argsort(x, axis=axis + 1, descending=descending),
)


def _cumsum(x: Array, axis: int) -> Array:
    return np.cumsum(x, axis, accumulator(x, x.shape[axis])).astype(x.dtype, copy=False)


cumsum: Primitive = linear(
    "cumsum",
    _cumsum,
    parameters={"axis": is_count},
    accepts=lambda x, axis: share_dtype(NUMBERS, x) and axis < x.ndim,
    shape=lambda x, axis: x.shape,
    transpose=lambda ct, x, axis: flipped(cumsum(flipped(ct, axis), axis=axis), axis),
    batch=lambda x, axis: cumsum(x, axis=axis + 1),
)


def count(x: Value, axes: Sizes) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def mean(x: Value, axes: Sizes) -> Value:
    return e.divide(reduce_sum(x, axes=axes), e.number(x, count(x, axes)))


def moments(x: Value, axes: Sizes) -> tuple[Value, Value, Value]:
    """`x` centred, its mean and its biased variance. Centring first is stable far from zero."""
    average = mean(x, axes)
    centred = e.subtract(x, kept(average, x, axes))
    # The mean was rounded, by as much as the spread may be. What that leaves has no derivative.
    centred = e.subtract(centred, kept(mean(e.stop_gradient(centred), axes), x, axes))
    return centred, average, mean(e.multiply(centred, centred), axes)


def variance(x: Value, axes: Sizes, correction: float) -> Value:
    biased, terms = moments(x, axes)[2], count(x, axes)
    if not correction:
        return biased
    return e.multiply(
        biased, e.number(x, terms / (terms - correction) if terms > correction else math.inf)
    )


def length(squares: Value) -> Value:
    """The root of a sum of squares. As with `abs`, its derivative at 0 is 0."""
    return e.sqrt(e.relu(squares))  # Every engine's `relu` stops the infinite slope there.


def norm(x: Value, axes: Sizes) -> Value:
    return length(reduce_sum(e.multiply(x, x), axes=axes))


def _peak(x: Value, axes: Sizes, may_be_void: bool = False) -> Value:
    """What to subtract so that `exp` cannot overflow. It cancels, so it needs no derivative.

    Where all are -inf it makes them NaN, and their gradients with them, unless they `may_be_void`.
    """
    if not count(x, axes):
        return constant(with_ones(x.shape, axes), x.dtype)
    peak = kept(reduce_max(e.stop_gradient(x), axes=axes), x, axes)
    is_usable = e.is_finite(peak) if may_be_void else e.less(peak, e.number(x, math.inf))
    return e.multiply_no_nan(peak, e.indicator(is_usable, x))


def _logsumexp(x: Value, axes: Sizes) -> Value:
    peak = _peak(x, axes, may_be_void=True)
    total = reduce_sum(e.exp(e.subtract(x, peak)), axes=axes)
    return e.add(e.log(total), reshaped(peak, total.shape))


def _softmax(x: Value, axes: Sizes) -> Value:
    weights = e.exp(e.subtract(x, _peak(x, axes)))
    return e.divide(weights, kept(reduce_sum(weights, axes=axes), x, axes))


def _log_softmax(x: Value, axes: Sizes) -> Value:
    lowered = e.subtract(x, _peak(x, axes))
    return e.subtract(lowered, kept(e.log(reduce_sum(e.exp(lowered), axes=axes)), x, axes))


def _along_axes(decompose: Callable[[Value, Sizes], Value], **facts: Any) -> Primitive:
    primitive: Primitive = composite(
        decompose,
        parameters={"axes": is_sizes},
        accepts=are_axes,
        batch=lambda batched, x, axes: primitive(x, axes=shifted(axes)),
        **facts,
    )
    return primitive


logsumexp = _along_axes(_logsumexp, shape=lambda x, axes: without(x.shape, axes))
softmax = _along_axes(_softmax)
log_softmax = _along_axes(_log_softmax)
