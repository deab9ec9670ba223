"""Where a value's elements lie in the array that holds them, worked out before anything runs."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from shapely_ad._engines.cpu.kernels.layout import LARGE_COPY, flat
from shapely_ad._engines.cpu.kernels.memory import CACHE_LINE
from shapely_ad._engines.cpu.kernels.runs import Run, merged_runs, row_major
from shapely_ad._engines.cpu.table import LOWERINGS, Fusion
from shapely_ad._ir.primitive import Memory
from shapely_ad._ir.program import Step
from shapely_ad._ir.values import Sizes, Value, elements, without_repeats
from shapely_ad._ops.structure import broadcast, permute, reshape, strided_slice
from shapely_ad._ops.windows import windows

_LONG_ROW = 256


class View(NamedTuple):
    """Strides, in items, over the row-major elements of `base`: a slot or a flat constant."""

    base: Value
    shape: Sizes
    strides: Sizes
    offset: int = 0

    def broadcast_to(self, shape: Sizes) -> View:
        own = (0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True))
        return View(self.base, shape, (*[0] * (len(shape) - len(self.shape)), *own), self.offset)

    def runs(self) -> list[Run]:
        return merged_runs(zip(self.shape, self.strides, strict=True))

    def longest_row(self) -> int:
        """Cut into rows of any length that divides this, each row is evenly spaced."""
        runs = self.runs()
        return runs[-1][0] if runs else 1

    def in_rows(self, columns: int) -> tuple[list[Run], int]:
        """The runs that lead to the start of each row, and the stride along a row."""
        runs = self.runs()
        if columns == 1:
            return runs, 0
        length, stride = runs.pop()
        return runs if length == columns else [*runs, (length // columns, stride * columns)], stride

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def is_whole(self) -> bool:
        """Whether this is all of the base, in order."""
        size = elements(self.base)
        return self.offset == 0 and self.runs() == ([] if size == 1 else [(size, 1)])

    def is_scattered(self) -> bool:
        """Whether reading a row evicts the cache lines that the next one needs."""
        length, stride = (self.runs() or [(1, 0)])[-1]
        is_apart = abs(stride) * self.base.dtype.itemsize >= CACHE_LINE
        return is_apart and length >= _LONG_ROW and self.size >= LARGE_COPY

    def is_inside(self) -> bool:
        reaches = [(length - 1) * stride for length, stride in self.runs()]
        low, high = (sum(side(reach, 0) for reach in reaches) for side in (min, max))
        return self.offset + low >= 0 and self.offset + high < elements(self.base)


def whole(slot: Value) -> View:
    return View(slot, slot.shape, row_major(slot.shape))


def of_constant(constant: Value) -> View:
    distinct = without_repeats(np.asarray(constant))
    view = View(flat(distinct), distinct.shape, row_major(distinct.shape))
    return view.broadcast_to(constant.shape)


def after(step: Step, view: View) -> View | None:
    """The step's result as a view, given that of its first operand, if the step moves no data."""
    primitive, shape, params = step.primitive, step.result.shape, step.params
    strides: Sizes | None
    offset = view.offset
    if LOWERINGS[primitive].fusion is not Fusion.VIEW:
        return None
    if primitive is reshape:
        strides = _reshaped(view.runs(), shape)
    elif primitive is permute:
        strides = tuple(view.strides[axis] for axis in params["order"])
    elif primitive is strided_slice:
        pairs = list(zip(params["bounds"], view.strides, strict=True))
        strides = tuple(skip * stride for (_, _, skip), stride in pairs)
        offset += sum(start * stride for (start, _, _), stride in pairs)
    elif primitive is windows:
        *leading, down, across, channel = view.strides
        skip_down, skip_across = params["stride"]
        strides = (*leading, down * skip_down, across * skip_across, down, across, channel)
    else:
        assert primitive is broadcast or primitive.memory is Memory.SAME
        return view.broadcast_to(shape)
    if strides is None:
        return None
    # Kernels check no bounds, so this is where a view is proved safe to read.
    result = View(view.base, shape, strides, offset)
    return result if result.is_inside() else None


def _reshaped(runs: list[Run], shape: Sizes) -> Sizes | None:
    strides = []
    left = stride = 1
    for length in reversed(shape):
        if left == 1 and length != 1:
            left, stride = runs.pop()
        if left % length:
            return None
        strides.append(stride)
        left, stride = left // length, stride * length
    return tuple(strides[::-1])
