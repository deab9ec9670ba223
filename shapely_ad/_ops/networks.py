"""The norms, attention and losses, each as one composite."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from shapely_ad._ir.dtypes import is_integer, share_dtype
from shapely_ad._ir.parameters import is_flag, is_number
from shapely_ad._ir.primitive import MultiPrimitive, may_raise, never_raises
from shapely_ad._ir.program import types_of
from shapely_ad._ir.values import Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.composite import composite
from shapely_ad._ops.contraction import dot, swapped
from shapely_ad._ops.indexing import gather
from shapely_ad._ops.reductions import kept, log_softmax, mean, moments, softmax
from shapely_ad._ops.structure import broadcasts_to, reshaped
from shapely_ad._shapes.dtypes import Bool, Float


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


def _attention(q: Value, k: Value, v: Value, *mask: Value, causal: bool, scale: float) -> Value:
    scores = e.multiply(dot(q, swapped(k)), e.number(q, scale))
    time, length = scores.shape[-2:]
    conditions = [*mask, np.tri(time, length, length - time, np.bool_)] if causal else mask
    if not conditions:
        return dot(softmax(scores, axes=(scores.ndim - 1,)), v)
    allowed = functools.reduce(e.logical_and, conditions)
    weights = softmax(e.where(allowed, scores, e.number(q, -math.inf)), axes=(scores.ndim - 1,))
    if mask or length < time:  # A row that allows nothing is NaN after the softmax.
        weights = e.where(allowed, weights, e.number(q, 0))
    return dot(weights, v)


def _attended_shape(q: Value, k: Value, v: Value, *mask: Value, **_: object) -> Sizes:
    return (*np.broadcast_shapes(q.shape[:-2], k.shape[:-2]), q.shape[-2], v.shape[-1])


def _can_attend(q: Value, k: Value, v: Value, *mask: Value, **_: object) -> bool:
    if min(q.ndim, k.ndim) < 2 or q.shape[-1] != k.shape[-1] or k.shape[:-1] != v.shape[:-1]:
        return False
    scores = (*_attended_shape(q, k, v)[:-1], k.shape[-2])
    fits = len(mask) < 2 and all(share_dtype(Bool, x) and broadcasts_to(x, scores) for x in mask)
    return fits and share_dtype(Float, q, k, v)


attention = composite(
    _attention,
    parameters={"causal": is_flag, "scale": is_number},
    accepts=_can_attend,
    shape=_attended_shape,
)
"""Over `(..., time, width)`. A fourth operand is a mask, which is true where a query may look."""


def _cross_entropy(logits: Value, labels: Value) -> Value:
    one_each, classes = reshaped(labels, (*labels.shape, 1)), labels.ndim
    picked = gather(log_softmax(logits, axes=(classes,)), one_each, axis=classes)
    return e.negate(mean(picked, tuple(range(picked.ndim))))


def _are_labels(logits: Value, labels: Value) -> bool:
    return is_integer(labels) and logits.ndim > 0 and labels.shape == logits.shape[:-1]


def _mse_loss(a: Value, b: Value) -> Value:
    error = e.subtract(a, b)
    return mean(e.multiply(error, error), tuple(range(a.ndim)))


cross_entropy = composite(_cross_entropy, accepts=_are_labels, check=may_raise, shape=lambda *_: ())
mse_loss = composite(
    _mse_loss, accepts=lambda a, b: types_of([a]) == types_of([b]), shape=lambda *_: ()
)
