"""Turning users' data into an array that a tensor may own."""

from __future__ import annotations

import numpy as np

from shapely_ad._engines.cpu.kernels import contiguous_copy
from shapely_ad._ir.dtypes import DTYPES, TRAITS_OF
from shapely_ad._ir.values import Array, NumpyDType
from shapely_ad._ops.elementwise import converted
from shapely_ad._shapes.arguments import MAX_RANK, within_rank_limit
from shapely_ad._shapes.dtypes import Float
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.rules import RULES
from shapely_ad._tensor.checking import describe
from shapely_ad._tensor.foreign import has_kind, is_extension, readable, widened

_KINDS = {
    "c": "complex numbers. Keep the real and imaginary parts in two tensors",
    "U": "strings. Convert them to numbers first",
    "S": "bytes. Convert them to numbers first",
    "O": "Python objects. Convert them to numbers first",
}


def leaf_types(data: object, depth: int = 0) -> set[type]:
    """The types of whatever is not a list or a tuple in `data`."""
    if not isinstance(data, list | tuple):
        return {type(data)}
    if depth >= MAX_RANK:
        raise ShapeError(f"tensor: the data is nested deeper than the limit of {MAX_RANK} axes")
    types = set(map(type, data))
    if any(issubclass(kind, list | tuple) for kind in types):
        return {kind for item in data for kind in leaf_types(item, depth + 1)}
    return types


def owned_copy(data: object, leaves: set[type], dtype: NumpyDType | None) -> Array:
    """A fresh, contiguous array in native byte order, with a dtype that tensors have."""
    if has_kind(leaves, "numpy.ma", "MaskedArray"):
        raise TypeError("tensor: a masked array would lose its mask. Pass array.filled(value)")
    if has_kind(leaves, "torch", "Tensor"):
        data = readable(data)
    try:
        array = np.asarray(data)
    except ValueError as error:
        RULES["tensor"](describe(data))  # It says where lists are ragged.
        raise ShapeError(f"tensor: the data is ragged, or is not an array ({error})") from None
    within_rank_limit(array.shape)
    if is_extension(array.dtype):
        array = widened(array)
    wants_floats = float in leaves if dtype is None else TRAITS_OF[dtype].category is Float
    if wants_floats and leaves <= {float, int, bool}:
        array = array.astype(np.float64, copy=False)  # NumPy keeps ints beyond 64 bits as objects.
    else:
        _refuse_non_numbers(array, leaves)
    if dtype is None:
        from_python = not isinstance(data, np.generic) and all(
            issubclass(kind, float | int | np.generic) for kind in leaves
        )
        dtype = _default_dtype(array, from_python)
    copy = contiguous_copy(array) if array.dtype == dtype else np.asarray(converted(array, dtype))
    return np.asarray(copy, order="C")


def _refuse_non_numbers(array: Array, leaves: set[type]) -> None:
    kind = array.dtype.kind
    if leaves == {int} and array.size and kind not in "iu":
        raise OverflowError("tensor: an int in the data does not fit I64")
    if kind not in "biuf":
        found = _KINDS.get(kind, f"{array.dtype}. Convert them to numbers first")
        if kind == "O" and not leaves <= {np.ndarray}:
            odd = sorted(k.__name__ for k in leaves if not issubclass(k, float | int | np.generic))
            found = f"values of type {', '.join(odd) or 'int'}. Pass numbers, lists or an array"
        raise DTypeError(f"tensor: a tensor holds floats, ints or bools, but the data has {found}")


def _default_dtype(array: Array, from_python: bool) -> NumpyDType:
    native = array.dtype.newbyteorder("=")
    if native.kind == "f":
        if from_python or native.itemsize < 4:
            return np.dtype(np.float32)
        if native.itemsize > 8:
            raise DTypeError(f"tensor: {native} is wider than F64. Pass dtype=F64 to round it")
    if from_python and native.kind != "b":
        return np.dtype(np.int64)
    return native if native in DTYPES else np.dtype(np.int64)
