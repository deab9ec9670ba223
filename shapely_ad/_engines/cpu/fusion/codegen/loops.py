"""The loops around the rows of a kernel: over tiles, or over the entries that a thread owns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapely_ad._engines.cpu.fusion.codegen.places import Locator
from shapely_ad._engines.cpu.fusion.codegen.rows import RowCode, Tile
from shapely_ad._engines.cpu.fusion.description import SHORT_SUM, Description, Header, LongSums
from shapely_ad._engines.cpu.native.memory import Pointer, each_vector, on_stack, task_arguments
from shapely_ad._engines.cpu.native.terms import (
    INT64,
    Term,
    Variable,
    counting,
    literal,
    when,
)

_ROWS_AHEAD = 24
_CHUNK = 2048


@dataclass(frozen=True)
class Fused:
    """The task of a description."""

    description: Description

    def emit(self, frame: Pointer) -> None:
        start, stop, numbers, arrays = task_arguments(
            frame, *map(np.dtype, self.description.dtypes)
        )
        emit_kernel(self.description, arrays, numbers, start, stop)


def emit_kernel(
    description: Description, arrays: Sequence[Pointer], given: Pointer, start: Term, stop: Term
) -> None:
    # LLVM turns this copy into registers and constants.
    builder = given.builder
    numbers = on_stack(builder, INT64, len(description.numbers))
    for n, known in enumerate(description.numbers):
        numbers.at(n).set_item(given.at(n).item() if known is None else literal(builder, known))
    rows, columns, *tile_shape = (numbers.at(n).item() for n in range(len(Header._fields)))
    code = RowCode(description, arrays, numbers)
    last = len(description.nodes) - 1
    if description.nodes[last].action == "scatter":
        sums = _Carrier(code.places[last], LongSums(*arrays[-len(LongSums._fields) :]))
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
        tile = Tile(left, columns.at_most(left + width), step, block)
        bottom = rows.at_most(top + height)
        with code.accumulating(tile), counting(top, bottom, SHORT_SUM) as first:
            with counting(first, bottom.at_most(first + SHORT_SUM)) as row:
                code.prefetch((rows - 1).at_most(row + _ROWS_AHEAD), columns)
                code.emit(row, tile)
            code.carry(tile)


def _over_entries(
    code: RowCode,
    target: Locator,
    sums: _Carrier,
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
        with counting(first, entries.at_most(first + _CHUNK)) as entry:
            value, is_live = target.entry(entry * pieces)
            owned.at(found.get()).set_item(entry)
            found.set(found.get() + (is_live & (value >= low) & (value < high)).to(INT64))
        count = found.get()
        with counting(zero, count) as position:
            ahead = owned.at((count - 1).at_most(position + _ROWS_AHEAD)).item()
            code.prefetch(ahead * pieces, target.pitch)
            entry = owned.at(position).item()
            with counting(entry * pieces, (entry + 1) * pieces) as row:
                code.emit(row, Tile(zero, columns, zero, zero))
            sums.count(entry, target.entry(entry * pieces).value)
    sums.finish()


class _Carrier:
    """Keeps float32 sums accurate, by moving each few terms of a row on to float64."""

    def __init__(self, target: Locator, arrays: LongSums[Pointer]) -> None:
        self._target, self._arrays = target, arrays
        self._needed = target.array.dtype == np.float32
        self._zero = target.pitch.like(0)
        self._used = Variable(self._zero)

    def count(self, entry: Term, destination: Term) -> None:
        if not self._needed:
            return
        keys, counts, slots, rows, _ = self._arrays
        key = keys.at(entry).item().to(INT64)
        count = counts.at(key).item() + 1
        counts.at(key).set_item(count)
        with when((count & (SHORT_SUM - 1)).equals(0)):
            is_first = count.equals(SHORT_SUM)
            with when(is_first):
                slots.at(key).set_item(self._used.get())
                rows.at(self._used.get()).set_item(destination)
                self._used.set(self._used.get() + 1)
            counts.at(key).set_item(count.like(SHORT_SUM))
            recent, earlier = self._starts(destination, slots.at(key).item())

            def move(element: Term, mask: Term | None) -> None:
                before = is_first.choose(0, earlier.at(element).vector(mask))
                total = before + recent.at(element).vector(mask).to(before.dtype)
                earlier.at(element).set_vector(total, mask)
                recent.at(element).set_vector(before.like(0), mask)

            each_vector(self._zero, self._target.pitch, move)

    def finish(self) -> None:
        if not self._needed:
            return
        with counting(self._zero, self._used.get()) as slot:
            recent, earlier = self._starts(self._arrays.rows.at(slot).item(), slot)

            def merge(element: Term, mask: Term | None) -> None:
                before = earlier.at(element).vector(mask)
                total = before + recent.at(element).vector(mask).to(before.dtype)
                recent.at(element).set_vector(total, mask)

            each_vector(self._zero, self._target.pitch, merge)

    def _starts(self, destination: Term, slot: Term) -> tuple[Pointer, Pointer]:
        pitch = self._target.pitch
        return self._target.array.at(destination * pitch), self._arrays.sums.at(slot * pitch)
