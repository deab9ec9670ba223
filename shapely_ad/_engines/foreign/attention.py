"""The route of attention, to a lowering over four axes with at most one mask."""

from __future__ import annotations

import functools
import math

import numpy as np

from shapely_ad._engines.foreign.engine import Engine
from shapely_ad._ir.dtypes import is_float
from shapely_ad._ir.values import Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.attention import attention
from shapely_ad._ops.reductions import kept, reduce_max
from shapely_ad._ops.structure import broadcast_to, reshaped


def attend(
    engine: Engine, q: Value, k: Value, v: Value, *extras: Value, causal: bool, scale: float
) -> Value:
    """The lowering's mask is `Bool` or is added to the scores. It lets each query see some key."""
    params = {"causal": causal, "scale": scale}
    if any(0 in x.shape for x in (q, k, v)):
        return engine.expanded(attention, (q, k, v, *extras), params)[0]
    shape, time, length = attention.infer(q, k, v, **params)[0], q.shape[-2], k.shape[-2]
    operands = [_four_axes(x, shape[:-3]) for x in (q, k, v)]
    causal = causal and time > 1
    if not extras and (time == length or not causal):
        return reshaped(engine.lowered(attention, operands, params | {"causal": causal})[0], shape)

    barred, zero = e.number(q, -math.inf), e.number(q, 0)
    conditions = [e.not_equal(x, barred) if is_float(x) else x for x in extras]
    if causal:
        last_seen = engine.follow(np.arange(length - time, length)[:, None])
        conditions.append(e.less_equal(np.arange(length), last_seen))
    allowed = functools.reduce(e.logical_and, conditions)
    allowed = broadcast_to(allowed, np.broadcast_shapes(allowed.shape, (time, length)))
    axes = (allowed.ndim - 1,)
    sees_some = kept(reduce_max(allowed, axes=axes), allowed, axes)
    mask = e.logical_or(allowed, e.logical_not(sees_some))
    for bias in filter(is_float, extras):
        mask = e.where(allowed, bias, e.where(sees_some, barred, zero))
    is_shared = math.prod(mask.shape[:-3]) == 1
    operands.append(_four_axes(mask, mask.shape[:-3] if is_shared else shape[:-3]))
    (out,) = engine.lowered(attention, operands, params | {"causal": False})
    return e.where(sees_some, reshaped(out, shape), zero)


def _four_axes(x: Value, batch: Sizes) -> Value:
    own = (1, *x.shape)[-3:]
    return reshaped(broadcast_to(x, batch + own) if batch else x, (math.prod(batch), *own))
