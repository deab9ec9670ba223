"""Copying large blocks on the team's threads: for `concat`, `pad` and `reshape`."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from shapely_ad._engines.cpu.dense.layouts import Matrices, TooScattered, matrices, runs_of
from shapely_ad._engines.cpu.kernels import buffers, layout
from shapely_ad._engines.cpu.native.launch import Launch
from shapely_ad._engines.cpu.native.memory import (
    Pointer,
    each_vector,
    task_arguments,
    words,
)
from shapely_ad._engines.cpu.native.terms import INT32, LANES, Term, counting
from shapely_ad._ir.values import Array, Sizes
from shapely_ad._ops.structure import Bounds, as_index, concat

# NumPy is done with fewer bytes before the threads have started.
_MANY_BYTES = 1 << 17
_ROWS_AT_ONCE, _STEP_WORDS = 64, 1 << 12


@dataclass(frozen=True)
class _Copy:
    """Of words of four bytes. A step is some rows, or a stretch of a long one."""

    def emit(self, frame: Pointer) -> None:
        start, stop, numbers, arrays = task_arguments(frame, INT32, INT32)
        rows, length, height = words(numbers, 3)
        source, target = (x.member(rows.like(0)) for x in Matrices.read(arrays, numbers.at(3)))
        across = (length + (_STEP_WORDS - 1)) / _STEP_WORDS
        with counting(start, stop) as step:
            top, left = step / across * height, step % across * _STEP_WORDS
            count = (rows - top).at_most(height)
            tables = [x.rows.skipping(top).listed(count, _ROWS_AT_ONCE) for x in (source, target)]
            with counting(0, count) as row:
                read, write = (
                    x.data.at(table.at(row).item())
                    for x, table in zip((source, target), tables, strict=True)
                )

                def move(at: Term, mask: Term | None) -> None:
                    write.at(at).set_vector(read.at(at).vector(mask), mask)

                each_vector(left, (left + _STEP_WORDS).at_most(length), move)


@functools.lru_cache(maxsize=1024)
def _plan(shape: Sizes, itemsize: int, *strides: Sizes) -> Launch | None:
    rank, length = len(shape), itemsize
    while rank and (shape[rank - 1] == 1 or all(x[rank - 1] == length for x in strides)):
        rank, length = rank - 1, length * shape[rank - 1]
    if length < 2 * LANES or any(n % 4 for x in strides for n in (*x[:rank], length)):
        return None
    try:
        layouts = [n for x in strides for n in matrices([], runs_of(shape[:rank], x[:rank]), [])]
    except TooScattered:
        return None
    rows, length = math.prod(shape[:rank]), length // 4
    height = min(max(_STEP_WORDS // length, 1), _ROWS_AT_ONCE)
    steps = -(-rows // height) * -(-length // _STEP_WORDS)
    return Launch(_Copy(), [rows, length, height, *layouts], steps, rows * length)


def _plan_for(target: Array, source: Array) -> Launch | None:
    if source.nbytes < _MANY_BYTES:
        return None
    return _plan(source.shape, source.itemsize, source.strides, target.strides)


def copy_into(target: Array, source: Array) -> None:
    """They have one shape and dtype."""
    if (launch := _plan_for(target, source)) is None:
        target[...] = source
    else:
        launch.run((source, target))


def contiguous(x: Array) -> Array:
    """`x` itself if it can be. A NumPy scalar becomes an array."""
    if x.flags.c_contiguous:
        return np.asarray(x)
    if x.nbytes < _MANY_BYTES:
        return x.copy()
    if (launch := _plan_for(out := buffers.empty(x.shape, x.dtype), x)) is None:
        return layout.contiguous_copy(x)
    launch.run((x, out))
    return out


def reshape(x: Array, shape: Sizes) -> Array:
    try:
        return x.reshape(shape, copy=False)
    except ValueError:
        return contiguous(x).reshape(shape)


def concatenate(*parts: Array, axis: int) -> Array:
    if sum(x.nbytes for x in parts) < 2 * _MANY_BYTES * len(parts):
        return np.concatenate(parts, axis)
    out, start = buffers.empty(*concat.infer(*parts, axis=axis)), 0
    for x in parts:
        copy_into(out[(*[slice(None)] * axis, slice(start, start := start + x.shape[axis]))], x)
    return out


def pad(x: Array, bounds: Bounds, shape: Sizes, fill: float) -> Array:
    out = buffers.empty(shape, x.dtype)
    if any(step != 1 for _, _, step in bounds):
        out.fill(fill)
    else:
        for axis, (start, length, _) in enumerate(bounds):
            before = (slice(None),) * axis
            if length < shape[axis]:
                out[(*before, slice(start))] = out[(*before, slice(start + length, None))] = fill
    copy_into(out[as_index(bounds)], x)
    return out


def with_margins(x: Array, margins: tuple[tuple[int, int], ...]) -> Array:
    """Contiguous images, with zeros around them."""
    if not any(map(any, margins)):
        return contiguous(x)
    pairs = list(zip(x.shape, ((0, 0), *margins, (0, 0)), strict=True))
    bounds = tuple((before, size, 1) for size, (before, _) in pairs)
    return pad(x, bounds, tuple(size + sum(margin) for size, margin in pairs), 0)
