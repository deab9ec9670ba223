"""Primitives that find where values are."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from shapely_ad._ir.dtypes import NUMBERS, share_dtype
from shapely_ad._ir.parameters import is_flag
from shapely_ad._ir.primitive import Primitive, never_raises
from shapely_ad._ir.values import Value
from shapely_ad._ops.structure import all_batched, moved, reshaped


def _can_search(ordered: Value, values: Value, right: bool) -> bool:
    is_aligned = ordered.ndim == values.ndim > 0 and ordered.shape[:-1] == values.shape[:-1]
    return is_aligned and share_dtype(NUMBERS, ordered, values)


def _search_batch(batched: Sequence[bool], ordered: Value, values: Value, right: bool) -> Value:
    if batched[0]:
        return searchsorted(*all_batched(batched, (ordered, values)), right=right)
    # The batch becomes more values for each row, which spares a copy of the rows for each member.
    rows = ordered.ndim - 1
    return moved(places_of(ordered, moved(values, 0, rows), right), rows, 0)


searchsorted: Primitive = Primitive(
    "searchsorted",
    parameters={"right": is_flag},
    accepts=_can_search,
    check=never_raises,
    infer=lambda ordered, values, right: (values.shape, np.dtype(np.int64)),
    jvp=None,
    batch=_search_batch,
)
"""Along the last axis. The operands share the others."""


def places_of(ordered: Value, values: Value, right: bool) -> Value:
    """`searchsorted`, where the values for each row have any number of axes."""
    rows = ordered.shape[:-1]
    lines = reshaped(values, (*rows, math.prod(values.shape[len(rows) :])))
    return reshaped(searchsorted(ordered, lines, right=right), values.shape)
