"""Reading an object's attributes without running any code of its class."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any, TypeVar

_KINDS_OF_METHOD = (classmethod, functools.partialmethod, functools.singledispatchmethod)
_Fact = TypeVar("_Fact")


def per_class(find: Callable[[Any], _Fact]) -> Callable[[type], _Fact]:
    """Remembers a fact about each class, up to a bound, so that classes can still be freed."""
    return functools.lru_cache(maxsize=1024)(find)


def class_attributes(cls: type) -> dict[str, Any]:
    return {name: value for base in reversed(cls.__mro__) for name, value in vars(base).items()}


@per_class
def cache_names(cls: type) -> frozenset[str]:
    """The names of `functools.cached_property`s, and of other libraries' versions of it.

    Each is a descriptor, but no method, that gives way to the value it leaves in `__dict__`.
    """
    return frozenset(
        name
        for name, value in class_attributes(cls).items()
        if inspect.ismethoddescriptor(value)
        and not (callable(value) or isinstance(value, _KINDS_OF_METHOD))
    )


@per_class
def slots_of(cls: type) -> dict[str, MemberDescriptorType]:
    """The slots, among them those of built-in classes, such as a `defaultdict`'s factory."""
    return {
        name: value
        for name, value in class_attributes(cls).items()
        if type(value) is MemberDescriptorType and name not in ("__dict__", "__weakref__")
    }


@per_class
def _has_dict(cls: type) -> bool:
    """False too for a proxy, whose `__dict__` is a property that asks another object."""
    return isinstance(
        class_attributes(cls).get("__dict__"), GetSetDescriptorType | MemberDescriptorType
    )


def instance_dict(value: object) -> dict[str, Any]:
    return object.__getattribute__(value, "__dict__") if _has_dict(type(value)) else {}


def in_dict(value: object) -> dict[str, Any]:
    """What is in `__dict__`, but for cached properties."""
    found = dict.copy(instance_dict(value))
    for name in cache_names(type(value)):
        found.pop(name, None)
    return found


def in_slots(value: object) -> dict[str, Any]:
    found = {}
    for name, slot in slots_of(type(value)).items():
        with contextlib.suppress(AttributeError):  # It has not been set.
            found[name] = slot.__get__(value)
    return found


def put(target: object, name: str, value: object) -> None:
    """The reverse of `in_dict` and `in_slots`."""
    if slot := slots_of(type(target)).get(name):
        slot.__set__(target, value)
    else:
        instance_dict(target)[name] = value
