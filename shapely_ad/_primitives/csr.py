"""Products with a sparse matrix. Each of the three is a derivative of the other two.

They take two operands with a leading batch axis, and then the matrix's pattern, which is constant.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from shapely_ad._core.primitive import Primitive, Sizes, Value
from shapely_ad._kernels import csr
from shapely_ad._primitives import elementwise as e
from shapely_ad._primitives.structure import all_batched, flattened, moved, reshaped


def _bilinear(
    evaluate: Callable[..., Value],
    shape: Callable[..., Sizes],
    transposes: tuple[Callable[..., Value], Callable[..., Value]],
) -> Primitive:
    def jvp(
        tangents: Sequence[Value], out: Value, a: Value, b: Value, *pattern: Value, **p: Any
    ) -> Value:
        da, db = tangents[:2]
        first = None if da is None else primitive(da, b, *pattern, **p)
        if db is None:
            return first
        second = primitive(a, db, *pattern, **p)
        return second if first is None else e.add(first, second)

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

    primitive = Primitive(
        evaluate.__name__,
        evaluate,
        infer=lambda a, b, *pattern, **p: (shape(b.shape, *pattern, **p), b.dtype),
        jvp=jvp,
        transpose=transpose,
        batch=batch,
    )
    return primitive


csr_matmul: Primitive = _bilinear(
    csr.csr_matmul,
    lambda x, starts, columns: (x[0], starts.shape[0] - 1, x[2]),
    (
        lambda ct, values, x, *pattern: csr_sample(ct, x, *pattern),
        lambda ct, values, x, *pattern: csr_matmul_transposed(
            values, ct, *pattern, size=x.shape[1]
        ),
    ),
)

csr_matmul_transposed: Primitive = _bilinear(
    csr.csr_matmul_transposed,
    lambda y, starts, columns, size: (y[0], size, y[2]),
    (
        lambda ct, values, y, *pattern: csr_sample(y, ct, *pattern),
        lambda ct, values, y, *pattern: csr_matmul(values, ct, *pattern),
    ),
)

csr_sample: Primitive = _bilinear(
    csr.csr_sample,
    lambda x, starts, columns: (x[0], columns.shape[0]),
    (
        lambda ct, y, x, *pattern: csr_matmul(ct, x, *pattern),
        lambda ct, y, x, *pattern: csr_matmul_transposed(ct, y, *pattern, size=x.shape[1]),
    ),
)

BILINEAR = (csr_matmul, csr_matmul_transposed, csr_sample)
