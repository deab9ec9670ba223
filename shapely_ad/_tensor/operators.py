"""Python's operators on tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self, cast

import numpy as np

from shapely_ad._ir.placement import Placed
from shapely_ad._ir.primitive import Primitive
from shapely_ad._ir.values import Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.contraction import dot, matmul
from shapely_ad._shapes.dtypes import F32, HALVES, Bool
from shapely_ad._shapes.habits import SCIPY_PRODUCT
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.checking import check, check_plain
from shapely_ad._tensor.foreign import has_kind
from shapely_ad._tensor.storage import (
    AnyTensor,
    D_co,
    Operand,
    Scalar,
    Storage,
    TensorOf,
    data_of,
    scalar_of,
)

_OPERANDS = (Storage, int, float, np.generic, list, tuple)


def _is_ours_to_answer(other: object) -> bool:
    """Arrays and sequences get an error that points to sa.tensor. Any other type gets its turn."""
    return isinstance(other, _OPERANDS) or hasattr(type(other), "__dlpack__")


def _with_number(primitive: Primitive, half: Value, number: float, swap: bool) -> Value:
    value = scalar_of(number, Spec(F32, ()))
    return e.in_single_precision(lambda x: primitive(*(x, value)[:: -1 if swap else 1]), half)


class Operators(Storage[D_co]):
    __slots__ = ()
    # Makes `array + tensor` come here for an error, instead of giving an array in silence.
    __array_priority__ = 1000

    def _binary(
        self, op: str, primitive: Primitive, other: object, swap: bool = False
    ) -> AnyTensor:
        own = self._spec
        if isinstance(other, Storage):
            spec, value = check_plain(op, own, other._spec), other._data
        elif type(other) is float or type(other) is int:
            # Scalars of one type have the same effect on types, so they share one cache entry.
            spec = check_plain(op, own, type(other)())
            if spec.dtype in HALVES:  # The number may not fit 16 bits, though the result does.
                return self._of(_with_number(primitive, self._data, other, swap), spec)
            value = scalar_of(other, own)
        elif _is_ours_to_answer(other):
            spec, value = check(op, self, other), data_of(other, own)
        else:
            return cast("AnyTensor", NotImplemented)
        operands = (value, self._data) if swap else (self._data, value)
        return self._of(primitive.bind(operands, {}), spec)

    def _unary(self, op: str, primitive: Primitive) -> Self:
        spec = check_plain(op, self._spec)
        return self._like(primitive.bind((self._data,), {}), spec)

    def __add__(self, other: Operand) -> TensorOf[D_co]:
        return self._binary("Tensor.__add__", e.add, other)

    def __radd__(self, other: Scalar) -> TensorOf[D_co]:
        return self._binary("Tensor.__radd__", e.add, other, swap=True)

    def __sub__(self, other: Operand) -> TensorOf[D_co]:
        return self._binary("Tensor.__sub__", e.subtract, other)

    def __rsub__(self, other: Scalar) -> TensorOf[D_co]:
        return self._binary("Tensor.__rsub__", e.subtract, other, swap=True)

    def __mul__(self, other: Operand) -> TensorOf[D_co]:
        return self._binary("Tensor.__mul__", e.multiply, other)

    def __rmul__(self, other: Scalar) -> TensorOf[D_co]:
        return self._binary("Tensor.__rmul__", e.multiply, other, swap=True)

    def __truediv__(self, other: Operand) -> TensorOf[D_co]:
        return self._binary("Tensor.__truediv__", e.divide, other)

    def __rtruediv__(self, other: Scalar) -> TensorOf[D_co]:
        return self._binary("Tensor.__rtruediv__", e.divide, other, swap=True)

    def __pow__(self, other: Operand) -> TensorOf[D_co]:
        return self._binary("Tensor.__pow__", e.power, other)

    def __rpow__(self, other: Scalar) -> TensorOf[D_co]:
        return self._binary("Tensor.__rpow__", e.power, other, swap=True)

    def __floordiv__(self, other: Operand) -> TensorOf[D_co]:
        return self._binary("Tensor.__floordiv__", e.floor_divide, other)

    def __rfloordiv__(self, other: Scalar) -> TensorOf[D_co]:
        return self._binary("Tensor.__rfloordiv__", e.floor_divide, other, swap=True)

    def __mod__(self, other: Operand) -> TensorOf[D_co]:
        return self._binary("Tensor.__mod__", e.remainder, other)

    def __rmod__(self, other: Scalar) -> TensorOf[D_co]:
        return self._binary("Tensor.__rmod__", e.remainder, other, swap=True)

    def __and__(self, other: AnyTensor | bool) -> TensorOf[Bool]:
        return self._binary("Tensor.__and__", e.logical_and, other)

    def __rand__(self, other: bool) -> TensorOf[D_co]:
        return self._binary("Tensor.__rand__", e.logical_and, other)

    def __or__(self, other: AnyTensor | bool) -> TensorOf[Bool]:
        return self._binary("Tensor.__or__", e.logical_or, other)

    def __ror__(self, other: bool) -> TensorOf[D_co]:
        return self._binary("Tensor.__ror__", e.logical_or, other)

    def __xor__(self, other: AnyTensor | bool) -> TensorOf[Bool]:
        return self._binary("Tensor.__xor__", e.not_equal, other)

    def __rxor__(self, other: bool) -> TensorOf[D_co]:
        return self._binary("Tensor.__rxor__", e.not_equal, other)

    def __lt__(self, other: Operand) -> TensorOf[Bool]:
        return self._binary("Tensor.__lt__", e.less, other)

    def __le__(self, other: Operand) -> TensorOf[Bool]:
        return self._binary("Tensor.__le__", e.less_equal, other)

    def __gt__(self, other: Operand) -> TensorOf[Bool]:
        return self._binary("Tensor.__gt__", e.less, other, swap=True)

    def __ge__(self, other: Operand) -> TensorOf[Bool]:
        return self._binary("Tensor.__ge__", e.less_equal, other, swap=True)

    def __eq__(self, other: object) -> TensorOf[Bool]:  # type: ignore[override]
        return self._binary("Tensor.__eq__", e.equal, other)

    def __ne__(self, other: object) -> TensorOf[Bool]:  # type: ignore[override]
        return self._binary("Tensor.__ne__", e.not_equal, other)

    __hash__ = object.__hash__

    def __neg__(self) -> Self:
        return self._unary("Tensor.__neg__", e.negate)

    def __pos__(self) -> Self:
        return self._like(self._data, check("Tensor.__pos__", self))

    def __abs__(self) -> Self:
        return self._unary("Tensor.__abs__", e.absolute)

    def __invert__(self) -> Self:
        return self._unary("Tensor.__invert__", e.logical_not)

    def __matmul__(self, other: AnyTensor) -> TensorOf[D_co]:
        if not isinstance(other, Storage) and not _is_ours_to_answer(other):
            if has_kind({type(other)}, "scipy.sparse", "sparray", "spmatrix"):
                raise TypeError(f"matmul (@): {SCIPY_PRODUCT}")
            return cast("AnyTensor", NotImplemented)
        spec, a, b = check("Tensor.__matmul__", self, other), self._data, other._data
        # PyTorch and JAX make one product of a stack themselves.
        is_direct = len(b.shape) == 2 and (len(a.shape) == 2 or (type(a) is Placed and a.ndim > 2))
        return self._of(matmul.bind((a, b), {}) if is_direct else dot(a, b), spec)

    if not TYPE_CHECKING:

        def __rmatmul__(self, other):
            # Reached only when the left is no tensor, which the rule then says.
            return check("Tensor.__matmul__", other, self)
