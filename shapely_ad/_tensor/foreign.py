"""Arrays of other libraries, known without importing those."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from shapely_ad._ir.values import Array


def has_kind(kinds: set[type], module: str, *names: str) -> bool:
    """Whether one of `kinds` derives from a class so named. None can until that is imported."""
    if (loaded := sys.modules.get(module)) is None:
        return False
    bases = tuple(getattr(loaded, name, ()) for name in names)
    return any(issubclass(kind, bases) for kind in kinds)


def readable(data: Any) -> Any:
    """Nested lists in which NumPy can read each PyTorch tensor, though it be bfloat16 or float8."""
    if isinstance(data, list | tuple):
        return list(map(readable, data))
    if not has_kind({type(data)}, "torch", "Tensor"):
        return data
    is_narrow = data.is_floating_point() and data.element_size() < 4
    # A negation that is still pending would be lost through DLPack.
    return (data.float() if is_narrow else data).resolve_neg()


def is_extension(dtype: object) -> bool:
    """Whether this is a dtype that a package adds to NumPy, as for JAX's bfloat16 and int4."""
    return isinstance(dtype, np.dtype) and dtype.isbuiltin == 2


def widened(array: Array) -> Array:
    """An array with such a dtype in one of NumPy's own, if one holds its values."""
    for dtype in (np.int64, np.float32):
        if np.can_cast(array.dtype, dtype):
            return array.astype(dtype)
    return array
