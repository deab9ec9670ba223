"""Running `x[...]`, and finding the elements that a key stands for."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from shapely_ad._ir.errors import OutOfRange
from shapely_ad._ir.placement import true_positions
from shapely_ad._ir.primitive import has_large
from shapely_ad._ir.values import Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.indexing import are_points, in_range, picked, select_points
from shapely_ad._ops.structure import moved, reshaped, strided_slice, whole
from shapely_ad._shapes.dims import UNKNOWN
from shapely_ad._shapes.dtypes import I64, Bool
from shapely_ad._shapes.rules.subscripts import stand_apart
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.checking import Bounds, check, describe, key_of
from shapely_ad._tensor.storage import AnyTensor, Storage, sizes

# What a key takes from one axis: a start, a length and a step, or the positions in a tensor.
Pick: TypeAlias = tuple[int, int, int] | Storage[Any]
_MAX_VIEWS = 1 << 12
# For each key without tensors: the result's spec and sizes, and the slice unless it takes all.
_views: dict[Hashable, Any] = {}


def items_of(key: Any) -> tuple[Any, ...]:
    """A list is one item, where a tuple is several."""
    return key if isinstance(key, tuple) else (key,)


def is_mask(item: object) -> bool:
    return isinstance(item, Storage) and item._spec.dtype is Bool


def subscript(x: Storage[Any], key: Any) -> AnyTensor:
    items = items_of(key)
    if (plan := _views.get(known := (x._spec, *map(key_of, items)))) is None:
        spec = check("Tensor.__getitem__", x, items)
        if any(isinstance(item, Storage) for item in items):
            selection = Selection("subscript", x, items, spec)
            return x._of(selection.read(), selection.spec)
        if len(_views) >= _MAX_VIEWS:
            _views.clear()
        picks = tuple(_picks(x._data.shape, items))
        plan = _views[known] = spec, sizes(spec), None if picks == whole(x._data.shape) else picks
    spec, shape, bounds = plan
    data = strided_slice.bind((x._data,), {"bounds": bounds}) if bounds else x._data
    return x._of(reshaped(data, shape), spec)


def with_length(spec: Spec, length: int) -> Spec:
    """`spec`, with the size filled in that its rule left to the data."""
    return Spec(spec.dtype, tuple(length if dim is UNKNOWN else dim for dim in spec.shape))


class Selection:
    """The elements of `x[items]`, as rows of a table in which a span of axes is merged.

    Merging neighbours moves no data, so a read or a write costs only the rows that it touches.
    """

    def __init__(
        self, op: str, x: Storage[Any], items: Sequence[Any], spec: Spec, every: bool = False
    ) -> None:
        """With `every`, a mask stands for all of its elements, whatever their values."""
        self._op, self._x = op, x
        self._axis_of: dict[int, int] = {}  # For errors: where an axis was before masks merged any.
        if any(map(is_mask, items)):
            x, items = self._without_masks(items, every)
            spec = check("Tensor.__getitem__", x, items)
        self.spec, self.data = spec, x._data
        self.picks = _picks(x._data.shape, items)
        self.indices = {at: p for at, p in enumerate(self.picks) if isinstance(p, Storage)}
        self._leads = len(items) > 1 and stand_apart(tuple(map(describe, items)))

    def _without_masks(self, items: Sequence[Any], every: bool) -> tuple[AnyTensor, list[Any]]:
        """The same selection, with the axes of each mask merged, and positions in its place."""
        x, plain = self._x, []
        dims, axis = list(x._spec.shape), 0
        for item in items:
            taken = len(x._spec.shape) - sum(map(_axes_taken, items)) if item is ... else 1
            self._axis_of[axis] = axis + len(x._spec.shape) - len(dims)
            if is_mask(item):
                count = math.prod(item._data.shape)
                dims[axis : axis + item._data.ndim] = [count]
                found = (
                    np.arange(count, dtype=np.int64)
                    if every
                    else true_positions(item._data, "a mask as a subscript")
                )
                item = x._of(found, Spec(I64, found.shape))
            plain.append(item)
            axis += 0 if item is None else taken
        spec = Spec(x._spec.dtype, tuple(dims))
        return x._of(reshaped(x._data, sizes(spec)), spec), plain

    def read(self) -> Value:
        points = [index._data for index in self.indices.values()]
        if are_points(self.data, *points) and has_large(points):
            with contextlib.suppress(OutOfRange):  # The long way names the axis.
                return reshaped(select_points(self.data, *points), sizes(self.spec))
        span = range(min(self.indices), max(self.indices) + 1)
        outside = [*self.picks]
        outside[span.start : span.stop] = whole(self.data.shape[span.start : span.stop])
        table = merged(_sliced(self.data, outside), span)
        rows = self.indices[span.start]._data if len(span) == 1 else self.rows(span)
        rows = rows if rows.ndim else reshaped(rows, (1,))
        with self._bounds(span.start):
            out = picked(table, span.start, rows)
        if self._leads:
            out = moved(reshaped(out, self._blocks()), 1, 0)
        return reshaped(out, sizes(self.spec))

    def in_table_order(self, values: Value) -> Value:
        """`values`, shaped like the selection, with its elements in the order of the table's."""
        if not self._leads:
            return values
        before, shared, after = self._blocks()
        return moved(reshaped(values, (shared, before, after)), 0, 1)

    def rows(self, span: range) -> Value:
        """The row-major positions within `span`, which must hold every index. Each is checked.

        The indices share their axes, which stand where the first of them does.
        """
        shape = self.data.shape
        first = min(self.indices, default=span.stop)
        shared = max((index._data.ndim for index in self.indices.values()), default=0)
        terms, later = [], 0
        for axis in reversed(span):
            pick, stride = self.picks[axis], math.prod(shape[axis + 1 : span.stop])
            if isinstance(pick, Storage):
                with self._bounds(axis):
                    term = in_range(pick._data, size=shape[axis], padding_index=None)
                behind = sum(at not in self.indices for at in range(first, span.stop))
            else:
                term = pick[0] + pick[2] * np.arange(pick[1], dtype=np.int64)
                behind, later = later + (shared if axis < first else 0), later + 1
            term = term if stride == 1 else e.multiply(term, np.int64(stride))
            terms.append(reshaped(term, term.shape + (1,) * behind))
        return functools.reduce(e.add, terms) if terms else np.zeros((), np.int64)

    def _blocks(self) -> Sizes:
        """How many elements the axes before the first index give, the indices, and the others."""
        first = min(self.indices)
        shared = math.prod(np.broadcast_shapes(*(i._data.shape for i in self.indices.values())))
        lengths = [pick[1] for pick in self.picks if not isinstance(pick, Storage)]
        return math.prod(lengths[:first]), shared, math.prod(lengths[first:])

    def _bounds(self, axis: int) -> Bounds:
        return Bounds(self._op, self._axis_of.get(axis, axis), self._x, self.indices[axis])


def merged(x: Value, span: range) -> Value:
    before, after = x.shape[: span.start], x.shape[span.stop :]
    return reshaped(x, (*before, math.prod(x.shape[span.start : span.stop]), *after))


def _picks(shape: Sizes, items: Sequence[Any]) -> list[Pick]:
    picks: list[Pick] = list(whole(shape))
    axis = 0
    for item in items:
        if item is ...:
            axis += len(shape) - sum(map(_axes_taken, items))
        elif isinstance(item, slice):
            elements = range(shape[axis])[item]
            picks[axis] = (elements.start, len(elements), elements.step)
        elif isinstance(item, Storage):
            picks[axis] = item
        elif item is not None:
            picks[axis] = (int(item) % shape[axis], 1, 1)
        axis += _axes_taken(item)
    return picks


def _sliced(x: Value, picks: Sequence[Pick]) -> Value:
    return x if tuple(picks) == whole(x.shape) else strided_slice(x, bounds=tuple(picks))


def _axes_taken(item: Any) -> int:
    if is_mask(item):
        return len(item._spec.shape)
    return 0 if item is None or item is ... else 1
