"""Functions that find or count values."""

from __future__ import annotations

from typing import Literal

import numpy as np

from shapely_ad._ir.placement import true_positions
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.indexing import picked
from shapely_ad._ops.reductions import argsort
from shapely_ad._ops.searching import places_of
from shapely_ad._ops.segments import segment_sums
from shapely_ad._ops.structure import concat, constant, flattened, slice_along
from shapely_ad._shapes.dtypes import I64
from shapely_ad._tensor.checking import Bounds, check
from shapely_ad._tensor.storage import AnyTensor, D, TensorOf
from shapely_ad._tensor.subscripts import with_length
from shapely_ad._tensor.tensor import wrap


def searchsorted(
    sorted: AnyTensor, values: AnyTensor, side: Literal["left", "right"] = "left"
) -> TensorOf[I64]:
    """Where each value would go in `sorted`: before its equals, or with `"right"` after them.

    `sorted` ascends along its last axis, with any NaN last, which is not checked. It is a vector,
    or has the leading axes of `values`.
    """
    spec = check("searchsorted", sorted, values, side)
    return wrap(places_of(sorted._data, values._data, side == "right"), spec)


def bincount(index: AnyTensor, n: int) -> TensorOf[I64]:
    """How often each of `0..n-1` occurs in an index of any shape."""
    spec, positions = check("bincount", index, n), flattened(index._data)
    ones = constant(positions.shape, np.dtype(np.int64), 1)
    with Bounds("bincount", "the bins", index):
        return wrap(segment_sums(ones, positions, int(n)), spec)


def unique(x: TensorOf[D]) -> TensorOf[D]:
    """The distinct values, as an ascending vector. All NaNs count as one, which comes last.

    Each value's derivative goes to its first occurrence.
    """
    spec, values = check("unique", x), flattened(x._data)
    order, count = argsort(values, axis=0, descending=False), values.shape[0]
    ascending = picked(values, 0, order)
    before, after = (slice_along(ascending, 0, at, max(count - 1, 0)) for at in (0, 1))
    # NaN sorts last, so whatever follows one repeats it.
    is_new = concat(np.ones(min(count, 1), bool), e.logical_not(e.attains(before, after)), axis=0)
    firsts = true_positions(is_new, "unique")
    return wrap(picked(ascending, 0, firsts), with_length(spec, firsts.shape[0]))
