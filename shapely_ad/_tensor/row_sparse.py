"""A tensor that stores only the rows that are not zero: the gradient of a sparse embedding."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from shapely_ad._ir.dtypes import NUMPY_DTYPES
from shapely_ad._ir.tracers import has_escaped
from shapely_ad._ir.values import Value
from shapely_ad._ops.rows import Rows, joined
from shapely_ad._ops.structure import constant
from shapely_ad._shapes.dims import Shape
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.checking import check
from shapely_ad._tensor.storage import AnyTensor, Operand, Scalar, scalar_of, sizes
from shapely_ad._tensor.tensor import Tensor, named, wrap


class RowSparse(Tensor[Any, *tuple[Any, ...]]):  # type: ignore[misc]  # Final to users only.
    """To every op this is a dense tensor, since reading `_data` builds the whole table.

    Only what knows of this class works on the rows: sums and multiples, `jit` and `sa.optim`.
    """

    __slots__ = ("_dense", "_is_merged", "_positions", "_values")

    def __init__(
        self, positions: AnyTensor, values: AnyTensor, count: Any, is_merged: bool = False
    ) -> None:
        # Tensors of its own, so that donating this one empties no other.
        self._positions = wrap(positions._data, positions._spec)
        self._values = wrap(values._data, values._spec)
        self._is_merged = is_merged
        self._spec = Spec(values._spec.dtype, (count, *values._spec.shape[1:]))
        self._dense: tuple[Value, Value] | None = None  # The values it was built from, and it.

    @property
    def _data(self) -> Value:  # type: ignore[override]  # Nothing assigns to it.
        rows = self._rows  # This raises once they have been donated.
        if self._dense is None or self._dense[0] is not rows.values or has_escaped(self._dense[1]):
            zeros = constant(sizes(self._spec), NUMPY_DTYPES[self._spec.dtype])
            self._dense = rows.values, rows.added_to(zeros)
        return self._dense[1]

    @property
    def _rows(self) -> Rows:
        return Rows(self._positions._data, self._values._data)

    @classmethod
    def _of(cls, data: Value, spec: Spec) -> AnyTensor:
        return wrap(data, spec)

    def _fields(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {
            "positions": self._positions,
            "values": self._values,
            "count": self._spec.shape[0],
            "is_merged": self._is_merged,
        }

    def _merged(self) -> RowSparse:
        """The same tensor, with one entry for each row."""
        if self._is_merged:
            return self
        return row_sparse(self._rows.merged(len(self)), self._spec.shape, is_merged=True)

    def _with_values(self, values: AnyTensor) -> RowSparse:
        return RowSparse(self._positions, values, self._spec.shape[0], self._is_merged)

    def __len__(self) -> int:
        return sizes(self._spec)[0]

    def __copy__(self) -> RowSparse:
        return self._with_values(self._values)

    def _is_donated(self) -> bool:
        return self._values._is_donated()

    def _plus(self, op: str, other: RowSparse) -> AnyTensor:
        total = row_sparse(joined([self._rows, other._rows]), check(op, self, other).shape)
        # However many are summed, the entries never outnumber the table's rows.
        return total._merged() if len(total._positions) > len(total) else total

    def _is_alike(self, other: object) -> bool:
        return isinstance(other, RowSparse) and sizes(other._spec) == sizes(self._spec)

    def _keeps_zeros(self, factor: object) -> bool:
        """Whether this is a number whose product with zero is zero."""
        is_number = isinstance(factor, int | float | np.integer | np.floating)
        return is_number and math.isfinite(scalar_of(factor, self._spec))

    def __add__(self, other: Any) -> AnyTensor:
        if self._is_alike(other):
            return self._plus("Tensor.__add__", other)
        return super().__add__(other)

    def __sub__(self, other: Any) -> AnyTensor:
        if self._is_alike(other):
            return self._plus("Tensor.__sub__", -other)
        return super().__sub__(other)

    def __neg__(self) -> RowSparse:
        return self._with_values(-self._values)

    def __mul__(self, other: Operand) -> AnyTensor:
        if self._keeps_zeros(other):
            return self._with_values(self._values * other)
        return super().__mul__(other)

    def __rmul__(self, other: Scalar) -> AnyTensor:
        return self * other if self._keeps_zeros(other) else super().__rmul__(other)

    def __truediv__(self, other: Operand) -> AnyTensor:
        if self._keeps_zeros(other) and scalar_of(other, self._spec) != 0:
            return self._with_values(self._values / other)
        return super().__truediv__(other)


def row_sparse(rows: Rows, shape: Shape, is_merged: bool = False) -> RowSparse:
    """The tensor of this shape, with its axis names, that `rows` describe."""
    (length,) = rows.positions.shape
    values = named(rows.values, (length, *shape[1:]))
    return RowSparse(named(rows.positions, (length,)), values, shape[0], is_merged)
