"""Sliding windows over images, and the pools that are made of them."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from shapely_ad._ir.dtypes import NUMBERS, is_float, share_dtype
from shapely_ad._ir.parameters import is_pair, is_positive_pair, tuple_of
from shapely_ad._ir.primitive import Memory, MultiPrimitive, Primitive, ResultType, never_raises
from shapely_ad._ir.values import Array, Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.composite import composite
from shapely_ad._ops.indexing import gather
from shapely_ad._ops.reductions import argmax, mean
from shapely_ad._ops.structure import accumulator, linear, moved, padded, reshaped

Pair = tuple[int, int]
Margins = tuple[Pair, Pair]
PLACEMENT = {"stride": is_positive_pair, "margins": tuple_of(is_pair, 2)}
_POOLING = {"window": is_positive_pair} | PLACEMENT


def _count(size: int, window: int, stride: int) -> int:
    return max((size - window) // stride + 1, 0)


def _windows_shape(x: Value, window: Pair, stride: Pair) -> Sizes:
    return (*x.shape[:-3], *map(_count, x.shape[-3:-1], window, stride), *window, x.shape[-1])


def _windows(x: Array, window: Pair, stride: Pair) -> Array:
    *leading, down, across, channel = x.strides
    strides = (*leading, down * stride[0], across * stride[1], down, across, channel)
    shape = _windows_shape(x, window, stride)
    return np.lib.stride_tricks.as_strided(x, shape, strides, writeable=False)


def _overlap_add(x: Array, size: Pair, stride: Pair) -> Array:
    *leading, rows, columns, height, width, channels = x.shape
    overlaps = math.ceil(height / stride[0]) * math.ceil(width / stride[1])
    out = np.zeros((*leading, *size, channels), accumulator(x, overlaps))
    if height * width <= rows * columns:
        for i, j in itertools.product(range(height), range(width)):
            target = out[..., i :: stride[0], j :: stride[1], :]
            target[..., :rows, :columns, :] += x[..., i, j, :]
    else:  # A few large windows, as in a global pool.
        for i, j in itertools.product(range(rows), range(columns)):
            target = out[..., i * stride[0] :, j * stride[1] :, :]
            target[..., :height, :width, :] += x[..., i, j, :, :, :]
    return out.astype(x.dtype, copy=False)


def _can_overlap(x: Value, size: Pair, stride: Pair) -> bool:
    if not share_dtype(NUMBERS, x) or x.ndim < 5:
        return False
    return x.shape[-5:-3] == tuple(map(_count, size, x.shape[-3:-1], stride))


windows: Primitive = linear(
    "windows",
    _windows,
    parameters={"window": is_positive_pair, "stride": is_positive_pair},
    accepts=lambda x, **_: x.ndim >= 3,
    memory=Memory.VIEW,
    shape=_windows_shape,
    transpose=lambda ct, x, window, stride: overlap_add(ct, size=x.shape[-3:-1], stride=stride),
    batch=lambda x, **params: windows(x, **params),
)
"""From (..., height, width, channels) to (..., rows, columns, *window, channels)."""

overlap_add: Primitive = linear(
    "overlap_add",
    _overlap_add,
    parameters={"size": is_pair, "stride": is_positive_pair},
    accepts=_can_overlap,
    shape=lambda x, size, stride: (*x.shape[:-5], *size, x.shape[-1]),
    transpose=lambda ct, x, size, stride: windows(ct, window=x.shape[-3:-1], stride=stride),
    batch=lambda x, **params: overlap_add(x, **params),
)


def patches(x: Value, window: Sizes, stride: Pair, margins: Margins, fill: float = 0) -> Value:
    return windows(padded(x, [(0, 0), *margins, (0, 0)], fill), window=window, stride=stride)


def _avg_pool(x: Value, window: Pair, stride: Pair, margins: Margins) -> Value:
    return mean(patches(x, window, stride, margins), (3, 4))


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


def pooled_shape(x: Value, window: Sizes, stride: Pair, margins: Margins) -> Sizes:
    sides = (size + sum(margin) for size, margin in zip(x.shape[1:3], margins, strict=True))
    return (x.shape[0], *map(_count, sides, window, stride), x.shape[3])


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
max_pool = composite(_max_pool, parameters=_POOLING, accepts=_has_maxima, shape=pooled_shape)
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
