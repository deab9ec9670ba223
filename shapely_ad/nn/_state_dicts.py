"""Filling a model from a PyTorch `state_dict`, whose layers hold their weights otherwise."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import TypeAlias, TypeVar

from shapely_ad._checkpoints import filled, need_tensors
from shapely_ad._tensor.making import tensor
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._transforms.trees import dotted
from shapely_ad._transforms.trees.statics import places
from shapely_ad.nn._attention import MultiHeadAttention
from shapely_ad.nn._composition import Sequential
from shapely_ad.nn._layers import Conv1d, Conv2d, ConvTranspose2d, Linear
from shapely_ad.nn._recurrent import GRU, LSTM
from shapely_ad.nn._statistics import RunningBatchNorm

_Tree = TypeVar("_Tree")
_Tensors: TypeAlias = "dict[str, AnyTensor]"
_RECURRENT = {"weight_ih": (1, 0), "weight_hh": (1, 0)}
# For each weight of a layer, the axes of PyTorch's in our order.
_AXES: dict[type, Mapping[str, tuple[int, ...]]] = {
    Linear: {"weight": (1, 0)},
    Conv1d: {"weight": (0, 2, 1)},
    Conv2d: {"weight": (0, 2, 3, 1)},
    ConvTranspose2d: {"weight": (1, 2, 3, 0)},
    LSTM: _RECURRENT,
    GRU: _RECURRENT,
}


def from_state_dict(
    tensors: Mapping[str, AnyTensor], *, like: _Tree, rename: Mapping[str, str] | None = None
) -> _Tree:
    """As `sa.from_dict`, for weights that are named and laid out as PyTorch's layers have them.

    Each text in `rename` is replaced in every name, in turn. Then the layers of `like` say which
    weights to transpose, so that a square one cannot be missed. Others are taken as they are.
    """
    need_tensors("from_state_dict", tensors)
    ours = dict(tensors)
    for old, new in (rename or {}).items():
        ours = _renamed(ours, lambda name, old=old, new=new: name.replace(old, new))
    for path, node, is_static in places(like):
        if not is_static:
            ours = _for_layer(ours, node, dotted((*path, "")))
    return filled("from_state_dict", ours, like)


def _renamed(tensors: _Tensors, rename: Callable[..., str]) -> _Tensors:
    sources: dict[str, str] = {}
    for name in tensors:
        if (first := sources.setdefault(new := rename(name), name)) != name:
            raise ValueError(f"from_state_dict: {first} and {name} would both be renamed {new}")
    return {new: tensors[name] for new, name in sources.items()}


def _replaced(tensors: _Tensors, prefix: str, pattern: str, new: str) -> _Tensors:
    """Rename, by a regular expression, what follows `prefix` in the names that start so."""
    start = re.compile(re.escape(prefix) + pattern)
    return _renamed(
        tensors,
        lambda name: (
            prefix + found.expand(new) + name[found.end() :]
            if (found := start.match(name))
            else name
        ),
    )


def _for_layer(tensors: _Tensors, layer: object, prefix: str) -> _Tensors:
    if isinstance(layer, Sequential):
        return _replaced(tensors, prefix, r"(?=\d)", "layers.")
    if isinstance(layer, RunningBatchNorm):
        tensors.pop(f"{prefix}num_batches_tracked", None)
    if isinstance(layer, LSTM | GRU):
        tensors = _replaced(tensors, prefix, r"(\w+)_l0$", r"\1")
    if isinstance(layer, MultiHeadAttention):
        tensors = _replaced(tensors, prefix, r"out_proj\.", "output.")
        for kind in ("weight", "bias"):
            if (joined := tensors.pop(f"{prefix}in_proj_{kind}", None)) is not None:
                names = (f"{prefix}{part}.{kind}" for part in ("query", "key", "value"))
                tensors |= zip(names, joined.chunk(3), strict=True)
    for name, axes in next((_AXES[cls] for cls in type(layer).__mro__ if cls in _AXES), {}).items():
        # One of another rank is left for `filled` to report.
        if (x := tensors.get(prefix + name)) is not None and x.ndim == len(axes):
            tensors[prefix + name] = tensor(x.permute(*axes).numpy(), x.dtype)
    return tensors
