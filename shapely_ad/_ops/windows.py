"""Sliding windows over images, which convolutions and pools are made of."""

from __future__ import annotations

import itertools
import math

import numpy as np

from shapely_ad._ir.dtypes import NUMBERS, share_dtype
from shapely_ad._ir.parameters import is_pair, is_positive_pair, tuple_of
from shapely_ad._ir.primitive import Memory, Primitive
from shapely_ad._ir.values import Array, Sizes, Value
from shapely_ad._ops.structure import accumulator, linear, padded

Pair = tuple[int, int]
Margins = tuple[Pair, Pair]
PLACEMENT = {"stride": is_positive_pair, "margins": tuple_of(is_pair, 2)}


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


def pooled_shape(x: Value, window: Sizes, stride: Pair, margins: Margins) -> Sizes:
    sides = (size + sum(margin) for size, margin in zip(x.shape[1:3], margins, strict=True))
    return (x.shape[0], *map(_count, sides, window, stride), x.shape[3])
