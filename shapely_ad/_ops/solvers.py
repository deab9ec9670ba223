"""Linear systems, inverses and determinants."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shapely_ad._ir.dtypes import share_dtype
from shapely_ad._ir.parameters import is_flag
from shapely_ad._ir.primitive import Primitive, may_raise, never_raises
from shapely_ad._ir.values import Derivative, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops import lapack
from shapely_ad._ops.contraction import matmul, swapped
from shapely_ad._ops.matrices import is_square, of_square, triangle, with_several_results
from shapely_ad._ops.structure import aligned, all_batched, reduce_sum, summed_to
from shapely_ad._shapes.dtypes import Float


def _solver(
    evaluate: Callable[..., Value],
    part_read: Callable[..., Value],
    solve_transposed: Callable[..., Value],
    **facts: Any,
) -> Primitive:
    """The `x` for which `part_read(a) @ x` is `b`. The stacks of `a` and `b` broadcast."""

    def jvp(ts: Sequence[Derivative], out: Value, a: Value, b: Value, **how: Any) -> Derivative:
        da, db = ts
        drift = None if da is None else e.negate(matmul(part_read(da, **how), out))
        change = e.sum_of(db, drift)
        return None if change is None else primitive(a, change, **how)

    def transpose(position: int, ct: Value, a: Value, b: Value, **how: Any) -> Value:
        return summed_to(solve_transposed(a, ct, **how), b.shape)

    primitive: Primitive = Primitive(
        evaluate.__name__,
        evaluate,
        accepts=lambda a, b, **how: is_square(a) and matmul.accepts(a, b),
        check=may_raise,
        is_linear=lambda varies, a, b, **how: not varies[0],
        infer=lambda a, b, **how: matmul.infer(a, b),
        jvp=jvp,
        transpose=transpose,
        batch=lambda batched, *operands, **how: primitive(*aligned(batched, operands), **how),
        **facts,
    )
    return primitive


solve: Primitive = _solver(lapack.solve, lambda a: a, lambda a, b: solve(swapped(a), b))
solve_triangular: Primitive = _solver(
    lapack.solve_triangular,
    triangle,
    lambda a, b, lower: solve_triangular(swapped(a), b, lower=not lower),
    parameters={"lower": is_flag},
)
inv = of_square("inv", lapack.inv, lambda da, out, a: e.negate(matmul(matmul(out, da), out)))


def _cofactors_jvp(ts: Sequence[Derivative], out: Value, a: Value, *along: Value) -> Derivative:
    total = None if ts[0] is None else cofactors(a, *along, ts[0])
    for place, tangent in enumerate(ts[1:]):
        if tangent is not None:
            total = e.sum_of(total, cofactors(a, *along[:place], tangent, *along[place + 1 :]))
    return total


def _are_alike(a: Value, *along: Value) -> bool:
    return is_square(a) and share_dtype(Float, a, *along) and all(x.shape == a.shape for x in along)


cofactors: Primitive = Primitive(
    "cofactors",
    lapack.cofactors,
    accepts=_are_alike,
    check=never_raises,
    is_linear=lambda varies, *operands: not varies[0] and sum(varies) == 1,
    infer=lambda a, *along: (a.shape, a.dtype),
    jvp=_cofactors_jvp,
    # Derivatives commute, so a cotangent is one more direction.
    transpose=lambda at, ct, *operands: cofactors(*operands[:at], ct, *operands[at + 1 :]),
    batch=lambda batched, *operands: cofactors(*all_batched(batched, operands)),
)
"""The gradient of `det` at the first operand, differentiated along each of the others."""


def _along(da: Value, gradient: Value) -> Value:
    return reduce_sum(e.multiply_no_nan(da, gradient), axes=(da.ndim - 2, da.ndim - 1))


det = of_square(
    "det",
    np.linalg.det,
    lambda da, out, a: _along(da, cofactors(a)),
    shape=lambda a: a.shape[:-2],
    check=never_raises,
)
slogdet = with_several_results(
    "slogdet",
    np.linalg.slogdet,
    lambda da, a, sign, logarithm: (None, _along(da, swapped(inv(a)))),
    shapes=lambda rows, columns: ((), ()),
    accepts=is_square,
    check=never_raises,
)
