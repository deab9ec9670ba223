"""The composites that PyTorch has whole. Images go to it as views in its channels-last format."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from shapely_ad._engines.foreign.engine import Engine, Lowering
from shapely_ad._engines.foreign.forms import as_one_row
from shapely_ad._engines.foreign.lookups import checked
from shapely_ad._engines.torch.dtypes import in_dtype_of
from shapely_ad._engines.torch.modes import is_plain
from shapely_ad._ir.placement import is_transient
from shapely_ad._ir.primitive import AnyPrimitive
from shapely_ad._ir.values import Sizes, Value
from shapely_ad._ops import (
    activations,
    convolution,
    losses,
    networks,
    pooling,
    reductions,
    resizing,
    special,
)
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.attention import attention
from shapely_ad._ops.windows import Margins, Pair

_IGNORED = -100


def _channels_first(x: Any) -> Any:
    return x.permute(0, 3, 1, 2)


def _channels_last(x: Any, out: Any) -> Any:
    return in_dtype_of(x, out.permute(0, 2, 3, 1))


def _padded(x: Any, margins: Margins, most: Sizes, fill: float = 0) -> tuple[Any, Pair]:
    """The image, and the padding that is left to the op, which takes it if it is even and small."""
    (top, bottom), (left, right) = margins
    if top == bottom <= most[0] and left == right <= most[1]:
        return _channels_first(x), (top, left)
    return _channels_first(functional.pad(x, (0, 0, left, right, top, bottom), value=fill)), (0, 0)


def _conv2d(
    x: Any, filters: Any, stride: Pair, margins: Margins, dilation: Pair, groups: int
) -> Any:
    image, padding = _padded(x, margins, (margins[0][0], margins[1][0]))
    out = torch.conv2d(image, _channels_first(filters), None, stride, padding, dilation, groups)
    return _channels_last(x, out)


def _conv_transpose2d(x: Any, filters: Any, **placement: Pair) -> Any:
    out = torch.conv_transpose2d(_channels_first(x), filters.permute(3, 0, 1, 2), **placement)
    return _channels_last(x, out)


def _pool(pool: Callable[..., Any], fill: float) -> Lowering:
    def lower(x: Any, window: Pair, stride: Pair, margins: Margins) -> Any:
        image, padding = _padded(x, margins, (window[0] // 2, window[1] // 2), fill)
        return _channels_last(x, pool(image, window, stride, padding))

    return lower


def _resize(x: Any, size: Pair, mode: str) -> Any:
    if 0 in size or (mode == "nearest" and x.dtype is torch.float64):  # It rounds otherwise there.
        return NotImplemented
    return _channels_last(x, functional.interpolate(_channels_first(x), size, mode=mode))


def _attention(q: Any, k: Any, v: Any, mask: Any = None, *, causal: bool, scale: float) -> Any:
    if (group := q.shape[1] // k.shape[1]) > 1:  # Not every fused kernel shares heads itself.
        k, v = k.repeat_interleave(group, 1), v.repeat_interleave(group, 1)
    if not scale > 0:  # The fused kernels scale the masked scores too.
        q, scale = q * scale, 1.0
    out = functional.scaled_dot_product_attention(q, k, v, mask, is_causal=causal, scale=scale)
    return in_dtype_of(q, out)


def _along_one_axis(op: Callable[[Any, int], Any]) -> Lowering:
    return lambda x, axes: in_dtype_of(x, op(x, axes[0])) if len(axes) == 1 else NotImplemented


class _Statistics(torch.autograd.Function):  # type: ignore[misc]
    """Gives derivatives to the mean and variance that the batch norm kernel found on its way."""

    @staticmethod
    def forward(context: Any, x: Any, mean: Any, variance: Any) -> tuple[Any, Any]:
        context.save_for_backward(x)
        return mean.detach(), variance.detach()

    @staticmethod
    def backward(context: Any, d_mean: Any, d_variance: Any) -> tuple[Any, None, None]:
        (x,) = context.saved_tensors
        centred = x - x.mean(tuple(range(x.ndim - 1)))
        return (d_mean + 2 * d_variance * centred) * (x.shape[-1] / x.numel()), None, None


def _batch_norm(x: Any, scale: Any, shift: Any, eps: float) -> Any:
    count = x.numel() // x.shape[-1]
    if count == 1 or not eps:
        return NotImplemented
    # The kernel's backward pass reads past a scale that is broadcast.
    scale, shift = scale.contiguous(), shift.contiguous()
    rows = _channels_first(x) if x.ndim == 4 else x.reshape(count, -1)
    # With a momentum of 1, the running statistics become the batch's own.
    mean, variance = scale.new_zeros(scale.shape), scale.new_zeros(scale.shape)
    out = functional.batch_norm(rows, mean, variance, scale, shift, True, 1.0, eps)
    variance = variance * (1 - 1 / count)
    if not is_plain(x):  # Spelt as in the norm's own pass, so that a compiler shares the two.
        found = torch.var_mean(rows, [0, *range(2, rows.ndim)], correction=0, keepdim=True)
        variance, mean = (statistic.reshape(-1) for statistic in found)
    elif x.requires_grad:
        mean, variance = _Statistics.apply(x, mean, variance)
    out = _channels_last(x, out) if x.ndim == 4 else in_dtype_of(x, out.reshape(x.shape))
    return out, mean, variance


def _group_norm(x: Any, scale: Any, shift: Any, groups: int, eps: float) -> Any:
    # On the CPU, the kernel for channels last loses the variance of values far from zero.
    out = torch.group_norm(
        x.movedim(-1, 1).contiguous(), groups, scale.contiguous(), shift.contiguous(), eps
    )
    return in_dtype_of(x, out.movedim(1, -1))


def cross_entropy(
    engine: Engine, logits: Value, labels: Value, *weight: Value, **params: Any
) -> Value:
    """The route, which checks the labels."""
    if 0 in logits.shape or any(map(is_transient, weight)):  # PyTorch has no gradient for that.
        return engine.expanded(losses.cross_entropy, (logits, labels, *weight), params)[0]
    ignored = params.pop("ignore_index")
    safe, counts = checked(engine, "cross_entropy", labels, labels.ndim, logits.shape[-1], ignored)
    safe = safe if counts is None else e.where(counts, safe, np.int64(_IGNORED))
    return engine.one(losses.cross_entropy, logits, safe, *weight, **params)


def _cross_entropy(logits: Any, labels: Any, *weight: Any, **params: Any) -> Any:
    rows = logits.reshape(-1, logits.shape[-1])
    out = functional.cross_entropy(rows, labels.reshape(-1), *weight, **params)
    return in_dtype_of(logits, out.reshape(labels.shape) if params["reduction"] == "none" else out)


LAYERS: dict[AnyPrimitive, Lowering] = {
    convolution.conv1d: as_one_row(_conv2d),
    convolution.conv2d: _conv2d,
    convolution.conv_transpose2d: _conv_transpose2d,
    pooling.max_pool: _pool(functional.max_pool2d, -math.inf),
    pooling.avg_pool: _pool(functional.avg_pool2d, 0),
    resizing.resize: _resize,
    attention: _attention,
    reductions.softmax: _along_one_axis(torch.softmax),
    reductions.log_softmax: _along_one_axis(torch.log_softmax),
    networks.layer_norm: lambda x, scale, shift, eps: in_dtype_of(
        x, torch.layer_norm(x, scale.shape, scale, shift, eps)
    ),
    networks.rms_norm: lambda x, scale, eps: in_dtype_of(
        x, functional.rms_norm(x, scale.shape, scale, eps)
    ),
    networks.group_norm: _group_norm,
    networks.batch_norm: _batch_norm,
    losses.cross_entropy: _cross_entropy,
    activations.silu: functional.silu,
    special.gelu: lambda x, approximate: functional.gelu(
        x, approximate="tanh" if approximate else "none"
    ),
}
# Ours has the right value and derivative, but under PyTorch's autograd its parts would not.
OTHER_COMPOSITES: dict[AnyPrimitive, Lowering] = {
    activations.softplus: lambda x: in_dtype_of(x, functional.softplus(x, threshold=40)),
    reductions.logsumexp: lambda x, axes: in_dtype_of(x, x.logsumexp(axes)) if axes else x,
    networks.normalize: lambda x, axis, eps: in_dtype_of(x, functional.normalize(x, 2, axis, eps)),
}
