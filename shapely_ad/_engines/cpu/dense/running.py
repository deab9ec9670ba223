"""Running sums, which are kept in the accumulator's dtype."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from shapely_ad._engines.cpu.dense.copying import contiguous
from shapely_ad._engines.cpu.kernels import buffers
from shapely_ad._engines.cpu.native.launch import Launch
from shapely_ad._engines.cpu.native.memory import (
    Pointer,
    each_vector,
    on_stack,
    task_arguments,
    words,
)
from shapely_ad._engines.cpu.native.terms import LANES, Term, Variable, counting, literal, when
from shapely_ad._ir.values import Array, NumpyDType
from shapely_ad._ops.structure import accumulator

# A step adds up so many lines that lie side by side, or so many that follow one another.
_SIDE_BY_SIDE, _IN_TURN = 256, 4


@dataclass(frozen=True)
class _Accumulate:
    dtype: str
    wide: str

    def emit(self, frame: Pointer) -> None:
        dtype, wide = np.dtype(self.dtype), np.dtype(self.wide)
        start, stop, numbers, (x, out) = task_arguments(frame, dtype, dtype)
        outer, length, inner = words(numbers, 3)
        nothing = literal(frame.builder, -0.0, wide)

        def along_rows(first: Term, count: int) -> None:
            lines = [((first + n) * length, Variable(nothing)) for n in range(count)]
            with counting(0, length) as at:
                for origin, total in lines:
                    total.set(total.get() + x.at(origin + at).item().to(wide))
                    out.at(origin + at).set_item(total.get())

        def down_columns(first: Term, width: Term) -> None:
            totals = on_stack(frame.builder, wide, _SIDE_BY_SIDE)
            with counting(0, width, LANES) as column:
                totals.at(column).set_vector(nothing, None)
            with counting(first, first + length * inner, inner) as row:

                def add(column: Term, mask: Term | None) -> None:
                    terms = x.at(row + column).vector(mask).to(wide)
                    sums = totals.at(column).vector(None) + terms
                    totals.at(column).set_vector(sums, None)
                    out.at(row + column).set_vector(sums, mask)

                each_vector(0, width, add)

        with when(inner.equals(1)):
            low, high = start * _IN_TURN, (stop * _IN_TURN).at_most(outer)
            whole = high - (high - low) % _IN_TURN
            with counting(low, whole, _IN_TURN) as line:
                along_rows(line, _IN_TURN)
            with counting(whole, high) as line:
                along_rows(line, 1)
        with when(inner > 1), counting(start, stop) as step:
            across = (inner + (_SIDE_BY_SIDE - 1)) / _SIDE_BY_SIDE
            left = step % across * _SIDE_BY_SIDE
            down_columns(
                step / across * length * inner + left, (inner - left).at_most(_SIDE_BY_SIDE)
            )


@functools.lru_cache(maxsize=1024)
def _plan(dtype: NumpyDType, wide: NumpyDType, outer: int, length: int, inner: int) -> Launch:
    steps = -(-outer // _IN_TURN) if inner == 1 else outer * -(-inner // _SIDE_BY_SIDE)
    task = _Accumulate(dtype.name, wide.name)
    return Launch(task, [outer, length, inner], steps, 2 * outer * length * inner)


def cumsum(x: Array, axis: int) -> Array:
    sizes = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    out = buffers.empty(x.shape, x.dtype)
    _plan(x.dtype, accumulator(x, x.shape[axis]), *sizes).run((contiguous(x), out))
    return out
