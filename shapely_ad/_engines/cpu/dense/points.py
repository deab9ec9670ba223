"""Reading single elements of a table, and adding many narrow rows into a small one.

Each kernel tests every index before it uses it. On a bad one it gives up, and the general kernel,
which takes all other cases too, then raises the error.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapely_ad._engines.cpu import kernels
from shapely_ad._engines.cpu.dense.copying import contiguous
from shapely_ad._engines.cpu.fusion.description import identity
from shapely_ad._engines.cpu.kernels import buffers
from shapely_ad._engines.cpu.native.functions import FUNCTIONS
from shapely_ad._engines.cpu.native.launch import Launch
from shapely_ad._engines.cpu.native.memory import (
    Pointer,
    each_vector,
    first_lanes,
    on_stack,
    task_arguments,
    words,
)
from shapely_ad._engines.cpu.native.terms import (
    BOOL,
    INT32,
    INT64,
    LANES,
    Term,
    Variable,
    counting,
    literal,
    when,
)
from shapely_ad._ir.dtypes import SINGLE, accumulator_of
from shapely_ad._ir.values import Array, NumpyDType, Sizes, Value, elements
from shapely_ad._ops import indexing

# Indices are tested this many at a time, which leaves the loop that uses them no branches.
_BLOCK = 512
_AHEAD = 48
# As measured, from about here on the general kernel of `index_select` is the faster.
_MANY_READS = 1 << 18
# Each slice of the entries has a table of its own, which is small enough to stay in the cache.
_MAX_SLICES, _MAX_TABLE = 4, 1 << 18


def _positions(
    indices: list[Pointer], sizes: list[Term], count: Term, gives_up: Pointer
) -> Pointer:
    """A table of the row-major positions of some points. That of a bad one is 0."""
    builder = count.builder
    table, faults = on_stack(builder, INT64, _BLOCK), Variable(literal(builder, 0, BOOL).spread())

    def find(at: Term, mask: Term | None) -> None:
        position, is_bad = count.like(0), literal(builder, 0, BOOL)
        for index, size in zip(indices, sizes, strict=True):
            value = index.at(at).vector(mask).to(INT64)
            position, is_bad = position * size + value, is_bad | (value < 0) | (value >= size)
        faults.set(faults.get() | is_bad)
        table.at(at).set_vector(is_bad.choose(0, position), None)

    each_vector(0, count, find)
    with when(faults.get().folded(Term.__or__)):
        gives_up.set_item(literal(builder, 1, BOOL))
    return table


@dataclass(frozen=True)
class _Read:
    """Of words of four bytes. A step is a block of points."""

    index_dtypes: tuple[str, ...]

    def emit(self, frame: Pointer) -> None:
        dtypes = INT32, INT32, BOOL, *map(np.dtype, self.index_dtypes)
        start, stop, numbers, (x, out, gives_up, *indices) = task_arguments(frame, *dtypes)
        total, *sizes = words(numbers, 1 + len(indices))
        with counting(start * _BLOCK, (stop * _BLOCK).at_most(total), _BLOCK) as first:
            count = (total - first).at_most(_BLOCK)
            positions = _positions([index.at(first) for index in indices], sizes, count, gives_up)
            with counting(0, count) as at:
                x.at(positions.at((at + _AHEAD).at_most(count - 1)).item()).prefetch()
                out.at(first + at).set_item(x.at(positions.at(at).item()).item())


@functools.lru_cache(maxsize=1024)
def _reading(count: int, sizes: Sizes, *dtypes: NumpyDType) -> Launch:
    task = _Read(tuple(dtype.name for dtype in dtypes))
    return Launch(task, [count, *sizes], -(-count // _BLOCK), 4 * count)


def _read(x: Array, *indices: Array) -> Array | None:
    out, gives_up = buffers.empty(indices[0].shape, x.dtype), np.zeros(1, np.bool_)
    launch = _reading(out.size, x.shape, *(index.dtype for index in indices))
    launch.run((x, out, gives_up, *map(contiguous, indices)))
    return None if gives_up[0] else out


def has_words(x: Value, *indices: Value) -> bool:
    return x.dtype.itemsize == 4 and elements(x) > 0


def select_points(x: Array, *indices: Array) -> Value:
    out = _read(x, *indices) if x.flags.c_contiguous else None
    return indexing.select_points.evaluate(x, *indices) if out is None else out


def _is_plain(axis: int, batch_dims: int, padding_index: int | None = None) -> bool:
    return axis == batch_dims == 0 and padding_index is None


def index_select(x: Array, index: Array, **place: Any) -> Array:
    is_column = _is_plain(**place) and x.size == len(x) and x.flags.c_contiguous
    pays = is_column and has_words(x) and _BLOCK <= index.size < _MANY_READS
    out = _read(x.reshape(-1), index) if pays else None
    if out is None:
        return kernels.index_select(x, index, **place)
    return out.reshape(index.shape + x.shape[1:])


@dataclass(frozen=True)
class _Spread:
    """A step is a slice of the entries, which it combines into a table of its own."""

    function: str
    index_dtype: str

    def emit(self, frame: Pointer) -> None:
        wide, combine = _wide(self.function), FUNCTIONS[self.function]
        dtypes = np.dtype(self.index_dtype), SINGLE, wide, BOOL
        start, stop, numbers, (index, source, tables, gives_up) = task_arguments(frame, *dtypes)
        total, size, width, slices = words(numbers, 4)
        blank, row = literal(frame.builder, identity(self.function, wide), wide), first_lanes(width)
        with counting(start, stop) as step:
            table, end = tables.at(step * size * width), total * (step + 1) / slices
            each_vector(0, size * width, lambda at, mask: table.at(at).set_vector(blank, mask))
            with counting(total * step / slices, end, _BLOCK) as first:
                count = (end - first).at_most(_BLOCK)
                positions = _positions([index.at(first)], [size], count, gives_up)
                with when(width.equals(1)), counting(0, count) as at:
                    target, term = table.at(positions.at(at).item()), source.at(first + at).item()
                    target.set_item(combine(term.to(wide), target.item()))
                with when(width > 1), counting(0, count) as at:
                    target = table.at(positions.at(at).item() * width)
                    term = source.at((first + at) * width).vector(row)
                    target.set_vector(combine(term.to(wide), target.vector(row)), row)


@dataclass(frozen=True)
class _Merge:
    """A step is a block of the table's elements."""

    function: str

    def emit(self, frame: Pointer) -> None:
        wide = _wide(self.function)
        start, stop, numbers, (x, tables, out) = task_arguments(frame, SINGLE, wide, SINGLE)
        size, slices = words(numbers, 2)

        def merge(at: Term, mask: Term | None) -> None:
            total = Variable(x.at(at).vector(mask).to(wide))
            with counting(0, slices) as number:
                part = tables.at(number * size + at).vector(mask)
                total.set(FUNCTIONS[self.function](total.get(), part))
            out.at(at).set_vector(total.get(), mask)

        each_vector(start * _BLOCK, (stop * _BLOCK).at_most(size), merge)


