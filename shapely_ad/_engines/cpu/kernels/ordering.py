"""Finding the order of values. Ties keep theirs, and NaN counts as greatest."""

import functools

import numpy as np

from shapely_ad._ops import reductions, sorting

from . import buffers
from .arrays import Array, Input, Output
from .compiling import inline, kernel
from .layout import flat
from .memory import tail
from .threads import run_in_parts

_INT64 = np.dtype(np.int64)
_LOW_HALF = (1 << 32) - 1
# A line is searched for a value that beats the least so far in stretches of this many.
_STRETCH = 64
# A heap pays only if most values never enter it.
_FEW_OF_MANY = 16


def argsort(x: Array, axis: int, descending: bool) -> Array:
    """NumPy sorts integers in vectors, many times as fast as it finds a stable order.

    So each value of 32 bits shares an integer with its position.
    """
    if x.itemsize != 4 or x.shape[axis] > _LOW_HALF:
        return np.asarray(reductions.argsort.evaluate(x, axis=axis, descending=descending))
    lines = np.moveaxis(x, axis, -1)
    if x.dtype.kind == "f":
        bits = (lines + np.float32(0)).view(np.int32)  # The zeros tie.
        lines = np.where(np.isnan(lines), np.int32(2**31 - 1), bits ^ ((bits >> 31) & 2**31 - 1))
    keys = (~lines if descending else lines).astype(_INT64, order="C")
    keys <<= 32
    keys |= np.arange(x.shape[axis])
    keys.sort()
    keys &= _LOW_HALF
    return np.moveaxis(keys, -1, axis)


def top_positions(x: Array, axis: int, count: int) -> Array:
    length = x.shape[axis]
    if not 0 < count * _FEW_OF_MANY <= length or x.dtype == np.bool_:
        return np.asarray(sorting.top_positions.evaluate(x, axis=axis, count=count))
    lines = x.swapaxes(axis, -1)
    out = buffers.empty((*lines.shape[:-1], count), _INT64)
    task = functools.partial(_select, flat(lines), out.ravel(), length, count)
    run_in_parts(task, x.size // length, x.size // 2)
    return out.swapaxes(axis, -1)


@kernel
def _select(x: Input, out: Output, length: int, count: int, start: int, stop: int) -> None:
    """Each line of `out` is a heap of positions, with the one that would come last on top."""
    for line in range(start, stop):
        values, heap = tail(x, line * length), tail(out, line * count)
        for at in range(count):
            heap[at] = at
        for at in range(count // 2 - 1, -1, -1):
            _sink(values, heap, at, count)
        for first in range(count, length, _STRETCH):
            least, stretch, size = (
                values[heap[0]],
                tail(values, first),
                min(_STRETCH, length - first),
            )
            rivals = 0
            for at in range(size):
                rivals |= not stretch[at] <= least
            for at in range(size if rivals else 0):
                if not stretch[at] <= least and least == least:
                    heap[0] = first + at
                    _sink(values, heap, 0, count)
                    least = values[heap[0]]
        for end in range(count - 1, 0, -1):
            heap[0], heap[end] = heap[end], heap[0]
            _sink(values, heap, 0, end)


@inline
def _sink(values: Array, heap: Array, at: int, size: int) -> None:
    moving = heap[at]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += _follows(values, heap[child + 1], heap[child])
        if not _follows(values, heap[child], moving):
            break
        heap[at], at = heap[child], child
    heap[at] = moving


@inline
def _follows(values: Array, i: int, j: int) -> int:
    a, b = values[i], values[j]
    is_less, is_greater = (a < b) | ((b != b) & (a == a)), (a > b) | ((a != a) & (b == b))
    return 1 if is_less | ((i > j) & (not is_greater)) else 0
