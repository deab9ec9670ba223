"""Convolutions and their transposes, as composites. Filters are (out, *window, in // groups)."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from shapely_ad._ir.parameters import is_pair, is_positive, is_positive_pair
from shapely_ad._ir.primitive import Primitive
from shapely_ad._ir.values import Derivative, Sizes, Slot, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.composite import composite
from shapely_ad._ops.contraction import matmul, swapped
from shapely_ad._ops.structure import (
    Bounds,
    add_slices,
    concat,
    constant,
    is_bilinear,
    moved,
    padded,
    permuted,
    reduce_sum,
    reshaped,
    slice_along,
    strided_slice,
)
from shapely_ad._ops.windows import PLACEMENT, Margins, Pair, overlap_add, patches, pooled_shape


def _conv2d(
    x: Value, filters: Value, stride: Pair, margins: Margins, dilation: Pair, groups: int
) -> Value:
    seen = _taps(x, filters.shape[1:3], stride, margins, dilation)
    if is_depthwise(filters.shape, groups):
        return reduce_sum(e.multiply(seen, _by_channel(filters)), axes=(3, 4))
    products = matmul(_by_group(seen, groups), swapped(_as_matrices(filters, groups)))
    return reshaped(moved(products, 0, 1), (*seen.shape[:3], filters.shape[0]))


def _conv2d_input_grad(
    ct: Value,
    filters: Value,
    size: Pair,
    stride: Pair,
    margins: Margins,
    dilation: Pair,
    groups: int,
) -> Value:
    """Each pixel of `ct` stamps the filters onto a canvas, from which the margins are then cut."""
    places, (_, *window, depth) = ct.shape[:3], filters.shape
    if is_depthwise(filters.shape, groups):
        stamps = e.multiply_no_nan(_with_window(ct), _by_channel(filters))
    else:
        products = matmul(_by_group(_with_window(ct), groups), _as_matrices(filters, groups))
        stamps = reshaped(products, (groups, math.prod(places), math.prod(window), depth))
        stamps = reshaped(moved(stamps, 0, 2), (*places, *window, groups * depth))
    canvas = tuple(side + sum(margin) for side, margin in zip(size, margins, strict=True))
    image = _untapped(stamps, canvas, stride, dilation)
    inner = ((before, side, 1) for side, (before, _) in zip(size, margins, strict=True))
    return strided_slice(image, bounds=((0, places[0], 1), *inner, (0, groups * depth, 1)))


def _conv2d_filter_grad(
    x: Value, ct: Value, window: Pair, stride: Pair, margins: Margins, dilation: Pair, groups: int
) -> Value:
    seen, shape = _taps(x, window, stride, margins, dilation), _filter_shape(x, ct, window, groups)
    if is_depthwise(shape, groups):
        sums = reduce_sum(e.multiply_no_nan(seen, _with_window(ct)), axes=(0, 1, 2))
        return reshaped(moved(sums, 2, 0), shape)
    columns = swapped(_by_group(_with_window(ct), groups))
    return reshaped(matmul(columns, _by_group(seen, groups)), shape)


def is_depthwise(filters: Sizes, groups: int) -> bool:
    """Whether each channel has one filter of its own, whose product would be too thin to pay."""
    return filters[0] == groups > 1 and filters[3] == 1


def _by_channel(filters: Value) -> Value:
    return moved(reshaped(filters, filters.shape[:3]), 0, 2)


def _with_window(image: Value) -> Value:
    return reshaped(image, (*image.shape[:3], 1, 1, image.shape[3]))


def _by_group(seen: Value, groups: int) -> Value:
    """From the layout of `_taps` to (groups, places, window and the group's channels)."""
    places, taps = math.prod(seen.shape[:3]), math.prod(seen.shape[3:5])
    depth = seen.shape[5] // groups
    rows = reshaped(seen, (places, taps, groups, depth))
    return reshaped(moved(rows, 2, 0), (groups, places, taps * depth))


def _as_matrices(filters: Value, groups: int) -> Value:
    return reshaped(filters, (groups, filters.shape[0] // groups, math.prod(filters.shape[1:])))


def _taps(x: Value, window: Sizes, stride: Pair, margins: Margins, dilation: Pair) -> Value:
    """What each filter position meets: (batch, rows, columns, *window, channels)."""
    if dilation == (1, 1):
        return patches(x, window, stride, margins)
    # A slice for each tap. Windows of the whole span would cost that much in the backward pass.
    batch, rows, columns, channels = pooled_shape(x, _span(window, dilation), stride, margins)
    image = padded(x, [(0, 0), *margins, (0, 0)])
    places = _tap_bounds((batch, rows, columns, *window, channels), stride, dilation)
    taps = [strided_slice(image, bounds=bounds) for bounds in places]
    return reshaped(concat(*taps, axis=3), (batch, rows, columns, *window, channels))


def _untapped(seen: Value, size: Sizes, stride: Pair, dilation: Pair) -> Value:
    """The transpose of `_taps`, but for the margins."""
    if dilation == (1, 1):
        return overlap_add(seen, size=size, stride=stride)
    batch, rows, columns, _, _, channels = seen.shape
    places = _tap_bounds(seen.shape, stride, dilation)
    joined = reshaped(seen, (batch, rows, columns, len(places) * channels))
    taps = (slice_along(joined, 3, n * channels, channels) for n in range(len(places)))
    return add_slices(constant((batch, *size, channels), seen.dtype), *taps, bounds=places)


def _tap_bounds(seen: Sizes, stride: Pair, dilation: Pair) -> tuple[Bounds, ...]:
    batch, rows, columns, *window, channels = seen
    starts = itertools.product(*(range(0, n * d, d) for n, d in zip(window, dilation, strict=True)))
    return tuple(
        ((0, batch, 1), (top, rows, stride[0]), (left, columns, stride[1]), (0, channels, 1))
        for top, left in starts
    )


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


def _filter_shape(x: Value, ct: Value, window: Pair, groups: int, **_: object) -> Sizes:
    return (ct.shape[3], *window, x.shape[3] // groups)


def _input_shape(ct: Value, filters: Value, size: Pair, groups: int, **_: object) -> Sizes:
    return (ct.shape[0], *size, filters.shape[3] * groups)


def _agree(x: Value, filters: Value, ct: Value, **how: Any) -> bool:
    fit = _can_convolve(x, filters, how["groups"], 4) and ct.dtype == x.dtype
    return fit and ct.shape == _conv2d_shape(x, filters, **how)


def _can_give_input(ct: Value, filters: Value, size: Pair, **how: Any) -> bool:
    return ct.ndim == filters.ndim == 4 and _agree(
        Slot(_input_shape(ct, filters, size, **how), ct.dtype), filters, ct, **how
    )


def _can_give_filters(x: Value, ct: Value, window: Pair, **how: Any) -> bool:
    return x.ndim == ct.ndim == 4 and _agree(
        x, Slot(_filter_shape(x, ct, window, **how), x.dtype), ct, **how
    )


# An image, filters and a cotangent make one trilinear form. These three are its partial
# derivatives, so the transposes of each are the other two.
def _for_input(x: Value, filters: Value, ct: Value, **how: Any) -> Value:
    return conv2d_input_grad(ct, filters, size=x.shape[1:3], **how)


def _for_filters(x: Value, filters: Value, ct: Value, **how: Any) -> Value:
    return conv2d_filter_grad(x, ct, window=filters.shape[1:3], **how)


def _transpose(position: int, ct: Value, x: Value, filters: Value, **how: Any) -> Value:
    return (_for_filters if position else _for_input)(x, filters, ct, **how)


def _transpose_input(
    position: int, x: Value, ct: Value, filters: Value, size: Pair, **how: Any
) -> Value:
    return _for_filters(x, filters, ct, **how) if position else conv2d(x, filters, **how)


def _transpose_filters(
    position: int, filters: Value, x: Value, ct: Value, window: Pair, **how: Any
) -> Value:
    return conv2d(x, filters, **how) if position else _for_input(x, filters, ct, **how)


def _bilinear(decompose: Callable[..., Value], **facts: Any) -> Primitive:
    def jvp(
        tangents: Sequence[Derivative], out: Value, a: Value, b: Value, **how: Any
    ) -> Derivative:
        da, db = tangents
        first = None if da is None else primitive(da, b, **how)
        return e.sum_of(first, None if db is None else primitive(a, db, **how))

    primitive: Primitive = composite(decompose, jvp=jvp, is_linear=is_bilinear, **facts)
    return primitive


_GEOMETRY = PLACEMENT | {"dilation": is_positive_pair, "groups": is_positive}
conv2d = _bilinear(
    _conv2d,
    parameters=_GEOMETRY,
    accepts=lambda x, filters, groups, **_: _can_convolve(x, filters, groups, 4),
    shape=_conv2d_shape,
    transpose=_transpose,
)
conv2d_input_grad = _bilinear(
    _conv2d_input_grad,
    parameters=_GEOMETRY | {"size": is_pair},
    accepts=_can_give_input,
    shape=_input_shape,
    transpose=_transpose_input,
)
conv2d_filter_grad = _bilinear(
    _conv2d_filter_grad,
    parameters=_GEOMETRY | {"window": is_positive_pair},
    accepts=_can_give_filters,
    shape=_filter_shape,
    transpose=_transpose_filters,
)


def _conv1d(
    x: Value, filters: Value, stride: int, margins: Pair, dilation: int, groups: int
) -> Value:
    image, flat = (reshaped(y, (y.shape[0], 1, *y.shape[1:])) for y in (x, filters))
    how = {"stride": (1, stride), "margins": ((0, 0), margins), "dilation": (1, dilation)}
    out = conv2d(image, flat, groups=groups, **how)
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
    size = _transposed_shape(x, filters, stride, padding, output_padding)[1:3]
    how = {"stride": stride, "margins": tuple((edge, edge) for edge in padding)}
    swapped_channels = permuted(filters, (3, 1, 2, 0))
    return conv2d_input_grad(x, swapped_channels, size=size, dilation=(1, 1), groups=1, **how)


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
