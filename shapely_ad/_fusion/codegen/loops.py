"""The loops around the rows of a kernel: over tiles, or over the entries that a thread owns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from shapely_ad._fusion.codegen.memory import Pointer, each_vector, on_stack
from shapely_ad._fusion.codegen.places import Locator
from shapely_ad._fusion.codegen.rows import RowCode, Tile
from shapely_ad._fusion.codegen.terms import INT64, Term, Variable, counting, when
from shapely_ad._fusion.description import SHORT_SUM, Description, Header

_ROWS_AHEAD = 12
_CHUNK = 2048


def emit_kernel(
    builder: Any, description: Description, addresses: Sequence[Any], table: Any, *bounds: Any
) -> None:
    pairs = zip(addresses, description.dtypes, strict=True)
    arrays = [Pointer(builder, address, np.dtype(dtype)) for address, dtype in pairs]
    numbers = Pointer(builder, table, INT64)
    start, stop = (Term(builder, bound, INT64) for bound in bounds)
    rows, columns, *tile_shape = (numbers.at(n).item() for n in range(len(Header._fields)))
    code = RowCode(description, arrays, numbers, columns)
    last = len(description.nodes) - 1
    if description.nodes[last].action == "scatter":
        sums = _LongSums(code.places[last], *arrays[-2:])
        _over_entries(code, code.places[last], sums, rows, columns, start, stop)
    else:
        _over_tiles(code, rows, columns, tile_shape, start, stop)


def _over_tiles(
    code: RowCode, rows: Term, columns: Term, tile_shape: Sequence[Term], start: Term, stop: Term
) -> None:
    height, width = tile_shape
    across = (columns + width - 1) / width
    with counting(start, stop) as step:
        block = step / across
        top, left = block * height, (step - block * across) * width
        tile = Tile(left, columns.intrinsic("smin", left + width), step, block)
        with counting(top, rows.intrinsic("smin", top + height)) as row:
            code.prefetch((rows - 1).intrinsic("smin", row + _ROWS_AHEAD), columns)
            code.emit(row, tile)


def _over_entries(
    code: RowCode,
    target: Locator,
    sums: _LongSums,
    rows: Term,
    columns: Term,
    low: Term,
    high: Term,
) -> None:
    """Take the entries that go to rows `low` to `high` of the target, in order."""
    zero, pieces = rows.like(0), target.pitch / columns
    entries, owned = rows / pieces, on_stack(rows.builder, INT64, _CHUNK)
    with counting(zero, entries, _CHUNK) as first:
        # Listing them first takes no branch, and tells what to prefetch.
        found = Variable(zero)
        with counting(first, entries.intrinsic("smin", first + _CHUNK)) as entry:
            value, is_live = target.entry(entry * pieces)
            owned.at(found.get()).set_item(entry * pieces)
            found.set(found.get() + (is_live & (value >= low) & (value < high)).to(INT64))
        count = found.get()
        with counting(zero, count) as position:
            ahead = owned.at((count - 1).intrinsic("smin", position + _ROWS_AHEAD)).item()
            code.prefetch(ahead, target.pitch)
            sums.prefetch(ahead)
            first_row = owned.at(position).item()
            with counting(first_row, first_row + pieces) as row:
                code.emit(row, Tile(zero, columns, zero, zero))
            sums.count(target.entry(first_row).value)
    sums.finish(low, high)


class _LongSums:
    """Keeps float32 sums accurate, by moving each few terms of a row on to float64."""

    def __init__(self, target: Locator, sums: Pointer, counts: Pointer) -> None:
        self._target, self._sums, self._counts = target, sums, counts
        self._needed = target.array.dtype == np.float32

    def prefetch(self, row: Term) -> None:
        if self._needed:
            self._counts.at(self._target.entry(row).value).prefetch()

    def count(self, destination: Term) -> None:
        if not self._needed:
            return
        count = self._counts.at(destination).item() + 1
        self._counts.at(destination).set_item(count)

        def move(cell: Term, mask: Term | None) -> None:
            recent, earlier = self._target.array.at(cell), self._sums.at(cell)
            before = (count > SHORT_SUM).choose(earlier.vector(mask), 0)
            earlier.set_vector(before + recent.vector(mask).to(before.dtype), mask)
            recent.set_vector(before.like(0), mask)

        with when((count & (SHORT_SUM - 1)).equals(0)):
            each_vector(*self._cells(destination), move)

    def finish(self, low: Term, high: Term) -> None:
        if not self._needed:
            return

        def merge(cell: Term, mask: Term | None) -> None:
            recent, earlier = self._target.array.at(cell), self._sums.at(cell).vector(mask)
            recent.set_vector(earlier + recent.vector(mask).to(earlier.dtype), mask)

        with counting(low, high) as row, when(self._counts.at(row).item() >= SHORT_SUM):
            each_vector(*self._cells(row), merge)

    def _cells(self, row: Term) -> tuple[Term, Term]:
        return row * self._target.pitch, (row + 1) * self._target.pitch
