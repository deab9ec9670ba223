"""The register tile that every product is made of, and the packing of its right factor.

A tile is a few rows by a few vectors of sums, which stay in registers. For each step in depth it
loads one row of the packed factor, and multiplies it by one element of each row of the left factor.
That one is read in place, through tables of offsets, so it may have any layout.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

from shapely_ad._engines.cpu.dense.layouts import Matrix
from shapely_ad._engines.cpu.native.halves import converted
from shapely_ad._engines.cpu.native.memory import Pointer, each_vector, first_lanes, subroutine
from shapely_ad._engines.cpu.native.target import cpu
from shapely_ad._engines.cpu.native.terms import LANES, Term, Variable, counting, literal, when
from shapely_ad._ir.dtypes import SINGLE

# A packed block of this depth and width stays in the second level of cache.
BLOCK_DEPTH, BLOCK_WIDTH = 256, 128
# A multiple of every tile's height.
BLOCK_ROWS = 48
_LINES_AHEAD = 8


class Tile(NamedTuple):
    rows: int
    vectors: int

    @property
    def width(self) -> int:
        return self.vectors * LANES


@functools.cache
def tile() -> Tile:
    """The sums take three quarters of the CPU's vector registers, or of the least that any has."""
    if cpu().has("avx512f"):
        return Tile(6, 4)
    return Tile(6, 1) if cpu().has("avx") or cpu().has("neon") else Tile(2, 1)


def packed_size(depth: int, width: int) -> int:
    return (depth + -depth % LANES) * (width + -width % tile().width)


class Packed(NamedTuple):
    """A matrix in panels that are as wide as a tile, and whose rows follow one another."""

    data: Pointer
    # The room that each panel has for rows, a multiple of `LANES`.
    depth: Term

    @classmethod
    def of(cls, data: Pointer, depth: Term) -> Packed:
        return cls(data, (depth + (LANES - 1)) & -LANES)

    def at(self, row: Term, column: Term) -> Pointer:
        within = column % tile().width
        return self.data.at((column - within) * self.depth + row * tile().width + within)


@subroutine
def pack_rows(source: Matrix, depth: Term, width: Term, target: Packed) -> None:
    """For a matrix whose rows are contiguous."""
    with counting(0, depth, BLOCK_DEPTH) as top:
        count = (depth - top).at_most(BLOCK_DEPTH)
        lines = source.rows.skipping(top).listed(count, BLOCK_DEPTH)
        first = source.data.at(source.columns.start)
        with counting(0, count) as row:
            line = first.at(lines.at(row).item())
            later = first.at(lines.at((row + _LINES_AHEAD).at_most(count - 1)).item())

            def move(column: Term, mask: Term | None) -> None:
                later.at(column).prefetch()
                lanes = converted(line.at(column).vector(mask), SINGLE)
                target.at(top + row, column).set_vector(lanes, None)

            each_vector(0, width, move)


@subroutine
def pack_columns(source: Matrix, depth: Term, width: Term, target: Packed) -> None:
    """For a matrix whose columns are contiguous."""
    first = source.data.at(source.rows.start)
    with counting(0, width, LANES) as left:
        count = (width - left).at_most(2 * LANES)
        lines = source.columns.skipping(left).listed(count, 2 * LANES)

        def line(n: int, top: Term) -> Pointer:
            return first.at(lines.at((count - 1).at_most(n)).item() + top)

        def move(top: Term, mask: Term | None) -> None:
            square = [converted(line(n, top).vector(mask), SINGLE) for n in range(LANES)]
            for n in range(LANES, 2 * LANES):
                line(n, top).prefetch()
            corner = target.at(top, left)
            for row, lanes in enumerate(transposed(square)):
                corner.at(row * tile().width).set_vector(lanes, None)

        each_vector(0, depth, move)


