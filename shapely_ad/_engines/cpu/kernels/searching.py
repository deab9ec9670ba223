"""Ops that find where values are."""

from functools import partial

import numpy as np

from . import buffers
from .arrays import Array, Input, Operand, Output
from .compiling import inline, kernel
from .layout import as_bits, flat
from .memory import tail
from .threads import run_in_parts

_INT64 = np.dtype(np.int64)


def searchsorted(ordered: Array, values: Array, right: bool) -> Array:
    """For each of `values[..., j]`, its place in `ordered[..., :]`. NaN is the greatest value."""
    out, size = buffers.empty(values.shape, _INT64), ordered.shape[-1]
    lines = flat(ordered), flat(values), out.ravel()
    task = partial(_bisect, *lines, size, values.shape[-1], int(right))
    run_in_parts(task, out.size, 4 * out.size * size.bit_length())
    return out


def nonzero(mask: Operand) -> Array:
    """The coordinates of the true elements, as `(count, rank)`, in row-major order."""
    flags, shape = flat(np.asarray(mask)), np.array(mask.shape, np.int64)
    out = buffers.empty((int(np.count_nonzero(flags)), mask.ndim), _INT64)
    if out.size:
        _list_coordinates(as_bits(flags), shape, np.zeros_like(shape), out.ravel())
    return out


@inline
def _precedes(a: float, b: float) -> bool:
    return (a < b) | ((b != b) & (a == a))


@kernel
def _bisect(
    ordered: Input,
    values: Input,
    out: Output,
    size: int,
    count: int,
    right: int,
    start: int,
    stop: int,
) -> None:
    for j in range(start, stop):
        line, value = tail(ordered, j // count * size), values[j]
        low, high = 0, size
        while low < high:
            middle = (low + high) // 2
            if not _precedes(value, line[middle]) if right else _precedes(line[middle], value):
                low = middle + 1
            else:
                high = middle
        out[j] = low


@kernel
def _list_coordinates(flags: Input, shape: Input, point: Output, out: Output) -> None:
    """`point` counts through all axes but the last."""
    last, at = len(shape) - 1, 0
    for first in range(0, len(flags), shape[last]):
        line = tail(flags, first)
        for j in range(shape[last]):
            if line[j] and at < len(out):
                for axis in range(last):
                    out[at + axis] = point[axis]
                out[at + last] = j
                at += last + 1
        for axis in range(last - 1, -1, -1):
            point[axis] += 1
            if point[axis] < shape[axis]:
                break
            point[axis] = 0
