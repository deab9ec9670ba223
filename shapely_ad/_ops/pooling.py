"""The pools, each as one composite."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shapely_ad._ir.dtypes import is_float
from shapely_ad._ir.parameters import is_positive_pair
from shapely_ad._ir.primitive import MultiPrimitive, Primitive, ResultType, never_raises
from shapely_ad._ir.values import Derivative, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.composite import composite
from shapely_ad._ops.convolution import conv2d
from shapely_ad._ops.indexing import gather, scatter_add
from shapely_ad._ops.reductions import argmax, mean
from shapely_ad._ops.structure import constant, moved, reshaped
from shapely_ad._ops.windows import PLACEMENT, Margins, Pair, patches, pooled_shape

_POOLING = {"window": is_positive_pair} | PLACEMENT
# A larger window is added up with more care than a convolution takes.
_FEW_TAPS = 32


def _avg_pool(x: Value, window: Pair, stride: Pair, margins: Margins) -> Value:
    channels, taps = x.shape[3], math.prod(window)
    if taps > _FEW_TAPS or channels < 2:
        return mean(patches(x, window, stride, margins), (3, 4))
    ones = constant((channels, *window, 1), x.dtype, 1)
    sums = conv2d(x, ones, stride=stride, margins=margins, dilation=(1, 1), groups=channels)
    return e.divide(sums, e.number(x, taps))


def _max_pool(x: Value, window: Pair, stride: Pair, margins: Margins) -> Value:
    """Windows that tile the image need no positions in it."""
    batch, height, width, channels = x.shape
    rows, columns = height // window[0], width // window[1]
    is_covered = (rows * window[0], columns * window[1]) == (height, width)
    if stride != window or not is_covered or any(map(any, margins)):
        return _max_pool_with_indices(x, window, stride, margins)[0]
    tiles = reshaped(x, (batch, rows, window[0], columns, window[1], channels))
    count = batch * rows * columns
    rivals = reshaped(moved(tiles, 2, 3), (count, math.prod(window), channels))
    winner = reshaped(argmax(e.stop_gradient(rivals), axis=1), (count, 1, channels))
    return reshaped(gather(rivals, winner, axis=1), (batch, rows, columns, channels))


def _max_pool_with_indices(
    x: Value, window: Pair, stride: Pair, margins: Margins
) -> tuple[Value, Value]:
    """The first maximum of each window, and its position in the flattened image."""
    batch, height, width, channels = x.shape
    seen = patches(e.stop_gradient(x), window, stride, margins, -math.inf)
    _, rows, columns, *_ = seen.shape
    rivals = reshaped(seen, (batch, rows, columns, math.prod(window), channels))
    winner, across = argmax(rivals, axis=3), np.int64(window[1])
    tops = np.arange(rows, dtype=np.int64)[:, None, None] * stride[0] - margins[0][0]
    lefts = np.arange(columns, dtype=np.int64)[:, None] * stride[1] - margins[1][0]
    # Padding wins only a tie at -inf, from above or the left: take the first real element then.
    down = e.floor_divide(winner, across)
    row = e.relu(e.add(tops, down))
    column = e.relu(e.add(lefts, e.subtract(winner, e.multiply(down, across))))
    positions = e.add(e.multiply(row, np.int64(width)), column)
    image = reshaped(x, (batch, height * width, channels))
    values = gather(image, reshaped(positions, (batch, rows * columns, channels)), axis=1)
    return reshaped(values, positions.shape), positions


def _max_pool_grad(x: Value, ct: Value, **placement: Any) -> Value:
    batch, height, width, channels = x.shape
    winners = _max_pool_with_indices(e.stop_gradient(x), **placement)[1]
    shape = batch, ct.shape[1] * ct.shape[2], channels
    blank = constant((batch, height * width, channels), x.dtype)
    sums = scatter_add(blank, reshaped(winners, shape), reshaped(ct, shape), axis=1)
    return reshaped(sums, x.shape)


def _max_pool_pullback(
    active: Sequence[bool], x: Value, **placement: Any
) -> Callable[[Value], Sequence[Derivative]]:
    return lambda ct: [max_pool_grad(x, ct, **placement)]


def _can_return(x: Value, ct: Value, **placement: Any) -> bool:
    fit = _has_maxima(x, **placement) and ct.dtype == x.dtype
    return fit and ct.shape == pooled_shape(x, **placement)


def pools_only_padding(x: Value, window: Pair, stride: Pair, margins: Margins) -> bool:
    return 0 in x.shape[1:3] and 0 not in pooled_shape(x, window, stride, margins)[1:3]


def _has_maxima(x: Value, **placement: Any) -> bool:
    return x.ndim == 4 and is_float(x) and not pools_only_padding(x, **placement)


def _maxima_and_positions(x: Value, **placement: Any) -> list[ResultType]:
    shape = pooled_shape(x, **placement)
    return [(shape, x.dtype), (shape, np.dtype(np.int64))]


avg_pool = composite(
    _avg_pool, parameters=_POOLING, accepts=lambda x, **_: x.ndim == 4, shape=pooled_shape
)
max_pool = composite(
    _max_pool,
    parameters=_POOLING,
    accepts=_has_maxima,
    shape=pooled_shape,
    pullback=_max_pool_pullback,
)
max_pool_grad: Primitive = composite(_max_pool_grad, parameters=_POOLING, accepts=_can_return)
max_pool_with_indices = MultiPrimitive(
    "max_pool_with_indices",
    parameters=_POOLING,
    accepts=_has_maxima,
    check=never_raises,
    infer=_maxima_and_positions,
    decompose=_max_pool_with_indices,
    batch=None,
    jvp=None,
    vjp=None,
)
