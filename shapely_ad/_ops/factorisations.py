"""Matrices as products of simpler ones."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from shapely_ad._ir.primitive import never_raises
from shapely_ad._ir.values import Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops import lapack
from shapely_ad._ops.contraction import matmul, swapped
from shapely_ad._ops.matrices import (
    diagonal,
    is_matrix,
    is_square,
    of_square,
    on_diagonal,
    triangle,
    with_several_results,
)
from shapely_ad._ops.solvers import solve_triangular
from shapely_ad._ops.structure import reshaped, slice_along


# Tangents go through these two, since `multiply` and `subtract` have no transposes.
def _half(a: Value) -> Value:
    return e.multiply_no_nan(a, e.number(a, 0.5))


def _minus(a: Value, b: Value) -> Value:
    return e.add(a, e.negate(b))


def _symmetric(a: Value) -> Value:
    return _half(e.add(a, swapped(a)))


def _as_row(values: Value) -> Value:
    return reshaped(values, (*values.shape[:-1], 1, values.shape[-1]))


def _over_gaps(a: Value, values: Value) -> Value:
    """`a[i, j] / (values[j] - values[i])`, and zero on the diagonal.

    Values that repeat spoil the derivatives of their own vectors, and no others.
    """
    gaps = e.subtract(_as_row(values), swapped(_as_row(values)))
    return e.multiply_no_nan(a, e.reciprocal(on_diagonal(a, e.number(a, math.inf), gaps)))


def _cholesky_tangent(da: Value, out: Value, a: Value) -> Value:
    halfway = solve_triangular(out, _symmetric(da), lower=True)
    whitened = solve_triangular(out, swapped(halfway), lower=True)
    return matmul(out, on_diagonal(a, _half(whitened), triangle(whitened, lower=True)))


def _eigh_tangents(da: Value, a: Value, values: Value, vectors: Value) -> Sequence[Value]:
    rotated = matmul(swapped(vectors), matmul(_symmetric(da), vectors))
    return diagonal(rotated), matmul(vectors, _over_gaps(rotated, values))


def _qr_tangents(da: Value, a: Value, q: Value, r: Value) -> Sequence[Value]:
    # The leading columns alone decide `q`.
    da_lead, r_lead = (slice_along(x, x.ndim - 1, 0, q.shape[-1]) for x in (da, r))
    moved = swapped(solve_triangular(swapped(r_lead), swapped(da_lead), lower=True))
    within = matmul(swapped(q), moved)
    below = triangle(within, lower=True)
    turn = _minus(below, swapped(below))
    dr = _minus(matmul(swapped(q), da), matmul(turn, r))
    upper = ~np.tri(r.shape[-2], r.shape[-1], -1, dtype=bool)
    return e.add(moved, matmul(q, _minus(turn, within))), e.where(upper, dr, e.number(r, 0))


def _left_vectors_tangent(da_v: Value, rotated: Value, u: Value, values: Value) -> Value:
    """From `da @ v` and `u.T @ da @ v`."""
    row = _as_row(values)
    scaled = e.multiply_no_nan(rotated, row)
    # The gap between two squares is taken in factors, which neither overflow nor cancel.
    sums = on_diagonal(rotated, e.number(u, 1), e.add(row, swapped(row)))
    mixed = e.multiply_no_nan(e.add(scaled, swapped(scaled)), e.reciprocal(sums))
    within = matmul(u, _over_gaps(mixed, values))
    if u.shape[-2] == u.shape[-1]:
        return within
    outside = _minus(da_v, matmul(u, rotated))
    return e.add(within, e.multiply_no_nan(outside, e.reciprocal(row)))


def _svd_tangents(da: Value, a: Value, u: Value, values: Value, vh: Value) -> Sequence[Value]:
    da_v = matmul(da, swapped(vh))
    rotated = matmul(swapped(u), da_v)
    du = _left_vectors_tangent(da_v, rotated, u, values)
    dv = _left_vectors_tangent(matmul(swapped(da), u), swapped(rotated), swapped(vh), values)
    return du, diagonal(rotated), swapped(dv)


cholesky = of_square("cholesky", lapack.cholesky, _cholesky_tangent)
eigh = with_several_results(
    "eigh", lapack.eigh, _eigh_tangents, shapes=lambda m, n: ((n,), (n, n)), accepts=is_square
)
qr = with_several_results(
    "qr",
    np.linalg.qr,
    _qr_tangents,
    shapes=lambda m, n: ((m, min(m, n)), (min(m, n), n)),
    accepts=is_matrix,
    check=never_raises,
)
svd = with_several_results(
    "svd",
    lapack.svd,
    _svd_tangents,
    shapes=lambda m, n: ((m, min(m, n)), (min(m, n),), (min(m, n), n)),
    accepts=is_matrix,
)
