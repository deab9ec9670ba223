"""A table that is zero outside a few rows, as the positions of those rows and their values.

A position of -1 marks an unused entry, so that no shape depends on which rows there are.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shapely_ad._ir.primitive import Memory, Primitive, never_raises
from shapely_ad._ir.values import Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.indexing import index_add, index_put, index_select, on_positions
from shapely_ad._ops.structure import concat, constant, flattened, linear

UNUSED = -1
_I64 = np.dtype(np.int64)
_FIRST_AXIS: dict[str, Any] = {"axis": 0, "batch_dims": 0}

by_rows: Primitive = linear(
    "by_rows",
    lambda table: table,
    accepts=lambda table: True,
    memory=Memory.SAME,
    shape=lambda table: table.shape,
    transpose=lambda ct, table: ct,
    batch=lambda table: by_rows(table),
)
"""The identity. It asks reverse mode to keep the cotangents of lookups in its result as `Rows`."""


group_numbers = on_positions(
    "group_numbers", accepts=lambda keys: keys.dtype == _I64 and keys.ndim > 0, check=never_raises
)
"""Number the distinct keys along the last axis from 0, in order of appearance. -1 stays -1."""


class Rows(NamedTuple):
    """`values[i]` belongs to the row `positions[i]`. Entries for the same row add up."""

    positions: Value
    values: Value

    def added_to(self, table: Value) -> Value:
        return index_add(table, self.positions, self.values, padding_index=UNUSED, **_FIRST_AXIS)

    def merged(self, count: int) -> Rows:
        """The same table of `count` rows, with no position twice and zeros in unused entries."""
        length = min(self.positions.shape[0], count)
        numbers = group_numbers(self.positions)
        zeros = constant((length, *self.values.shape[1:]), self.values.dtype)
        return Rows(
            write_rows(constant((length,), _I64, UNUSED), numbers, self.positions),
            Rows(numbers, self.values).added_to(zeros),
        )


def read_rows(table: Value, positions: Value) -> Value:
    return index_select(table, positions, padding_index=UNUSED, **_FIRST_AXIS)


def write_rows(table: Value, positions: Value, values: Value) -> Value:
    return index_put(table, positions, values, **_FIRST_AXIS)


def lookup_cotangent(index: Value, cotangent: Value, padding_index: int | None) -> Rows:
    """What a lookup along axis 0 sends back to its table."""
    positions = e.converted(flattened(index), _I64)
    if padding_index not in (None, UNUSED):
        is_padding = e.equal(positions, _I64.type(padding_index))
        positions = e.where(is_padding, _I64.type(UNUSED), positions)
    return Rows(positions, flattened(cotangent, index.ndim))


def joined(parts: Sequence[Rows]) -> Rows:
    """The sum of several tables."""
    if len(parts) == 1:
        return parts[0]
    return Rows(*(concat(*column, axis=0) for column in zip(*parts, strict=True)))
