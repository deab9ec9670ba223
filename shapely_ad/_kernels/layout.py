"""Bring arrays of any layout into the flat form that kernels take."""

from functools import partial

import numpy as np

from . import buffers
from .arrays import Array, Input, Operand, Output, Shape
from .compiling import kernel
from .memory import CACHE_LINE, prefetch_items, tail
from .threads import run_in_parts

# Below this many elements, one call of NumPy is the quickest copy.
LARGE_COPY = 1 << 16
_TILE = 32
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def flat(x: Array) -> Array:
    """Return the elements in row-major order, contiguous and aligned; a view if possible."""
    flags = x.flags
    return (x if flags.c_contiguous and flags.aligned else contiguous_copy(x)).ravel()


def as_bits(x: Array) -> Array:
    """View as unsigned integers, so that kernels that only move data compile per item size."""
    return x.view(_UNSIGNED[x.itemsize])


def without_repeats(x: Array) -> Array:
    """Undo broadcasting: cut each axis of stride 0 to length 1."""
    if 0 not in x.strides:
        return x
    return x[tuple([slice(None) if stride else slice(1) for stride in x.strides])]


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
    rows = offsets(x.shape[:cut], strides[:cut], origin)
    columns = offsets(x.shape[cut:], strides[cut:])
    task = partial(_copy_tiles, span, rows, columns, as_bits(out.ravel()))
    run_in_parts(task, -(-rows.size // _TILE), x.size)
    return out


def _transposition_cut(x: Array) -> int | None:
    """Return where to cut the axes in two so that `x` is a transposed matrix, if that pays."""
    if not x.flags.aligned or x.itemsize not in _UNSIGNED or x.itemsize not in x.strides[:-1]:
        return None
    cut = x.strides.index(x.itemsize) + 1
    columns = np.prod(x.shape[cut:])
    is_scattered = abs(x.strides[-1]) >= CACHE_LINE
    return cut if is_scattered and min(columns, x.size // columns) >= _TILE else None


def _copy_slices(x: Array, out: Array) -> None:
    # Slicing an early axis keeps each part's writes together.
    axis = next((axis for axis, size in enumerate(x.shape) if size >= 8), 0)
    x, out = np.atleast_1d(x).swapaxes(0, axis), np.atleast_1d(out).swapaxes(0, axis)
    run_in_parts(lambda start, stop: np.copyto(out[start:stop], x[start:stop]), len(x), x.size)


@kernel
def _copy_tiles(
    span: Input, rows: Input, columns: Input, out: Output, start: int, stop: int
) -> None:
    width = len(columns)
    for band in range(start, stop):
        top = band * _TILE
        bottom = min(top + _TILE, len(rows))
        for left in range(0, width, _TILE):
            count = min(_TILE, width - left)
            for column in range(left + _TILE, min(left + 2 * _TILE, width)):
                prefetch_items(span, rows[top] + columns[column], _TILE)
            steps = tail(columns, left)
            for row in range(top, bottom):
                source, target = tail(span, rows[row]), tail(out, row * width + left)
                for k in range(count):
                    target[k] = source[steps[k]]
