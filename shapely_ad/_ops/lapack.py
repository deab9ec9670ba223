"""Linear algebra on stacks of arrays, by the LAPACK of NumPy and SciPy, with our own errors."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.linalg import LinAlgError

from shapely_ad._interrupts import imported
from shapely_ad._ir.values import Array
from shapely_ad._ops.products import product_of_others

_Result = TypeVar("_Result")
# Up to this size, NumPy's loop over a stack beats ours over a routine that knows the triangle.
_SMALL_TRIANGLE = 16


def _refusal(op: str, fault: str, a: Array, is_at_fault: Callable[[Array], object]) -> LinAlgError:
    place = next((at for at in np.ndindex(a.shape[:-2]) if is_at_fault(a[at])), ())
    culprit = f"matrix {list(place)} of the stack" if place else "the matrix"
    return LinAlgError(f"{op}: {culprit} {fault}")


def _explained(op: str, fault: str, routine: Callable[[Array], _Result], a: Array) -> _Result:
    def fails(matrix: Array) -> bool:
        try:
            routine(matrix)
        except LinAlgError:
            return True
        return False

    try:
        return routine(a)
    except LinAlgError:
        raise _refusal(op, fault, a, fails) from None


def _finite(op: str, a: Array) -> Array:
    """Given other values, some builds of LAPACK return nonsense and some never return."""
    if not np.isfinite(a).all():
        raise _refusal(op, "holds NaN or infinity", a, lambda m: not np.isfinite(m).all())
    return a


def _symmetric(op: str, a: Array) -> Array:
    half = _finite(op, a) / 2
    total: Array = half + half.mT
    return total


def _by_columns(solver: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    """Where one matrix serves a whole stack, it is factored once."""
    if b.ndim == 2 or math.prod(a.shape[:-2]) != 1:
        return solver(a, b)
    rows_first = np.moveaxis(b, -2, 0)
    columns = rows_first.reshape(len(rows_first), math.prod(rows_first.shape[1:]))
    x = solver(a.reshape(a.shape[-2:]), columns).reshape(rows_first.shape)
    return np.ascontiguousarray(np.moveaxis(x, 0, -2)[(None,) * (a.ndim - b.ndim)])


def solve(a: Array, b: Array) -> Array:
    try:
        return _by_columns(np.linalg.solve, a, b)
    except LinAlgError:
        raise _refusal("solve", "is singular", a, lambda m: not np.linalg.slogdet(m)[0]) from None


def _substitute(a: Array, b: Array, lower: bool) -> Array:
    if a.shape[-1] <= _SMALL_TRIANGLE:
        # Elimination leaves an upper triangle as it is, and a lower one is that in reverse.
        order = slice(None, None, -1 if lower else 1)
        x = np.linalg.solve(np.triu(a[..., order, order]), b[..., order, :])
        return np.ascontiguousarray(x[..., order, :])
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (np.broadcast_to(x, stack + x.shape[-2:]) for x in (a, b))
    out, routine = np.empty(b.shape, b.dtype), imported("scipy.linalg").solve_triangular
    for at in np.ndindex(stack):
        out[at] = routine(a[at], b[at], lower=lower, check_finite=False)
    return out


def solve_triangular(a: Array, b: Array, lower: bool) -> Array:
    if not a.diagonal(0, -2, -1).all():
        fault = "is singular, with a zero on its diagonal"
        raise _refusal("solve_triangular", fault, a, lambda m: not m.diagonal().all())
    return _by_columns(lambda a, b: _substitute(a, b, lower), a, b)


def inv(a: Array) -> Array:
    return _explained("inv", "is singular", np.linalg.inv, a)


def cholesky(a: Array) -> Array:
    fault = "is not positive definite. If rounding is the cause, add a little to its diagonal"
    return _explained("cholesky", fault, np.linalg.cholesky, _symmetric("cholesky", a))


def eigh(a: Array) -> Any:
    return _explained("eigh", "did not converge", np.linalg.eigh, _symmetric("eigh", a))


def svd(a: Array) -> Any:
    return _explained("svd", "did not converge", _reduced_svd, _finite("svd", a))


def _reduced_svd(a: Array) -> Any:
    return np.linalg.svd(a, full_matrices=False)


def _plain_cofactors(a: Array) -> Array:
    determinants, out = np.asarray(np.linalg.det(a)), np.full(a.shape, np.nan, a.dtype)
    finite = np.isfinite(a).all((-2, -1))
    regular = finite & np.isfinite(determinants) & (abs(determinants) > np.finfo(a.dtype).tiny)
    out[regular] = determinants[regular][:, None, None] * np.linalg.inv(a[regular]).mT
    if (others := finite & ~np.isfinite(out).all((-2, -1))).any():
        u, values, vh = np.linalg.svd(a[others])
        scales = np.sign(np.linalg.det(u @ vh))[:, None] * np.asarray(product_of_others(values))
        out[others] = u * scales[:, None, :] @ vh
    return out


def cofactors(a: Array, *directions: Array) -> Array:
    """The gradient of the determinant, differentiated along each direction in turn.

    A cofactor is linear in every row but its own, so its derivative is a sum over those rows, each
    replaced by the direction's. That needs no inverse, and holds for singular matrices too.
    """
    if not directions:
        return _plain_cofactors(a)
    total = np.zeros(a.shape, a.dtype)
    for row in np.eye(a.shape[-1], dtype=bool)[:, :, None]:
        rest = (np.where(row, 0, direction) for direction in directions[1:])
        total += np.where(row, 0, cofactors(np.where(row, directions[0], a), *rest))
    return total
