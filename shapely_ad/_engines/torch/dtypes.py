"""PyTorch's dtypes, beside NumPy's."""

from __future__ import annotations

from typing import Any

import torch

from shapely_ad._ir.dtypes import NUMPY_DTYPES
from shapely_ad._ir.values import NumpyDType
from shapely_ad._shapes.dtypes import TRAITS

TORCH_DTYPES: dict[str, Any] = {t.numpy_name: getattr(torch, t.numpy_name) for t in TRAITS}
OUR_DTYPES: dict[Any, NumpyDType] = {
    TORCH_DTYPES[t.numpy_name]: NUMPY_DTYPES[t.dtype] for t in TRAITS
}


def in_dtype_of(x: Any, out: Any) -> Any:
    """Under autocast an op may give another dtype than the one that its shape rule promised."""
    return out if out.dtype is x.dtype else out.to(x.dtype)
