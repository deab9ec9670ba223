"""Ops that turn one index into another."""

from functools import partial

import numpy as np

from shapely_ad._engines.cpu.kernels.bounds import check_range
from shapely_ad._ir.errors import OutOfRange

from . import buffers
from .arrays import Array, Input, Operand, Output, Shape
from .compiling import kernel
from .grouping import is_sparse, renumber
from .layout import flat
from .memory import tail
from .threads import run_in_parts

# Scratch for this many positions is negligible, however short the index.
_SMALL_AXIS = 1 << 12
_INT64 = np.dtype(np.int64)


def flat_positions(coords: Operand, sizes: Shape) -> Array:
    """Turn coordinates `(..., k)` into row-major positions `(...)`, checking each coordinate."""
    coords = np.asarray(coords)
    values, out = flat(coords), buffers.empty(coords.shape[:-1], _INT64)
    task = partial(_flatten_coordinates, values, np.array(sizes, np.int64), out.ravel())
    for position in run_in_parts(task, out.size, values.size):
        if position >= 0:
            axis = position % len(sizes)
            raise OutOfRange(int(values[position]), axis, int(sizes[axis]))
    return out


def kept_positions(index: Operand, size: int) -> Array:
    """Return the positions in `range(size)` that `index` does not list, ascending."""
    values = flat(np.asarray(index))
    check_range(values, size)
    is_kept = np.ones(size, np.bool_)
    _clear(values, is_kept)
    return np.flatnonzero(is_kept).astype(np.int64, copy=False)


def last_writes(index: Operand, size: int) -> Array:
    """Copy `index` as int64, with -1 for each entry that recurs later along the last axis."""
    index = np.asarray(index)
    values, out = flat(index), buffers.empty(index.shape, _INT64)
    check_range(values, size)
    if out.size == 0:
        return out
    keys = values
    if size > _SMALL_AXIS and is_sparse(values.size, size):
        keys, distinct = renumber(values)
        size = distinct.size
    length = index.shape[-1] if index.ndim else 1
    _keep_last(values, keys, buffers.empty((int(size),), _INT64), out.ravel(), length)
    return out


@kernel
def _flatten_coordinates(coords: Input, sizes: Input, out: Output, start: int, stop: int) -> int:
    """Return where the first bad coordinate is, or -1."""
    rank = len(sizes)
    for j in range(start, stop):
        point, position = tail(coords, j * rank), 0
        for axis in range(rank):
            if not 0 <= point[axis] < sizes[axis]:
                return j * rank + axis
            position = position * sizes[axis] + point[axis]
        out[j] = position
    return -1


@kernel
def _clear(index: Input, flags: Output) -> None:
    for j in range(len(index)):
        flags[index[j]] = False


@kernel
def _keep_last(index: Input, keys: Input, latest: Output, out: Output, length: int) -> None:
    # Each line reads only the part of `latest` that it has written, so nothing is reset.
    for first in range(0, len(index), length):
        for j in range(first, first + length):
            latest[keys[j]] = j
        for j in range(first, first + length):
            out[j] = index[j] if latest[keys[j]] == j else -1
