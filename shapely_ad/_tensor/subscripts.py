"""Running `x[...]`."""

from __future__ import annotations

from typing import Any

import numpy as np

from shapely_ad._ir.tracers import concrete
from shapely_ad._ir.values import Value
from shapely_ad._ops.indexing import index_select
from shapely_ad._ops.structure import reshaped, strided_slice, whole
from shapely_ad._shapes.dims import UNKNOWN
from shapely_ad._shapes.dtypes import Bool
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.checking import Bounds, check
from shapely_ad._tensor.storage import AnyTensor, Storage, sizes


def subscript(x: Storage[Any], key: Any) -> AnyTensor:
    # A list would pass for a tuple of items, which is not what NumPy means by one.
    spec = check("Tensor.__getitem__", x, (key,) if isinstance(key, list) else key)
    shape = x._data.shape
    bounds = list(whole(shape))
    lookup: tuple[int, Storage[Any]] | None = None
    axis = 0
    items = key if isinstance(key, tuple) else (key,)
    for item in items:
        if item is ...:
            axis += len(shape) - sum(map(_axes_taken, items))
        elif isinstance(item, slice):
            elements = range(shape[axis])[item]
            bounds[axis] = (elements.start, len(elements), elements.step)
        elif isinstance(item, Storage):
            lookup = axis, item
        elif item is not None:
            bounds[axis] = (int(item) % shape[axis], 1, 1)
        axis += _axes_taken(item)
    data = (
        x._data if tuple(bounds) == whole(shape) else strided_slice(x._data, bounds=tuple(bounds))
    )
    if lookup is not None:
        axis, index = lookup
        with Bounds("subscript", axis, x, index):
            data = _look_up(data, axis, index)
        spec = with_length(spec, data.shape[axis])
    return x._of(reshaped(data, sizes(spec)), spec)


def with_length(spec: Spec, length: int) -> Spec:
    """`spec`, with the size filled in that its rule left to the data."""
    return Spec(spec.dtype, tuple(length if dim is UNKNOWN else dim for dim in spec.shape))


def _axes_taken(item: object) -> int:
    if isinstance(item, Storage) and item._spec.dtype is Bool:
        return len(item._spec.shape)
    return 0 if item is None or item is ... else 1


def _look_up(data: Value, axis: int, index: Storage[Any]) -> Value:
    places = index._data
    if index._spec.dtype is Bool:
        mask = concrete(places, "a mask as a subscript")
        data = reshaped(data, (*data.shape[:axis], mask.size, *data.shape[axis + mask.ndim :]))
        places = np.flatnonzero(mask).astype(np.int64, copy=False)
    elif not places.ndim:
        places = reshaped(places, (1,))
    return index_select(data, places, axis=axis, batch_dims=0, padding_index=None)
