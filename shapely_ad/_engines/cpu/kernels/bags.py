"""Ops on bags: runs of an index, each given by the offset at which it starts."""

import numpy as np

from shapely_ad._ir.errors import BadOffsets

from . import buffers
from .arrays import Array, Input, Output
from .bounds import check_range
from .compiling import kernel
from .csr import csr_matmul
from .layout import flat
from .reading import index_select


def bag_numbers(offsets: Array, length: int) -> Array:
    """The bag of each of `length` entries. Leading axes are a batch."""
    out = buffers.empty((*offsets.shape[:-1], length), np.dtype(np.int64))
    for line in np.ndindex(offsets.shape[:-1]):
        _number_entries(checked_starts(offsets[line], length), out[line])
    return out


def bag_sums(table: Array, index: Array, offsets: Array) -> Array:
    """The sum of each bag's rows, which is a product with a sparse matrix of ones."""
    if table.itemsize == 2:
        rows = index_select(table, index, 0).astype(np.float32)
        return bag_sums(rows, np.arange(len(index)), offsets).astype(table.dtype)
    starts = checked_starts(offsets, len(index))
    check_range(index, len(table))
    sums: Array = csr_matmul(np.ones((1, len(index)), table.dtype), table[None], starts, index)[0]
    return sums


def checked_starts(offsets: Array, length: int) -> Array:
    """The offsets and then `length`, checked, since the kernels trust them."""
    starts = np.append(flat(offsets), np.int64(length))
    if starts[0] != 0:
        found = f"is {starts[0]}" if len(offsets) else "there is none"
        raise BadOffsets(f"the first offset must be 0, but {found}")
    if starts.max() > length:
        raise BadOffsets(f"offset {starts.max()} lies past the end of an index of length {length}")
    for at in np.flatnonzero(starts[1:] < starts[:-1])[:1]:
        raise BadOffsets(f"offsets must not decrease, but {starts[at + 1]} follows {starts[at]}")
    return starts


@kernel
def _number_entries(starts: Input, out: Output) -> None:
    for bag in range(len(starts) - 1):
        for entry in range(starts[bag], starts[bag + 1]):
            out[entry] = bag