def _wide(function: str) -> NumpyDType:
    return accumulator_of(SINGLE) if function == "add" else SINGLE


def is_dense_update(x: Value, index: Value, *_: Value, **place: Any) -> bool:
    """Whether many narrow rows go into a small table."""
    if not (_is_plain(**place) and x.dtype == SINGLE and 0 < elements(x) <= _MAX_TABLE):
        return False
    return math.prod(x.shape[1:]) <= LANES and 2 * elements(index) >= max(x.shape[0], _BLOCK)


@functools.lru_cache(maxsize=1024)
def _updating(
    function: str, table: Sizes, count: int, dtype: NumpyDType
) -> tuple[Launch, Launch, int]:
    size, width = math.prod(table), math.prod(table[1:])
    slices = 1 << (min(max(count // (2 * table[0]), 1), _MAX_SLICES).bit_length() - 1)
    numbers = [count, table[0], width, slices]
    spread = Launch(_Spread(function, dtype.name), numbers, slices, 4 * count)
    merge = Launch(_Merge(function), [size, slices], -(-size // _BLOCK), size * (1 + slices))
    return spread, merge, slices


def update(
    function: str,
    general: Any,
    x: Array,
    index: Array,
    source: Array,
    in_place: bool = False,
    **place: Any,
) -> Any:
    """`index_add`, `index_max` or `index_min`, by the name of the function that combines."""
    if is_dense_update(x, index, **place):
        spread, merge, slices = _updating(function, x.shape, index.size, index.dtype)
        tables, gives_up = buffers.empty((slices, x.size), _wide(function)), np.zeros(1, np.bool_)
        spread.run((contiguous(index), contiguous(source), tables, gives_up))
        if not gives_up[0]:
            out = x if in_place else buffers.empty(x.shape, SINGLE)
            merge.run((contiguous(x), tables, out))
            return out
    return general(x, index, source, in_place=in_place, **place)
