"""Convolution, pooling, normalisation and losses, with channels last."""

from __future__ import annotations

import math
from typing import Any, Literal, TypeAlias

from shapely_ad._ir.values import Params
from shapely_ad._ops import networks, windows
from shapely_ad._shapes.dtypes import Index
from shapely_ad._shapes.rules.windows import as_pair, margins
from shapely_ad._tensor.checking import Bounds, check, check_number, describe
from shapely_ad._tensor.storage import AnyTensor, D, TensorOf
from shapely_ad._tensor.tensor import Tensor, wrap
from shapely_ad._warnings import warn

Extent: TypeAlias = int | tuple[int, int]
Padding: TypeAlias = (
    Literal["valid", "same", "full"] | int | tuple[tuple[int, int], tuple[int, int]]
)


def conv2d(
    x: TensorOf[D], filters: AnyTensor, stride: Extent = 1, padding: Padding = "valid"
) -> TensorOf[D]:
    """Cross-correlate `(batch, height, width, in)` with filters `(out, height, width, in)`.

    `stride` is n or (h, w). `padding` is n, ((top, bottom), (left, right)), `"valid"` for none,
    `"full"` for a filter less one, or `"same"` for an output of `ceil(size / stride)`, with any
    odd element at the bottom and right.
    """
    spec = check("nn.conv2d", x, filters, stride, padding)
    placement = _placement(x, filters._data.shape[1:3], stride, padding)
    del placement["window"]
    return wrap(windows.conv2d(x._data, filters._data, **placement), spec)


def max_pool(
    x: TensorOf[D], window: Extent, stride: Extent | None = None, padding: Padding = "valid"
) -> TensorOf[D]:
    """The maximum of each window. The first wins a tie, and NaN propagates.

    Without `stride` the windows tile the padded input, and must divide it.
    """
    spec = check("nn.max_pool", x, window, stride, padding)
    return wrap(windows.max_pool(x._data, **_with_maxima(x, window, stride, padding)), spec)


def max_pool_with_indices(
    x: TensorOf[D], window: Extent, stride: Extent | None = None, padding: Padding = "valid"
) -> tuple[TensorOf[D], TensorOf[Index[Any]]]:
    """As `max_pool`, and where each maximum was: `row * width + column` in the unpadded input."""
    pooled, places = check("nn.max_pool_with_indices", x, window, stride, padding)
    values, positions = windows.max_pool_with_indices(
        x._data, **_with_maxima(x, window, stride, padding)
    )
    return wrap(values, pooled), wrap(positions, places)


def avg_pool(
    x: TensorOf[D], window: Extent, stride: Extent | None = None, padding: Padding = "valid"
) -> TensorOf[D]:
    """The mean of each window, placed as in `max_pool`. Padding counts as zeros."""
    spec = check("nn.avg_pool", x, window, stride, padding)
    return wrap(windows.avg_pool(x._data, **_placement(x, window, stride, padding)), spec)


def batch_norm(
    x: TensorOf[D], scale: AnyTensor, shift: AnyTensor, eps: float = 1e-5
) -> tuple[TensorOf[D], TensorOf[D], TensorOf[D]]:
    """Normalise over all axes but the last. Gives `(y, mean, variance)`, the variance biased."""
    y, mean, variance = check("nn.batch_norm", x, scale, shift)
    eps = check_eps("batch_norm", eps)
    if math.prod(x._data.shape[:-1]) == 1:
        warn(
            f"batch_norm of {x._title()}: one row has no variance, so the result is the shift "
            "whatever the input. Train on two rows or more, as with drop_last=True in sa.batches, "
            "and outside vmap. To evaluate a BatchNorm, pass training=False"
        )
    values = networks.batch_norm(x._data, scale._data, shift._data, eps=eps)
    return wrap(values[0], y), wrap(values[1], mean), wrap(values[2], variance)


def layer_norm(
    x: TensorOf[D], scale: AnyTensor, shift: AnyTensor, eps: float = 1e-5
) -> TensorOf[D]:
    """Normalise over the last axis, then scale and shift."""
    spec, eps = check("nn.layer_norm", x, scale, shift), check_eps("layer_norm", eps)
    return wrap(networks.layer_norm(x._data, scale._data, shift._data, eps=eps), spec)


def cross_entropy(logits: TensorOf[D], labels: AnyTensor) -> Tensor[D]:
    """The mean negative log-probability of the labels. Classes are the last axis of `logits`."""
    spec = check("nn.cross_entropy", logits, labels)
    with Bounds("cross_entropy", labels.ndim, logits, labels):
        return wrap(networks.cross_entropy(logits._data, labels._data), spec)


def mse_loss(a: TensorOf[D], b: AnyTensor) -> Tensor[D]:
    """The mean squared difference of two tensors of one shape. It never broadcasts."""
    spec = check("nn.mse_loss", a, b)
    return wrap(networks.mse_loss(a._data, b._data), spec)


def check_eps(op: str, eps: object) -> float:
    value = check_number(op, "eps", eps)
    if not value >= 0:
        raise ValueError(f"{op}: eps must not be negative, but is {eps}")
    return value


def _placement(x: AnyTensor, window: object, stride: object, padding: object) -> Params:
    """The window, the stride and the margins of each side, as plain ints."""
    extent = _plain(as_pair(describe(window), "window"))
    step = extent if stride is None else _plain(as_pair(describe(stride), "stride"))
    sides = ((side, x._data.shape[side + 1], extent[side], step[side]) for side in (0, 1))
    edges = tuple(_plain(margins(describe(padding), *side)) for side in sides)
    return {"window": extent, "stride": step, "margins": edges}


def _with_maxima(x: AnyTensor, window: object, stride: object, padding: object) -> Params:
    placement = _placement(x, window, stride, padding)
    if windows.pools_only_padding(x._data, **placement):
        raise ValueError("max_pool: the image is empty, so a window would hold padding alone")
    return placement


def _plain(pair: Any) -> windows.Pair:
    return int(pair[0]), int(pair[1])
