"""Sorting values, and finding the greatest few. Both take less work than a whole `argsort`."""

from __future__ import annotations

import numpy as np

from shapely_ad._ir.parameters import is_count
from shapely_ad._ir.primitive import Primitive, never_raises
from shapely_ad._ir.values import Array
from shapely_ad._ops.indexing import gather
from shapely_ad._ops.reductions import argsort
from shapely_ad._ops.structure import slice_along


def _sort(x: Array, axis: int, descending: bool) -> Array:
    ascending = np.sort(x, axis)
    return np.flip(ascending, axis).copy() if descending else ascending


sort: Primitive = Primitive(
    "sort",
    _sort,
    parameters=argsort.parameters,
    accepts=argsort.accepts,
    check=never_raises,
    infer=lambda x, **how: (x.shape, x.dtype),
    jvp=lambda tangents, out, x, **how: gather(tangents[0], argsort(x, **how), axis=how["axis"]),
    batch=lambda batched, x, axis, descending: sort(x, axis=axis + 1, descending=descending),
)

top_positions: Primitive = Primitive(
    "top_positions",
    parameters={"axis": is_count, "count": is_count},
    accepts=lambda x, axis, count: axis < x.ndim and count <= x.shape[axis],
    check=never_raises,
    infer=lambda x, axis, count: ((*x.shape[:axis], count, *x.shape[axis + 1 :]), np.dtype("i8")),
    decompose=lambda x, axis, count: slice_along(
        argsort(x, axis=axis, descending=True), axis, 0, count
    ),
    jvp=lambda tangents, out, x, **how: None,
    batch=lambda batched, x, axis, count: top_positions(x, axis=axis + 1, count=count),
)
