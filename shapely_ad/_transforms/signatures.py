"""All that a traced function can learn about its arguments, as a key."""

from __future__ import annotations

from collections.abc import Iterable
from operator import ne
from typing import Any

from shapely_ad._ir.values import Value
from shapely_ad._shapes.habits import type_name
from shapely_ad._tensor.row_sparse import RowSparse
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.trees.containers import MAX_DEPTH, TooDeep, kind_of
from shapely_ad._transforms.trees.hidden import complaints
from shapely_ad._transforms.trees.snapshots import (
    PLAIN,
    Snapshot,
    can_change_unseen,
    first_change,
    snapshot,
    snapshots,
    static_key,
)
from shapely_ad._transforms.trees.statics import is_array
from shapely_ad._transforms.trees.walking import depth_error, dotted, is_tensor, walk_all
from shapely_ad._warnings import warn

# The structure, specs and static values, and then what each changeable one of those holds.
Signature = tuple[tuple[object, ...], tuple[Snapshot, ...]]
MAX_STATES = 8
_END = object()


def signature(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Signature, list[Value]]:
    """A key for the structure, specs and static leaves of a call, and its tensors' arrays."""
    key: list[object] = []
    arrays: list[Value] = []
    watched: list[object] = []
    try:
        _describe(args, key, arrays, watched, 0)
        if kwargs:
            _describe((kwargs,), key, arrays, watched, 0)
    except TooDeep:
        raise depth_error(_by_name(args, kwargs)) from None
    return (tuple(key), tuple(map(snapshot, watched)) if watched else ()), arrays


def _describe(
    nodes: Iterable[Any], key: list[object], arrays: list[Value], watched: list[object], depth: int
) -> None:
    if depth > MAX_DEPTH:
        raise TooDeep
    for node in nodes:
        cls = type(node)
        if cls is Tensor:
            key.append(node._spec)
            arrays.append(node._data)
        elif cls in PLAIN:
            key.append(node)
        elif cls is tuple or cls is list:
            key.append(cls)
            _describe(node, key, arrays, watched, depth + 1)
        elif cls is float or cls is bool:
            key.append(static_key(node))
        elif (kind := kind_of(cls)) is not None:
            if kind.has_attributes:
                items, shell = kind.split(node)
                key.append((tuple(shell.carried), tuple(shell.aliases.items())))
                watched += shell.carried.values()
            else:
                items = node if cls is dict else kind.items(node)
            key.append(cls)
            are_plain = not kind.has_keys or PLAIN.issuperset(map(type, items))
            key.append(tuple(items if are_plain else map(static_key, items)))
            _describe(items.values(), key, arrays, watched, depth + 1)
        elif cls is RowSparse:
            key.append(cls)
            _describe(node._fields().values(), key, arrays, watched, depth + 1)
        else:
            key.append(static_key(node))
            if can_change_unseen(cls):
                watched.append(node)
    key.append(_END)


def _by_name(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[Any, Any]:
    return dict(enumerate(args)) | kwargs


def outdated(
    known: Iterable[Signature], new: Signature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> list[Signature]:
    """The signatures to forget, with a warning, if a static object keeps causing new traces."""
    structure, states = new
    if not states:
        return []
    code = hash(structure)
    # The hashes come first, as in a dict, since `==` of unrelated static values may raise.
    alike = [old for old in known if hash(old[0]) == code and old[0] == structure and old != new]
    if len(alike) < MAX_STATES:
        return []
    before, after = next(pair for pair in zip(alike[-1][1], states, strict=True) if ne(*pair))
    path = next((p for p, state in snapshots(_by_name(args, kwargs)).items() if state == after), ())
    warn(
        f"jit: argument {dotted((*path, *first_change(before, after)))} keeps changing, and each "
        "change costs a new trace. Pass what changes as a tensor, or if the result does not depend "
        "on it, close over its object"
    )
    return alike


def refuse_unhashable(transform: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    for path, leaf in walk_all(_by_name(args, kwargs)):
        try:
            hash(static_key(leaf))
        except TypeError:
            raise TypeError(_why_unhashable(transform, dotted(path), leaf)) from None


def _why_unhashable(transform: str, path: str, leaf: object) -> str:
    for complaint in complaints({path: leaf}, "cannot be traced", is_tensor, is_model=False):
        return f"{transform}, in the arguments: {complaint}"
    fix = "Make it hashable, or close over it"
    return (
        f"{transform}: argument {path} is of type {type_name(leaf)}, which is not a tensor "
        f"and so is part of the signature, but cannot be hashed. "
        f"{'Make a tensor with sa.tensor' if is_array(type(leaf)) else fix}"
    )
