"""Bring arrays of any layout into the flat form that kernels take."""

import math
from collections.abc import Sequence

import numpy as np

from shapely_ad._ops.structure import Bounds, as_index

from . import buffers
from .arrays import Array, Input, Operand, Output, Shape
from .compiling import kernel
from .memory import CACHE_LINE, copy_items, prefetch_items, tail
from .threads import run_in_parts

# Below this many elements, one call of NumPy is the quickest copy.
LARGE_COPY = 1 << 16
_TILE = 64
_AHEAD = 8
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def flat(x: Array) -> Array:
    """Return the elements in row-major order, contiguous and aligned; a view if possible."""
    flags = x.flags
    return (x if flags.c_contiguous and flags.aligned else contiguous_copy(x)).ravel()


def as_bits(x: Array) -> Array:
    """View as unsigned integers, so that kernels that only move data compile per item size."""
    return x.view(_UNSIGNED[x.itemsize])


def memory_span(x: Array) -> tuple[Array, int, Shape]:
    """Return the memory under an aligned, non-empty `x`, with x's origin and strides in items."""
    strides = tuple(stride // x.itemsize for stride in x.strides)
    reaches = [(size - 1) * stride for size, stride in zip(x.shape, strides, strict=True)]
    ascending = x[tuple(slice(None, None, -1 if reach < 0 else 1) for reach in reaches)]
    length = sum(map(abs, reaches)) + 1
    span = np.lib.stride_tricks.as_strided(ascending, (length,), (x.itemsize,), writeable=False)
    return span, -sum(reach for reach in reaches if reach < 0), strides


def offsets(shape: Shape, strides: Shape, origin: int = 0) -> Array:
    """Return the offset of each element of a strided block, in row-major order."""
    result = np.array([origin], np.int64)
    for size, stride in zip(shape, strides, strict=True):
        result = np.add.outer(result, np.arange(size, dtype=np.int64) * stride).ravel()
    return result


def contiguous_copy(x: Operand) -> Array:
    """Return a C-contiguous copy. Large ones are threaded, and tiled if they transpose."""
    x = np.asarray(x)
    if x.size < LARGE_COPY:
        return x.copy()
    out = buffers.empty(x.shape, x.dtype)
    x = x.squeeze()
    cut = _transposition_cut(x)
    if cut is None:
        _copy_slices(x, out.reshape(x.shape))
        return out
    span, origin, strides = memory_span(as_bits(x))
    height = x.shape[cut - 1]
    planes = offsets(x.shape[: cut - 1], strides[: cut - 1], origin)
    columns = offsets(x.shape[cut:], strides[cut:])

    def task(start: int, stop: int) -> None:
        tile = np.empty(_TILE * _TILE, span.dtype)
        _copy_tiles(span, planes, columns, as_bits(out.ravel()), tile, height, start, stop)

    run_in_parts(task, planes.size * -(-height // _TILE), x.size)
    return out


def _transposition_cut(x: Array) -> int | None:
    """Return the place after x's contiguous axis, if transposing in tiles pays."""
    if not x.flags.aligned or x.itemsize not in _UNSIGNED or x.itemsize not in x.strides[:-1]:
        return None
    cut = x.strides.index(x.itemsize) + 1
    is_scattered = abs(x.strides[-1]) >= CACHE_LINE
    shortest_side = min(x.shape[cut - 1], math.prod(x.shape[cut:]))
    return cut if is_scattered and shortest_side >= _TILE // 4 else None


def _copy_slices(x: Array, out: Array) -> None:
    # Slicing an early axis keeps each part's writes together.
    axis = next((axis for axis, size in enumerate(x.shape) if size >= 8), 0)
    x, out = np.atleast_1d(x).swapaxes(0, axis), np.atleast_1d(out).swapaxes(0, axis)
    run_in_parts(lambda start, stop: np.copyto(out[start:stop], x[start:stop]), len(x), x.size)


@kernel
def _copy_tiles(
    span: Input,
    planes: Input,
    columns: Input,
    out: Output,
    tile: Output,
    height: int,
    start: int,
    stop: int,
) -> None:
    """Copy matrices whose columns are contiguous. A step is a band of rows of one matrix.

    Going through `tile` reads and writes whole cache lines, so that strides of a power of two
    cannot evict a line that is half used.
    """
    width, bands = len(columns), -(-height // _TILE)
    for step in range(start, stop):
        plane, top = step // bands, step % bands * _TILE
        corner, rows = planes[plane] + top, min(_TILE, height - top)
        for left in range(0, width, _TILE):
            count = min(_TILE, width - left)
            for k in range(count):
                if left + k + _AHEAD < width:
                    prefetch_items(span, corner + columns[left + k + _AHEAD], rows)
                copy_items(tail(tile, k * _TILE), tail(span, corner + columns[left + k]), rows)
            for row in range(rows):
                at = (plane * height + top + row) * width + left
                prefetch_items(out, at + _AHEAD * width, count)
                source, target = tail(tile, row), tail(out, at)
                for k in range(count):
                    target[k] = source[k * _TILE]


def add_slices(x: Array, *parts: Array, bounds: Sequence[Bounds], in_place: bool = False) -> Array:
    out = x if in_place else contiguous_copy(x)
    for part, place in zip(parts, bounds, strict=True):
        target = out[as_index(place)]
        np.add(target, part, target)
    return out
