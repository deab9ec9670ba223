"""Functions that make sparse matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from shapely_ad._engines.cpu.kernels import check_range
from shapely_ad._interrupts import imported
from shapely_ad._ir.errors import OutOfRange, TracerError
from shapely_ad._ir.tracers import Tracer, concrete
from shapely_ad._ir.values import Array, Value
from shapely_ad._ops.elementwise import stop_gradient
from shapely_ad._ops.rows import read_rows
from shapely_ad._ops.structure import flattened
from shapely_ad._shapes.arguments import within_size_limit
from shapely_ad._shapes.dtypes import DType
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._tensor.checking import check
from shapely_ad._tensor.making import tensor
from shapely_ad._tensor.storage import AnyTensor, D, ShapeLike, TensorOf, sizes
from shapely_ad.sparse._arithmetic import collected
from shapely_ad.sparse._matrix import AnyMatrix, MatrixOf, assembled
from shapely_ad.sparse._scipy import elements_of


def from_scipy(matrix: Any, dtype: type[DType] | None = None) -> AnyMatrix:
    """A copy of a SciPy sparse array or matrix, in any format.

    Values for one element add up, and explicit zeros stay. Dtypes go as in `sa.tensor`.
    """
    check("sparse.from_scipy", dtype)
    if not imported("scipy.sparse").issparse(matrix):
        raise TypeError(
            f"from_scipy takes a SciPy sparse array or matrix, not {type(matrix).__name__}. "
            "For a dense one, use from_dense(sa.tensor(...))"
        )
    shape = tuple(map(int, matrix.shape))
    if len(shape) != 2:
        raise ShapeError(f"from_scipy: the matrix must have two axes, but is {shape}")
    within_size_limit(shape)  # A matrix may have no more elements than a tensor.
    try:
        values, rows, columns = elements_of(matrix)
    except ValueError as error:
        raise ValueError(f"from_scipy: this {type(matrix).__name__} is corrupt: {error}") from None
    result = assembled(collected(rows, columns, tensor(values)._data, shape), shape)
    return result if dtype is None else result.astype(dtype)


def from_dense(x: TensorOf[D]) -> MatrixOf[D]:
    """The elements of a tensor of two axes that are not zero. Derivatives flow to those alone."""
    spec = check("sparse.from_dense", x).spec
    elements = _known(stop_gradient(x._data), "from_dense", "the tensor")
    rows, columns = np.nonzero(elements)
    values = read_rows(flattened(x._data), rows * elements.shape[1] + columns)
    return assembled(collected(rows, columns, values, elements.shape), spec.shape)


def from_coo(
    values: TensorOf[D], rows: AnyTensor, columns: AnyTensor, shape: ShapeLike
) -> MatrixOf[D]:
    """The matrix with `values[i]` at `(rows[i], columns[i])`. Values for one element add up."""
    spec = check("sparse.from_coo", values, rows, columns, shape).spec
    indices = []
    for name, index, size in zip(("rows", "columns"), (rows, columns), sizes(spec), strict=True):
        indices.append(_known(index._data, "from_coo", name))
        try:
            check_range(indices[-1], size)
        except OutOfRange as error:
            problem = f"index {error.value} is out of range for {size} {name}"
            raise IndexError(f"from_coo: {problem}") from None
    return assembled(collected(indices[0], indices[1], values._data, sizes(spec)), spec.shape)


def _known(value: Value, op: str, what: str) -> Array:
    try:
        return concrete(value, op)
    except TracerError as error:
        if isinstance(value, Tracer) and not value.owner.finished:
            error.args = (
                f"{op} reads {what} to find which elements to store, which cannot vary under "
                f"{value.owner.transform}. Make the matrix outside, and use with_values inside",
            )
        raise
