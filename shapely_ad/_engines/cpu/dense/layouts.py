"""Where the elements of a stack of matrices lie.

Each of its three axes may span several of an array's. So the patches of an image, or the heads that
share a key, are a matrix without being copied.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shapely_ad._engines.cpu.kernels.runs import Run, merged_runs, row_major
from shapely_ad._engines.cpu.native.memory import (
    Pointer,
    lane_numbers,
    on_stack,
    subroutine,
    words,
)
from shapely_ad._engines.cpu.native.terms import INT64, LANES, Term, Variable, counting, repeating
from shapely_ad._ir.values import Sizes

# The lengths of the inner two runs, and then the strides of all three.
_AXIS_WORDS = 5
_MAX_RUNS = 3
_ENDLESS = 1 << 62


class TooScattered(Exception):
    """An axis has too many runs. One of a contiguous array never does."""


def runs_of(shape: Sizes, byte_strides: Sizes, itemsize: int = 4) -> list[Run]:
    return [(n, stride // itemsize) for n, stride in zip(shape, byte_strides, strict=True)]


def contiguous_runs(shape: Sizes) -> list[Run]:
    return list(zip(shape, row_major(shape), strict=True))


def stretched(runs: list[Run], shape: Sizes) -> list[Run]:
    """The runs of an array that is broadcast to `shape`."""
    own = [(1, 0)] * (len(shape) - len(runs)) + runs
    return [(n, stride * (length > 1)) for n, (length, stride) in zip(shape, own, strict=True)]


def axis(runs: Iterable[Run]) -> list[int]:
    """From the length and stride of each of an array's axes that it spans, outermost first."""
    merged = merged_runs(runs)
    if len(merged) > _MAX_RUNS:
        raise TooScattered
    (_, outer), (middle, between), (inner, within) = [(1, 0)] * (_MAX_RUNS - len(merged)) + merged
    return [middle, inner, outer, between, within]


def matrices(
    members: Iterable[Run], rows: Iterable[Run], columns: Iterable[Run], origin: int = 0
) -> list[int]:
    """The numbers that `Matrices.read` takes."""
    return [origin, *axis(members), *axis(rows), *axis(columns)]


class Axis(NamedTuple):
    """In a kernel, the numbers of an axis, and the position on it that counts as the first."""

    numbers: Pointer
    start: Term

    @classmethod
    def even(cls, stride: Term) -> Axis:
        numbers = on_stack(stride.builder, INT64, _AXIS_WORDS)
        for at, word in enumerate((1, _ENDLESS, 0, 0, stride)):
            numbers.at(at).set_item(stride.like(word))
        return cls(numbers, stride.like(0))

    @property
    def stride(self) -> Term:
        """Within the innermost run."""
        return self.numbers.at(_AXIS_WORDS - 1).item()

    def offset(self, position: Term | int) -> Term:
        middle, inner, outer, between, within = words(self.numbers, _AXIS_WORDS)
        place = self.start + position
        run = place / inner
        return run / middle * outer + run % middle * between + place % inner * within

    def skipping(self, count: Term) -> Axis:
        return Axis(self.numbers, self.start + count)

    def listed(self, count: Term, limit: int) -> Pointer:
        """A table of the first `count` offsets, of which there are at most `limit`."""
        table = on_stack(count.builder, INT64, limit + LANES)
        _list_offsets(self, count, table)
        return table


@subroutine
def _list_offsets(along: Axis, count: Term, table: Pointer) -> None:
    inner, done = along.numbers.at(1).item(), Variable(count.like(0))
    with repeating(count.builder, lambda: done.get() < count):
        first = done.get()
        length = (inner - (along.start + first) % inner).at_most(count - first)
        start, stride = along.offset(first), along.stride
        with counting(0, length, LANES) as at:
            table.at(first + at).set_vector(
                (lane_numbers(count.builder) + at) * stride + start, None
            )
        done.set(first + length)


class Matrix(NamedTuple):
    data: Pointer
    rows: Axis
    columns: Axis

    @classmethod
    def plain(cls, data: Pointer, pitch: Term) -> Matrix:
        return cls(data, Axis.even(pitch), Axis.even(pitch.like(1)))

    def transposed(self) -> Matrix:
        return Matrix(self.data, self.columns, self.rows)

    def below(self, rows: Term) -> Matrix:
        return self._replace(rows=self.rows.skipping(rows))

    def beyond(self, columns: Term) -> Matrix:
        return self._replace(columns=self.columns.skipping(columns))

    def row(self, number: Term | int) -> Pointer:
        """Where it starts. Its elements follow, if the columns are contiguous."""
        return self.data.at(self.rows.offset(number) + self.columns.start)


class Matrices(NamedTuple):
    data: Pointer
    numbers: Pointer

    @classmethod
    def read(cls, arrays: Iterable[Pointer], numbers: Pointer) -> Iterator[Matrices]:
        """For each array in turn, the next run of `numbers`."""
        for array, at in zip(arrays, itertools.count(0, 1 + 3 * _AXIS_WORDS)):
            yield cls(array.at(numbers.at(at).item()), numbers.at(at + 1))

    def member(self, number: Term) -> Matrix:
        members, rows, columns = (
            Axis(self.numbers.at(n * _AXIS_WORDS), number.like(0)) for n in range(3)
        )
        return Matrix(self.data.at(members.offset(number)), rows, columns)
