"""Products with a few rows, as in generating text. They are as quick as memory is."""

from __future__ import annotations

import functools
import operator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from shapely_ad._engines.cpu.dense.layouts import Matrices, Matrix
from shapely_ad._engines.cpu.kernels import buffers
from shapely_ad._engines.cpu.native.halves import converted
from shapely_ad._engines.cpu.native.launch import Launch
from shapely_ad._engines.cpu.native.memory import Pointer, each_vector, task_arguments, words
from shapely_ad._engines.cpu.native.terms import LANES, Term, Variable, counting, literal
from shapely_ad._ir.dtypes import SINGLE
from shapely_ad._ir.values import Array, NumpyDType, Sizes

T = TypeVar("T")
MAX_ROWS, MAX_DEPTH = 4, 1 << 14
# So many lines of the right factor are read together.
_LINES = 8
# The sums of so many columns stay in the first level of cache.
_MAX_WIDTH = 4096


class _Numbers(NamedTuple, Generic[T]):
    rows: T
    depth: T
    columns: T
    width: T  # Of a step.


@dataclass(frozen=True)
class _Thin:
    dtype: str
    is_by_columns: bool

    def emit(self, frame: Pointer) -> None:
        start, stop, numbers, arrays = task_arguments(frame, SINGLE, np.dtype(self.dtype), SINGLE)
        n = _Numbers(*words(numbers, len(_Numbers._fields)))
        stacks = list(Matrices.read(arrays, numbers.at(len(n))))
        across = (n.columns + n.width - 1) / n.width
        with counting(start, stop) as step:
            a, b, out = (stack.member(step / across) for stack in stacks)
            left = step % across * n.width
            right = (left + n.width).at_most(n.columns)
            (_by_dot_products if self.is_by_columns else _by_rows)(a, b, out, n, left, right)


def _by_rows(a: Matrix, b: Matrix, out: Matrix, n: _Numbers[Term], left: Term, right: Term) -> None:
    """Add a few multiples of the rows of `b` at a time."""
    zero, pitch = literal(left.builder, 0, SINGLE), b.rows.stride
    with counting(0, n.rows) as row:
        sums = out.data.at(row * n.columns)
        each_vector(left, right, lambda at, mask: sums.at(at).set_vector(zero, mask))

    def add(top: Term, count: int) -> None:
        lines = [b.data.at((top + k) * pitch) for k in range(count)]
        with counting(0, n.rows) as row:
            factors = [a.data.at(row * n.depth + top + k).item() for k in range(count)]

            def update(at: Term, mask: Term | None) -> None:
                total = zero
                for line, factor in zip(lines, factors, strict=True):
                    line.at(at + pitch * count).prefetch()
                    lanes = converted(line.at(at).vector(mask), SINGLE)
                    total = lanes.intrinsic("fmuladd", factor, total)
                sums = out.data.at(row * n.columns + at)
                sums.set_vector(sums.vector(mask) + total, mask)

            each_vector(left, right, update)

    whole = n.depth - n.depth % _LINES
    with counting(0, whole, _LINES) as top:
        add(top, _LINES)
    with counting(whole, n.depth) as top:
        add(top, 1)


def _by_dot_products(
    a: Matrix, b: Matrix, out: Matrix, n: _Numbers[Term], left: Term, right: Term
) -> None:
    zero, pitch = literal(left.builder, 0, SINGLE).spread(), b.columns.stride
    with counting(left, right, _LINES) as first, counting(0, n.rows) as row:
        # Past the end, the last column is done again.
        columns = [(first + k).at_most(right - 1) for k in range(_LINES)]
        sums = [Variable(zero) for _ in columns]

        def update(at: Term, mask: Term | None) -> None:
            factors = a.data.at(row * n.depth + at).vector(mask)
            for column, total in zip(columns, sums, strict=True):
                line = b.data.at(column * pitch + at)
                line.at(pitch * _LINES).prefetch()
                lanes = converted(line.vector(mask), SINGLE)
                total.set(lanes.intrinsic("fmuladd", factors, total.get()))

        each_vector(0, n.depth, update)
        for column, total in zip(columns, sums, strict=True):
            out.data.at(row * n.columns + column).set_item(total.get().folded(operator.add))


class ThinProduct:
    """As `blocks.Product`. Each left factor is contiguous, and the right is evenly strided."""

    def __init__(
        self,
        size: Sizes,
        layouts: list[int],
        threads: int,
        *,
        shape: Sizes,
        is_by_columns: bool,
        dtype: NumpyDType,
    ) -> None:
        members, rows, depth, columns = size
        # Short stretches of rows would be fetched slowly, so each thread takes one if it can.
        parts = 8 * threads if is_by_columns else threads * -(-columns // (threads * _MAX_WIDTH))
        width = -(-columns // parts)
        width += -width % (_LINES if is_by_columns else 2 * LANES)
        steps, work = members * -(-columns // width), members * depth * columns // 2
        numbers = [*_Numbers(rows, depth, columns, width), *layouts]
        self._launch = Launch(_Thin(dtype.name, is_by_columns), numbers, steps, work)
        self._empty = functools.partial(buffers.empty, shape, SINGLE)

    def __call__(self, a: Array, b: Array) -> Array:
        self._launch(a, b, out := self._empty())
        return out
