"""Laying out max pools and depthwise convolutions for their kernels."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from shapely_ad._engines.cpu.dense import window_code as code
from shapely_ad._engines.cpu.dense.copying import contiguous
from shapely_ad._engines.cpu.kernels import buffers
from shapely_ad._engines.cpu.native.launch import Launch
from shapely_ad._engines.cpu.native.terms import (
    INT64,
)
from shapely_ad._ir.dtypes import SINGLE
from shapely_ad._ir.values import Array, Sizes, Value
from shapely_ad._ops import convolution
from shapely_ad._ops.windows import Margins, Pair


@functools.lru_cache(maxsize=1024)
def _plan(
    emit: code.Emit,
    image: Sizes,
    window: Pair,
    stride: Pair,
    margins: Margins,
    dilation: Pair = (1, 1),
    groups: int = 1,
) -> tuple[Launch, Sizes]:
    """Also the shape of the forward pass's result."""
    (batch, *size, channels), task = image, code.Slide(emit.__name__)
    down, across = (
        code.Side(n, (n + sum(margin) - (k - 1) * gap - 1) // step + 1, k, step, margin[0], gap)
        for n, k, step, margin, gap in zip(size, window, stride, margins, dilation, strict=True)
    )
    shape = batch, down.places, across.places, channels
    steps = batch * (-(-channels // code.CHANNELS) if task.spreads else down.places)
    work = math.prod(shape) * math.prod(window) // 2
    scratch = 2 * math.prod(window) * INT64.itemsize
    return Launch(task, [channels, *down, *across], steps, work, scratch), shape


def has_no_blank_window(x: Value, *_: Value, window: Pair, margins: Margins, stride: Pair) -> bool:
    return all(max(margin) < size for margin, size in zip(margins, window, strict=True))


def max_pool(x: Array, **placement: Any) -> Array:
    launch, shape = _plan(code.maximum, x.shape, **placement)
    launch.run((x := contiguous(x), x, out := buffers.empty(shape, SINGLE)))
    return out


def max_pool_grad(x: Array, ct: Array, **placement: Any) -> Array:
    launch, _ = _plan(code.maximum_grad, x.shape, **placement)
    launch.run((contiguous(x), contiguous(ct), out := buffers.empty(x.shape, SINGLE)))
    return out


# These skip the margins, where zero times an infinity is NaN, so they leave such values to the
# decomposition.
def depthwise(x: Array, filters: Array, **how: Any) -> Array:
    if not np.isfinite(filters).all():
        return np.asarray(convolution.conv2d.evaluate(x, filters, **how))
    launch, shape = _plan(code.weighted, x.shape, filters.shape[1:3], **how)
    launch.run((contiguous(x), _channels_last(filters), out := buffers.empty(shape, SINGLE)))
    return out


def depthwise_input_grad(ct: Array, filters: Array, size: Pair, **how: Any) -> Array:
    if not np.isfinite(filters).all():
        return np.asarray(convolution.conv2d_input_grad.evaluate(ct, filters, size=size, **how))
    shape = (len(ct), *size, len(filters))
    launch, _ = _plan(code.weighted_input_grad, shape, filters.shape[1:3], **how)
    launch.run((contiguous(ct), _channels_last(filters), out := buffers.empty(shape, SINGLE)))
    return out


def depthwise_filter_grad(x: Array, ct: Array, window: Pair, **how: Any) -> Array:
    launch, (batch, rows, _, channels) = _plan(code.weighted_filter_grad, x.shape, window, **how)
    parts = buffers.empty((batch * rows, *window, channels), SINGLE)
    launch.run((contiguous(x), contiguous(ct), parts))
    sums: Array = np.add.reduce(parts, 0, np.float64)
    if not np.isfinite(sums).all():
        return np.asarray(convolution.conv2d_filter_grad.evaluate(x, ct, window=window, **how))
    return np.ascontiguousarray(sums.transpose(2, 0, 1)[..., None], SINGLE)


def _channels_last(filters: Array) -> Array:
    return filters.transpose(1, 2, 3, 0).copy()
