"""The `Tensor` class."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVarTuple, cast, final

import numpy as np

from shapely_ad._ir.dtypes import DTYPES, NUMPY_DTYPES, is_integer
from shapely_ad._ir.placement import PLACES, Placed, need_dtype, place_of
from shapely_ad._ir.tracers import Tracer
from shapely_ad._ir.values import Array, Value
from shapely_ad._ops.elementwise import converted
from shapely_ad._shapes.dims import Shape
from shapely_ad._shapes.dtypes import F64, DType, Integer
from shapely_ad._shapes.errors import DTypeError
from shapely_ad._shapes.habits import ATTRIBUTES
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.checking import check
from shapely_ad._tensor.display import tensor_html
from shapely_ad._tensor.export import Export
from shapely_ad._tensor.indexing import Indexing
from shapely_ad._tensor.layout import Layout
from shapely_ad._tensor.maths import Maths
from shapely_ad._tensor.storage import AnyTensor, D, D_co, Frozen, TensorOf, is_frozen

_Dims = TypeVarTuple("_Dims")


@final
class Tensor(Maths[D_co], Layout[D_co], Indexing[D_co], Export[D_co], Generic[D_co, *_Dims]):
    """An immutable array whose type carries its dtype and its dims: `Tensor[F32, Batch, 784]`.

    Make one with `sa.tensor`, `sa.zeros` and their kin.
    """

    __slots__ = ()

    @property
    def shape(self) -> tuple[*_Dims]:
        """The sizes, typed as the dims are. That of a named axis is an instance of its class."""
        return cast("tuple[*_Dims]", self._spec.shape)

    @property
    def dtype(self) -> type[D_co]:
        """The element type, such as `F32`."""
        return cast("type[D_co]", self._spec.dtype)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._spec.shape)

    @property
    def engine(self) -> str:
        """What holds the values and computes with them: `"numpy"`, `"torch"` or `"jax"`."""
        place = place_of((self._data,))
        return "numpy" if place is None else place.engine

    @property
    def device(self) -> str:
        """The engine's name for where the values lie, such as `"cpu"` or `"cuda:0"`."""
        if not isinstance(data := self._data, Tracer) or (place := data.place()) is None:
            return "cpu"
        return place.device_of(data.underlying())

    def unwrap(self) -> Any:
        """The engine's own array, with no copy, and still inside that engine's autograd or trace.

        On the default engine it is what `numpy` gives.
        """
        data = self._data
        return data.owner.release(data) if type(data) is Placed else self._view("unwrap")

    def numel(self) -> int:
        """The number of elements, typed as the product of the dims."""
        count: int = check("Tensor.numel", self)
        return count

    def __len__(self) -> int:
        if not self._spec.shape:
            raise TypeError("a scalar tensor has no length")
        return int(self._data.shape[0])

    def __index__(self: Tensor[Integer]) -> int:
        if not is_integer(self._data) or self._data.ndim:
            raise DTypeError(f"only an integer scalar stands for an int, not {self._title()}")
        return operator.index(self.item())

    def astype(self, dtype: type[D]) -> Tensor[D, *_Dims]:
        """Convert the values. Floats round towards zero, and one that does not fit is an error."""
        spec = check("Tensor.astype", self, dtype)
        if PLACES and spec.dtype is not self._spec.dtype:
            need_dtype(self._data, NUMPY_DTYPES[spec.dtype])
        return self._of(converted(self._data, NUMPY_DTYPES[spec.dtype]), spec)

    def realize(self, *dims: Any, dtype: type[DType] | None = None) -> AnyTensor:
        """Claim a shape, and perhaps a dtype. The claim is checked at run time, with no copy.

        Each argument is a size that must match (`Batch(32)` also names the axis), an `Axis` class
        (any size, which takes that name) or `int` (any size). The axes keep no other names.
        """
        return self._of(self._data, check("Tensor.realize", self, dims, dtype))

    def __reduce__(self) -> tuple[Callable[..., object], tuple[Array, Shape]]:
        restore = _unpickled_frozen if is_frozen(self) else _unpickled
        return restore, (self._view("pickling"), self._spec.shape)

    def __copy__(self) -> TensorOf[D_co]:
        # The memory is shared, which keeps it from being overwritten if either is donated.
        return self._of(self._data, self._spec)

    def __deepcopy__(self, memo: object) -> TensorOf[D_co]:
        return self.__copy__()

    def _repr_html_(self) -> str:
        return tensor_html(self)

    if not TYPE_CHECKING:  # These only explain mistakes, which a checker should go on reporting.

        def __init__(self, *args, **kwargs):
            raise TypeError("Tensor is a type for annotations. Make one with sa.tensor(data)")

        def __getattr__(self, name):
            if name == "_data":  # Donation empties the slot, so live tensors pay for no check.
                raise RuntimeError(
                    f"this {self._title()} was donated to a jitted function, so its values are "
                    "gone. Use what that call returned, or leave the argument out of donate=. If "
                    "an interrupt or an error lost the result, write model = sa.recover(model)"
                )
            advice = f": {ATTRIBUTES[name]}" if name in ATTRIBUTES else ""
            raise AttributeError(f"Tensor has no attribute {name!r}{advice}", name=name, obj=self)

        def __setitem__(self, key, value):
            raise TypeError(
                "tensors are immutable. For a changed copy, write x = x.at[key].set(value), or .add"
            )


wrap: Callable[[Value, Spec], AnyTensor] = Tensor._of


def _unpickled(data: Array, shape: Shape) -> AnyTensor:
    # The array may lie in a buffer that the caller reuses, and have another machine's byte order.
    return named(data.astype(data.dtype.name, order="C"), shape)


def _unpickled_frozen(data: Array, shape: Shape) -> AnyTensor:
    return wrap(_unpickled(data, shape)._data, Frozen(DTYPES[np.dtype(data.dtype.name)], shape))


def in_double(x: AnyTensor) -> AnyTensor:
    """`x` as `F64` for the library's own use, which an engine that lacks that holds in 32 bits."""
    return named(converted(x._data, NUMPY_DTYPES[F64]), x._spec.shape)


def named(data: Value, shape: Shape) -> AnyTensor:
    """A tensor of `data`, with the axis names that `shape` has."""
    return wrap(data, Spec(DTYPES[data.dtype], shape))
