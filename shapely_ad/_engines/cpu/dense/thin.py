"""Products with a few rows, as in generating text. They are as quick as memory is."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from shapely_ad._engines.cpu.dense.layouts import Matrices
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
        dtype = np.dtype(self.dtype)
        start, stop, numbers, (*arrays, scratch) = task_arguments(frame, *[dtype] * 3, SINGLE)
        n = _Numbers(*words(numbers, len(_Numbers._fields)))
        stacks = list(Matrices.read(arrays, numbers.at(len(n))))
        across = (n.columns + n.width - 1) / n.width
        with counting(start, stop) as step:
            a, b, out = (stack.member(step / across) for stack in stacks)
            left = step % across * n.width
            width = n.width.at_most(n.columns - left)
            factors, sums = scratch, scratch.at((n.rows * n.depth + (LANES - 1)) & -LANES)
            _move(a.data, factors, n.rows * n.depth)
            columns = b.data.at(left * b.columns.stride)
            if self.is_by_columns:
                _by_dot_products(factors, columns, b.columns.stride, sums, n, width)
            else:
                _by_rows(factors, columns, b.rows.stride, sums, n, width)
            with counting(0, n.rows) as row:
                _move(sums.at(row * n.width), out.data.at(row * n.columns + left), width)


def _move(source: Pointer, target: Pointer, count: Term) -> None:
    def body(at: Term, mask: Term | None) -> None:
        target.at(at).set_vector(converted(source.at(at).vector(mask), target.dtype), mask)

    each_vector(0, count, body)


def _by_rows(
    a: Pointer, b: Pointer, pitch: Term, out: Pointer, n: _Numbers[Term], width: Term
) -> None:
    """Add a few multiples of the rows of `b` at a time."""
    zero = literal(a.builder, 0, SINGLE)
    with counting(0, n.rows * n.width, LANES) as at:
        out.at(at).set_vector(zero, None)

    def add(top: Term, count: int) -> None:
        lines = [b.at((top + k) * pitch) for k in range(count)]
        with counting(0, n.rows) as row:
            factors = [a.at(row * n.depth + top + k).item() for k in range(count)]

            def update(at: Term, mask: Term | None) -> None:
                total = zero
                for line, factor in zip(lines, factors, strict=True):
                    line.at(at + pitch * count).prefetch()
                    lanes = converted(line.at(at).vector(mask), SINGLE)
                    total = lanes.intrinsic("fmuladd", factor, total)
                sums = out.at(row * n.width + at)
                sums.set_vector(sums.vector(None) + total, None)

            each_vector(0, width, update)

    whole = n.depth - n.depth % _LINES
    with counting(0, whole, _LINES) as top:
        add(top, _LINES)
    with counting(whole, n.depth) as top:
        add(top, 1)


def _by_dot_products(
    a: Pointer, b: Pointer, pitch: Term, out: Pointer, n: _Numbers[Term], width: Term
) -> None:
    zero = literal(a.builder, 0, SINGLE).spread()
    with counting(0, width, _LINES) as first, counting(0, n.rows) as row:
        # Past the end, the last column is done again.
        lines = [b.at((first + k).at_most(width - 1) * pitch) for k in range(_LINES)]
        sums = [Variable(zero) for _ in lines]

        def update(at: Term, mask: Term | None) -> None:
            factors = a.at(row * n.depth + at).vector(mask)
            for line, total in zip(lines, sums, strict=True):
                line.at(at + pitch * _LINES).prefetch()
                lanes = converted(line.at(at).vector(mask), SINGLE)
                total.set(lanes.intrinsic("fmuladd", factors, total.get()))

        each_vector(0, n.depth, update)
        for k, total in enumerate(sums):
            out.at(row * n.width + first + k).set_item(total.get().folded(operator.add))


class ThinProduct:
    """As `blocks.Product`, with all three arrays in `dtype`. Each left factor is contiguous."""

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
        width += -width % (2 * LANES)
        steps, work = members * -(-columns // width), members * depth * columns // 2
        numbers = [*_Numbers(rows, depth, columns, width), *layouts]
        scratch = (rows * (depth + width) + LANES) * SINGLE.itemsize
        self._launch = Launch(_Thin(dtype.name, is_by_columns), numbers, steps, work, scratch)
        self._shape = shape

    def __call__(self, a: Array, b: Array) -> Array:
        self._launch.run((a, b, out := buffers.empty(self._shape, a.dtype)))
        return out
