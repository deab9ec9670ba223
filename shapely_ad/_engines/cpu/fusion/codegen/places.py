"""Finding the rows of a kernel's matrix in its arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapely_ad._engines.cpu.fusion.description import Place
from shapely_ad._engines.cpu.kernels.memory import CACHE_LINE
from shapely_ad._engines.cpu.native.memory import Pointer
from shapely_ad._engines.cpu.native.terms import INT64, Term, counting

_FLOAT64 = np.dtype(np.float64)
# The CPU follows the rest of a long row by itself.
_PREFETCHED_BYTES = 512


class Entry(NamedTuple):
    """An item of an index, and whether it names a row of the table."""

    value: Term
    is_live: Term


class Locator:
    """A place with its numbers, which are read once, where this is made."""

    def __init__(self, place: Place, arrays: Sequence[Pointer], numbers: Pointer) -> None:
        end = place.at + 2 + 2 * place.rank
        self._offset, self.stride, *runs = (numbers.at(n).item() for n in range(place.at, end))
        self._lengths, self._strides = runs[::2], runs[1::2]
        self._inverses = [n.to(_FLOAT64).like(1) / n.to(_FLOAT64) for n in self._lengths[:-1]]
        self.array = arrays[place.array]
        self.index = None if place.lookup is None else Locator(place.lookup, arrays, numbers)
        if self.index is not None:
            self.size, self._padding, self.pitch = (numbers.at(end + n).item() for n in range(3))

    def row(self, number: Term) -> Pointer:
        """The start of a row. An entry that is not live leads to the table's first row."""
        offset, rest = self._offset, number
        for length, stride, inverse in zip(self._lengths, self._strides, self._inverses):  # noqa: B905
            # Several times faster than dividing integers, and exact below 2**50.
            quotient = ((rest.to(_FLOAT64) + 0.5) * inverse).to(INT64)
            offset, rest = offset + (rest - quotient * length) * stride, quotient
        if self._strides:
            offset = offset + rest * self._strides[-1]
        if self.index is not None:
            value, is_live = self.entry(number)
            offset = offset + is_live.choose(value, 0) * self.pitch
        return self.array.at(offset)

    def entry(self, row: Term) -> Entry:
        assert self.index is not None
        value = self.index.row(row).item().to(INT64)
        return Entry(value, (value >= 0) & (value < self.size) & value.differs(self._padding))

    def prefetch(self, row: Term, columns: Term) -> None:
        start, itemsize = self.row(row), self.array.dtype.itemsize
        count = columns.at_most(_PREFETCHED_BYTES // itemsize)
        with counting(count.like(0), count, CACHE_LINE // itemsize) as position:
            start.at(position).prefetch()
        start.at(count - 1).prefetch()
