"""Sorting values, which NumPy does several times as fast as it finds their order."""

from __future__ import annotations

import numpy as np

from shapely_ad._ir.primitive import Primitive, never_raises
from shapely_ad._ir.values import Array
from shapely_ad._ops.indexing import gather
from shapely_ad._ops.reductions import argsort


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
