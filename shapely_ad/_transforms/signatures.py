"""All that a traced function can learn about its arguments, as a key."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from types import FunctionType, NoneType
from typing import Any

import numpy as np

from shapely_ad._core.primitive import Value
from shapely_ad._shapes.axis import provenance
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.trees import MAX_DEPTH, children, dotted, refuse_depth, walk_all

# Among these, values that are equal are interchangeable.
_PLAIN = frozenset((int, str, NoneType, FunctionType))
_END = object()


def signature(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Hashable, list[Value]]:
    """A key for the structure, specs and static leaves of a call, and its tensors' arrays."""
    key: list[object] = []
    arrays: list[Value] = []
    _describe(args, key, arrays, 0)
    if kwargs:
        _describe((kwargs,), key, arrays, 0)
    return tuple(key), arrays


def _describe(nodes: Iterable[Any], key: list[object], arrays: list[Value], depth: int) -> None:
    if depth > MAX_DEPTH:
        refuse_depth()
    for node in nodes:
        kind = type(node)
        if kind is Tensor:
            key.append(node._spec)
            arrays.append(node._data)
        elif kind in _PLAIN:
            key.append(node)
        elif kind is tuple or kind is list:
            key.append(kind)
            _describe(node, key, arrays, depth + 1)
        elif (items := children(node)) is None:
            key.append(static_key(node))
        else:
            key.append(kind)
            key.append(tuple(map(static_key, items) if isinstance(node, dict) else items))
            _describe(items.values(), key, arrays, depth + 1)
    key.append(_END)


def static_key(value: object) -> Any:
    """Tells apart what a function can and `==` does not: 1, 1.0, True, Batch(1), 0.0 and -0.0."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    if isinstance(value, float):
        return kind, value.hex()
    if isinstance(value, complex | np.generic | range):
        return kind, repr(value)
    if isinstance(value, tuple):
        return kind, tuple(map(static_key, value))
    if isinstance(value, set | frozenset):
        return kind, frozenset(map(static_key, value))
    if isinstance(value, slice):
        return kind, static_key((value.start, value.stop, value.step))
    return kind, value, provenance(value)


def refuse_unhashable(transform: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    for path, leaf in walk_all(dict(enumerate(args)) | kwargs):
        try:
            hash(static_key(leaf))
        except TypeError:
            fix = "Make it hashable, or close over it"
            raise TypeError(
                f"{transform}: argument {dotted(path)} is of type {type(leaf).__name__}, which is "
                "not a tensor and so is part of the signature, but cannot be hashed. "
                f"{'Make a tensor with sa.tensor' if isinstance(leaf, np.ndarray) else fix}"
            ) from None
