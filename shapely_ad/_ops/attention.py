"""Scaled dot-product attention, as one composite."""

from __future__ import annotations

import functools
import math

import numpy as np

from shapely_ad._ir.dtypes import is_float, share_dtype
from shapely_ad._ir.parameters import is_flag, is_number
from shapely_ad._ir.values import Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.composite import composite
from shapely_ad._ops.contraction import dot, swapped
from shapely_ad._ops.reductions import softmax
from shapely_ad._ops.structure import broadcasts_to, reshaped
from shapely_ad._shapes.dtypes import Bool, Float


def _attention(q: Value, k: Value, v: Value, *extras: Value, causal: bool, scale: float) -> Value:
    scores = e.multiply(_by_group(q, swapped(k)), e.number(q, scale))
    (time, length), barred = scores.shape[-2:], e.number(q, -math.inf)
    scores = functools.reduce(e.add, filter(is_float, extras), scores)
    conditions = [e.not_equal(x, barred) if is_float(x) else x for x in extras]
    if causal and time > 1:  # A lone query is the last, and sees every key.
        conditions.append(np.tri(time, length, length - time, np.bool_))
    if not conditions:
        return _by_group(softmax(scores, axes=(scores.ndim - 1,)), v)
    allowed = functools.reduce(e.logical_and, conditions)
    weights = softmax(e.where(allowed, scores, barred), axes=(scores.ndim - 1,))
    if extras or length < time:  # A row that allows nothing is NaN after the softmax.
        weights = e.where(allowed, weights, e.number(q, 0))
    return _by_group(weights, v)


def _by_group(a: Value, shared: Value) -> Value:
    """`a @ shared`. Heads that share a matrix are stacked as rows, so that it is not copied."""
    if a.ndim == 2 or a.shape[-3] == shared.shape[-3]:
        return dot(a, shared)
    (heads, time, width), groups = a.shape[-3:], shared.shape[-3]
    out = dot(reshaped(a, (*a.shape[:-3], groups, heads // groups * time, width)), shared)
    return reshaped(out, (*out.shape[:-3], heads, time, out.shape[-1]))


def _attended_shape(q: Value, k: Value, v: Value, *extras: Value, **_: object) -> Sizes:
    return (*np.broadcast_shapes(q.shape[:-3], k.shape[:-3]), *q.shape[-3:-1], v.shape[-1])


def _can_attend(q: Value, k: Value, v: Value, *extras: Value, **_: object) -> bool:
    if not 2 <= q.ndim == k.ndim or q.shape[-1] != k.shape[-1] or k.shape[:-1] != v.shape[:-1]:
        return False
    heads, groups = (math.prod(x.shape[-3:-2]) for x in (q, k))
    scores = (*_attended_shape(q, k, v)[:-1], k.shape[-2])
    return (
        (heads == groups or (groups > 0 and heads % groups == 0))
        and share_dtype(Float, q, k, v)
        and len({x.dtype for x in extras}) == len(extras)
        and all(x.dtype == q.dtype or share_dtype(Bool, x) for x in extras)
        and all(broadcasts_to(x, scores) for x in extras)
    )


attention = composite(
    _attention,
    parameters={"causal": is_flag, "scale": is_number},
    accepts=_can_attend,
    shape=_attended_shape,
)
"""Over `(..., heads, time, width)`, where keys and values may have a divisor of the heads.

Further operands are a mask, which is true where a query may look, and floats to add to the scores.
"""
