"""Which objects are walked, and how each is taken apart and made again.

A container has items: the entries of a dict, list or tuple, or the fields of a module or a
dataclass. An instance of a subclass may have other attributes too. Each of those is one of:

- an alias, if it is one of the items, as in a dict that mirrors its keys as attributes;
- a child like the items, if it is a tree with a tensor in it;
- static, and carried over to each copy.

What a cached property has stored is left behind. No constructor runs, as one may check, derive or
take other arguments, and neither does an override of `__setitem__` or `__setattr__`.
"""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Mapping
from enum import Enum
from types import FunctionType, MappingProxyType, NoneType
from typing import Any

from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.attributes import (
    in_dict,
    in_slots,
    instance_dict,
    per_class,
    put,
    slots_of,
)
from shapely_ad._transforms.module import Module, assemble, fields_of

Items = dict[Any, Any]
MAX_DEPTH = 100
COMMON_STATICS = frozenset((bool, int, float, str, NoneType, FunctionType))


class Shell(ABC):
    """All of a container but its children."""

    carried: Mapping[str, object] = MappingProxyType({})
    aliases: Mapping[str, object] = MappingProxyType({})  # From an attribute's name to a key.

    @abstractmethod
    def filled(self, children: Items) -> Any:
        """A new container with these children, under the keys that `split` gave."""


class Kind(Shell):
    """A class of container. It is also the shell of each instance that has only items."""

    has_keys = False  # Whether the keys are any objects, and not just names or positions.

    def __init__(self, cls: Any, base: Any) -> None:
        self.cls = cls
        self.base = base  # The class whose methods are trusted to read and write the items.
        self.has_attributes = cls is not base and bool(cls.__dictoffset__ or slots_of(cls))

    @abstractmethod
    def items(self, node: Any) -> Items: ...

    def attributes(self, node: Any) -> Items:
        """What `node` holds beside its items."""
        return in_slots(node) if instance_dict(node) is node else in_slots(node) | in_dict(node)

    def split(self, node: Any) -> tuple[Items, Shell]:
        items = self.items(node)
        if not self.has_attributes:
            return items, self
        shell = _WithAttributes(self, is_own_dict=instance_dict(node) is node)
        return items | shell.sort(self.attributes(node), items), shell


class _Dict(Kind):
    has_keys = True

    def items(self, node: Any) -> Items:
        return node if self.cls is dict else dict(self.base.items(node))

    def filled(self, children: Items) -> Any:
        if self.cls is dict:
            return children
        mapping = self.base.__new__(self.cls)
        for key, value in children.items():
            self.base.__setitem__(mapping, key, value)
        return mapping


class _Sequence(Kind):
    def items(self, node: Any) -> Items:
        values = list(self.base.__iter__(node))
        names = getattr(node, "_fields", ())
        return dict(zip(names, values, strict=True) if names else enumerate(values))

    def filled(self, children: Items) -> Any:
        if self.base is tuple:
            return tuple.__new__(self.cls, children.values())
        sequence = list.__new__(self.cls)
        list.extend(sequence, children.values())
        return sequence


class _Module(Kind):
    items = staticmethod(fields_of)  # type: ignore[assignment]  # One call fewer for each layer.

    def filled(self, children: Items) -> Any:
        return assemble(self.cls, children.items())


class _Dataclass(Kind):
    def __init__(self, cls: Any, base: Any) -> None:
        super().__init__(cls, base)
        declared = (field.name for field in dataclasses.fields(cls))
        self._names = [name for name in declared if not _is_read_only(getattr(cls, name, None))]
        self.has_attributes = not slots_of(cls).keys() <= set(self._names)

    def items(self, node: Any) -> Items:
        declared = {name: getattr(node, name) for name in self._names if hasattr(node, name)}
        return declared | in_dict(node)

    def attributes(self, node: Any) -> Items:
        return {name: value for name, value in in_slots(node).items() if name not in self._names}

    def filled(self, children: Items) -> Any:
        record = object.__new__(self.cls)
        for name, value in children.items():
            object.__setattr__(record, name, value)
        return record


_BUILT_IN: dict[type, type[Kind]] = {
    OrderedDict: _Dict,
    dict: _Dict,
    list: _Sequence,
    tuple: _Sequence,
}


def _is_read_only(attribute: object) -> bool:
    return isinstance(attribute, property) and attribute.fset is None


@per_class
def kind_of(cls: type) -> Kind | None:
    """How the instances of a class are walked, or None if they are leaves."""
    if issubclass(cls, Module):
        return _Module(cls, cls)
    if issubclass(cls, Enum):  # A member is one of a kind, even if it is a tuple too.
        return None
    for base, kind in _BUILT_IN.items():
        if issubclass(cls, base):
            return kind(cls, base) if _can_be_made(cls, base) else None
    if dataclasses.is_dataclass(cls) and _can_be_made(cls, object):
        return _Dataclass(cls, object)
    return None


def _can_be_made(cls: type, base: Any) -> bool:
    """False for some classes written in C, such as `torch.Size` and `time.struct_time`."""
    try:
        base.__new__(cls)
    except TypeError:
        return False
    return True


def split(node: object) -> tuple[Items, Shell] | None:
    """A container's children by their keys, and the rest of it. None for a leaf."""
    kind = kind_of(type(node))
    return None if kind is None else kind.split(node)


def children(node: object) -> Items | None:
    """As `split`, less the shell."""
    if (kind := kind_of(type(node))) is None:
        return None
    return kind.split(node)[0] if kind.has_attributes else kind.items(node)


class _WithAttributes(Shell):
    def __init__(self, kind: Kind, is_own_dict: bool) -> None:
        self._kind = kind
        self._is_own_dict = is_own_dict
        self._names: dict[str, str] = {}  # From a child's key to its attribute's name.
        self.carried: dict[str, object] = {}
        self.aliases: dict[str, object] = {}

    def sort(self, attributes: Items, items: Items) -> Items:
        """Notes what each attribute is, and gives those that are children."""
        walked = {}
        for name, value in attributes.items():
            if name in items and items[name] is value:
                self.aliases[name] = name
            elif not is_tree_of_tensors(value):
                self.carried[name] = value
            elif len(keys := [key for key, item in items.items() if item is value]) == 1:
                self.aliases[name] = keys[0]
            else:
                key = f"__dict__.{name}" if name in items else name
                self._names[key], walked[key] = name, value
        return walked

    def filled(self, children: Items) -> Any:
        node = self._kind.filled({k: x for k, x in children.items() if k not in self._names})
        if self._is_own_dict:
            object.__setattr__(node, "__dict__", node)
        for name, value in self.carried.items():
            put(node, name, value)
        for name, key in self.aliases.items():
            put(node, name, children[key])
        for key, name in self._names.items():
            put(node, name, children[key])
        return node


class TooDeep(Exception):
    """A walk has passed `MAX_DEPTH`. Whoever knows the root says where."""


def is_tree_of_tensors(value: object) -> bool:
    """Whether a walk would find a tensor, and end. One through a link to a parent would not."""
    try:
        return _holds_tensors(value, 0)
    except TooDeep:
        return False


def _holds_tensors(value: object, depth: int) -> bool:
    if depth > MAX_DEPTH:
        raise TooDeep
    kind = kind_of(type(value))
    if kind is None:
        return isinstance(value, Tensor)
    attributes = kind.attributes(value) if kind.has_attributes else {}
    found = False
    for part in (*kind.items(value).values(), *attributes.values()):
        found |= _holds_tensors(part, depth + 1)
    return found
