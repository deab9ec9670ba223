"""Convolution, pooling, normalisation and losses, with channels last."""

from __future__ import annotations

import math
from typing import Any, Literal, TypeAlias

from shapely_ad._core.primitive import Sizes, Value
from shapely_ad._core.warning import warn
from shapely_ad._primitives import elementwise as e
from shapely_ad._primitives import reductions, windows
from shapely_ad._primitives.indexing import gather
from shapely_ad._primitives.structure import reshaped
from shapely_ad._shapes.dtypes import Index
from shapely_ad._shapes.rules.windows import as_pair, margins
from shapely_ad._tensor.checking import Bounds, check, check_number, describe
from shapely_ad._tensor.storage import AnyTensor, D, TensorOf
from shapely_ad._tensor.tensor import Tensor, wrap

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
    odd cell at the bottom and right.
    """
    spec = check("nn.conv2d", x, filters, stride, padding)
    _, steps, edges = _geometry(x, filters._data.shape[1:3], stride, padding)
    return wrap(windows.conv2d(x._data, filters._data, steps, edges), spec)


def max_pool(
    x: TensorOf[D], window: Extent, stride: Extent | None = None, padding: Padding = "valid"
) -> TensorOf[D]:
    """The maximum of each window. The first wins a tie, and NaN propagates.

    Without `stride` the windows tile the padded input, and must divide it.
    """
    spec = check("nn.max_pool", x, window, stride, padding)
    return wrap(windows.maxima(x._data, *_geometry(x, window, stride, padding)), spec)


def max_pool_with_indices(
    x: TensorOf[D], window: Extent, stride: Extent | None = None, padding: Padding = "valid"
) -> tuple[TensorOf[D], TensorOf[Index[Any]]]:
    """As `max_pool`, and where each maximum was: `row * width + column` in the unpadded input."""
    pooled, places = check("nn.max_pool_with_indices", x, window, stride, padding)
    values, positions = windows.max_pool(x._data, *_geometry(x, window, stride, padding))
    return wrap(values, pooled), wrap(positions, places)


def avg_pool(
    x: TensorOf[D], window: Extent, stride: Extent | None = None, padding: Padding = "valid"
) -> TensorOf[D]:
    """The mean of each window, placed as in `max_pool`. Padding counts as zeros."""
    spec = check("nn.avg_pool", x, window, stride, padding)
    return wrap(windows.avg_pool(x._data, *_geometry(x, window, stride, padding)), spec)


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
    values = _normalised(x, scale, shift, eps, tuple(range(x.ndim - 1)))
    return wrap(values[0], y), wrap(values[1], mean), wrap(values[2], variance)


def layer_norm(
    x: TensorOf[D], scale: AnyTensor, shift: AnyTensor, eps: float = 1e-5
) -> TensorOf[D]:
    """Normalise over the last axis, then scale and shift."""
    spec, eps = check("nn.layer_norm", x, scale, shift), check_eps("layer_norm", eps)
    return wrap(_normalised(x, scale, shift, eps, (x.ndim - 1,))[0], spec)


def cross_entropy(logits: TensorOf[D], labels: AnyTensor) -> Tensor[D]:
    """The mean negative log-probability of the labels. Classes are the last axis of `logits`."""
    spec, classes = check("nn.cross_entropy", logits, labels), labels.ndim
    one_each = reshaped(labels._data, (*labels._data.shape, 1))
    with Bounds("cross_entropy", classes, logits, labels):
        picked = gather(reductions.log_softmax(logits._data, (classes,)), one_each, axis=classes)
    return wrap(e.negate(reductions.mean(picked, tuple(range(picked.ndim)))), spec)


def mse_loss(a: TensorOf[D], b: AnyTensor) -> Tensor[D]:
    """The mean squared difference of two tensors of one shape. It never broadcasts."""
    spec = check("nn.mse_loss", a, b)
    error = e.subtract(a._data, b._data)
    return wrap(reductions.mean(e.multiply(error, error), tuple(range(a.ndim))), spec)


def check_eps(op: str, eps: object) -> float:
    value = check_number(op, "eps", eps)
    if not value >= 0:
        raise ValueError(f"{op}: eps must not be negative, but is {eps}")
    return value


def _geometry(
    x: AnyTensor, window: object, stride: object, padding: object
) -> tuple[windows.Pair, windows.Pair, windows.Margins]:
    """The window, the stride and the margins of each side, as plain ints."""
    extent = _plain(as_pair(describe(window), "window"))
    step = extent if stride is None else _plain(as_pair(describe(stride), "stride"))
    sides = ((side, x._data.shape[side + 1], extent[side], step[side]) for side in (0, 1))
    return extent, step, [_plain(margins(describe(padding), *side)) for side in sides]


def _plain(pair: Any) -> windows.Pair:
    return int(pair[0]), int(pair[1])


def _normalised(
    x: AnyTensor, scale: AnyTensor, shift: AnyTensor, eps: float, axes: Sizes
) -> tuple[Value, Value, Value]:
    centred, mean, variance = reductions.moments(x._data, axes)
    deviation = e.sqrt(e.add(variance, e.number(variance, eps)))
    standard = e.divide(centred, reductions.kept(deviation, centred, axes))
    return e.add(e.multiply(standard, scale._data), shift._data), mean, variance
