"""The composites that JAX has whole. Its norms are `standardize`, as in Flax."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from shapely_ad._engines.foreign.engine import Lowering
from shapely_ad._engines.foreign.forms import as_one_row
from shapely_ad._ir.primitive import AnyPrimitive
from shapely_ad._ir.values import Sizes
from shapely_ad._ops import (
    activations,
    convolution,
    networks,
    pooling,
    reductions,
    special,
)
from shapely_ad._ops.attention import attention
from shapely_ad._ops.windows import Margins, Pair

_LAYOUTS = "NHWC", "OHWI", "NHWC"


def _conv2d(
    x: Any, filters: Any, stride: Pair, margins: Margins, dilation: Pair, groups: int
) -> Any:
    return lax.conv_general_dilated(x, filters, stride, margins, None, dilation, _LAYOUTS, groups)


def _conv_transpose2d(
    x: Any, filters: Any, stride: Pair, padding: Pair, output_padding: Pair
) -> Any:
    sides = zip(filters.shape[1:3], padding, output_padding, strict=True)
    margins = [(size - 1 - edge, size - 1 - edge + extra) for size, edge, extra in sides]
    mirrored = lax.rev(filters, (1, 2))
    return lax.conv_general_dilated(x, mirrored, (1, 1), margins, stride, None, _LAYOUTS)


def _pooled(x: Any, start: float, fold: Any, window: Pair, stride: Pair, margins: Margins) -> Any:
    padding = [(0, 0), *margins, (0, 0)]
    return lax.reduce_window(x, start, fold, (1, *window, 1), (1, *stride, 1), padding)


def _attention(q: Any, k: Any, v: Any, mask: Any = None, *, causal: bool, scale: float) -> Any:
    if q.dtype == np.float64 or v.shape != k.shape:  # JAX's takes its softmax in 32 bits.
        return NotImplemented
    masks = {} if mask is None else {"mask" if mask.dtype == bool else "bias": mask}
    by_time = (x.swapaxes(1, 2) for x in (q, k, v))
    out = jax.nn.dot_product_attention(*by_time, **masks, scale=scale, is_causal=causal)
    return out.swapaxes(1, 2)


def _standardized(x: Any, axes: Sizes, eps: float) -> tuple[Any, Any, Any]:
    """Left to itself, JAX would take a difference of squares for the variance."""
    mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    return jax.nn.standardize(x, axes, mean, variance, eps), mean, variance


def _batch_norm(x: Any, scale: Any, shift: Any, eps: float) -> tuple[Any, Any, Any]:
    out, mean, variance = _standardized(x, tuple(range(x.ndim - 1)), eps)
    return out * scale + shift, mean.ravel(), variance.ravel()


def _group_norm(x: Any, scale: Any, shift: Any, groups: int, eps: float) -> Any:
    grouped = x.reshape(len(x), -1, groups, x.shape[-1] // groups)
    return _standardized(grouped, (1, 3), eps)[0].reshape(x.shape) * scale + shift


# The layers whose own kernels take floats of 16 bits. For the others, XLA fuses the conversions.
WITH_HALVES: dict[AnyPrimitive, Lowering] = {
    convolution.conv1d: as_one_row(_conv2d),
    convolution.conv2d: _conv2d,
    convolution.conv_transpose2d: _conv_transpose2d,
    attention: _attention,
}
LAYERS: dict[AnyPrimitive, Lowering] = {
    **WITH_HALVES,
    pooling.max_pool: lambda x, **placement: _pooled(x, -math.inf, lax.max, **placement),
    pooling.avg_pool: lambda x, **placement: (
        _pooled(x, 0.0, lax.add, **placement) / math.prod(placement["window"])
    ),
    reductions.softmax: lambda x, axes: jax.nn.softmax(x, axes),
    reductions.log_softmax: lambda x, axes: jax.nn.log_softmax(x, axes),
    networks.layer_norm: lambda x, scale, shift, eps: (
        _standardized(x, (x.ndim - 1,), eps)[0] * scale + shift
    ),
    networks.rms_norm: lambda x, scale, eps: (
        x * lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + eps) * scale
    ),
    networks.group_norm: _group_norm,
    networks.batch_norm: _batch_norm,
    activations.silu: jax.nn.silu,
    special.gelu: jax.nn.gelu,
}
# Ours has the right value and derivative, but under JAX's autodiff its parts would not.
OTHER_COMPOSITES: dict[AnyPrimitive, Lowering] = {
    activations.softplus: jax.nn.softplus,
    networks.normalize: lambda x, axis, eps: (
        x / jnp.maximum(jnp.sqrt(jax.nn.relu(jnp.square(x).sum(axis, keepdims=True))), eps)
    ),
}
