"""Rules for `sa.sparse`. Where a dense op does the same, its rule does the work."""

from __future__ import annotations

from shapely_ad._shapes.arguments import as_shape
from shapely_ad._shapes.dims import ANY, ANY_AXES, UNKNOWN, Pack, Shape
from shapely_ad._shapes.dtypes import AnyDType, Element, decay
from shapely_ad._shapes.errors import ShapeError, Undecidable
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.matching import broadcast, has_unknown_rank, same_dim, same_shape
from shapely_ad._shapes.promotion import as_dtype, need_float, need_number, operands, scalar_dtype
from shapely_ad._shapes.registry import as_tensor, rule
from shapely_ad._shapes.rules import contraction, making, reductions
from shapely_ad._shapes.rules.indexing import check_index
from shapely_ad._shapes.rules.layout import broadcast_to
from shapely_ad._shapes.values import Sparse, Spec
from shapely_ad._shapes.wording import show_shape

_SAME_SHAPE = "Two sparse matrices must have the same shape"


@rule("sparse.from_scipy")
def from_scipy(dtype: object = None) -> Sparse:
    return _matrix(AnyDType if dtype is None else as_dtype(dtype), (UNKNOWN, UNKNOWN))


@rule("sparse.from_dense")
def from_dense(x: Spec) -> Sparse:
    return _matrix(x.dtype, _with_rank(x.shape, 2, "the tensor"))


@rule("sparse.from_coo")
def from_coo(values: Spec, rows: Spec, columns: Spec, shape: object) -> Sparse:
    dims = _with_rank(as_shape(shape), 2, "the matrix")
    (count,) = _with_rank(values.shape, 1, "values")
    for axis, (name, index) in enumerate((("rows", rows), ("columns", columns))):
        (length,) = _with_rank(index.shape, 1, name)
        fix = "Give a row and a column for each value"
        count = same_dim(length, count, f"the length of {name}", "that of values", fix)
        check_index(index.dtype, dims[axis], f"axis {axis} of the matrix", name)
    return _matrix(values.dtype, dims)


@rule("sparse.CSR.with_values")
def with_values(x: Sparse, values: Spec) -> Sparse:
    _with_rank(values.shape, 1, "values")
    unchecked("there must be one value for each stored entry")
    return _matrix(values.dtype, x.spec.shape)


@rule("sparse.CSR.astype")
def astype(x: Sparse, dtype: object) -> Sparse:
    return _matrix(as_dtype(dtype), x.spec.shape)


@rule("sparse.CSR.realize")
def realize(x: Sparse, rows: object, columns: object, dtype: object = None) -> Sparse:
    claimed = making.realize(x.spec, (rows, columns), dtype)
    return _matrix(claimed.dtype, claimed.shape)


@rule("sparse.CSR.sum")
def total(x: Sparse, axis: object = None, keepdims: object = False) -> Spec:
    return reductions.total(x.spec, axis, keepdims)


@rule("sparse.CSR.__neg__", label="negate (-)")
def negate(x: Sparse) -> Sparse:
    return _matrix(need_number(x.spec.dtype), x.spec.shape)


@rule("sparse.CSR.__add__", "sparse.CSR.__radd__", label="add (+)")
@rule("sparse.CSR.__sub__", "sparse.CSR.__rsub__", label="subtract (-)")
def add(x: Sparse, other: object) -> Sparse | Spec:
    if isinstance(other, Sparse):
        return multiply(x, other)
    if scalar_dtype(other):
        raise TypeError(
            "a number would fill every element of a sparse matrix. If that is meant, use "
            "to_dense(); to change the stored entries alone, use with_values"
        )
    if other == ANY:
        raise Undecidable("the other operand may be sparse or dense")
    dtype, tensors = operands((x.spec, other))
    return Spec(need_number(dtype), broadcast(tensors))


@rule("sparse.CSR.__mul__", "sparse.CSR.__rmul__", label="multiply (*)")
def multiply(x: Sparse, other: object) -> Sparse:
    dtype, (_, *factors) = operands((x.spec, _dense(other)))
    shape = x.spec.shape
    if isinstance(other, Sparse):
        shape = same_shape(shape, other.spec.shape, "the left", "the right", _SAME_SHAPE)
    elif factors:
        if len(factors[0].shape) > 2 and not has_unknown_rank(factors[0].shape):
            raise ShapeError("a sparse matrix never stretches. Use to_dense(), or sa.vmap")
        shape = broadcast_to(factors[0], shape).shape
    return _matrix(need_number(dtype), shape)


@rule("sparse.CSR.__truediv__", label="divide (/)")
def divide(x: Sparse, other: object) -> Sparse:
    if isinstance(other, Sparse):
        raise TypeError("a sparse divisor is zero wherever it has no entry. Use to_dense()")
    result = multiply(x, other)
    need_float(result.spec.dtype)
    return result


@rule("sparse.CSR.__matmul__", label="matmul (@)")
def matmul(x: Sparse, other: object) -> Sparse | Spec:
    if other == ANY:
        raise Undecidable("the other operand may be sparse or dense")
    product = contraction.matmul(x.spec, as_tensor(_dense(other), "other"))
    return _matrix(product.dtype, product.shape) if isinstance(other, Sparse) else product


@rule("sparse.CSR.__rmatmul__", label="matmul (@)")
def reflected_matmul(x: Sparse, other: Spec) -> Spec:
    return contraction.matmul(other, x.spec)


def _matrix(dtype: Element, shape: Shape) -> Sparse:
    return Sparse("CSR", Spec(decay(dtype), shape))


def _dense(operand: object) -> object:
    return operand.spec if isinstance(operand, Sparse) else operand


def _with_rank(shape: Shape, rank: int, what: str) -> Shape:
    wanted = "one axis" if rank == 1 else "two axes"
    known = [dim for dim in shape if not isinstance(dim, Pack)]
    if len(known) < len(shape) and len(known) <= rank:
        unchecked(f"{what} must have {wanted}")
        return (ANY if ANY_AXES in shape else UNKNOWN,) * rank
    if len(shape) != rank:
        raise ShapeError(f"{what} must have {wanted}, but is {show_shape(shape)}")
    return shape
