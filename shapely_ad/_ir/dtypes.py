"""The records of `_shapes.dtypes`, by NumPy's dtypes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import ml_dtypes  # It gives NumPy the dtype "bfloat16".
import numpy as np

from shapely_ad._ir.values import NumpyDType, Value
from shapely_ad._shapes.dtypes import TRAITS, Bool, DType, Float, Integer

Category: TypeAlias = type[DType] | tuple[type[DType], ...]

TRAITS_OF = {np.dtype(traits.numpy_name): traits for traits in TRAITS}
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


# NumPy's own does not know bfloat16.
float_info: Callable[[NumpyDType | str], np.finfo[Any]] = ml_dtypes.finfo


def accumulator_of(dtype: NumpyDType) -> NumpyDType:
    return np.dtype(TRAITS_OF[dtype].accumulator)


def share_dtype(categories: Category, *values: Value) -> bool:
    """Whether the values have one dtype, and that is of one of the categories."""
    dtypes = {x.dtype for x in values}
    return len(dtypes) == 1 and issubclass(TRAITS_OF[values[0].dtype].dtype, categories)
