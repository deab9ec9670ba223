"""Static values as keys, which differ wherever a function could tell the values apart."""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum
from types import FunctionType, MethodType, NoneType
from typing import Any

import numpy as np

from shapely_ad._shapes.axis import provenance
from shapely_ad._transforms.attributes import per_class
from shapely_ad._transforms.trees.containers import kind_of, split
from shapely_ad._transforms.trees.statics import SCALARS, can_hold, inside, places
from shapely_ad._transforms.trees.walking import Path

# Among these, values that are equal are interchangeable.
PLAIN = frozenset((int, str, NoneType, FunctionType))
MAX_WATCHED = 512  # Objects behind each static value.
MAX_WATCHED_BYTES = 4096
_VALUES = (int, float, complex, str, bytes, np.generic, np.dtype, range, Enum, NoneType)
_COLLECTIONS = (dict, list, tuple, set, frozenset)
Snapshot = tuple[tuple[Path, Hashable], ...]


def static_key(value: object) -> Any:
    """Tells apart what a function can and `==` does not: 1, 1.0, True, Batch(1), 0.0 and -0.0."""
    kind = type(value)
    if kind in PLAIN:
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


@per_class
def can_change_unseen(cls: Any) -> bool:
    """Whether an instance stays equal to itself as it was, whatever is done to it.

    A class with an `__eq__` of its own has said what counts.
    """
    is_by_identity = cls.__eq__ is object.__eq__ or cls is MethodType
    return is_by_identity and cls is not FunctionType and can_hold(cls)


def snapshot(value: object) -> Snapshot:
    """What `value` holds just now, by path."""
    return tuple([(path, _state(x)) for path, x in inside(value, MAX_WATCHED, closures=False)])


def snapshots(tree: object) -> dict[Path, Snapshot]:
    """A snapshot of each part of a tree that can change in place."""
    found = {}
    for path, value, is_static in places(tree):
        if is_static and can_change_unseen(type(value)):
            found[path] = snapshot(value)
        elif is_static and can_hold(type(value)) and type(value) is not FunctionType:
            found[path] = (((), hash(static_key(value))),)
        elif parts := split(value):
            found |= {(*path, name): snapshot(x) for name, x in parts[1].carried.items()}
    return found


def first_change(before: Snapshot, after: Snapshot) -> Path:
    """Where two unequal snapshots differ."""
    old, new = dict(before), dict(after)
    return next((path for path in new | old if old.get(path, ()) != new.get(path, ())), ())


def _state(value: Any) -> Any:
    cls = type(value)
    if cls in PLAIN:
        return value
    if cls in SCALARS or (issubclass(cls, _VALUES) and cls.__hash__ is not None):
        return static_key(value)
    if cls is np.ndarray and value.nbytes <= MAX_WATCHED_BYTES and not value.dtype.hasobject:
        return value.dtype, value.shape, value.tobytes()
    if issubclass(cls, _COLLECTIONS):
        return cls, len(value)
    if cls is MethodType or kind_of(cls) is not None:
        return cls  # Its parts say the rest.
    return _Same(value)


class _Same:
    """Compares by identity. It keeps its object alive, so that the id is not used again."""

    __slots__ = ("_value",)

    def __init__(self, value: object) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return type(other) is _Same and other._value is self._value

    def __hash__(self) -> int:
        return id(self._value)
