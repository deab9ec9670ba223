"""Products with a sparse matrix. Each of the three is a derivative of the other two.

They take two operands with a leading batch axis, and then the matrix's pattern, which is constant.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shapely_ad._ir.dtypes import NUMBERS, share_dtype
from shapely_ad._ir.parameters import Kind, is_count
from shapely_ad._ir.primitive import Primitive, never_raises
from shapely_ad._ir.values import Array, Derivative, Sizes, Value, is_known, without_repeats
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.structure import all_batched, flattened, is_bilinear, moved, reshaped
from shapely_ad._shapes.dtypes import Integer


def check_pattern(starts: Array, columns: Array, size: int) -> None:
    """Raise `ValueError` unless `starts` divides up `columns`, whose values are below `size`."""
    if not starts.size or starts[0] != 0 or starts[-1] != columns.size:
        raise ValueError(f"its offsets must run from 0 to the number of entries, {columns.size}")
    starts, columns = without_repeats(starts), without_repeats(columns)
    if (starts[1:] < starts[:-1]).any():
        raise ValueError("its offsets must not decrease")
    for index in (columns.min(), columns.max()) if columns.size else ():
        if not 0 <= index < size:
            raise ValueError(f"index {index} is out of range for an axis of size {size}")


def _bilinear(
    name: str,
    shape: Callable[..., Sizes],
    fits: Callable[..., bool],
    transposes: tuple[Callable[..., Value], Callable[..., Value]],
    **parameters: Kind,
) -> Primitive:
    def accepts(a: Value, b: Value, starts: Value, columns: Value, **p: int) -> bool:
        """Kernels trust a pattern, so it must be a constant, whose values can be checked here."""
        if not (is_known(starts) and is_known(columns) and starts.ndim == columns.ndim == 1):
            return False
        is_typed = share_dtype(NUMBERS, a, b) and share_dtype(Integer, starts, columns)
        is_stacked = b.ndim == 3 and a.shape[:1] == b.shape[:1]
        if not (is_typed and is_stacked and fits(a, b, starts, columns)):
            return False
        check_pattern(np.asarray(starts), np.asarray(columns), p.get("size", b.shape[1]))
        return True

    def jvp(
        tangents: Sequence[Derivative], out: Value, a: Value, b: Value, *pattern: Value, **p: Any
    ) -> Derivative:
        da, db = tangents[:2]
        first = None if da is None else primitive(da, b, *pattern, **p)
        return e.sum_of(first, None if db is None else primitive(a, db, *pattern, **p))

    def transpose(position: int, ct: Value, *operands: Value, **_: Any) -> Value:
        return transposes[position](ct, *operands)

    def batch(batched: Sequence[bool], a: Value, b: Value, *pattern: Value, **p: Any) -> Value:
        if not batched[0] and primitive is not csr_sample:
            # One matrix for the whole batch, which becomes more columns of the dense operand.
            size, stack, length, width = b.shape
            wide = reshaped(moved(b, 0, 2), (stack, length, size * width))
            out = primitive(a, wide, *pattern, **p)
            return moved(reshaped(out, (*out.shape[:2], size, width)), 2, 0)
        a, b = all_batched(batched[:2], (a, b))
        out = primitive(flattened(a, 2), flattened(b, 2), *pattern, **p)
        return reshaped(out, a.shape[:2] + out.shape[1:])

    primitive: Primitive = Primitive(
        name,
        parameters=parameters,
        accepts=accepts,
        check=never_raises,
        is_linear=is_bilinear,
        infer=lambda a, b, *pattern, **p: (shape(b.shape, *pattern, **p), b.dtype),
        jvp=jvp,
        transpose=transpose,
        batch=batch,
    )
    return primitive


csr_matmul: Primitive = _bilinear(
    "csr_matmul",
    lambda x, starts, columns: (x[0], starts.shape[0] - 1, x[2]),
    lambda values, x, starts, columns: values.shape[1:] == columns.shape,
    (
        lambda ct, values, x, *pattern: csr_sample(ct, x, *pattern),
        lambda ct, values, x, *pattern: csr_matmul_transposed(
            values, ct, *pattern, size=x.shape[1]
        ),
    ),
)

csr_matmul_transposed: Primitive = _bilinear(
    "csr_matmul_transposed",
    lambda y, starts, columns, size: (y[0], size, y[2]),
    lambda values, y, starts, columns: (
        values.shape[1:] == columns.shape and starts.shape == (y.shape[1] + 1,)
    ),
    (
        lambda ct, values, y, *pattern: csr_sample(y, ct, *pattern),
        lambda ct, values, y, *pattern: csr_matmul(values, ct, *pattern),
    ),
    size=is_count,
)

csr_sample: Primitive = _bilinear(
    "csr_sample",
    lambda x, starts, columns: (x[0], columns.shape[0]),
    lambda y, x, starts, columns: y.shape[1:] == (starts.shape[0] - 1, x.shape[2]),
    (
        lambda ct, y, x, *pattern: csr_matmul(ct, x, *pattern),
        lambda ct, y, x, *pattern: csr_matmul_transposed(ct, y, *pattern, size=x.shape[1]),
    ),
)
