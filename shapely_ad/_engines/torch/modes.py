"""Telling when PyTorch is tracing or transforming, and so hides a tensor's values."""

from __future__ import annotations

import sys
from typing import Any

import torch

_PLAIN = (torch.Tensor, torch.nn.Parameter)
_MAKE_FX = "torch.fx.experimental.proxy_tensor"


def is_traced(array: Any) -> bool:
    """PyTorch's compilers trace with subclasses of its own, and `make_fx` with a mode."""
    cls = type(array)
    if cls not in _PLAIN and cls.__module__.startswith("torch._subclasses"):
        return True
    make_fx = sys.modules.get(_MAKE_FX)
    return make_fx is not None and make_fx.get_proxy_mode() is not None


def is_transformed(array: Any) -> bool:
    """Whether a transform of `torch.func` has wrapped it."""
    return torch.func.debug_unwrap(array, recurse=False) is not array


def is_plain(array: Any) -> bool:
    return not (is_traced(array) or is_transformed(array))
