"""Routes of the ops on positions. JAX would clamp a bad one, and PyTorch wrap it or halt the GPU.

A lowering gets `I64` positions and no batch axes, and an update gets them as a vector. They lie on
the axis, except that where `skips` is set, an update ignores those equal to its size.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from shapely_ad._engines.foreign.engine import Engine, Route, as_on_host
from shapely_ad._engines.foreign.faults import Fault
from shapely_ad._ir.errors import BadOffsets, OutOfRange
from shapely_ad._ir.placement import setting
from shapely_ad._ir.primitive import AnyPrimitive, Primitive
from shapely_ad._ir.tracers import concrete
from shapely_ad._ir.values import Sizes, Value, elements, is_known
from shapely_ad._ops import elementwise as e
from shapely_ad._ops import indexing, rows, segments
from shapely_ad._ops.reductions import argsort, cumsum
from shapely_ad._ops.searching import searchsorted
from shapely_ad._ops.structure import (
    broadcast_to,
    concat,
    constant,
    flattened,
    permuted,
    reduce_sum,
    reshaped,
    slice_along,
)

_I64 = np.dtype(np.int64)
_IS_TRUSTED = ContextVar("shapely_ad_trusts_positions", default=False)
# For a block whose positions were all made here, and so need no check.
trusted: Callable[[], contextlib.AbstractContextManager[bool]] = partial(setting, _IS_TRUSTED, True)


def checked(
    engine: Engine, op: str, index: Value, axis: int, size: int, padding: int | None
) -> tuple[Value, Value | None]:
    """Positions that are safe to use, and which of them are no padding, if any can be."""
    index = e.converted(index, _I64)
    if _IS_TRUSTED.get() and padding is None:
        return index, None
    last = max(size - 1, 0)
    safe: Value = (
        np.clip(index, 0, last)
        if is_known(index)
        else engine.placed(engine.clipped(engine.arrays([index])[0], 0, last), _I64)
    )
    is_fine = e.equal(safe, index) if size else constant(index.shape, np.dtype(bool))
    is_live = None
    if padding is not None:
        is_live = e.not_equal(index, np.int64(padding))
        is_fine = e.logical_or(is_fine, e.logical_not(is_live))
    if engine.drops_checks():  # Every runtime refuses this position, though it wraps a negative.
        return e.where(is_fine, safe, np.int64(size)), is_live

    def explain() -> None:
        raise OutOfRange(int(concrete(index, op)[~concrete(is_fine, op)][0]), axis, size)

    fault = Fault(IndexError, f"{op}: an index is out of range for an axis of size {size}", explain)
    return engine.require(is_fine, fault, safe)[0], is_live


class _Folded:
    """A lookup with the batch axes merged into the axis that it looks along."""

    def __init__(self, shape: Sizes, index: Sizes, axis: int, batch_dims: int) -> None:
        self._shape, self._index, self._count = shape, index, batch_dims
        self.axis = axis - batch_dims
        self._order = [*range(batch_dims, axis), *range(batch_dims), *range(axis, len(shape))]

    def positions(self, index: Value) -> Value:
        if self._count:
            members = self._index[: self._count]
            starts = (
                np.arange(math.prod(members), dtype=_I64) * self._shape[self.axis + self._count]
            )
            index = e.add(index, starts.reshape(members + (1,) * (index.ndim - self._count)))
        return flattened(index)

    def selection(self) -> Sizes:
        """The shape of what is read, with one axis for each member's positions."""
        at, length = self.axis + self._count, math.prod(self._index[self._count :])
        return (*self._shape[:at], length, *self._shape[at + 1 :])

    def fold(self, x: Value) -> Value:
        x, end = permuted(x, self._order), self.axis + self._count + 1
        merged = math.prod(x.shape[self.axis : end])
        return reshaped(x, (*x.shape[: self.axis], merged, *x.shape[end:]))

    def unfold(self, x: Value, shape: Sizes) -> Value:
        x = reshaped(x, tuple(shape[axis] for axis in self._order))
        return permuted(x, list(map(self._order.index, range(len(shape)))))


def _index_select(engine: Engine, x: Value, index: Value, **params: Any) -> Value:
    axis, batch_dims, padding = params["axis"], params["batch_dims"], params["padding_index"]
    shape = indexing.index_select.infer(x, index, **params)[0]
    safe, is_live = checked(engine, "index_select", index, axis, x.shape[axis], padding)
    if 0 in shape or not x.shape[axis]:
        return constant(shape, x.dtype)
    if padding is None and not batch_dims:
        return engine.one(indexing.index_select, x, safe, axis=axis)
    folded = _Folded(x.shape, index.shape, axis, batch_dims)
    table, at = folded.fold(x), folded.axis
    out = engine.one(indexing.index_select, table, folded.positions(safe), axis=at)
    if is_live is not None:
        marks = reshaped(is_live, (elements(index), *(1,) * (out.ndim - at - 1)))
        out = e.where(marks, out, e.number(out, 0))
    return reshaped(folded.unfold(out, folded.selection()), shape)