def transposed(square: list[Term]) -> list[Term]:
    """Each round swaps the off-diagonal quarters of squares of twice its size."""
    square = list(square)
    for size in (1, 2, 4, 8):
        low = [lane - size + LANES if lane & size else lane for lane in range(LANES)]
        for n in (n for n in range(LANES) if not n & size):
            a, b = square[n], square[n + size]
            square[n] = a.shuffled(low, b)
            square[n + size] = a.shuffled([lane + size for lane in low], b)
    return square


class Extent(NamedTuple):
    rows: Term
    depth: Term
    columns: Term


@subroutine
def multiply(a: Matrix, b: Packed, out: Matrix, size: Extent, adds: Term) -> None:
    """Write `a @ b` to `out`, whose rows are contiguous, or add it there."""
    with counting(0, size.depth, BLOCK_DEPTH) as front:
        depth = (size.depth - front).at_most(BLOCK_DEPTH)
        steps = a.columns.skipping(front).listed(depth, BLOCK_DEPTH)
        with (
            counting(0, size.columns, BLOCK_WIDTH) as left,
            counting(0, size.rows, BLOCK_ROWS) as top,
        ):
            rows = (size.rows - top).at_most(BLOCK_ROWS)
            block = _Block(
                *(a.data, a.rows.skipping(top).listed(rows, BLOCK_ROWS), steps),
                Packed(b.at(front, left), b.depth),
                out.data.at(out.columns.start + left),
                out.rows.skipping(top).listed(rows, BLOCK_ROWS),
                Extent(rows, depth, (size.columns - left).at_most(BLOCK_WIDTH)),
                adds | (front > 0),
            )
            done = rows.like(0)
            for height in sorted({tile().rows, 2, 1}, reverse=True):
                end = rows - (rows - done) % height
                with counting(done, end, height) as row:
                    block.emit_band(row, height)
                done = end


class _Block(NamedTuple):
    a: Pointer
    a_rows: Pointer
    a_steps: Pointer
    b: Packed
    out: Pointer
    out_rows: Pointer
    size: Extent
    adds: Term

    def emit_band(self, top: Term, height: int) -> None:
        with counting(0, self.size.columns, tile().width) as left:
            width = (self.size.columns - left).at_most(tile().width)
            for vectors in range(1, tile().vectors + 1):
                with when(((width + (LANES - 1)) / LANES).equals(vectors)):
                    self._emit_tile(top, height, left, vectors, width - (vectors - 1) * LANES)

    def _emit_tile(self, top: Term, height: int, left: Term, vectors: int, last: Term) -> None:
        """The last of its vectors has `last` lanes."""

        def targets() -> list[Pointer]:
            starts = (self.out.at(self.out_rows.at(top + n).item() + left) for n in range(height))
            return [start.at(n * LANES) for start in starts for n in range(vectors)]

        for target in targets():
            target.prefetch()
        rows = [self.a.at(self.a_rows.at(top + n).item()) for n in range(height)]
        zero = literal(top.builder, 0, SINGLE).spread()
        sums = [Variable(zero) for _ in range(height * vectors)]
        panel = self.b.at(top.like(0), left)
        with counting(0, self.size.depth) as k:
            line, step = panel.at(k * tile().width), self.a_steps.at(k).item()
            right = [line.at(n * LANES).vector(None) for n in range(vectors)]
            for number, row in enumerate(rows):
                factor = row.at(step).item()
                for lanes, total in zip(right, sums[number * vectors :], strict=False):
                    total.set(lanes.intrinsic("fmuladd", factor, total.get()))

        def finish(tail: Term | None) -> None:
            masks = [*[None] * (vectors - 1), tail] * height
            results = list(zip(targets(), sums, masks, strict=True))
            with when(self.adds):
                for target, total, mask in results:
                    total.set(total.get() + target.vector(mask))
            for target, total, mask in results:
                target.set_vector(total.get(), mask)

        if cpu().has("avx512f"):  # Only there does a mask cost nothing.
            finish(first_lanes(last))
            return
        with when(last.equals(LANES)):
            finish(None)
        with when(last < LANES):
            finish(first_lanes(last))
