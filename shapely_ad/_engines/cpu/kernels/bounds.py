"""Range checks on the values of an index."""

from functools import partial
from typing import NoReturn

import numpy as np

from shapely_ad._ir.errors import OutOfRange
from shapely_ad._ir.values import without_repeats

from .arrays import Array, Input, Operand
from .compiling import inline, kernel
from .layout import flat
from .memory import tail
from .threads import run_in_parts

_NO_PADDING = -(2**63)
_BLOCK = 1024


def padding_code(padding_index: int | None) -> int:
    """Return the form of `padding_index` that kernels take."""
    return _NO_PADDING if padding_index is None else int(padding_index)


@inline
def is_live(value: int, size: int, padding: int) -> bool:
    """Whether `value` addresses a position: it is in range, and is not the padding."""
    return bool(np.uint64(np.int64(value)) < np.uint64(size)) & (value != padding)


@inline
def is_padding(value: int, padding: int) -> bool:
    return (value == padding) & (padding != _NO_PADDING)


@inline
def are_live(values: Array, count: int, size: int, padding: int) -> bool:
    # With no early exit, this loop vectorises.
    dead = 0
    for j in range(count):
        dead += not is_live(values[j], size, padding)
    return dead == 0


def check_range(index: Operand, size: int, padding_index: int | None = None) -> None:
    """Raise `OutOfRange` for the first value that is neither in `range(size)` nor the padding."""
    check_axis(np.asarray(index), 0, int(size), padding_code(padding_index))


def in_range(index: Array, size: int, padding_index: int | None) -> Array:
    check_range(index, size, padding_index)
    return index.astype(np.int64, copy=False)


def check_axis(index: Array, axis: int, size: int, padding: int) -> None:
    values = flat(without_repeats(index))
    task = partial(_first_out_of_range, values, size, padding)
    for position in run_in_parts(task, values.size, values.size // 2):
        if position >= 0:
            raise OutOfRange(int(values[position]), int(axis), size)


def raise_out_of_range(index: Array, axis: int, size: int, padding: int) -> NoReturn:
    """Report the first bad value of an index in which a kernel met one."""
    check_axis(index, axis, size, padding)
    raise RuntimeError("the index was modified while it was in use")


@kernel
def _first_out_of_range(index: Input, size: int, padding: int, start: int, stop: int) -> int:
    for first in range(start, stop, _BLOCK):
        block, count = tail(index, first), min(_BLOCK, stop - first)
        # With no early exit, this loop vectorises.
        valid = True
        for j in range(count):
            valid &= is_live(block[j], size, padding) | is_padding(block[j], padding)
        if not valid:
            for j in range(count):
                if not (is_live(block[j], size, padding) or is_padding(block[j], padding)):
                    return first + j
    return -1
