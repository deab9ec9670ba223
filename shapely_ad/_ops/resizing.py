"""Bringing images to a given height and width, one axis at a time, as PyTorch does."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from shapely_ad._ir.parameters import is_pair, one_of
from shapely_ad._ir.values import Array, Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.composite import composite
from shapely_ad._ops.indexing import picked
from shapely_ad._ops.reductions import kept, mean
from shapely_ad._ops.structure import broadcast_to, concat, constant, reshaped, slice_along
from shapely_ad._ops.windows import Pair
from shapely_ad._shapes.rules.resizing import MODES

# The free coefficient of Keys' cubic, as PyTorch and OpenCV set it.
_CUBIC = -0.75


def _resized_shape(x: Value, size: Pair, **_: object) -> Sizes:
    return (x.shape[0], *size, x.shape[3])


def _can_resize(x: Value, size: Pair, **_: object) -> bool:
    return x.ndim == 4 and (0 in size or 0 not in x.shape[1:3])


def _each_side(change: Callable[[Value, int, int], Value], x: Value, size: Pair) -> Value:
    if 0 in size:
        return constant(_resized_shape(x, size), x.dtype)
    # The width changes a pixel at a time, so do that at the lesser height.
    sides = list(enumerate(size, 1))
    for axis, length in sides[:: -1 if size[0] > x.shape[1] else 1]:
        x = x if x.shape[axis] == length else change(x, axis, length)
    return x


def _with(x: Value, axis: int, *sizes: int) -> Sizes:
    return (*x.shape[:axis], *sizes, *x.shape[axis + 1 :])


def _at(x: Value, axis: int, positions: Array) -> Value:
    """Positions beyond an edge read that edge. As rows of one table, the lookups fuse."""
    outer, old = math.prod(x.shape[:axis]), x.shape[axis]
    inside = positions.astype(np.int64).clip(0, old - 1)
    rows = np.add.outer(np.arange(outer, dtype=np.int64) * old, inside)
    table = reshaped(x, (outer * old, math.prod(x.shape[axis + 1 :])))
    return reshaped(picked(table, 0, rows), _with(x, axis, len(positions)))


def _nearest(x: Value, axis: int, length: int) -> Value:
    old = x.shape[axis]
    # PyTorch finds the positions in float32, which decides those that fall on a boundary.
    positions = np.floor(np.arange(length, dtype=np.float32) * np.float32(old / length))
    if not np.array_equal(positions, np.arange(old).repeat(length // old)):
        return _at(x, axis, positions)
    copies = broadcast_to(reshaped(x, _with(x, axis, old, 1)), _with(x, axis, old, length // old))
    return reshaped(copies, _with(x, axis, length))


def _linear_weights(fraction: Array) -> dict[int, Array]:
    return {0: 1 - fraction, 1: fraction}


def _cubic_weights(fraction: Array) -> dict[int, Array]:
    near, far = (_CUBIC + 2, -_CUBIC - 3, 0, 1), _CUBIC * np.array([1, -5, 8, -4])
    return {
        at: np.polyval(near if at in (0, 1) else far, abs(fraction - at)) for at in range(-1, 3)
    }


def _blended(
    weights: Callable[[Array], dict[int, Array]], x: Value, axis: int, length: int
) -> Value:
    centres = (np.arange(length) + 0.5) * (x.shape[axis] / length) - 0.5
    before = np.floor(centres)
    shape = (length, *[1] * (x.ndim - 1 - axis))
    parts = (
        e.multiply(_at(x, axis, before + offset), weight.astype(x.dtype).reshape(shape))
        for offset, weight in weights(centres - before).items()
    )
    return functools.reduce(e.add, parts)


_METHODS: dict[str, Callable[[Value, int, int], Value]] = {
    "nearest": _nearest,
    "bilinear": functools.partial(_blended, _linear_weights),
    "bicubic": functools.partial(_blended, _cubic_weights),
}


def _resize(x: Value, size: Pair, mode: str) -> Value:
    return _each_side(_METHODS[mode], x, size)


def _averaged(x: Value, axis: int, length: int) -> Value:
    old = x.shape[axis]
    if old % length == 0:
        return mean(reshaped(x, _with(x, axis, length, old // length)), (axis + 1,))
    bins = ((i * old // length, -(-(i + 1) * old // length)) for i in range(length))
    parts = (slice_along(x, axis, start, stop - start) for start, stop in bins)
    return concat(*(kept(mean(part, (axis,)), x, (axis,)) for part in parts), axis=axis)


def _adaptive_avg_pool(x: Value, size: Pair) -> Value:
    return _each_side(_averaged, x, size)


resize = composite(
    _resize,
    parameters={"size": is_pair, "mode": one_of(MODES)},
    accepts=_can_resize,
    shape=_resized_shape,
)
adaptive_avg_pool = composite(
    _adaptive_avg_pool, parameters={"size": is_pair}, accepts=_can_resize, shape=_resized_shape
)
