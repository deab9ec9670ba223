"""What a tensor holds: an array or a tracer, and a spec with its axis names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, TypeVar

import numpy as np

from shapely_ad._ir.dtypes import NUMPY_DTYPES
from shapely_ad._ir.values import Sizes, Value
from shapely_ad._shapes.dims import Shape
from shapely_ad._shapes.dtypes import DType, Element, show_dtype
from shapely_ad._shapes.values import Spec

if TYPE_CHECKING:
    from shapely_ad._shapes.arithmetic import Given, OrAny
    from shapely_ad._shapes.axis import Axis
    from shapely_ad._tensor.tensor import Tensor

# Without the plugin a result's shape is left open, so that other checkers raise no false alarm.
D = TypeVar("D", bound=DType)
D_co = TypeVar("D_co", bound=DType, covariant=True)
MYPY = False  # mypy alone takes this name to be true.
if MYPY:  # To mypy 2.0 an open shape fits others only with an open dtype, and solves for no dim.
    TensorOf: TypeAlias = "OrAny[Tensor[Given[D], *tuple[Any, ...]]]"
else:
    TensorOf: TypeAlias = "Tensor[D, *tuple[Any, ...]]"
AnyTensor: TypeAlias = "Tensor[Any, *tuple[Any, ...]]"
Scalar: TypeAlias = "float | np.floating[Any] | np.integer[Any] | np.bool_"
Operand: TypeAlias = "AnyTensor | Scalar"
AxisLike: TypeAlias = "int | type[Axis]"
Axes: TypeAlias = "AxisLike | tuple[AxisLike, ...]"
# To mypy the items of a `tuple[*S]` are objects, so sizes cannot be declared as ints.
ShapeLike: TypeAlias = "tuple[Any, ...] | list[Any] | int"


class Storage(Generic[D_co]):
    __slots__ = ("_data", "_lineage", "_spec")
    _data: Value  # Donation empties this slot.
    _lineage: Any  # Only donation fills this one.
    _spec: Spec

    @classmethod
    def _of(cls, data: Value, spec: Spec) -> AnyTensor:
        tensor = object.__new__(cls)
        tensor._data = data
        tensor._spec = spec
        return tensor  # type: ignore[return-value]  # Tensor is the only class with instances.

    def _like(self, data: Value, spec: Spec) -> Self:
        """As `_of`, for a result that has this tensor's type."""
        return self._of(data, spec)  # type: ignore[return-value]

    def _is_donated(self) -> bool:
        try:
            object.__getattribute__(self, "_data")
        except AttributeError:
            return True
        return False


def sizes(spec: Spec) -> Sizes:
    """A running tensor's shape as plain ints, which is how primitives take it."""
    shape: Any = spec.shape
    return tuple(map(int, shape))


def data_of(operand: object, spec: Spec) -> Value:
    """A tensor's array, or a Python scalar in the dtype of `spec`."""
    return operand._data if isinstance(operand, Storage) else scalar_of(operand, spec)


def scalar_of(operand: object, spec: Spec) -> Any:
    """A number as the NumPy scalar of that dtype."""
    value = operand.item() if isinstance(operand, np.generic) else operand
    dtype = NUMPY_DTYPES[spec.dtype]
    if isinstance(value, (int, float)) and -(2**31) <= value < 2**31:
        return dtype.type(value)
    try:
        with np.errstate(over="ignore"):  # A float rounds to infinity, as it does in astype.
            return dtype.type(value)
    except OverflowError:
        raise OverflowError(f"the value {value} does not fit {show_dtype(spec.dtype)}") from None


class Frozen(Spec):
    """The spec of a frozen tensor. So whatever gives a tensor new values keeps it frozen."""

    __slots__ = ()

    def __new__(cls, dtype: Element, shape: Shape) -> Self:
        # It equals no plain spec, so that `jit` traces again.
        return tuple.__new__(cls, (dtype, shape, (*Spec(dtype, shape).names, cls)))


def is_frozen(x: Storage[Any]) -> bool:
    return type(x._spec) is Frozen


def frozen_as(x: Storage[Any], spec: Spec) -> Spec:
    """`spec`, for a tensor that takes the place of `x`."""
    return Frozen(spec.dtype, spec.shape) if is_frozen(x) else spec
