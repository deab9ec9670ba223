"""Convolutions, each as one composite. Filters are (out, *window, in // groups)."""

from __future__ import annotations

import itertools
import math
from typing import Any

from shapely_ad._ir.parameters import is_pair, is_positive, is_positive_pair
from shapely_ad._ir.values import Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.composite import composite
from shapely_ad._ops.contraction import dot, matmul, swapped
from shapely_ad._ops.structure import (
    concat,
    moved,
    padded,
    reduce_sum,
    reshaped,
    strided_slice,
    whole,
)
from shapely_ad._ops.windows import PLACEMENT, Margins, Pair, overlap_add, patches, pooled_shape


def _conv2d(
    x: Value, filters: Value, stride: Pair, margins: Margins, dilation: Pair, groups: int
) -> Value:
    count, depth = filters.shape[0], filters.shape[3]
    seen = _taps(x, filters.shape[1:3], stride, margins, dilation)
    places, taps = seen.shape[:3], math.prod(filters.shape[1:3])
    if groups == 1:
        columns = swapped(reshaped(filters, (count, taps * depth)))
        return dot(reshaped(seen, (*places, taps * depth)), columns)
    if count == groups and depth == 1:  # A product for each channel would be too thin for BLAS.
        weights = moved(reshaped(filters, filters.shape[:3]), 0, 2)
        return reduce_sum(e.multiply(seen, weights), axes=(3, 4))
    length = math.prod(places)
    rows = moved(reshaped(seen, (length, taps, groups, depth)), 2, 0)
    columns = swapped(reshaped(filters, (groups, count // groups, taps * depth)))
    products = matmul(reshaped(rows, (groups, length, taps * depth)), columns)
    return reshaped(moved(products, 0, 1), (*places, count))


def _taps(x: Value, window: Sizes, stride: Pair, margins: Margins, dilation: Pair) -> Value:
    """What each filter position meets: (batch, rows, columns, *window, channels)."""
    if dilation == (1, 1):
        return patches(x, window, stride, margins)
    # A slice for each tap. Windows of the whole span would cost that much in the backward pass.
    batch, rows, columns, channels = pooled_shape(x, _span(window, dilation), stride, margins)
    image = padded(x, [(0, 0), *margins, (0, 0)])
    starts = itertools.product(*(range(0, n * d, d) for n, d in zip(window, dilation, strict=True)))
    places = (((top, rows, stride[0]), (left, columns, stride[1])) for top, left in starts)
    taps = [strided_slice(image, bounds=((0, batch, 1), *at, (0, channels, 1))) for at in places]
    return reshaped(concat(*taps, axis=3), (batch, rows, columns, *window, channels))


def _span(window: Sizes, dilation: Pair) -> Sizes:
    return tuple((size - 1) * gap + 1 for size, gap in zip(window, dilation, strict=True))


def _can_convolve(x: Value, filters: Value, groups: int, rank: int) -> bool:
    if not (x.ndim == filters.ndim == rank and x.dtype == filters.dtype):
        return False
    splits = x.shape[-1] == filters.shape[-1] * groups and filters.shape[0] % groups == 0
    return splits and 0 not in filters.shape[1:-1]


def _conv2d_shape(x: Value, filters: Value, dilation: Pair, groups: int, **placement: Any) -> Sizes:
    places = pooled_shape(x, _span(filters.shape[1:3], dilation), **placement)[:3]
    return (*places, filters.shape[0])


conv2d = composite(
    _conv2d,
    parameters=PLACEMENT | {"dilation": is_positive_pair, "groups": is_positive},
    accepts=lambda x, filters, groups, **_: _can_convolve(x, filters, groups, 4),
    shape=_conv2d_shape,
)


def _conv1d(
    x: Value, filters: Value, stride: int, margins: Pair, dilation: int, groups: int
) -> Value:
    image, flat = (reshaped(y, (y.shape[0], 1, *y.shape[1:])) for y in (x, filters))
    out = _conv2d(image, flat, (1, stride), ((0, 0), margins), (1, dilation), groups)
    return reshaped(out, (out.shape[0], *out.shape[2:]))


def _conv1d_shape(
    x: Value, filters: Value, stride: int, margins: Pair, dilation: int, groups: int
) -> Sizes:
    spare = x.shape[1] + sum(margins) - (filters.shape[1] - 1) * dilation - 1
    return x.shape[0], max(spare // stride + 1, 0), filters.shape[0]


conv1d = composite(
    _conv1d,
    parameters={"margins": is_pair} | dict.fromkeys(("stride", "dilation", "groups"), is_positive),
    accepts=lambda x, filters, groups, **_: _can_convolve(x, filters, groups, 3),
    shape=_conv1d_shape,
)


def _conv_transpose2d(
    x: Value, filters: Value, stride: Pair, padding: Pair, output_padding: Pair
) -> Value:
    """Each pixel stamps the filters onto a canvas, from which the padding is then cut."""
    count, *window, depth = filters.shape
    columns = swapped(reshaped(moved(filters, 0, 2), (math.prod(window) * count, depth)))
    stamps = reshaped(dot(x, columns), (*x.shape[:3], *window, count))
    size = _transposed_shape(x, filters, stride, (0, 0), output_padding)[1:3]
    canvas = overlap_add(stamps, size=size, stride=stride)
    if not any(padding):
        return canvas
    inner = ((edge, side - 2 * edge, 1) for side, edge in zip(size, padding, strict=True))
    return strided_slice(canvas, bounds=(*whole(x.shape[:1]), *inner, (0, count, 1)))


def _transposed_shape(
    x: Value, filters: Value, stride: Pair, padding: Pair, output_padding: Pair
) -> Sizes:
    sides = zip(x.shape[1:3], filters.shape[1:3], stride, padding, output_padding, strict=True)
    sizes = ((n - 1) * step + size - 2 * edge + extra for n, size, step, edge, extra in sides)
    return (x.shape[0], *sizes, filters.shape[0])


def _can_transpose(x: Value, filters: Value, **placement: Pair) -> bool:
    extras = zip(placement["output_padding"], placement["stride"], strict=True)
    return (
        _can_convolve(x, filters, 1, 4)
        and 0 not in x.shape[1:3]
        and all(extra < step for extra, step in extras)
        and min(_transposed_shape(x, filters, **placement)) >= 0
    )


conv_transpose2d = composite(
    _conv_transpose2d,
    parameters={"stride": is_positive_pair, "padding": is_pair, "output_padding": is_pair},
    accepts=_can_transpose,
    shape=_transposed_shape,
)
