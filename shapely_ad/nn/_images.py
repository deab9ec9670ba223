"""Convolution, pooling and resizing, with channels last."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

from shapely_ad._ir.values import Params, Sizes
from shapely_ad._ops import convolution, pooling, resizing, windows
from shapely_ad._shapes.dtypes import Index
from shapely_ad._shapes.rules.windows import as_pair, margins, per_side, span
from shapely_ad._tensor.checking import check, describe
from shapely_ad._tensor.storage import AnyTensor, D, TensorOf
from shapely_ad._tensor.tensor import wrap

Extent: TypeAlias = int | tuple[int, int]
SignalPadding: TypeAlias = Literal["valid", "same", "full"] | Extent
Padding: TypeAlias = SignalPadding | tuple[tuple[int, int], tuple[int, int]]


def conv2d(
    x: TensorOf[D],
    filters: AnyTensor,
    stride: Extent = 1,
    padding: Padding = "valid",
    dilation: Extent = 1,
    groups: int = 1,
) -> TensorOf[D]:
    """Cross-correlate `(batch, height, width, in)` with `(out, height, width, in // groups)`.

    `stride` and `dilation` are n or (h, w). So is `padding`, or it is ((top, bottom), (left,
    right)), `"valid"` for none, `"full"` for a filter less one, or `"same"` for an output of
    `ceil(size / stride)`, with any odd element at the bottom and right. With `groups`, each run of
    `out // groups` filters sees its own run of the channels.
    """
    spec = check("nn.conv2d", x, filters, stride, padding, dilation, groups)
    step, gaps = sides(stride), sides(dilation)
    edges = _margins(x, tuple(map(span, filters._data.shape[1:3], gaps)), step, describe(padding))
    params = {"stride": step, "margins": edges, "dilation": gaps, "groups": int(groups)}
    return wrap(convolution.conv2d(x._data, filters._data, **params), spec)


def conv1d(
    x: TensorOf[D],
    filters: AnyTensor,
    stride: int = 1,
    padding: SignalPadding = "valid",
    dilation: int = 1,
    groups: int = 1,
) -> TensorOf[D]:
    """As `conv2d`, for `(batch, length, in)` and filters `(out, length, in // groups)`.

    A pair of paddings is (before, after), so `(size - 1, 0)` makes the convolution causal.
    """
    spec = check("nn.conv1d", x, filters, stride, padding, dilation, groups)
    step, gap = int(stride), int(dilation)
    reach = span(filters._data.shape[1], gap)
    (edges,) = _margins(x, (reach,), (step,), per_side(describe(padding)))
    params = {"stride": step, "margins": edges, "dilation": gap, "groups": int(groups)}
    return wrap(convolution.conv1d(x._data, filters._data, **params), spec)


def conv_transpose2d(
    x: TensorOf[D],
    filters: AnyTensor,
    stride: Extent = 1,
    padding: Extent = 0,
    output_padding: Extent = 0,
) -> TensorOf[D]:
    """Spread each pixel of `(batch, height, width, in)` by filters `(out, height, width, in)`.

    A side becomes `(size - 1) * stride + window - 2 * padding + output_padding`.
    """
    spec = check("nn.conv_transpose2d", x, filters, stride, padding, output_padding)
    given = {"stride": stride, "padding": padding, "output_padding": output_padding}
    params = {name: sides(value) for name, value in given.items()}
    return wrap(convolution.conv_transpose2d(x._data, filters._data, **params), spec)


def max_pool(
    x: TensorOf[D], window: Extent, stride: Extent | None = None, padding: Padding = "valid"
) -> TensorOf[D]:
    """The maximum of each window. The first wins a tie, and NaN propagates.

    Without `stride` the windows tile the padded input, and must divide it.
    """
    spec = check("nn.max_pool", x, window, stride, padding)
    return wrap(pooling.max_pool(x._data, **_with_maxima(x, window, stride, padding)), spec)


def max_pool_with_indices(
    x: TensorOf[D], window: Extent, stride: Extent | None = None, padding: Padding = "valid"
) -> tuple[TensorOf[D], TensorOf[Index[Any]]]:
    """As `max_pool`, and where each maximum was: `row * width + column` in the unpadded input."""
    pooled, places = check("nn.max_pool_with_indices", x, window, stride, padding)
    values, positions = pooling.max_pool_with_indices(
        x._data, **_with_maxima(x, window, stride, padding)
    )
    return wrap(values, pooled), wrap(positions, places)


def avg_pool(
    x: TensorOf[D], window: Extent, stride: Extent | None = None, padding: Padding = "valid"
) -> TensorOf[D]:
    """The mean of each window, placed as in `max_pool`. Padding counts as zeros."""
    spec = check("nn.avg_pool", x, window, stride, padding)
    return wrap(pooling.avg_pool(x._data, **_placement(x, window, stride, padding)), spec)


def adaptive_avg_pool(x: TensorOf[D], size: Extent) -> TensorOf[D]:
    """The means of a grid of `size` bins over each image. Uneven bins overlap, as in PyTorch."""
    spec = check("nn.adaptive_avg_pool", x, size)
    return wrap(resizing.adaptive_avg_pool(x._data, size=sides(size)), spec)


def resize(
    x: TensorOf[D], size: Extent, mode: Literal["nearest", "bilinear", "bicubic"] = "nearest"
) -> TensorOf[D]:
    """Images of a new (height, width), as from PyTorch's `interpolate` with corners not aligned."""
    spec = check("nn.resize", x, size, mode)
    return wrap(resizing.resize(x._data, size=sides(size), mode=str(mode)), spec)


def sides(extent: object) -> windows.Pair:
    """A height and a width, already checked, as plain ints."""
    return _plain(as_pair(describe(extent), "a size", least=0))


def _margins(x: AnyTensor, window: Any, stride: Sizes, padding: object) -> tuple[windows.Pair, ...]:
    each = enumerate(zip(x._data.shape[1:-1], window, stride, strict=True))
    return tuple(_plain(margins(padding, side, *sizes)) for side, sizes in each)


def _placement(x: AnyTensor, window: object, stride: object, padding: object) -> Params:
    """The window, the stride and the margins of each side, as plain ints."""
    extent = sides(window)
    step = extent if stride is None else sides(stride)
    edges = _margins(x, extent, step, describe(padding))
    return {"window": extent, "stride": step, "margins": edges}


def _with_maxima(x: AnyTensor, window: object, stride: object, padding: object) -> Params:
    placement = _placement(x, window, stride, padding)
    if pooling.pools_only_padding(x._data, **placement):
        raise ValueError("max_pool: the image is empty, so a window would hold padding alone")
    return placement


def _plain(pair: Any) -> windows.Pair:
    return int(pair[0]), int(pair[1])
