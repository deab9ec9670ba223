"""The `CSR` class."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, TypeVar, cast, final, overload

import numpy as np

from shapely_ad._interrupts import imported
from shapely_ad._ir.dtypes import NUMPY_DTYPES
from shapely_ad._ir.primitive import Primitive
from shapely_ad._ir.tracers import concrete
from shapely_ad._ir.values import Array, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.structure import reshaped
from shapely_ad._shapes.dims import Shape
from shapely_ad._shapes.dtypes import I64, DType, Index, show_dtype
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.values import Sparse, Spec
from shapely_ad._shapes.wording import counted, show_shape
from shapely_ad._tensor.checking import check, corrects_keywords, positions
from shapely_ad._tensor.pattern import Pattern
from shapely_ad._tensor.storage import AnyTensor, Axes, D, D_co, Operand, TensorOf, data_of, sizes
from shapely_ad._tensor.tensor import Tensor, named, wrap
from shapely_ad.sparse import _arithmetic
from shapely_ad.sparse._arithmetic import Entries

_Rows = TypeVar("_Rows", bound=int, covariant=True)
_Columns = TypeVar("_Columns", bound=int, covariant=True)
AnyMatrix: TypeAlias = "CSR[Any, Any, Any]"
MatrixOf: TypeAlias = "CSR[D, Any, Any]"


@final
@dataclass(frozen=True, init=False, repr=False, eq=False)
class CSR(Generic[D_co, _Rows, _Columns]):
    """An immutable matrix in compressed sparse row form: `CSR[F32, Node, Node]`.

    Make one with `from_scipy`, `from_dense` or `from_coo`. Its entries are in row-major order, with
    no element twice. As a tree its one tensor is `values`; which elements are stored is static.
    """

    values: Tensor[D_co, int]
    _pattern: Pattern
    _shape: Shape

    # Makes `array @ matrix` come here for an error, instead of giving an array of objects.
    __array_ufunc__ = None

    @property
    def shape(self) -> tuple[_Rows, _Columns]:
        """The sizes, typed as the dims are."""
        return cast("tuple[_Rows, _Columns]", self._shape)

    @property
    def dtype(self) -> type[D_co]:
        """The element type, such as `F32`."""
        return self.values.dtype

    @property
    def nnz(self) -> int:
        """The number of stored entries, zeros among them."""
        return self._pattern.count

    @property
    def rows(self) -> Tensor[Index[_Rows], int]:
        """The row of each entry."""
        return _copied(self._pattern.rows)

    @property
    def columns(self) -> Tensor[Index[_Columns], int]:
        """The column of each entry."""
        return _copied(self._pattern.columns)

    @property
    def row_starts(self) -> Tensor[I64, int]:
        """Row r has the entries from `row_starts[r]` up to `row_starts[r + 1]`."""
        return _copied(self._pattern.starts)

    @property
    def T(self) -> CSR[D_co, _Columns, _Rows]:
        """The transpose."""
        return assembled(_arithmetic.transposed(self._entries), self._shape[::-1])

    @property
    def mT(self) -> CSR[D_co, _Columns, _Rows]:
        """The same as `T`."""
        return self.T

    def with_values(self, values: TensorOf[D]) -> CSR[D, _Rows, _Columns]:
        """The matrix with other values in the same elements."""
        self._check("with_values", values)
        if len(values) != self.nnz:
            raise ShapeError(
                f"with_values: the matrix stores {counted(self.nnz, 'entry', 'entries')}, "
                f"but values has {len(values)}"
            )
        return self._refilled(values._data)

    def astype(self, dtype: type[D]) -> CSR[D, _Rows, _Columns]:
        """Convert the values, as `Tensor.astype` does."""
        self._check("astype", dtype)
        return self._refilled(self.values.astype(dtype)._data)

    def realize(self, rows: Any, columns: Any, *, dtype: type[DType] | None = None) -> AnyMatrix:
        """Claim a shape, and perhaps a dtype, as `Tensor.realize` does."""
        return assembled(self._entries, self._check("realize", rows, columns, dtype).shape)

    def to_dense(self) -> Tensor[D_co, _Rows, _Columns]:
        """The whole matrix, with zeros where nothing is stored."""
        return named(_arithmetic.dense(self._entries), self._shape)

    def to_scipy(self) -> Any:
        """A copy, as a `scipy.sparse.csr_array`."""
        pattern, values = self._entries
        arrays = concrete(values, "to_scipy"), pattern.columns, pattern.starts
        return imported("scipy.sparse").csr_array(arrays, pattern.shape, copy=True)

    @corrects_keywords
    def sum(self, axis: Axes | None = None, keepdims: bool = False) -> AnyTensor:
        """The sums along an axis, or of all entries, as a dense tensor."""
        spec = self._check("sum", axis, keepdims)
        pattern, axes = self._entries.pattern, positions(self._spec, axis)
        terms = self.astype(cast("type[DType]", spec.dtype))
        if len(axes) == 1:
            kept = pattern.rows if axes[0] else pattern.columns
            total = _arithmetic.summed_into(pattern.shape[1 - axes[0]], kept, terms.values._data)
        else:
            total = (terms.values.sum() if axes else terms.to_dense())._data
        return wrap(reshaped(total, sizes(spec)), spec)

    def __neg__(self) -> Self:
        self._check("__neg__")
        return self._refilled(e.negate(self._entries.values))

    @overload
    def __add__(self, other: AnyTensor) -> TensorOf[D_co]: ...
    @overload
    def __add__(self, other: AnyMatrix) -> MatrixOf[D_co]: ...
    def __add__(self, other: AnyTensor | AnyMatrix) -> AnyTensor | AnyMatrix:
        spec = self._check("__add__", other)
        if isinstance(other, CSR):
            return assembled(_arithmetic.plus(self._entries, other._entries), spec.shape)
        return self.to_dense() + other

    def __radd__(self, other: AnyTensor) -> TensorOf[D_co]:
        self._check("__radd__", other)
        return other + self.to_dense()

    @overload
    def __sub__(self, other: AnyTensor) -> TensorOf[D_co]: ...
    @overload
    def __sub__(self, other: AnyMatrix) -> MatrixOf[D_co]: ...
    def __sub__(self, other: AnyTensor | AnyMatrix) -> AnyTensor | AnyMatrix:
        self._check("__sub__", other)
        return self + -other if isinstance(other, CSR) else self.to_dense() - other

    def __rsub__(self, other: AnyTensor) -> TensorOf[D_co]:
        self._check("__rsub__", other)
        return other - self.to_dense()

    def __mul__(self, other: Operand | AnyMatrix) -> MatrixOf[D_co]:
        if isinstance(other, CSR):
            spec = self._check("__mul__", other)
            return assembled(_arithmetic.times(self._entries, other._entries), spec.shape)
        return self._scaled("__mul__", e.multiply, other)

    def __rmul__(self, other: Operand) -> MatrixOf[D_co]:
        return self._scaled("__rmul__", e.multiply, other)

    def __truediv__(self, other: Operand) -> MatrixOf[D_co]:
        return self._scaled("__truediv__", e.divide, other)

    @overload
    def __matmul__(self, other: AnyTensor) -> TensorOf[D_co]: ...
    @overload
    def __matmul__(self, other: AnyMatrix) -> MatrixOf[D_co]: ...
    def __matmul__(self, other: AnyTensor | AnyMatrix) -> AnyTensor | AnyMatrix:
        spec = self._check("__matmul__", other)
        if isinstance(other, CSR):
            return assembled(_arithmetic.sparse_product(self._entries, other._entries), spec.shape)
        axis = max(other.ndim - 2, 0)
        return wrap(_arithmetic.dense_product(self._entries, other._data, axis), spec)

    def __rmatmul__(self, other: AnyTensor) -> TensorOf[D_co]:
        spec, axis = self._check("__rmatmul__", other), other.ndim - 1
        return wrap(
            _arithmetic.dense_product(self._entries, other._data, axis, transpose=True), spec
        )

    def __repr__(self) -> str:
        arguments = ", ".join([show_dtype(self.dtype), *map(repr, self._shape)])
        stack = f"a stack of {show_shape(self.values.shape[:-1])}, " * (self.values.ndim > 1)
        return f"CSR[{arguments}]({stack}{counted(self.nnz, 'entry', 'entries')})"

    @property
    def _spec(self) -> Spec:
        return Spec(self.dtype, self._shape)

    @property
    def _entries(self) -> Entries:
        # Transforms and tree_map can give the values any shape, and kernels trust it.
        values = self.values._data
        if values.shape != (self.nnz,):
            raise ShapeError(
                f"this sparse matrix stores {counted(self.nnz, 'entry', 'entries')}, but its values"
                f" are {show_shape(self.values.shape)}. Use a stack of matrices, as vmap and "
                "Jacobians give, under sa.vmap or by its values"
            )
        return Entries(self._pattern, values)

    def _check(self, method: str, *arguments: object) -> Spec:
        operands = (Sparse("CSR", x._spec) if isinstance(x, CSR) else x for x in (self, *arguments))
        result: Sparse | Spec = check(f"sparse.CSR.{method}", *operands)
        return result.spec if isinstance(result, Sparse) else result

    def _refilled(self, values: Value) -> AnyMatrix:
        return assembled(Entries(self._pattern, values), self._shape)

    def _scaled(self, method: str, primitive: Primitive, other: Operand) -> AnyMatrix:
        spec, (pattern, values) = self._check(method, other), self._entries
        factors = _arithmetic.at_entries(pattern, data_of(other, spec))
        return assembled(Entries(pattern, primitive(values, factors)), spec.shape)

    if not TYPE_CHECKING:  # These only explain mistakes.

        def __init__(self, *args, **kwargs):
            raise TypeError(
                "CSR is a type for annotations. Make one with sa.sparse.from_scipy, from_dense "
                "or from_coo"
            )

        def __array__(self, *args, **kwargs):
            raise TypeError("a sparse matrix is not an array. Use to_dense() or to_scipy()")


def assembled(entries: Entries, shape: Shape) -> AnyMatrix:
    """A matrix with the axis names that `shape` has."""
    matrix = object.__new__(CSR)
    values = named(entries.values, entries.values.shape)
    vars(matrix).update(values=values, _pattern=entries.pattern, _shape=shape)
    return matrix


def _copied(index: Array) -> AnyTensor:
    return named(np.array(index, NUMPY_DTYPES[I64]), index.shape)
