"""`x.at[key].set(value)` and `x.at[key].add(value)`."""

from __future__ import annotations

import math
from typing import Any, Generic, Never, TypeVar, cast

import numpy as np

from shapely_ad._ir.values import Value, is_known
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.indexing import index_add, index_put, last_writes
from shapely_ad._ops.structure import broadcast_to, flattened, reshaped, whole
from shapely_ad._shapes.dims import UNKNOWN
from shapely_ad._shapes.values import Layer, Spec
from shapely_ad._tensor.checking import check
from shapely_ad._tensor.storage import AnyTensor, Operand, Storage, data_of, sizes
from shapely_ad._tensor.subscripts import Selection, is_mask, items_of, merged

# The plugin reads these two classes as a `Layer` of their type arguments.
_Whole = TypeVar("_Whole", covariant=True)
_Part = TypeVar("_Part", covariant=True)
_SKIPPED = -1


class At(Generic[_Whole]):
    """What `x.at` gives. Subscript it as you would `x`."""

    __slots__ = ("_x",)
    # Without this, Python would iterate by subscripts until one raised.
    __iter__ = None

    def __init__(self, x: Storage[Any]) -> None:
        self._x = x

    def __getitem__(self, key: Any) -> Place[_Whole, AnyTensor]:
        items = items_of(key)
        _, part = check("Tensor.at.__getitem__", Layer((self._x,)), items).arguments
        return Place(self._x, items, part)

    def __setitem__(self, key: Never, value: Never) -> None:
        raise TypeError("tensors are immutable. Write x = x.at[key].set(value)")


class Place(Generic[_Whole, _Part]):
    """The elements of a tensor that a key stands for."""

    __slots__ = ("_items", "_part", "_x")

    def __init__(self, x: Storage[Any], items: tuple[Any, ...], part: Spec) -> None:
        self._x, self._items, self._part = x, items, part

    def set(self, value: Operand) -> _Whole:
        """A copy with `value` in these elements. The last write wins, and gets the gradient."""
        return self._written("set", value)

    def add(self, value: Operand) -> _Whole:
        """A copy with `value` added to these elements. Duplicates accumulate."""
        return self._written("add", value)

    def _written(self, name: str, value: Operand) -> _Whole:
        x, op = self._x, f"Tensor.at.{name}"
        spec = check(op, Layer((x, self._part)), value)
        source = data_of(value, spec)
        mask = self._traced_mask(source)
        selection = Selection(f"at[].{name}", x, self._items, self._part, every=mask is not None)
        if UNKNOWN in self._part.shape:  # Only now is it known how many elements a mask selects.
            check(op, Layer((x, selection.spec)), value)

        span = _span(selection)
        table, rows = merged(selection.data, span), selection.rows(span)
        if mask is not None:
            later = span.stop - 1 - min(selection.indices)
            rows = e.where(reshaped(mask, mask.shape + (1,) * later), rows, np.int64(_SKIPPED))
        rows = flattened(rows)
        source = selection.in_table_order(broadcast_to(source, sizes(selection.spec)))
        before, after = table.shape[: span.start], table.shape[span.start + 1 :]
        source = reshaped(source, (*before, *rows.shape, *after))

        place = {"axis": span.start, "batch_dims": 0}
        if name == "add":
            padding = None if mask is None else _SKIPPED
            out = index_add(table, rows, source, padding_index=padding, **place)
        else:
            if self._may_repeat():
                rows = last_writes(rows, size=table.shape[span.start])
            out = index_put(table, rows, source, **place)
        return cast("_Whole", x._of(reshaped(out, sizes(spec)), spec))

    def _tensors(self) -> list[Storage[Any]]:
        return [item for item in self._items if isinstance(item, Storage)]

    def _may_repeat(self) -> bool:
        return any(not is_mask(t) and math.prod(t._data.shape) > 1 for t in self._tensors())

    def _traced_mask(self, source: Value) -> Value | None:
        """The key's one tensor, flat, if it is a mask whose count is hidden and is not needed."""
        match self._tensors():
            case [mask] if is_mask(mask) and not is_known(mask._data):
                axis = self._part.shape.index(UNKNOWN) - len(self._part.shape)
                if source.ndim < -axis or source.shape[axis] == 1:
                    return flattened(mask._data)
        return None


def _span(selection: Selection) -> range:
    """The fewest neighbouring axes outside which the key takes everything."""
    pairs = enumerate(zip(selection.picks, whole(selection.data.shape), strict=True))
    cut = [axis for axis, (pick, full) in pairs if axis in selection.indices or pick != full]
    return range(cut[0], cut[-1] + 1) if cut else range(0)
