"""Sliding windows over images, and the convolution and pools that are made of them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from shapely_ad._core.primitive import Array, Primitive, Sizes, Value
from shapely_ad._primitives import elementwise as e
from shapely_ad._primitives.contraction import dot, swapped
from shapely_ad._primitives.indexing import gather
from shapely_ad._primitives.reductions import argmax, mean
from shapely_ad._primitives.structure import accumulator, linear, moved, padded, reshaped

Pair = tuple[int, int]
Margins = Sequence[Pair]


def _windows_shape(x: Value, window: Pair, stride: Pair) -> Sizes:
    counts = ((x.shape[side - 3] - window[side]) // stride[side] + 1 for side in (0, 1))
    return (*x.shape[:-3], *(max(count, 0) for count in counts), *window, x.shape[-1])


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
            cells = out[..., i :: stride[0], j :: stride[1], :]
            cells[..., :rows, :columns, :] += x[..., i, j, :]
    else:  # A few large windows, as in a global pool.
        for i, j in itertools.product(range(rows), range(columns)):
            cells = out[..., i * stride[0] :, j * stride[1] :, :]
            cells[..., :height, :width, :] += x[..., i, j, :, :, :]
    return out.astype(x.dtype, copy=False)


windows: Primitive = linear(
    "windows",
    _windows,
    shape=_windows_shape,
    transpose=lambda ct, x, window, stride: overlap_add(ct, size=x.shape[-3:-1], stride=stride),
    batch=lambda x, **params: windows(x, **params),
)
"""From (..., height, width, channels) to (..., rows, columns, *window, channels)."""

overlap_add: Primitive = linear(
    "overlap_add",
    _overlap_add,
    shape=lambda x, size, stride: (*x.shape[:-5], *size, x.shape[-1]),
    transpose=lambda ct, x, size, stride: windows(ct, window=x.shape[-3:-1], stride=stride),
    batch=lambda x, **params: overlap_add(x, **params),
)


def _patches(x: Value, window: Pair, stride: Pair, margins: Margins, fill: float = 0) -> Value:
    return windows(padded(x, [(0, 0), *margins, (0, 0)], fill), window=window, stride=stride)


def conv2d(x: Value, filters: Value, stride: Pair, margins: Margins) -> Value:
    patches = _patches(x, filters.shape[1:3], stride, margins)
    depth = math.prod(filters.shape[1:])
    columns = swapped(reshaped(filters, (filters.shape[0], depth)))
    return dot(reshaped(patches, (*patches.shape[:3], depth)), columns)


def avg_pool(x: Value, window: Pair, stride: Pair, margins: Margins) -> Value:
    return mean(_patches(x, window, stride, margins), (3, 4))


def maxima(x: Value, window: Pair, stride: Pair, margins: Margins) -> Value:
    """The values that `max_pool` gives. Windows that tile the image need no positions in it."""
    batch, height, width, channels = x.shape
    rows, columns = height // window[0], width // window[1]
    is_covered = (rows * window[0], columns * window[1]) == (height, width)
    if stride != window or not is_covered or any(map(any, margins)):
        return max_pool(x, window, stride, margins)[0]
    tiles = reshaped(x, (batch, rows, window[0], columns, window[1], channels))
    count = batch * rows * columns
    cells = reshaped(moved(tiles, 2, 3), (count, math.prod(window), channels))
    winner = reshaped(argmax(e.stop_gradient(cells), axis=1), (count, 1, channels))
    return reshaped(gather(cells, winner, axis=1), (batch, rows, columns, channels))


def max_pool(x: Value, window: Pair, stride: Pair, margins: Margins) -> tuple[Value, Value]:
    """The first maximum of each window, and its position in the flattened image."""
    batch, height, width, channels = x.shape
    patches = _patches(e.stop_gradient(x), window, stride, margins, -math.inf)
    _, rows, columns, *_ = patches.shape
    if rows * columns and not height * width:
        raise ValueError("max_pool: the image is empty, so a window would hold padding alone")
    cells = reshaped(patches, (batch, rows, columns, math.prod(window), channels))
    winner, across = argmax(cells, axis=3), np.int64(window[1])
    tops = np.arange(rows, dtype=np.int64)[:, None, None] * stride[0] - margins[0][0]
    lefts = np.arange(columns, dtype=np.int64)[:, None] * stride[1] - margins[1][0]
    # Padding wins only a tie at -inf, from above or the left: take the first real cell then.
    down = e.floor_divide(winner, across)
    row = e.relu(e.add(tops, down))
    column = e.relu(e.add(lefts, e.subtract(winner, e.multiply(down, across))))
    positions = e.add(e.multiply(row, np.int64(width)), column)
    image = reshaped(x, (batch, height * width, channels))
    values = gather(image, reshaped(positions, (batch, rows * columns, channels)), axis=1)
    return reshaped(values, positions.shape), positions
