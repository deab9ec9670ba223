"""The norms, each as one composite."""

from __future__ import annotations

import math
from collections.abc import Sequence

from shapely_ad._ir.dtypes import share_dtype
from shapely_ad._ir.parameters import is_count, is_number, is_positive
from shapely_ad._ir.primitive import MultiPrimitive, never_raises
from shapely_ad._ir.program import types_of
from shapely_ad._ir.values import Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.composite import composite
from shapely_ad._ops.reductions import kept, mean, moments
from shapely_ad._ops.structure import reduce_sum, reshaped, without
from shapely_ad._shapes.dtypes import Float


def _normalised(
    x: Value, scale: Value, shift: Value, eps: float, axes: Sizes
) -> tuple[Value, Value, Value]:
    centred, average, variance = moments(x, axes)
    deviation = e.sqrt(e.add(variance, e.number(variance, eps)))
    standard = e.divide(centred, kept(deviation, centred, axes))
    return e.add(e.multiply(standard, scale), shift), average, variance


def _layer_norm(x: Value, scale: Value, shift: Value, eps: float) -> Value:
    return _normalised(x, scale, shift, eps, (x.ndim - 1,))[0]


def _batch_norm(x: Value, scale: Value, shift: Value, eps: float) -> Sequence[Value]:
    return _normalised(x, scale, shift, eps, tuple(range(x.ndim - 1)))


def _can_normalise(x: Value, scale: Value, shift: Value, eps: float) -> bool:
    fit = x.ndim > 0 and scale.shape == shift.shape == x.shape[-1:]
    return fit and share_dtype(Float, x, scale, shift)


layer_norm = composite(_layer_norm, parameters={"eps": is_number}, accepts=_can_normalise)
batch_norm = MultiPrimitive(
    "batch_norm",
    parameters={"eps": is_number},
    accepts=_can_normalise,
    check=never_raises,
    infer=lambda x, scale, shift, eps: types_of((x, scale, scale)),
    decompose=_batch_norm,
    batch=None,
    jvp=None,
    vjp=None,
)
"""Gives the result, the mean and the biased variance."""


def _rms_norm(x: Value, scale: Value, eps: float) -> Value:
    axes = (x.ndim - 1,)
    size = e.sqrt(e.add(mean(e.multiply(x, x), axes), e.number(x, eps)))
    return e.multiply(e.divide(x, kept(size, x, axes)), scale)


rms_norm = composite(
    _rms_norm,
    parameters={"eps": is_number},
    accepts=lambda x, scale, eps: _can_normalise(x, scale, scale, eps),
)


def _group_norm(x: Value, scale: Value, shift: Value, groups: int, eps: float) -> Value:
    channels = groups, x.shape[-1] // groups
    grouped = reshaped(x, (x.shape[0], math.prod(x.shape[1:-1]), *channels))
    scale, shift = reshaped(scale, channels), reshaped(shift, channels)
    return reshaped(_normalised(grouped, scale, shift, eps, (1, 3))[0], x.shape)


def _can_group(x: Value, scale: Value, shift: Value, groups: int, eps: float) -> bool:
    return x.ndim > 1 and x.shape[-1] % groups == 0 and _can_normalise(x, scale, shift, eps)


group_norm = composite(
    _group_norm, parameters={"groups": is_positive, "eps": is_number}, accepts=_can_group
)


def _normalize(x: Value, axis: int, eps: float) -> Value:
    squares = kept(reduce_sum(e.multiply(x, x), axes=(axis,)), x, (axis,))
    return e.divide(x, e.maximum(e.sqrt(squares), e.number(x, eps)))


def _cosine_similarity(a: Value, b: Value, axis: int, eps: float) -> Value:
    return reduce_sum(e.multiply(_normalize(a, axis, eps), _normalize(b, axis, eps)), axes=(axis,))


def _can_compare(a: Value, b: Value, axis: int, eps: float) -> bool:
    return axis < a.ndim == b.ndim and a.shape[axis] == b.shape[axis] and a.dtype == b.dtype


_ALONG = {"axis": is_count, "eps": is_number}
normalize = composite(_normalize, parameters=_ALONG, accepts=lambda x, axis, eps: axis < x.ndim)
cosine_similarity = composite(
    _cosine_similarity,
    parameters=_ALONG,
    accepts=_can_compare,
    shape=lambda a, b, axis, eps: without(e.broadcast_shape((a, b)), (axis,)),
)
