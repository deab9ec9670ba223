"""Scaled dot-product attention and its backward pass, each as one composite."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shapely_ad._ir.dtypes import is_float, share_dtype
from shapely_ad._ir.parameters import is_flag, is_number
from shapely_ad._ir.primitive import MultiPrimitive, Primitive, never_raises
from shapely_ad._ir.program import types_of
from shapely_ad._ir.values import Derivative, Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.composite import composite
from shapely_ad._ops.contraction import dot, summed_product, swapped
from shapely_ad._ops.reductions import kept, softmax
from shapely_ad._ops.structure import all_batched, broadcasts_to, reduce_sum, reshaped, summed_to
from shapely_ad._shapes.dtypes import Bool, Float


def _attention(q: Value, k: Value, v: Value, *extras: Value, causal: bool, scale: float) -> Value:
    return _by_group(_weights(q, k, extras, causal, scale)[0], v)


def _weights(
    q: Value, k: Value, extras: Sequence[Value], causal: bool, scale: float
) -> tuple[Value, Value | None]:
    """What each query gives each key, and where it may look if that is not everywhere."""
    scores = e.multiply(_by_group(q, swapped(k)), e.number(q, scale))
    (time, length), barred = scores.shape[-2:], e.number(q, -math.inf)
    scores = functools.reduce(e.add, filter(is_float, extras), scores)
    conditions = [e.not_equal(x, barred) if is_float(x) else x for x in extras]
    if causal and time > 1:  # A lone query is the last, and sees every key.
        conditions.append(np.tri(time, length, length - time, np.bool_))
    if not conditions:
        return softmax(scores, axes=(scores.ndim - 1,)), None
    allowed = functools.reduce(e.logical_and, conditions)
    weights = softmax(e.where(allowed, scores, barred), axes=(scores.ndim - 1,))
    if extras or length < time:  # A row that allows nothing is NaN after the softmax.
        weights = _only(allowed, weights)
    return weights, allowed


def _only(allowed: Value | None, x: Value) -> Value:
    return x if allowed is None else e.where(allowed, x, e.number(x, 0))


def _attention_grad(
    q: Value, k: Value, v: Value, ct: Value, *extras: Value, causal: bool, scale: float
) -> Sequence[Value]:
    weights, allowed = _weights(q, k, extras, causal, scale)
    last = (weights.ndim - 1,)
    gains = e.multiply_no_nan(weights, _only(allowed, _by_group(ct, swapped(v))))
    drift = e.multiply_no_nan(weights, kept(reduce_sum(gains, axes=last), gains, last))
    slopes = e.multiply_no_nan(_only(allowed, e.subtract(gains, drift)), e.number(q, scale))

    def for_keys(per_score: Value, per_query: Value, like: Value) -> Value:
        a, b = _stacked(per_score, like), _stacked(per_query, like)
        return summed_product(swapped(a), b, like.shape)

    dq = summed_to(_by_group(slopes, k), q.shape)
    return dq, for_keys(slopes, q, k), for_keys(weights, ct, v)


def _stacked(a: Value, shared: Value) -> Value:
    """Heads that share a matrix are stacked as rows, so that it is not copied."""
    if a.ndim == 2 or a.shape[-3] == shared.shape[-3]:
        return a
    (heads, time, width), groups = a.shape[-3:], shared.shape[-3]
    return reshaped(a, (*a.shape[:-3], groups, heads // groups * time, width))


def _by_group(a: Value, shared: Value) -> Value:
    out = dot(_stacked(a, shared), shared)
    return reshaped(out, (*out.shape[:-3], *a.shape[-3:-1], out.shape[-1]))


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


def _can_return(q: Value, k: Value, v: Value, ct: Value, *extras: Value, **_: object) -> bool:
    fit = _can_attend(q, k, v, *extras) and ct.dtype == q.dtype
    return fit and ct.shape == _attended_shape(q, k, v)


def _pullback(
    active: Sequence[bool], q: Value, k: Value, v: Value, *extras: Value, **how: Any
) -> Callable[[Value], Sequence[Derivative]] | None:
    if any(active[3:]):  # The gradient of a bias is as large as the scores anyway.
        return None
    return lambda ct: [*attention_grad(q, k, v, ct, *extras, **how), *[None] * len(extras)]


def _batch(batched: Sequence[bool], *operands: Value, **how: Any) -> Value:
    stacks = all_batched(batched, operands)
    rank = max(stacks[0].ndim, 4)
    padded = (reshaped(x, (x.shape[0], *(1,) * (rank - x.ndim), *x.shape[1:])) for x in stacks)
    out = attention(*padded, **how)
    return reshaped(out, (out.shape[0], *out.shape[rank - stacks[0].ndim + 1 :]))


_SETTINGS = {"causal": is_flag, "scale": is_number}
attention: Primitive = composite(
    _attention,
    parameters=_SETTINGS,
    pullback=_pullback,
    batch=_batch,
    accepts=_can_attend,
    shape=_attended_shape,
)
"""Over `(..., heads, time, width)`, where keys and values may have a divisor of the heads.

Further operands are a mask, which is true where a query may look, and floats to add to the scores.
"""

attention_grad = MultiPrimitive(
    "attention_grad",
    parameters=_SETTINGS,
    accepts=_can_return,
    check=never_raises,
    infer=lambda *operands, **_: types_of(operands[:3]),
    decompose=_attention_grad,
    batch=None,
    jvp=None,
    vjp=None,
)
"""The cotangents of the queries, keys and values. That of the result follows them as an operand."""
