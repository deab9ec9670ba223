"""What the primitives of linear algebra share. Each takes a stack of matrices."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shapely_ad._ir.dtypes import is_float
from shapely_ad._ir.primitive import Check, MultiPrimitive, Primitive, may_raise, quiet_context
from shapely_ad._ir.values import Derivative, Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.structure import reduce_sum


def is_matrix(a: Value) -> bool:
    return is_float(a) and a.ndim >= 2


def is_square(a: Value) -> bool:
    return is_matrix(a) and a.shape[-1] == a.shape[-2]


def triangle(a: Value, lower: bool) -> Value:
    """One triangle of a square matrix, with the diagonal."""
    mask = np.tri(a.shape[-1], dtype=bool)
    return e.where(mask if lower else mask.T, a, e.number(a, 0))


def on_diagonal(a: Value, value: Value, otherwise: Value) -> Value:
    return e.where(np.eye(a.shape[-1], dtype=bool), value, otherwise)


def diagonal(a: Value) -> Value:
    return reduce_sum(on_diagonal(a, a, e.number(a, 0)), axes=(a.ndim - 1,))


def of_square(
    name: str,
    evaluate: Callable[..., Value],
    tangent: Callable[[Value, Value, Value], Value],
    shape: Callable[[Value], Sizes] = lambda a: a.shape,
    check: Check = may_raise,
) -> Primitive:
    """A function of one square matrix, whose derivative is `tangent(da, out, a)`."""
    primitive: Primitive = Primitive(
        name,
        evaluate,
        accepts=is_square,
        check=check,
        infer=lambda a: (shape(a), a.dtype),
        jvp=lambda tangents, out, a: tangent(tangents[0], out, a),
        batch=lambda batched, a: primitive(a),
    )
    return primitive


def with_several_results(
    name: str,
    evaluate: Callable[..., Any],
    tangents: Callable[..., Sequence[Derivative]],
    *,
    shapes: Callable[[int, int], Sequence[Sizes]],
    accepts: Callable[[Value], bool],
    check: Check = may_raise,
) -> MultiPrimitive:
    """A function of one matrix, whose derivatives are `tangents(da, a, *results)`.

    `shapes(rows, columns)` are those of the results for one matrix.
    """

    def jvp(given: Sequence[Value], a: Value) -> tuple[Sequence[Value], Sequence[Derivative]]:
        results = primitive(a)
        return results, tangents(given[0], a, *results)

    def batch(batched: Sequence[bool], a: Value) -> tuple[Sequence[Value], Sequence[bool]]:
        results = primitive(a)
        return results, [True] * len(results)

    primitive: MultiPrimitive = MultiPrimitive(
        name,
        lambda a: list(quiet_context().run(evaluate, a)),
        accepts=accepts,
        check=check,
        infer=lambda a: [(a.shape[:-2] + shape, a.dtype) for shape in shapes(*a.shape[-2:])],
        jvp=jvp,
        vjp=None,
        batch=batch,
    )
    return primitive
