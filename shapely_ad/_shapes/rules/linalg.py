"""Rules for `sa.linalg`."""

from __future__ import annotations

from shapely_ad._shapes.arguments import find_axis
from shapely_ad._shapes.dims import ANY, UNKNOWN, Dim, Shape
from shapely_ad._shapes.dtypes import Element
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.matching import broadcast, is_named, same_dim
from shapely_ad._shapes.promotion import need_float, same_dtype
from shapely_ad._shapes.proofs import at_most
from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.values import Spec, pack_position


def _is_below_two_axes(shape: Shape) -> bool:
    return len(shape) < 2 and pack_position(shape) is None


def _matrices(a: Spec) -> tuple[Element, Shape, Dim, Dim]:
    """The dtype, the leading axes, the rows and the columns."""
    dtype = need_float(a.dtype, "the matrix")
    if _is_below_two_axes(a.shape):
        raise ShapeError("a matrix needs two axes. Any before those are a batch")
    rows, columns = (a.shape[find_axis(a.shape, axis)] for axis in (-2, -1))
    return dtype, a.shape[:-2], rows, columns


def _squares(a: Spec) -> tuple[Element, Shape, Dim]:
    dtype, stack, rows, columns = _matrices(a)
    return dtype, stack, same_dim(rows, columns, "axis -2", "axis -1", "The matrix must be square")


def _shorter(rows: Dim, columns: Dim) -> Dim:
    sides = [side for side, other in ((rows, columns), (columns, rows)) if at_most(side, other)]
    if sides:
        return max(sides, key=is_named)
    unchecked(f"it is not known which of {rows} and {columns} is the smaller")
    return ANY if ANY in (rows, columns) else UNKNOWN


@rule("linalg.solve", "linalg.solve_triangular")
def solve(a: Spec, b: Spec) -> Spec:
    _, stack, size = _squares(a)
    dtype = same_dtype(a.dtype, b.dtype)
    if not b.shape:
        raise ShapeError("b must be a vector or a matrix, not a scalar")
    if _is_below_two_axes(b.shape):
        fix = "b needs an element for each row of the matrix"
        return Spec(dtype, (*stack, same_dim(b.shape[0], size, "b", "the matrix's side", fix)))
    fix = "Each column of b is one system. For a batch of vectors, write b.unsqueeze(-1)"
    rows = same_dim(b.shape[find_axis(b.shape, -2)], size, "axis -2 of b", "the matrix's side", fix)
    stacks = broadcast([type(x)(dtype, (*x.shape[:-2], 1, 1)) for x in (a, b)])
    return Spec(dtype, (*stacks[:-2], rows, b.shape[-1]))


@rule("linalg.inv", "linalg.cholesky")
def of_the_same_shape(a: Spec) -> Spec:
    return Spec(_squares(a)[0], a.shape)


@rule("linalg.det")
def det(a: Spec) -> Spec:
    dtype, stack, _ = _squares(a)
    return Spec(dtype, stack)


@rule("linalg.slogdet")
def slogdet(a: Spec) -> tuple[Spec, Spec]:
    return det(a), det(a)


@rule("linalg.eigh")
def eigh(a: Spec) -> tuple[Spec, Spec]:
    dtype, stack, size = _squares(a)
    return Spec(dtype, (*stack, size)), Spec(dtype, (*stack, size, size))


@rule("linalg.svd")
def svd(a: Spec) -> tuple[Spec, Spec, Spec]:
    dtype, stack, rows, columns = _matrices(a)
    inner = _shorter(rows, columns)
    left, right = Spec(dtype, (*stack, rows, inner)), Spec(dtype, (*stack, inner, columns))
    return left, Spec(dtype, (*stack, inner)), right


@rule("linalg.qr")
def qr(a: Spec) -> tuple[Spec, Spec]:
    left, _, right = svd(a)
    return left, right
