"""What the static parts of a tree hold. Nothing is changed, and no property is read."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from enum import Enum
from logging import Logger
from types import CellType, FunctionType, MappingProxyType, ModuleType, NoneType
from typing import Any, NamedTuple

import numpy as np

from shapely_ad._tensor.row_sparse import RowSparse
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.attributes import in_dict, in_slots, instance_dict, per_class
from shapely_ad._transforms.module import Module, fields_of
from shapely_ad._transforms.trees.containers import MAX_DEPTH, kind_of, split
from shapely_ad._transforms.trees.walking import Path, depth_error

Part = tuple[Hashable, Any]
SCALARS: frozenset[type] = frozenset((bool, int, float, complex, str, bytes, NoneType))
KEYS = "keys()"  # The step of a path that leads into the keys of a dict.
_PASSED_OVER = SCALARS | {Tensor, RowSparse}
# These are values in themselves, or lead to the whole program.
_CLOSED = (np.generic, np.dtype, range, Enum, type, ModuleType, Logger, Tensor)
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__dlpack__", "toarray")


class Place(NamedTuple):
    path: Path
    value: Any
    is_static: bool


def places(tree: object) -> Iterator[Place]:
    """Each container, and what is static but no scalar: leaves, keys and carried attributes."""
    pending: list[tuple[Path, object]] = [] if isinstance(tree, Tensor) else [((), tree)]
    while pending:
        path, node = pending.pop()
        parts = split(node)
        yield Place(path, node, parts is None)
        if parts is None:
            continue
        if len(path) > MAX_DEPTH:
            raise depth_error(tree)
        items, shell = parts
        for name, value in shell.carried.items():
            if type(value) not in SCALARS:
                yield Place((*path, name), value, True)
        for key, child in reversed(items.items()):
            if type(key) not in SCALARS:
                yield Place((*path, KEYS), key, True)
            if type(child) not in _PASSED_OVER:
                pending.append(((*path, key), child))


def inside(value: object, limit: int, *, closures: bool) -> Iterator[tuple[Path, Any]]:
    """`value` and what it leads to, nearest first, up to `limit` objects.

    No collection gives over a quarter of those, so that a vocabulary does not crowd out the rest.
    """
    found: list[tuple[Path, Any]] = [((), value)]
    opened = set()
    for path, holder in found:
        yield path, holder
        if len(found) < limit and can_hold(type(holder)) and id(holder) not in opened:
            opened.add(id(holder))
            if closures or type(holder) is not FunctionType:
                parts = itertools.islice(_parts(holder), limit // 4)
                found += [((*path, step), part) for step, part in parts]


@per_class
def is_array(cls: type) -> bool:
    """Whether this is an array, dense or sparse, of NumPy or of another library."""
    is_other = not (issubclass(cls, np.generic) or _is_ours(cls.__module__))
    return is_other and any(hasattr(cls, name) for name in _ARRAY_PROTOCOLS)


@per_class
def can_hold(cls: type) -> bool:
    return not (issubclass(cls, tuple(SCALARS)) or issubclass(cls, _CLOSED) or is_array(cls))


def _is_ours(module: object) -> bool:
    return str(module).partition(".")[0] == "shapely_ad"


def _parts(holder: Any) -> Iterable[Part]:
    cls = type(holder)
    if issubclass(cls, Module):
        return fields_of(holder).items()
    home = holder.__globals__.get("__name__") if cls is FunctionType else cls.__module__
    if _is_ours(home) and kind_of(cls) is None:
        # Of a graph or a transformed function, only what was wrapped is the user's.
        return [part for part in instance_dict(holder).items() if part[0] == "__wrapped__"]
    if cls is FunctionType:
        return _closed_over(holder)
    return itertools.chain(in_slots(holder).items(), in_dict(holder).items(), _entries(holder))


def _closed_over(function: FunctionType) -> Iterator[Part]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if cell != CellType():  # An empty cell equals only another.
            yield name, cell.cell_contents
    yield "__defaults__", function.__defaults__
    yield from (function.__kwdefaults__ or {}).items()
    yield from vars(function).items()


def _entries(holder: Any) -> Iterator[Part]:
    cls = type(holder)
    for base in (list, tuple, deque, set, frozenset):
        if issubclass(cls, base):
            yield from enumerate(base.__iter__(holder))
    if issubclass(cls, dict) or cls is MappingProxyType:
        pairs = holder.items() if cls is MappingProxyType else dict.items(holder)
        for number, (key, value) in enumerate(pairs):
            if type(key) in SCALARS:
                yield key, value
            else:
                yield f"{KEYS}.{number}", key
                yield f"values().{number}", value
