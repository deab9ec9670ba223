"""A stack of products in any layout, cut into blocks for the caches and the threads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from shapely_ad._engines.cpu.dense.layouts import Matrices
from shapely_ad._engines.cpu.dense.tiles import (
    BLOCK_DEPTH,
    BLOCK_WIDTH,
    Extent,
    Packed,
    multiply,
    pack_columns,
    pack_rows,
    packed_size,
    tile,
)
from shapely_ad._engines.cpu.kernels import buffers
from shapely_ad._engines.cpu.native.launch import Launch
from shapely_ad._engines.cpu.native.memory import Pointer, task_arguments, words
from shapely_ad._engines.cpu.native.terms import counting, when
from shapely_ad._ir.dtypes import SINGLE
from shapely_ad._ir.values import Array, NumpyDType, Sizes

T = TypeVar("T")
# The sums of a step stay in the cache while it goes through the depth.
_MAX_HEIGHT = 384
# With fewer rows, packing the right factor again costs more than idle threads do.
_LEAST_HEIGHT = 96
_STEPS_EACH = 4
# A long product is cut along its depth, for accuracy and for threads, if its result is small.
_LONG_PRODUCT, _LEAST_SLICE, _MAX_PARTIAL_SUMS = 4096, 64, 1 << 18
# A multiplication takes about this share of the time that moving an element does.
MULTIPLICATIONS_PER_MOVE = 16


class _Numbers(NamedTuple, Generic[T]):
    members: T
    rows: T
    depth: T
    columns: T
    # Of a step.
    height: T
    width: T
    slice_depth: T
    # How far apart the results of the slices lie.
    slice_stride: T
    is_by_columns: T


@dataclass(frozen=True)
class _Product:
    """`dtype` is that of the right factor. All else is float32."""

    dtype: str

    def emit(self, frame: Pointer) -> None:
        dtypes = SINGLE, np.dtype(self.dtype), SINGLE, SINGLE
        start, stop, numbers, (*arrays, scratch) = task_arguments(frame, *dtypes)
        n = _Numbers(*words(numbers, len(_Numbers._fields)))
        stacks = list(Matrices.read(arrays, numbers.at(len(n))))
        down, across = (n.rows + n.height - 1) / n.height, (n.columns + n.width - 1) / n.width
        with counting(start, stop) as step:
            left, top = step % across * n.width, step / across % down * n.height
            member, part = step / (across * down) % n.members, step / (across * down * n.members)
            a, b, out = (stack.member(member) for stack in stacks)
            out = out._replace(data=out.data.at(part * n.slice_stride)).below(top).beyond(left)
            rows, columns = (n.rows - top).at_most(n.height), (n.columns - left).at_most(n.width)
            first = part * n.slice_depth
            end = (first + n.slice_depth).at_most(n.depth)
            with counting(first, end, BLOCK_DEPTH) as front:
                depth = (end - front).at_most(BLOCK_DEPTH)
                block, packed = b.below(front).beyond(left), Packed.of(scratch, depth)
                with when(n.is_by_columns.equals(0)):
                    pack_rows(block, depth, columns, packed)
                with when(n.is_by_columns.equals(1)):
                    pack_columns(block, depth, columns, packed)
                size = Extent(rows, depth, columns)
                multiply(a.below(top).beyond(front), packed, out, size, front > first)


class Product:
    """`size` has the members, rows, depth and columns, and `layouts` the three `matrices`.

    The rows of the result are contiguous, and so are those of the right factor, or else its
    columns. With the `shape` of a result that the product fills, it may take slices of the depth.
    """

    def __init__(
        self,
        size: Sizes,
        layouts: Sequence[int],
        threads: int,
        *,
        shape: Sizes | None = None,
        is_by_columns: bool = False,
        dtype: NumpyDType = SINGLE,
    ) -> None:
        members, rows, depth, columns = size
        total = members * rows * columns
        least = min(max(_LEAST_SLICE, 16 * min(rows, columns)), _LONG_PRODUCT // 2)
        wanted = min(depth // least, _MAX_PARTIAL_SUMS // total)
        is_whole = shape is None or depth <= _LONG_PRODUCT or wanted < 2
        slice_depth = depth if is_whole else -(-depth // wanted)
        self._slices, self._shape = -(-depth // slice_depth), shape or ()
        height, width = _step_shape(members * self._slices, rows, columns, threads)
        steps = members * self._slices * -(-rows // height) * -(-columns // width)
        numbers = _Numbers(*size, height, width, slice_depth, total, int(is_by_columns))
        work = total * depth // MULTIPLICATIONS_PER_MOVE + total + members * depth * columns
        scratch = packed_size(BLOCK_DEPTH, BLOCK_WIDTH) * SINGLE.itemsize
        self.launch = Launch(_Product(dtype.name), [*numbers, *layouts], steps, work, scratch)

    def __call__(self, a: Array, b: Array) -> Array:
        if self._slices == 1:
            self.launch.run((a, b, out := buffers.empty(self._shape, SINGLE)))
            return out
        self.launch.run((a, b, parts := buffers.empty((self._slices, *self._shape), SINGLE)))
        sums: Array = np.add.reduce(parts, 0, np.float64)
        return sums.astype(SINGLE)


def _step_shape(members: int, rows: int, columns: int, threads: int) -> tuple[int, int]:
    """As large as gives each thread a few steps of about one size. The sums do not depend on it."""

    def shared(length: int, count: int, unit: int) -> int:
        return math.ceil(length / count / unit) * unit

    panels = -(-columns // tile().width)
    down, across = -(-rows // _MAX_HEIGHT), -(-columns // BLOCK_WIDTH)
    while True:
        height, width = shared(rows, down, tile().rows), shared(columns, across, tile().width)
        steps = members * -(-rows // height) * -(-columns // width)
        is_even = steps % threads == 0 and steps >= _STEPS_EACH * threads // 2
        if threads == 1 or is_even or steps >= 2 * _STEPS_EACH * threads:
            return height, width
        if across < panels and (height <= 2 * width or height < 2 * _LEAST_HEIGHT):
            across += 1
        elif height >= 2 * _LEAST_HEIGHT or (steps < threads and height > tile().rows):
            down += 1
        else:
            return height, width
