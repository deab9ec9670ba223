"""Primitives that rearrange, slice, broadcast or sum: the linear ops that other rules lean on."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from shapely_ad._ir.dtypes import (
    EVERY_CATEGORY,
    NUMBERS,
    accumulator_of,
    is_float,
    is_integer,
    share_dtype,
)
from shapely_ad._ir.parameters import is_bounds, is_count, is_number, is_sizes, tuple_of
from shapely_ad._ir.primitive import Memory, Primitive, never_raises
from shapely_ad._ir.program import Step
from shapely_ad._ir.values import (
    Array,
    Derivative,
    NumpyDType,
    Sizes,
    Slot,
    Value,
    elements,
    is_known,
    without_repeats,
)
from shapely_ad._shapes.dtypes import Float

# For each axis: where the slice starts, how many elements it takes, and its step.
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
    **facts: Any,
) -> Primitive:
    """A primitive that is linear in its one operand, and so is its own derivative."""
    primitive: Primitive = Primitive(
        name,
        evaluate,
        check=never_raises,
        infer=lambda x, **params: (shape(x, **params), x.dtype),
        jvp=lambda tangents, out, x, **params: primitive(tangents[0], **params),
        transpose=lambda position, ct, x, **params: transpose(ct, x, **params),
        is_linear=sums_its_operands,
        batch=lambda batched, x, **params: batch(x, **params),
        **facts,
    )
    return primitive


def is_zero(value: Value) -> bool:
    return is_known(value) and not without_repeats(np.asarray(value)).any()


def sums_its_operands(varies: Sequence[bool], *operands: Value, **_: object) -> bool:
    """The `is_linear` of an op that moves and adds floats. A fixed one would be an offset."""
    pairs = zip(varies, operands, strict=True)
    return all(is_float(x) if moves else not is_float(x) or is_zero(x) for moves, x in pairs)


def is_bilinear(varies: Sequence[bool], *operands: Value, **_: object) -> bool:
    return not all(varies[:2])


def are_axes(x: Value, axes: Sizes) -> bool:
    return len(set(axes)) == len(axes) and all(axis < x.ndim for axis in axes)


def constant(shape: Sizes, dtype: NumpyDType, value: float = 0) -> Array:
    """One value at every position, without the memory for it."""
    element = np.array(value, dtype)
    return np.ndarray(shape, dtype, element.tobytes(), strides=(0,) * len(shape))


def zeros_like(x: Value) -> Array:
    return constant(x.shape, x.dtype)


def or_zeros(tangent: Value | None, like: Value) -> Value:
    return zeros_like(like) if tangent is None else tangent


def reshaped(x: Value, shape: Sizes) -> Value:
    return x if x.shape == shape else reshape.bind((x,), {"shape": shape})


def flattened(x: Value, count: int | None = None) -> Value:
    """`x` with its first `count` axes merged into one, or all of them."""
    end = x.ndim if count is None else count
    return reshaped(x, (math.prod(x.shape[:end]), *x.shape[end:]))


def broadcast_to(x: Value, shape: Sizes) -> Value:
    return x if x.shape == shape else broadcast(x, shape=shape)


def summed_to(x: Value, shape: Sizes) -> Value:
    """The transpose of broadcasting from `shape`."""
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


def slice_along(x: Value, axis: int, start: int, length: int, step: int = 1) -> Value:
    bounds = whole(x.shape)
    return strided_slice(x, bounds=(*bounds[:axis], (start, length, step), *bounds[axis + 1 :]))


def flipped(x: Value, axis: int) -> Value:
    return slice_along(x, axis, x.shape[axis] - 1, x.shape[axis], -1)


def rolled(x: Value, axis: int, shift: int) -> Value:
    size = x.shape[axis]
    if not size or not (tail := shift % size):
        return x
    parts = slice_along(x, axis, size - tail, tail), slice_along(x, axis, 0, size - tail)
    return concat(*parts, axis=axis)


def padded(x: Value, margins: Sequence[tuple[int, int]], fill: float = 0) -> Value:
    pairs = list(zip(x.shape, margins, strict=True))
    shape = tuple(before + size + after for size, (before, after) in pairs)
    bounds = tuple((before, size, 1) for size, (before, _) in pairs)
    return x if shape == x.shape else pad(x, bounds=bounds, shape=shape, fill=fill)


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


def operand_if_same_shape(step: Step, makers: Mapping[Slot, Step]) -> Step | Value:
    return step.operands[0] if step.operands[0].shape == step.result.shape else step


def _simplify_reshape(step: Step, makers: Mapping[Slot, Step]) -> Step | Value:
    (x,) = step.operands
    source = makers.get(x) if isinstance(x, Slot) else None
    if source is not None and source.primitive is reshape:
        step = step._replace(operands=source.operands)
    return operand_if_same_shape(step, makers)


reshape: Primitive = linear(
    "reshape",
    lambda x, shape: x.reshape(shape),
    parameters={"shape": is_sizes},
    accepts=lambda x, shape: elements(x) == math.prod(shape),
    memory=Memory.SAME,
    shape=lambda x, shape: shape,
    transpose=lambda ct, x, shape: reshape(ct, shape=x.shape),
    batch=lambda x, shape: reshape(x, shape=(x.shape[0], *shape)),
    simplify=_simplify_reshape,
)

permute: Primitive = linear(
    "permute",
    lambda x, order: x.transpose(order),
    parameters={"order": is_sizes},
    accepts=lambda x, order: sorted(order) == list(range(x.ndim)),
    memory=Memory.VIEW,
    shape=lambda x, order: tuple(x.shape[axis] for axis in order),
    transpose=lambda ct, x, order: permute(ct, order=tuple(map(order.index, range(x.ndim)))),
    batch=lambda x, order: permute(x, order=(0, *shifted(order))),
)


def broadcasts_to(x: Value, shape: Sizes) -> bool:
    pairs = zip(reversed(x.shape), reversed(shape), strict=False)
    return x.ndim <= len(shape) and all(old in (1, new) for old, new in pairs)


broadcast: Primitive = linear(
    "broadcast",
    lambda x, shape: np.broadcast_to(x, shape),
    parameters={"shape": is_sizes},
    accepts=broadcasts_to,
    memory=Memory.VIEW,
    shape=lambda x, shape: shape,
    transpose=lambda ct, x, shape: summed_to(ct, x.shape),
    batch=lambda x, shape: broadcast(_with_rank(x, len(shape)), shape=(x.shape[0], *shape)),
    simplify=operand_if_same_shape,
)


def accumulator(x: Array, terms: int) -> NumpyDType:
    """The dtype in which to add up `terms` elements of `x` one by one."""
    return accumulator_of(x.dtype) if terms > _SHORT_SUM else x.dtype


# An older NumPy adds pairwise only within each buffer, and adds the buffers one after another.
_MAX_PAIRWISE = math.inf if np.lib.NumpyVersion(np.__version__) >= "2.4.0" else 8192


def _sum(x: Array, axes: Sizes) -> Value:
    # Along contiguous trailing axes NumPy adds pairwise, which is accurate as it is.
    pairwise = x.flags.c_contiguous and axes == tuple(range(x.ndim - len(axes), x.ndim))
    pairwise = pairwise and x.size <= _MAX_PAIRWISE
    dtype = x.dtype if pairwise else accumulator(x, math.prod(x.shape[axis] for axis in axes))
    total: Array = np.add.reduce(x, axes, dtype)
    return total.astype(x.dtype, copy=False)


reduce_sum: Primitive = linear(
    "sum",
    _sum,
    parameters={"axes": is_sizes},
    accepts=lambda x, axes: share_dtype(NUMBERS, x) and are_axes(x, axes),
    shape=lambda x, axes: without(x.shape, axes),
    transpose=lambda ct, x, axes: broadcast_to(reshaped(ct, with_ones(x.shape, axes)), x.shape),
    batch=lambda x, axes: reduce_sum(x, axes=shifted(axes)),
)


def as_index(bounds: Bounds) -> tuple[Any, ...]:
    stops = ((start, start + length * step, step) for start, length, step in bounds)
    slices = (slice(0) if a == b else slice(a, b if b >= 0 else None, step) for a, b, step in stops)
    return (*slices, ...)


def _pad(x: Array, bounds: Bounds, shape: Sizes, fill: float) -> Array:
    out = np.full(shape, fill, x.dtype) if fill else np.zeros(shape, x.dtype)
    out[as_index(bounds)] = x
    return out


def _lie_within(bounds: Bounds, shape: Sizes) -> bool:
    def fits(start: int, length: int, step: int, size: int) -> bool:
        last = start + (length - 1) * step
        return length == 0 or (length > 0 and step != 0 and 0 <= start < size and 0 <= last < size)

    return len(bounds) == len(shape) and all(
        fits(*bound, size) for bound, size in zip(bounds, shape, strict=True)
    )


def _can_pad(x: Value, bounds: Bounds, shape: Sizes, fill: float) -> bool:
    holds_fill = not is_integer(x) or np.iinfo(x.dtype).min <= fill <= np.iinfo(x.dtype).max
    return holds_fill and _lie_within(bounds, shape) and x.shape == tuple(b[1] for b in bounds)


strided_slice: Primitive = linear(
    "slice",
    lambda x, bounds: x[as_index(bounds)],
    parameters={"bounds": is_bounds},
    accepts=lambda x, bounds: _lie_within(bounds, x.shape),
    memory=Memory.VIEW,
    shape=lambda x, bounds: tuple(length for _, length, _ in bounds),
    transpose=lambda ct, x, bounds: pad(ct, bounds=bounds, shape=x.shape, fill=0),
    batch=lambda x, bounds: strided_slice(x, bounds=whole(x.shape[:1]) + bounds),
)

pad: Primitive = Primitive(
    "pad",
    _pad,
    parameters={"bounds": is_bounds, "shape": is_sizes, "fill": is_number},
    accepts=_can_pad,
    takes_halves=True,
    check=never_raises,
    is_linear=lambda varies, x, fill, **place: not fill,
    infer=lambda x, bounds, shape, fill: (shape, x.dtype),
    jvp=lambda tangents, out, x, fill, **place: pad(tangents[0], fill=0, **place),
    transpose=lambda position, ct, x, bounds, shape, fill: strided_slice(ct, bounds=bounds),
    batch=lambda batched, x, bounds, shape, fill: pad(
        x, bounds=whole(x.shape[:1]) + bounds, shape=(x.shape[0], *shape), fill=fill
    ),
)


def _can_add_slices(x: Value, *parts: Value, bounds: tuple[Bounds, ...]) -> bool:
    fit = (_can_pad(part, place, x.shape, 0) for part, place in zip(parts, bounds, strict=True))
    return all(fit) and share_dtype(Float, x, *parts)


def _add_slices_jvp(
    tangents: Sequence[Derivative], out: Value, x: Value, *parts: Value, bounds: tuple[Bounds, ...]
) -> Derivative:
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
    parameters={"bounds": tuple_of(is_bounds)},
    accepts=_can_add_slices,
    check=never_raises,
    memory=Memory.UPDATE,
    is_linear=sums_its_operands,
    infer=lambda x, *parts, bounds: (x.shape, x.dtype),
    jvp=_add_slices_jvp,
    places=lambda x, *parts, bounds: (whole(x.shape), *bounds),
    batch=_add_slices_batch,
)
"""A copy of `x` with each part added to the elements that a slice with its bounds would read."""


def _can_concat(*parts: Value, axis: int) -> bool:
    others = {x.shape[:axis] + x.shape[axis + 1 :] for x in parts}
    is_aligned = len(others) == 1 and all(axis < x.ndim for x in parts)
    return is_aligned and share_dtype(EVERY_CATEGORY, *parts)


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
    parameters={"axis": is_count},
    accepts=_can_concat,
    takes_halves=True,
    check=never_raises,
    is_linear=sums_its_operands,
    infer=_concat_infer,
    jvp=lambda tangents, out, *parts, axis: concat(*map(or_zeros, tangents, parts), axis=axis),
    places=_concat_places,
    batch=lambda batched, *parts, axis: concat(*all_batched(batched, parts), axis=axis + 1),
)
