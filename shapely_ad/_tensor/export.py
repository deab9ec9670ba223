"""Reading a tensor's values from Python, NumPy and DLPack."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from shapely_ad._ir.placement import Placed
from shapely_ad._ir.tracers import Tracer, concrete
from shapely_ad._ops.elementwise import stop_gradient
from shapely_ad._shapes.dtypes import BF16, show_dtype
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.wording import show_shape
from shapely_ad._tensor.checking import check
from shapely_ad._tensor.storage import D_co, Storage

_CPU = (1, 0)
_ANY_ARRAY = np.empty(0)
# These only read the shape or take a view, so they keep axis names and work inside transforms.
_TAKE_TENSORS = {
    *(np.shape, np.ndim, np.size, np.flip, np.squeeze, np.trim_zeros),
    *(np.diag_indices_from, np.tril_indices_from, np.triu_indices_from),
}


def _as_arrays(argument: Any) -> Any:
    if type(argument) is tuple or type(argument) is list:
        return type(argument)(map(_as_arrays, argument))
    return argument.numpy() if isinstance(argument, Export) else argument


class Export(Storage[D_co]):
    __slots__ = ()

    def numpy(self) -> NDArray[Any]:
        """The values as a read-only array, without a copy unless they lie on another device."""
        return self._view("conversion to NumPy")

    def _view(self, use: str) -> NDArray[Any]:
        view = concrete(self._data, use).view()
        view.flags.writeable = False
        return view

    def item(self) -> Any:
        """The value of a tensor with one element, as a Python number."""
        check("Tensor.item", self)
        return concrete(self._data, "conversion to a Python number").item()

    def tolist(self) -> Any:
        """The values as nested lists, or as a Python number if there are no axes."""
        return concrete(self._data, "tolist").tolist()

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __bool__(self) -> bool:
        if any(size != 1 for size in self._data.shape):
            raise ShapeError(
                f"a tensor of {show_shape(self._spec.shape)} is neither true nor false. "
                "Reduce it with any() or all(), or choose element by element with sa.where"
            )
        return bool(concrete(stop_gradient(self._data), "a branch on a tensor").item())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype, copy=copy)

    def __array_function__(
        self, func: Callable[..., Any], types: Collection[type], args: Any, kwargs: dict[str, Any]
    ) -> Any:
        """NumPy's functions get arrays. Many would call a method of the same name, as if ours."""
        if func not in _TAKE_TENSORS:
            args, kwargs = _as_arrays(args), {key: _as_arrays(x) for key, x in kwargs.items()}
        types = [np.ndarray if issubclass(kind, Export) else kind for kind in types]
        return _ANY_ARRAY.__array_function__(func, types, args, kwargs)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        if self._spec.dtype is BF16:
            raise BufferError("NumPy cannot give BF16 through DLPack. Convert it with astype(F32)")
        if copy is False and type(self._data) is Placed:
            raise BufferError("to share a placed tensor, pass what its unwrap() gives")
        array = self.numpy()
        # Some consumers write to what is marked read-only, so sharing must be asked for.
        if copy is None or copy:
            return np.asarray(array, order="C").__dlpack__(copy=True, **options)
        if any(
            step < 0 and size > 1 for step, size in zip(array.strides, array.shape, strict=True)
        ):
            raise BufferError(
                "a flipped tensor cannot be shared through DLPack, since PyTorch aborts on "
                "negative strides. Leave out copy=False"
            )
        return array.__dlpack__(copy=False, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU

    def _title(self) -> str:
        return f"Tensor[{', '.join([show_dtype(self._spec.dtype), *map(repr, self._spec.shape)])}]"

    def __repr__(self) -> str:
        if self._is_donated():
            return f"{self._title()}(<donated>)"
        data, where = self._data, ""
        if type(data) is Placed:
            where = f", engine={data.owner.engine!r}, device={data.owner.device_of(data)!r}"
            if not data.owner.has_values(data):
                return f"{self._title()}(<no values>{where})"
        elif isinstance(self._data, Tracer):
            return f"{self._title()}(<traced by {self._data.owner.transform}>)"
        values = np.array2string(concrete(data, "repr"), separator=", ", prefix="    ") + where
        return (
            f"{self._title()}(\n    {values})" if "\n" in values else f"{self._title()}({values})"
        )

    def __format__(self, format_spec: str) -> str:
        return format(self.item(), format_spec) if format_spec else repr(self)
