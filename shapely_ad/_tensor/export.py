"""Reading a tensor's values from Python, NumPy and DLPack."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from shapely_ad._core.primitive import Tracer, concrete
from shapely_ad._primitives.elementwise import stop_gradient
from shapely_ad._shapes.dtypes import show_dtype
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.wording import show_shape
from shapely_ad._tensor.checking import check
from shapely_ad._tensor.storage import D_co, Storage

_CPU = (1, 0)


class Export(Storage[D_co]):
    __slots__ = ()

    def numpy(self) -> NDArray[Any]:
        """The values as a read-only array, without a copy."""
        view = concrete(self._data, "conversion to NumPy").view()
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
                "Reduce it with any() or all(), or choose cell by cell with sa.where"
            )
        return bool(concrete(stop_gradient(self._data), "a branch on a tensor").item())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        # Some consumers write to what is marked read-only, so sharing must be asked for.
        array = self.numpy() if copy is False else self.numpy().copy()
        return array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU

    def _title(self) -> str:
        return f"Tensor[{', '.join([show_dtype(self._spec.dtype), *map(repr, self._spec.shape)])}]"

    def __repr__(self) -> str:
        try:
            object.__getattribute__(self, "_data")
        except AttributeError:
            return f"{self._title()}(<donated>)"
        if isinstance(self._data, Tracer):
            return f"{self._title()}(<traced by {self._data.owner.transform}>)"
        values = np.array2string(np.asarray(self._data), separator=", ", prefix="    ")
        return (
            f"{self._title()}(\n    {values})" if "\n" in values else f"{self._title()}({values})"
        )

    def __format__(self, format_spec: str) -> str:
        return format(self.item(), format_spec) if format_spec else repr(self)
