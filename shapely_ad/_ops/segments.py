"""Ops on groups of rows: bags, which are runs given by offsets, and segments, given by an index."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from shapely_ad._ir.dtypes import is_integer
from shapely_ad._ir.parameters import is_count
from shapely_ad._ir.primitive import Primitive, may_raise
from shapely_ad._ir.values import Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.composite import composite
from shapely_ad._ops.indexing import index_add, index_max, picked
from shapely_ad._ops.structure import concat, constant, reshaped, slice_along

_I64 = np.dtype(np.int64)
_ROWS: dict[str, Any] = {"axis": 0, "batch_dims": 0}

bag_numbers: Primitive = Primitive(
    "bag_numbers",
    parameters={"length": is_count},
    accepts=lambda offsets, length: is_integer(offsets) and offsets.ndim > 0,
    check=may_raise,
    infer=lambda offsets, length: ((*offsets.shape[:-1], length), _I64),
    jvp=None,
    batch=lambda batched, offsets, length: bag_numbers(offsets, length=length),
)
"""From where each bag starts, along the last axis, to the bag of each of `length` entries."""


def segment_sums(rows: Value, index: Value, count: int) -> Value:
    zeros = constant((count, *rows.shape[1:]), rows.dtype)
    return index_add(zeros, index, rows, padding_index=None, **_ROWS)


def _bag_sums(table: Value, index: Value, offsets: Value) -> Value:
    bags = bag_numbers(offsets, length=index.shape[0])
    return segment_sums(picked(table, 0, index), bags, offsets.shape[0])


def _are_bags(table: Value, *positions: Value) -> bool:
    return table.ndim == len(positions) == 2 and all(
        x.ndim == 1 and is_integer(x) for x in positions
    )


bag_sums = composite(
    _bag_sums,
    accepts=_are_bags,
    jvp=lambda tangents, out, table, *bags: _bag_sums(tangents[0], *bags),
    takes_halves=True,  # So that only the rows which it reads are widened.
    check=may_raise,
    shape=lambda table, index, offsets: (offsets.shape[0], table.shape[1]),
)


def bag_means(table: Value, index: Value, offsets: Value) -> Value:
    """An empty bag gives zeros."""
    sums, count = bag_sums(table, index, offsets), offsets.shape[0]
    starts = e.converted(offsets, _I64)
    ends = slice_along(concat(starts, np.array(index.shape, _I64), axis=0), 0, 1, count)
    lengths = e.maximum(e.subtract(ends, starts), np.int64(1))
    return e.divide(sums, reshaped(e.converted(lengths, sums.dtype), (count, 1)))


def segment_softmax(scores: Value, index: Value, count: int) -> Value:
    lowest = constant((count, *scores.shape[1:]), scores.dtype, -math.inf)
    # Each segment's peak keeps `exp` from overflowing. It cancels, so it needs no derivative.
    peaks = index_max(lowest, index, e.stop_gradient(scores), **_ROWS)
    weights = e.exp(e.subtract(scores, picked(peaks, 0, index)))
    return e.divide(weights, picked(segment_sums(weights, index, count), 0, index))
