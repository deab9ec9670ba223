"""The records of `_shapes.dtypes`, by NumPy's dtypes."""

from __future__ import annotations

from typing import Any, TypeAlias, TypeVar

import numpy as np

from shapely_ad._ir.values import NumpyDType, Value
from shapely_ad._shapes.dtypes import BF16, TRAITS, Bool, DType, Element, Float, Integer, Traits

Category: TypeAlias = type[DType] | tuple[type[DType], ...]
K = TypeVar("K")
V = TypeVar("V")


class _Table(dict[K, V]):
    """It gains `BF16` on first use, since ml_dtypes takes longer to import than all the rest."""

    def __missing__(self, key: K) -> V:
        import ml_dtypes  # noqa: F401  # It gives NumPy the dtype "bfloat16".

        _enter(*TRAITS)
        if key not in self:
            raise KeyError(key)
        return self[key]


def _enter(*records: Traits) -> None:
    for traits in records:
        dtype = np.dtype(traits.numpy_name)
        TRAITS_OF[dtype], DTYPES[dtype], NUMPY_DTYPES[traits.dtype] = traits, traits.dtype, dtype


TRAITS_OF: dict[NumpyDType, Traits] = _Table()
DTYPES: dict[NumpyDType, Element] = _Table()
NUMPY_DTYPES: dict[Element, NumpyDType] = _Table()
_enter(*(traits for traits in TRAITS if traits.dtype is not BF16))

SINGLE = np.dtype(np.float32)
NUMBERS = (Float, Integer)
EVERY_CATEGORY = (Float, Integer, Bool)


def is_float(value: Value) -> bool:
    """Only floats have derivatives."""
    return TRAITS_OF[value.dtype].category is Float


def is_half(value: Value) -> bool:
    return TRAITS_OF[value.dtype].computed_in is not None


def is_integer(value: Value) -> bool:
    return TRAITS_OF[value.dtype].category is Integer


def dtype_named(name: object) -> NumpyDType | None:
    """The dtype, if a tensor can have it. From then on NumPy knows it by that name too."""
    return next((NUMPY_DTYPES[t.dtype] for t in TRAITS if name == t.numpy_name), None)


def name_of(dtype: NumpyDType) -> str:
    """NumPy works `dtype.name` out anew each time, which takes longer than a small op."""
    return TRAITS_OF[dtype].numpy_name


def float_info(dtype: NumpyDType | str) -> np.finfo[Any]:
    if np.dtype(dtype).kind == "f":
        return np.finfo(np.dtype(dtype))
    import ml_dtypes

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def accumulator_of(dtype: NumpyDType) -> NumpyDType:
    return np.dtype(TRAITS_OF[dtype].accumulator)


def share_dtype(categories: Category, *values: Value) -> bool:
    """Whether the values have one dtype, and that is of one of the categories."""
    dtypes = {x.dtype for x in values}
    return len(dtypes) == 1 and issubclass(TRAITS_OF[values[0].dtype].dtype, categories)
