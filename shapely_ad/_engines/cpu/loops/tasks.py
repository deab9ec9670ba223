"""The native functions that a loop calls, apart from fused kernels."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass

import numpy as np

from shapely_ad._engines.cpu.native.memory import Pointer, call_task, each_vector, pointer_to, words
from shapely_ad._engines.cpu.native.target import cpu
from shapely_ad._engines.cpu.native.terms import (
    INT64,
    LANES,
    Term,
    Variable,
    call,
    counting,
    literal,
)

COPY_RANK = 3


@dataclass(frozen=True)
class Copy:
    """Its frame has a source, a target, and for each axis a length and those two's strides."""

    dtype: str
    adds: bool
    is_contiguous: bool
    # A function of the C library that each element goes through.
    function: str = ""

    def emit(self, frame: Pointer) -> None:
        source, target = (pointer_to(x, np.dtype(self.dtype)) for x in words(frame, 2))
        *outer, (length, read_stride, write_stride) = (
            words(frame.at(2 + 3 * n), 3) for n in range(COPY_RANK)
        )
        zero = length.like(0)
        with contextlib.ExitStack() as loops:
            for count, read_skip, write_skip in outer:
                at = loops.enter_context(counting(zero, count))
                source, target = source.at(at * read_skip), target.at(at * write_skip)

            def lanes(at: Term, mask: Term | None) -> None:
                value = source.at(at).vector(mask)
                target.at(at).set_vector(
                    value + target.at(at).vector(mask) if self.adds else value, mask
                )

            if self.is_contiguous:
                each_vector(zero, length, lanes)
                return
            with counting(zero, length) as at:
                value, place = source.at(at * read_stride).item(), target.at(at * write_stride)
                if self.function:
                    name = self.function + ("f" if value.dtype.itemsize == 4 else "")
                    value = Term(
                        frame.builder,
                        call(frame.builder, name, value.value.type, value.value),
                        value.dtype,
                    )
                place.set_item(value + place.item() if self.adds else value)


@dataclass(frozen=True)
class Product:
    """A stack of small matrix products, in either float dtype.

    Its frame has the two factors and the result; the count, rows, depth and columns; the three
    strides of the first factor; and those of the second, then how far apart its panels are.
    """

    dtype: str
    is_contiguous: bool

    def emit(self, frame: Pointer) -> None:
        dtype = np.dtype(self.dtype)
        a, b, out = (pointer_to(x, dtype) for x in words(frame, 3))
        count, rows, depth, columns, a_skip, a_down, a_across = words(frame.at(3), 7)
        b_skip, b_down, b_across, b_panel = words(frame.at(10), 4)
        # A tile's sums fill half of the CPU's vector registers, or with AVX-512 a quarter.
        tile_rows = (512 if cpu().has("avx512f") else 256) // (LANES * dtype.itemsize)
        zero, tiled = count.like(0), rows - (rows & (tile_rows - 1))

        def tile(member: Term, top: Term, height: int, left: Term, mask: Term | None) -> None:
            factors = [a.at(member * a_skip + (top + row) * a_down) for row in range(height)]
            panel = b.at(member * b_skip + left / LANES * b_panel)
            sums = [Variable(literal(frame.builder, 0, dtype).spread()) for _ in factors]
            with counting(zero, depth) as k:
                line = panel.at(k * b_down)
                lanes = (
                    line.vector(mask) if self.is_contiguous else line.strided_vector(b_across, mask)
                )
                for factor, total in zip(factors, sums, strict=True):
                    total.set(
                        lanes.intrinsic("fmuladd", factor.at(k * a_across).item(), total.get())
                    )
            for row, total in enumerate(sums):
                out.at((member * rows + top + row) * columns + left).set_vector(total.get(), mask)

        with counting(zero, count) as member:

            def panel(left: Term, mask: Term | None) -> None:
                with counting(zero, tiled, tile_rows) as top:
                    tile(member, top, tile_rows, left, mask)
                with counting(tiled, rows) as top:
                    tile(member, top, 1, left, mask)

            each_vector(zero, columns, panel)


@dataclass(frozen=True)
class Driver:
    """Steps of a loop.

    Its frame has the first step and the last; the words of all frames, and their count; what to add
    to them after an even step and then after an odd one; the pairs of a task and the place of its
    frame, and their count.
    """

    def emit(self, frame: Pointer) -> None:
        first, last, frames_at, word_count, deltas_at, calls_at, call_count = words(frame, 7)
        frames, deltas, calls = (pointer_to(x, INT64) for x in (frames_at, deltas_at, calls_at))
        with counting(first, last) as step:
            with counting(0, call_count) as n:
                task, place = words(calls.at(n * 2), 2)
                call_task(task, frames.at(place))
            moves = deltas.at((step & 1) * word_count)

            def advance(at: Term, mask: Term | None) -> None:
                moved = frames.at(at).vector(mask) + moves.at(at).vector(mask)
                frames.at(at).set_vector(moved, mask)

            each_vector(0, word_count, advance)
