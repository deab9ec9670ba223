"""Primitives that rearrange, cut, stretch or sum: the linear ops that all other rules lean on."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from shapely_ad._core.primitive import Array, NumpyDType, Primitive, Sizes, Value
from shapely_ad._kernels.layout import LARGE_COPY, contiguous_copy

# For each axis: where the cut starts, how many cells it takes, and its step.
Bounds = tuple[tuple[int, int, int], ...]

# Added one by one, more float32 terms than this lose over a millionth of their sum.
_SHORT_SUM = 32


def linear(
    name: str,
    evaluate: Callable[..., Value],
    *,
    shape: Callable[..., Sizes],
    transpose: Callable[..., Value],
    batch: Callable[..., Value],
) -> Primitive:
    """A primitive that is linear in its one operand, and so is its own derivative."""
    primitive: Primitive = Primitive(
        name,
        evaluate,
        infer=lambda x, **params: (shape(x, **params), x.dtype),
        jvp=lambda tangents, out, x, **params: primitive(tangents[0], **params),
        transpose=lambda position, ct, x, **params: transpose(ct, x, **params),
        batch=lambda batched, x, **params: batch(x, **params),
    )
    return primitive


def constant(shape: Sizes, dtype: NumpyDType, value: float = 0) -> Array:
    """One value at every position, without the memory for it."""
    cell = np.array(value, dtype)
    return np.ndarray(shape, dtype, cell.data.toreadonly(), strides=(0,) * len(shape))


def zeros_like(x: Value) -> Array:
    return constant(x.shape, x.dtype)


def or_zeros(tangent: Value | None, like: Value) -> Value:
    return zeros_like(like) if tangent is None else tangent


def reshaped(x: Value, shape: Sizes) -> Value:
    return x if x.shape == shape else reshape(x, shape=shape)


def flattened(x: Value, count: int | None = None) -> Value:
    """`x` with its first `count` axes merged into one, or all of them."""
    end = x.ndim if count is None else count
    return reshaped(x, (math.prod(x.shape[:end]), *x.shape[end:]))


def stretched(x: Value, shape: Sizes) -> Value:
    return x if x.shape == shape else broadcast(x, shape=shape)


def summed_to(x: Value, shape: Sizes) -> Value:
    """The transpose of stretching from `shape`."""
    if x.shape == shape:
        return x
    padded = (1,) * (x.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size != x.shape[axis])
    return reshaped(reduce_sum(x, axes=axes) if axes else x, shape)


def permuted(x: Value, order: Sequence[int]) -> Value:
    return x if list(order) == list(range(x.ndim)) else permute(x, order=tuple(order))


def moved(x: Value, source: int, target: int) -> Value:
    order = [axis for axis in range(x.ndim) if axis != source]
    order.insert(target, source)
    return permuted(x, order)


def whole(shape: Sizes) -> Bounds:
    return tuple((0, size, 1) for size in shape)


def cut_along(x: Value, axis: int, start: int, length: int, step: int = 1) -> Value:
    bounds = whole(x.shape)
    return cut(x, bounds=(*bounds[:axis], (start, length, step), *bounds[axis + 1 :]))


def flipped(x: Value, axis: int) -> Value:
    return cut_along(x, axis, x.shape[axis] - 1, x.shape[axis], -1)


def padded(x: Value, margins: Sequence[tuple[int, int]], fill: float = 0) -> Value:
    pairs = list(zip(x.shape, margins, strict=True))
    shape = tuple(before + size + after for size, (before, after) in pairs)
    bounds = tuple((before, size, 1) for size, (before, _) in pairs)
    return x if shape == x.shape else embed(x, bounds=bounds, shape=shape, fill=fill)


def without(shape: Sizes, axes: Sizes) -> Sizes:
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def with_ones(shape: Sizes, axes: Sizes) -> Sizes:
    """The shape of a reduction that keeps its axes."""
    return tuple(1 if axis in axes else size for axis, size in enumerate(shape))


def shifted(axes: Sizes) -> Sizes:
    """The same axes, once a batch axis stands before them."""
    return tuple(axis + 1 for axis in axes)


def all_batched(batched: Sequence[bool], operands: Sequence[Value]) -> list[Value]:
    """The operands, each with the batch axis."""
    size = operands[list(batched).index(True)].shape[0]
    pairs = zip(batched, operands, strict=True)
    return [x if has_axis else broadcast(x, shape=(size, *x.shape)) for has_axis, x in pairs]


def aligned(batched: Sequence[bool], operands: Sequence[Value]) -> list[Value]:
    """The operands, such that broadcasting them leaves the batch axis in front."""
    pairs = list(zip(batched, operands, strict=True))
    rank = max(x.ndim - has_axis for has_axis, x in pairs)
    return [_with_rank(x, rank) if has_axis else x for has_axis, x in pairs]


def _with_rank(x: Value, rank: int) -> Value:
    return reshaped(x, (x.shape[0], *(1,) * (rank + 1 - x.ndim), *x.shape[1:]))


def _reshape(x: Array, shape: Sizes) -> Array:
    if x.size < LARGE_COPY:
        return x.reshape(shape)
    try:
        return x.reshape(shape, copy=False)
    except ValueError:
        return contiguous_copy(x).reshape(shape)


reshape: Primitive = linear(
    "reshape",
    _reshape,
    shape=lambda x, shape: shape,
    transpose=lambda ct, x, shape: reshape(ct, shape=x.shape),
    batch=lambda x, shape: reshape(x, shape=(x.shape[0], *shape)),
)

permute: Primitive = linear(
    "permute",
    lambda x, order: x.transpose(order),
    shape=lambda x, order: tuple(x.shape[axis] for axis in order),
    transpose=lambda ct, x, order: permute(ct, order=tuple(map(order.index, range(x.ndim)))),
    batch=lambda x, order: permute(x, order=(0, *shifted(order))),
)

broadcast: Primitive = linear(
    "broadcast",
    lambda x, shape: np.broadcast_to(x, shape),
    shape=lambda x, shape: shape,
    transpose=lambda ct, x, shape: summed_to(ct, x.shape),
    batch=lambda x, shape: broadcast(_with_rank(x, len(shape)), shape=(x.shape[0], *shape)),
)


def accumulator(x: Array, terms: int) -> NumpyDType:
    """The dtype in which to add up `terms` elements of `x` one by one."""
    return np.dtype(np.float64) if x.dtype == np.float32 and terms > _SHORT_SUM else x.dtype


# An older NumPy adds pairwise only within each buffer, and adds the buffers one after another.
_MAX_PAIRWISE = math.inf if np.lib.NumpyVersion(np.__version__) >= "2.4.0" else 8192


def _sum(x: Array, axes: Sizes) -> Value:
    # Along contiguous trailing axes NumPy adds pairwise, which is accurate as it is.
    pairwise = x.flags.c_contiguous and axes == tuple(range(x.ndim - len(axes), x.ndim))
    pairwise = pairwise and x.size <= _MAX_PAIRWISE
    dtype = x.dtype if pairwise else accumulator(x, math.prod(x.shape[axis] for axis in axes))
    return np.add.reduce(x, axes, dtype).astype(x.dtype, copy=False)


reduce_sum: Primitive = linear(
    "sum",
    _sum,
    shape=lambda x, axes: without(x.shape, axes),
    transpose=lambda ct, x, axes: stretched(reshaped(ct, with_ones(x.shape, axes)), x.shape),
    batch=lambda x, axes: reduce_sum(x, axes=shifted(axes)),
)


def _slices(bounds: Bounds) -> tuple[Any, ...]:
    stops = ((start, start + length * step, step) for start, length, step in bounds)
    cuts = (slice(0) if a == b else slice(a, b if b >= 0 else None, step) for a, b, step in stops)
    return (*cuts, ...)


def _embed(x: Array, bounds: Bounds, shape: Sizes, fill: float) -> Array:
    out = np.full(shape, fill, x.dtype) if fill else np.zeros(shape, x.dtype)
    out[_slices(bounds)] = x
    return out


cut: Primitive = linear(
    "cut",
    lambda x, bounds: x[_slices(bounds)],
    shape=lambda x, bounds: tuple(length for _, length, _ in bounds),
    transpose=lambda ct, x, bounds: embed(ct, bounds=bounds, shape=x.shape, fill=0),
    batch=lambda x, bounds: cut(x, bounds=whole(x.shape[:1]) + bounds),
)

embed: Primitive = Primitive(
    "embed",
    _embed,
    infer=lambda x, bounds, shape, fill: (shape, x.dtype),
    jvp=lambda tangents, out, x, fill, **place: embed(tangents[0], fill=0, **place),
    transpose=lambda position, ct, x, bounds, shape, fill: cut(ct, bounds=bounds),
    batch=lambda batched, x, bounds, shape, fill: embed(
        x, bounds=whole(x.shape[:1]) + bounds, shape=(x.shape[0], *shape), fill=fill
    ),
)


def _add_slices(
    x: Array, *parts: Array, bounds: tuple[Bounds, ...], in_place: bool = False
) -> Array:
    out = x if in_place else contiguous_copy(x)
    for part, place in zip(parts, bounds, strict=True):
        cells = out[_slices(place)]
        np.add(cells, part, cells)
    return out


def _add_slices_jvp(
    tangents: Sequence[Value], out: Value, x: Value, *parts: Value, bounds: tuple[Bounds, ...]
) -> Value:
    dx, *dparts = tangents
    moving = [pair for pair in zip(dparts, bounds, strict=True) if pair[0] is not None]
    if not moving:
        return dx
    sources, places = zip(*moving, strict=True)
    return add_slices(or_zeros(dx, x), *sources, bounds=places)


def _add_slices_batch(batched: Sequence[bool], *xs: Value, bounds: tuple[Bounds, ...]) -> Value:
    x, *parts = all_batched(batched, xs)
    return add_slices(x, *parts, bounds=tuple(whole(x.shape[:1]) + place for place in bounds))


add_slices: Primitive = Primitive(
    "add_slices",
    _add_slices,
    infer=lambda x, *parts, bounds: (x.shape, x.dtype),
    jvp=_add_slices_jvp,
    places=lambda x, *parts, bounds: (whole(x.shape), *bounds),
    batch=_add_slices_batch,
)
"""A copy of `x` with each part added to the cells that a cut of its bounds would read."""


def _concat_infer(*parts: Value, axis: int) -> tuple[Sizes, NumpyDType]:
    shape, length = parts[0].shape, sum(part.shape[axis] for part in parts)
    return (*shape[:axis], length, *shape[axis + 1 :]), parts[0].dtype


def _concat_places(*parts: Value, axis: int) -> Iterator[Bounds]:
    bounds, start = whole(parts[0].shape), 0
    for part in parts:
        yield (*bounds[:axis], (start, part.shape[axis], 1), *bounds[axis + 1 :])
        start += part.shape[axis]


concat: Primitive = Primitive(
    "concat",
    lambda *parts, axis: np.concatenate(parts, axis),
    infer=_concat_infer,
    jvp=lambda tangents, out, *parts, axis: concat(*map(or_zeros, tangents, parts), axis=axis),
    places=_concat_places,
    batch=lambda batched, *parts, axis: concat(*all_batched(batched, parts), axis=axis + 1),
)
