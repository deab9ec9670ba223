"""What the static parts of a tree hold. Nothing is changed, and no property is read."""

from __future__ import annotations

import gc
import itertools
import weakref
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, MappingView
from enum import Enum
from logging import Logger
from types import CellType, FunctionType, MappingProxyType, ModuleType, NoneType
from typing import Any

import numpy as np

from shapely_ad._tensor.row_sparse import RowSparse
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.attributes import in_dict, in_slots, per_class, slots_of
from shapely_ad._transforms.module import Module, fields_of
from shapely_ad._transforms.trees.containers import MAX_DEPTH, TooDeep, kind_of, split
from shapely_ad._transforms.trees.walking import Path, depth_error

Place = tuple[Path, Any, bool]  # With whether the object is static.
Part = tuple[Hashable, Any]
SCALARS: frozenset[type] = frozenset((bool, int, float, complex, str, bytes, NoneType))
KEYS = "keys()"  # The step of a path that leads into the keys of a dict.
_PASSED_OVER = SCALARS | {Tensor, RowSparse}
# These are values in themselves, or lead to the whole program.
_CLOSED = (np.generic, np.dtype, range, Enum, type, ModuleType, Logger, Tensor)
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__dlpack__", "toarray")


def places(tree: object) -> list[Place]:
    """Each container and each static leaf, key or carried attribute. Most scalars are left out."""
    found: list[Place] = []
    try:
        if type(tree) not in _PASSED_OVER:
            _visit((), tree, found)
    except TooDeep:
        raise depth_error(tree) from None
    return found


def _visit(path: Path, node: object, found: list[Place]) -> None:
    if len(path) > MAX_DEPTH:
        raise TooDeep
    parts = split(node)
    found.append((path, node, parts is None))
    if parts is None:
        return
    items, shell = parts
    for key, child in items.items():
        if type(key) not in SCALARS:
            found.append(((*path, KEYS), key, True))
        if type(child) not in _PASSED_OVER:
            _visit((*path, key), child, found)
    if shell.carried:
        found += [((*path, name), value, True) for name, value in shell.carried.items()]


def inside(value: object, limit: int, *, closures: bool) -> list[tuple[Path, Any]]:
    """`value` and what it leads to, nearest first. Past `limit` objects no more are opened.

    No collection gives over a quarter of those, so that a vocabulary does not crowd out the rest.
    """
    found: list[tuple[Path, Any]] = [((), value)]
    opened = set()
    for path, holder in found:
        cls = type(holder)
        if cls in SCALARS or not can_hold(cls) or (cls is FunctionType and not closures):
            continue
        if len(found) < limit and id(holder) not in opened:
            opened.add(id(holder))
            found += [((*path, step), part) for step, part in _parts(holder, limit // 4)]
    return found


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


@per_class
def _is_only_a_dict(cls: type) -> bool:
    """True of most classes that users write, whose instances `jit` looks at in each call."""
    is_special = issubclass(cls, Iterable | weakref.ref) or _is_ours(cls.__module__)
    return not (is_special or slots_of(cls))


def _parts(holder: Any, count: int) -> Iterable[Part]:
    cls = type(holder)
    if _is_only_a_dict(cls):
        return in_dict(holder).items()
    if issubclass(cls, Module):
        return fields_of(holder).items()
    home = holder.__globals__.get("__name__") if cls is FunctionType else cls.__module__
    if _is_ours(home) and kind_of(cls) is None:
        # Of a graph or a transformed function, only what was wrapped is the user's.
        return [part for part in in_dict(holder).items() if part[0] == "__wrapped__"]
    if cls is FunctionType:
        return _closed_over(holder)
    attributes = in_slots(holder) | in_dict(holder)
    return [*attributes.items(), *_entries(holder, count)]


def _closed_over(function: FunctionType) -> Iterator[Part]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if cell != CellType():  # An empty cell equals only another.
            yield name, cell.cell_contents
    yield "__defaults__", function.__defaults__
    yield from (function.__kwdefaults__ or {}).items()
    yield from vars(function).items()


def _entries(holder: Any, count: int) -> Iterator[Part]:
    """Each is listed in one call, since another thread may be changing the collection."""
    cls = type(holder)
    if issubclass(cls, dict) or cls is MappingProxyType:
        pairs = holder.items() if cls is MappingProxyType else dict.items(holder)
        for number, (key, value) in enumerate(list(itertools.islice(pairs, count))):
            if type(key) in SCALARS:
                yield key, value
            else:
                yield f"{KEYS}.{number}", key
                yield f"values().{number}", value
    elif cls is weakref.ref:
        yield "__call__()", holder()
    elif cls.__module__ in ("builtins", "itertools") and issubclass(cls, Iterator | MappingView):
        yield from enumerate(gc.get_referents(holder))  # To iterate would be to use it up.
    for base in (list, tuple, deque, set, frozenset):
        if issubclass(cls, base):
            yield from enumerate(list(itertools.islice(base.__iter__(holder), count)))
