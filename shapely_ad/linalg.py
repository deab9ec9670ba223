"""Linear algebra on float matrices, which are the last two axes. Leading axes are a batch.

A matrix that an op cannot work with raises `numpy.linalg.LinAlgError`.
"""

from __future__ import annotations

from typing import Any, TypeAlias, TypeVarTuple

from shapely_ad._ir.primitive import MultiPrimitive, Primitive
from shapely_ad._ops import factorisations, solvers
from shapely_ad._ops.structure import reshaped
from shapely_ad._tensor.checking import check, check_flag
from shapely_ad._tensor.storage import AnyTensor, D, sizes
from shapely_ad._tensor.tensor import Tensor, wrap

__all__ = ["cholesky", "det", "eigh", "inv", "qr", "slogdet", "solve", "solve_triangular", "svd"]

_Dims = TypeVarTuple("_Dims")
# By these names the plugin tells an alias of `solve` from one of `outer`, and `qr` from `eigh`.
_Matrices: TypeAlias = AnyTensor
_Squares: TypeAlias = AnyTensor


def _solution(primitive: Primitive, a: _Matrices, b: AnyTensor, **how: bool) -> AnyTensor:
    spec = check(f"linalg.{primitive.name}", a, b)
    columns = reshaped(b._data, (len(b), 1)) if b.ndim == 1 else b._data
    return wrap(reshaped(primitive(a._data, columns, **how), sizes(spec)), spec)


def _result(primitive: Primitive, a: _Matrices) -> AnyTensor:
    spec = check(f"linalg.{primitive.name}", a)
    return wrap(primitive(a._data), spec)


def _results(primitive: MultiPrimitive, a: _Matrices) -> tuple[Any, ...]:
    specs = check(f"linalg.{primitive.name}", a)
    return tuple(map(wrap, primitive(a._data), specs))


def solve(a: _Squares, b: AnyTensor) -> AnyTensor:
    """The `x` for which `a @ x` is `b`. As in `@`, a `b` of one axis is a vector."""
    return _solution(solvers.solve, a, b)


def solve_triangular(a: _Squares, b: AnyTensor, lower: bool = True) -> AnyTensor:
    """As `solve`, reading only the lower or the upper triangle of `a`."""
    lower = check_flag("solve_triangular", "lower", lower)
    return _solution(solvers.solve_triangular, a, b, lower=lower)


def inv(a: Tensor[D, *_Dims]) -> Tensor[D, *_Dims]:
    """The inverse. To apply it, `solve` is faster and more accurate."""
    return _result(solvers.inv, a)


def det(a: _Squares) -> AnyTensor:
    """The determinant. It and its derivatives are defined for singular matrices too."""
    return _result(solvers.det, a)


def slogdet(a: _Squares) -> tuple[AnyTensor, AnyTensor]:
    """The determinant's sign, and the logarithm of its size: 0 and -inf if `a` is singular."""
    return _results(solvers.slogdet, a)


def cholesky(a: Tensor[D, *_Dims]) -> Tensor[D, *_Dims]:
    """The lower triangular `l` for which `l @ l.mT` is the symmetric part of `a`."""
    return _result(factorisations.cholesky, a)


def eigh(a: _Squares) -> tuple[AnyTensor, AnyTensor]:
    """The ascending eigenvalues of the symmetric part of `a`, and its eigenvectors as columns."""
    return _results(factorisations.eigh, a)


def qr(a: _Matrices) -> tuple[AnyTensor, AnyTensor]:
    """`q` with orthonormal columns and upper triangular `r`, reduced, such that `q @ r` is `a`."""
    return _results(factorisations.qr, a)


def svd(a: _Matrices) -> tuple[AnyTensor, AnyTensor, AnyTensor]:
    """`u`, descending `s` and `vh`, reduced, such that `u * s.unsqueeze(-2) @ vh` is `a`."""
    return _results(factorisations.svd, a)
