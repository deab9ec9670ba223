"""Methods that read or write at the positions in an index tensor.

Duplicates accumulate, and a negative or too large position raises `IndexError`.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

import numpy as np

from shapely_ad._engines.cpu.kernels import kept_positions
from shapely_ad._engines.cpu.kernels.searching import nonzero
from shapely_ad._ir.placement import Placed, true_positions
from shapely_ad._ir.primitive import Primitive
from shapely_ad._ir.tracers import concrete
from shapely_ad._ir.values import Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops import indexing
from shapely_ad._ops.segments import segment_sums
from shapely_ad._ops.structure import constant, flattened, reshaped
from shapely_ad._shapes.habits import SELECT
from shapely_ad._tensor.checking import Bounds, check, corrects_method_keywords, position
from shapely_ad._tensor.storage import AnyTensor, AxisLike, D_co, Storage, TensorOf, sizes
from shapely_ad._tensor.subscripts import is_mask, with_length

_Method = TypeVar("_Method", bound=Callable[..., object])
_ROWS: dict[str, Any] = {"axis": 0, "batch_dims": 0}


def _padding(padding_index: int | None) -> dict[str, Any]:
    return {"batch_dims": 0, "padding_index": None if padding_index is None else int(padding_index)}


def _coordinates(mask: Value) -> Value:
    """`nonzero`, on the engine that holds the mask."""
    positions = true_positions(mask, "nonzero")
    column = reshaped(positions, (*positions.shape, 1))
    strides = [math.prod(mask.shape[axis + 1 :]) or 1 for axis in range(mask.ndim)]
    steps = e.floor_divide(column, np.array(strides, np.int64))
    return e.remainder(steps, np.maximum(np.array(mask.shape, np.int64), 1))


def _unlisted(index: Value, size: int) -> Value:
    if type(index) is not Placed:
        return kept_positions(concrete(index, "index_exclude"), size)
    listed = flattened(index)
    counts = segment_sums(constant(listed.shape, listed.dtype, 1), listed, size)
    return true_positions(e.equal(counts, e.number(counts, 0)), "index_exclude")


def _takes_no_axis(select: _Method) -> _Method:
    """PyTorch writes `x.select(axis, position)`."""

    @functools.wraps(select)
    def corrected(self: object, *args: object, **kwargs: object) -> object:
        if len(args) + len(kwargs) > 1:
            raise TypeError(SELECT)
        return select(self, *args, **kwargs)

    return cast("_Method", corrected)


@corrects_method_keywords
class Indexing(Storage[D_co]):
    __slots__ = ()

    def _indexed(
        self, primitive: Primitive, along: int, *others: AnyTensor, **params: Any
    ) -> Value:
        with Bounds(primitive.name, along, self, *others):
            return primitive(self._data, *(x._data for x in others), axis=along, **params)

    def _gather_axis(self, index: AnyTensor, axis: AxisLike | None) -> int:
        return index.ndim - 1 if axis is None else position(self._spec, axis)

    @_takes_no_axis
    def select(self, index: AnyTensor) -> TensorOf[D_co]:
        """Pick one position of the axis after the index's own: `out[p, q] = x[p, index[p], q]`.

        The index is shaped like the leading axes. With logits `(B, V)` and labels `(B,)`, the
        result is each row's logit for its label, `(B,)`.
        """
        spec = check("Tensor.select", self, index)
        one_each = reshaped(index._data, (*index._data.shape, 1))
        with Bounds("select", index.ndim, self, index):
            out = indexing.gather(self._data, one_each, axis=index.ndim)
        return self._of(reshaped(out, sizes(spec)), spec)

    def gather(self, index: AnyTensor, axis: AxisLike | None = None) -> TensorOf[D_co]:
        """Pick several positions of an axis: `out[p, j, q] = x[p, index[p, j], q]`.

        The index is shaped like the leading axes except at `axis`, by default its last. With an
        index of full rank this is PyTorch's `gather`.
        """
        spec = check("Tensor.gather", self, index, axis)
        return self._of(self._indexed(indexing.gather, self._gather_axis(index, axis), index), spec)

    def scatter_add(
        self, index: AnyTensor, source: AnyTensor, axis: AxisLike | None = None
    ) -> Self:
        """A copy with `source` added to the elements that `gather(index, axis)` would read."""
        spec = check("Tensor.scatter_add", self, index, source, axis)
        along = self._gather_axis(index, axis)
        return self._like(self._indexed(indexing.scatter_add, along, index, source), spec)

    def index_select(
        self, index: AnyTensor, axis: AxisLike = 0, padding_index: int | None = None
    ) -> TensorOf[D_co]:
        """Replace an axis by the index's axes: an embedding, for an index of any rank.

        Entries equal to `padding_index`, which may be -1, give zeros and no gradient.
        """
        spec = check("Tensor.index_select", self, index, axis, padding_index)
        along = position(self._spec, axis)
        return self._of(
            self._indexed(indexing.index_select, along, index, **_padding(padding_index)), spec
        )

    def index_add(
        self,
        index: AnyTensor,
        source: AnyTensor,
        axis: AxisLike = 0,
        padding_index: int | None = None,
    ) -> Self:
        """A copy with `source` added to the elements that `index_select(index, axis)` reads."""
        spec = check("Tensor.index_add", self, index, source, axis, padding_index)
        along, params = position(self._spec, axis), _padding(padding_index)
        return self._like(self._indexed(indexing.index_add, along, index, source, **params), spec)

    def index_max(self, index: AnyTensor, source: AnyTensor, axis: AxisLike = 0) -> Self:
        """As `index_add`, keeping the maximum. NaN propagates, and ties share the derivative."""
        return self._extremum(indexing.index_max, index, source, axis)

    def index_min(self, index: AnyTensor, source: AnyTensor, axis: AxisLike = 0) -> Self:
        """As `index_max`, keeping the minimum."""
        return self._extremum(indexing.index_min, index, source, axis)

    def _extremum(
        self, primitive: Primitive, index: AnyTensor, source: AnyTensor, axis: AxisLike
    ) -> Self:
        spec = check(f"Tensor.{primitive.name}", self, index, source, axis)
        along = position(self._spec, axis)
        return self._like(self._indexed(primitive, along, index, source, batch_dims=0), spec)

    def nonzero(self) -> AnyTensor:
        """The coordinates of the elements that are not zero, as `(count, rank)`, in order."""
        spec, x = check("Tensor.nonzero", self), self._data
        mask = x if is_mask(self) else e.not_equal(x, e.number(x, 0))
        coords = _coordinates(mask) if type(mask) is Placed else nonzero(concrete(mask, "nonzero"))
        return self._of(coords, with_length(spec, coords.shape[0]))

    def index_exclude(self, index: AnyTensor, axis: AxisLike = 0) -> TensorOf[D_co]:
        """Drop the listed positions and keep the order. The axis becomes an unnamed `int`."""
        spec = check("Tensor.index_exclude", self, index, axis)
        along = position(self._spec, axis)
        with Bounds("index_exclude", along, self, index):
            kept = _unlisted(index._data, self._data.shape[along])
        out = indexing.index_select(self._data, kept, axis=along, **_padding(None))
        return self._of(out, with_length(spec, kept.shape[0]))

    def take(self, index: AnyTensor) -> TensorOf[D_co]:
        """The elements at row-major flat positions, in the index's shape."""
        spec = check("Tensor.take", self, index)
        with Bounds("take", "the flattened tensor", self, index):
            out = indexing.index_select(
                flattened(self._data), index._data, axis=0, **_padding(None)
            )
        return self._of(out, spec)

    def _as_rows(self, op: str, coords: AnyTensor) -> tuple[Value, Value]:
        """The tensor with the axes that `coords` covers merged, and the row for each coordinate."""
        depth = coords._data.shape[1]
        with Bounds(op, None, self, coords):
            rows = indexing.flat_positions(coords._data, sizes=self._data.shape[:depth])
        return flattened(self._data, depth), rows

    def gather_at(self, coords: AnyTensor) -> TensorOf[D_co]:
        """The elements at `(n, k)` coordinates into the first k axes, as `(n, *shape[k:])`."""
        spec = check("Tensor.gather_at", self, coords)
        table, rows = self._as_rows("gather_at", coords)
        return self._of(indexing.index_select(table, rows, padding_index=None, **_ROWS), spec)

    def scatter_add_at(self, coords: AnyTensor, source: AnyTensor) -> Self:
        """A copy with `source` added to the elements that `gather_at(coords)` would read."""
        spec = check("Tensor.scatter_add_at", self, coords, source)
        table, rows = self._as_rows("scatter_add_at", coords)
        out = indexing.index_add(table, rows, source._data, padding_index=None, **_ROWS)
        return self._like(reshaped(out, sizes(spec)), spec)

    def scatter_at(self, coords: AnyTensor, source: AnyTensor) -> Self:
        """A copy with those elements overwritten. The last write wins, and gets the gradient."""
        spec = check("Tensor.scatter_at", self, coords, source)
        table, rows = self._as_rows("scatter_at", coords)
        winners = indexing.last_writes(rows, size=table.shape[0])
        out = indexing.index_put(table, winners, source._data, **_ROWS)
        return self._like(reshaped(out, sizes(spec)), spec)