def _update(
    primitive: Primitive,
    engine: Engine,
    x: Value,
    index: Value,
    source: Value,
    axis: int,
    batch_dims: int,
    padding_index: int | None = None,
) -> Value:
    safe, is_live = checked(engine, primitive.name, index, axis, x.shape[axis], padding_index)
    if not elements(source) or not elements(x):
        return x
    folded = _Folded(x.shape, index.shape, axis, batch_dims)
    table, positions = folded.fold(x), folded.positions(safe)
    if is_live is not None:
        positions = e.where(flattened(is_live), positions, np.int64(table.shape[folded.axis]))
    written = folded.fold(reshaped(source, folded.selection()))
    out = engine.one(
        primitive, table, positions, written, axis=folded.axis, skips=is_live is not None
    )
    return folded.unfold(out, x.shape)


def _for_each_element(index: Value, x: Value) -> Value:
    """An index of the leading axes, stretched over the others."""
    rest = x.shape[index.ndim :]
    return broadcast_to(reshaped(index, index.shape + (1,) * len(rest)), index.shape + rest)


def _gather(engine: Engine, x: Value, index: Value, axis: int) -> Value:
    safe = _for_each_element(checked(engine, "gather", index, axis, x.shape[axis], None)[0], x)
    if not elements(x):
        return constant(safe.shape, x.dtype)
    return engine.one(indexing.gather, x, safe, axis=axis)


def _scatter_add(engine: Engine, x: Value, index: Value, source: Value, axis: int) -> Value:
    safe = _for_each_element(checked(engine, "scatter_add", index, axis, x.shape[axis], None)[0], x)
    return engine.one(indexing.scatter_add, x, safe, source, axis=axis) if elements(x) else x


def _in_range(engine: Engine, index: Value, size: int, padding_index: int | None) -> Value:
    safe, is_live = checked(engine, "indexing", index, 0, size, padding_index)
    return safe if is_live is None else e.where(is_live, safe, np.int64(padding_index or 0))


def _flat_positions(engine: Engine, coords: Value, sizes: Sizes) -> Value:
    total: Value = constant(coords.shape[:-1], _I64)
    for axis, size in enumerate(sizes):
        column = reshaped(slice_along(coords, coords.ndim - 1, axis, 1), total.shape)
        safe, _ = checked(engine, "coordinates", column, axis, size, None)
        total = e.add(e.multiply(total, np.int64(size)), safe)
    return total


def _counting(shape: Sizes, dtype: Any = _I64) -> Value:
    """Each element's position along the last axis."""
    return np.broadcast_to(np.arange(shape[-1], dtype=dtype), shape)


def _last_writes(engine: Engine, index: Value, size: int) -> Value:
    safe, _ = checked(engine, "indexing", index, 0, size, None)
    if not index.ndim:
        return safe
    last, order = index.ndim - 1, _counting(index.shape)
    with trusted():
        nothing = constant((*index.shape[:-1], size), _I64)
        latest = indexing.index_max(nothing, safe, order, axis=last, batch_dims=last)
        return e.where(e.equal(indexing.gather(latest, safe, axis=last), order), safe, np.int64(-1))


def _group_numbers(engine: Engine, keys: Value) -> Value:
    last, unused = keys.ndim - 1, np.int64(rows.UNUSED)
    with trusted():
        order = argsort(keys, axis=last, descending=False)
        runs = searchsorted(indexing.gather(keys, order, axis=last), keys, right=False)
        firsts, is_used = indexing.gather(order, runs, axis=last), e.not_equal(keys, unused)
        is_first = e.logical_and(e.equal(firsts, _counting(keys.shape)), is_used)
        counts = indexing.gather(cumsum(e.converted(is_first, _I64), axis=last), firsts, axis=last)
    return e.where(is_used, e.subtract(counts, np.int64(1)), unused)


def runs_of(starts: Value, length: int) -> Value:
    """For each of `length` entries, the last run that starts at it or before."""
    entries = _counting((*starts.shape[:-1], length), starts.dtype)
    return e.subtract(searchsorted(starts, entries, right=True), np.int64(1))


def _bag_numbers(engine: Engine, offsets: Value, length: int) -> Value:
    last, count = offsets.ndim - 1, offsets.shape[-1]
    starts = e.converted(offsets, _I64)
    edges = concat(starts, constant((*starts.shape[:-1], 1), _I64, length), axis=last)
    first, ends = slice_along(edges, last, 0, 1), slice_along(edges, last, 1, count)
    falls = reduce_sum(e.converted(e.less(ends, starts), _I64), axes=(last,))
    is_fine = e.equal(e.add(e.absolute(reshaped(first, falls.shape)), falls), np.int64(0))
    problem = "the offsets must start at 0, never decrease, and lie within the index"
    fault = as_on_host(segments.bag_numbers, [offsets], {"length": length}, BadOffsets, problem)
    return engine.require(is_fine, fault, e.relu(runs_of(starts, length)))[0]


ROUTES: dict[AnyPrimitive, Route] = {
    indexing.index_select: _index_select,
    indexing.index_add: partial(_update, indexing.index_add),
    indexing.index_max: partial(_update, indexing.index_max),
    indexing.index_min: partial(_update, indexing.index_min),
    indexing.index_put: partial(_update, indexing.index_put, padding_index=-1),
    indexing.gather: _gather,
    indexing.scatter_add: _scatter_add,
    indexing.in_range: _in_range,
    indexing.flat_positions: _flat_positions,
    indexing.last_writes: _last_writes,
    rows.group_numbers: _group_numbers,
    segments.bag_numbers: _bag_numbers,
}
