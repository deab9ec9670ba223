"""Ways to hold two values, and nests of them."""

import collections
import dataclasses
import functools
from collections.abc import Callable
from operator import attrgetter, itemgetter
from types import MappingProxyType, SimpleNamespace
from typing import Any, NamedTuple

import attrs
import pydantic

import shapely_ad as sa


class Holder(NamedTuple):
    make: Callable  # From the two values.
    read: Callable  # Back to them, as the class's own users would.
    steps: tuple = ("a", "b")


AB = attrgetter("a", "b")


class OwnDict(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class Mirrored(dict):
    def __init__(self, a, b):
        self["a"], self["b"] = a, b

    def __setitem__(self, key, value):
        super().__setitem__(key, value)
        setattr(self, key, value)


class Forwarding(dict):
    __getattr__ = dict.__getitem__  # So `hasattr` raises KeyError.
    __setattr__ = dict.__setitem__


class ReadOnly(dict):
    def __setitem__(self, key, value):
        raise TypeError

    update = __setitem__

    def __copy__(self):
        return self


def with_attribute(base, slots=False):
    """A subclass with its own constructor, which holds `a` as an item and `b` as an attribute."""

    class Subclass(base):
        if slots:
            __slots__ = ("b", "label")

        def __new__(cls, a, b):
            return super().__new__(cls, [a])

        def __init__(self, a, b):
            if base is list:
                self.append(a)
            elif base is not tuple:
                self[0] = a
            self.b, self.label = b, "kept"

    def read(node):
        assert node.label == "kept"
        return node[0], node.b

    return Holder(Subclass, read, (0, "b"))


class Namesake(dict):
    def __init__(self, a, b):
        self["a"], self.a = a, b


class Aliasing(list):
    def __init__(self, *items):
        super().__init__(items)
        self.a, self.b = items


class Pair(NamedTuple):
    a: Any
    b: Any


class CheckedPair(Pair):
    def __new__(cls, both):
        return super().__new__(cls, *both)


@dataclasses.dataclass(frozen=True, slots=True)
class Slotted:
    a: Any
    b: Any


class SlotBase:
    __slots__ = ("b",)


@dataclasses.dataclass
class OverSlots(SlotBase):
    a: Any
    given: dataclasses.InitVar[Any]

    def __post_init__(self, given):
        self.b = given


class lazy:
    """A cached property as other libraries write it."""

    def __init__(self, compute):
        self.compute = compute

    def __get__(self, instance, owner):
        return vars(instance).setdefault(self.compute.__name__, self.compute(instance))


class Caching:
    @functools.cached_property
    def first(self):
        return [self.a]

    @lazy
    def second(self):
        return {"b": self.b}


def read_caches(node):
    return node.first[0], node.second["b"]


class Layer(sa.nn.Module):
    def __init__(self, a, b):
        self.a, self.b = a, b


class CachingLayer(Layer, Caching):
    def __init__(self, a, b):
        super().__init__(a, b)
        assert self.first


class OverridingLayer(sa.nn.Module, Caching):
    def __init__(self, a, b):
        self.first, self.b = a, b


@dataclasses.dataclass(frozen=True)
class CachingRecord(Caching):
    a: Any
    b: Any


class CachingDict(Caching, dict):
    a, b = property(itemgetter("a")), property(itemgetter("b"))


class WithProperty(sa.nn.Module):
    def __init__(self, a, b):
        self.a, self.b = a, b

    a = property(attrgetter("_a"), lambda self, value: setattr(self, "_a", value))


@pydantic.dataclasses.dataclass
class Validated:
    a: Any
    b: Any


def by_keywords(cls, read=AB, steps=("a", "b")):
    return Holder(lambda a, b: cls(a=a, b=b), read, steps)


def in_sequence(cls, steps=(0, 1)):
    return Holder(lambda a, b: cls([a, b]), tuple, steps)


def read_default(node):
    assert node.default_factory is list
    return node["a"], node["b"]


ITEMS = itemgetter("a", "b")
WALKED = {
    "tuple": in_sequence(tuple),
    "list": in_sequence(list),
    "dict": by_keywords(dict, ITEMS),
    "OrderedDict": by_keywords(collections.OrderedDict, lambda node: tuple(node.values())),
    "defaultdict": by_keywords(functools.partial(collections.defaultdict, list), read_default),
    "own __dict__": by_keywords(OwnDict),
    "mirrored": Holder(Mirrored, AB),
    "forwarding": by_keywords(Forwarding),
    "read-only": by_keywords(ReadOnly, ITEMS),
    "dict with attribute": with_attribute(dict),
    "dict with slot": with_attribute(dict, slots=True),
    "OrderedDict with attribute": with_attribute(collections.OrderedDict),
    "defaultdict with attribute": with_attribute(collections.defaultdict),
    "list with attribute": with_attribute(list),
    "list with slot": with_attribute(list, slots=True),
    "tuple with attribute": with_attribute(tuple),
    "namesake": Holder(Namesake, lambda node: (node["a"], node.a), ("a", "__dict__.a")),
    "aliasing": Holder(Aliasing, AB, (0, 1)),
    "NamedTuple": Holder(Pair, AB),
    "NamedTuple's subclass": Holder(lambda a, b: CheckedPair((a, b)), AB),
    "slotted dataclass": Holder(Slotted, AB),
    "dataclass over slots": Holder(OverSlots, AB),
    "pydantic dataclass": Holder(Validated, AB),
    "caching dataclass": Holder(CachingRecord, read_caches),
    "caching dict": by_keywords(CachingDict, read_caches),
    "module": Holder(Layer, AB),
    "caching module": Holder(CachingLayer, read_caches),
    "overriding module": Holder(OverridingLayer, attrgetter("first", "b"), ("first", "b")),
    "module with property": Holder(WithProperty, AB, ("_a", "b")),
}


class Plain:
    def __init__(self, a, b):
        self.a, self.b = a, b

    def both(self):
        return self.a, self.b


class PlainSlots:
    __slots__ = ("a", "b")
    __init__ = Plain.__init__


@attrs.frozen
class Attrs:
    a: Any
    b: Any


class Model(pydantic.BaseModel):
    a: Any
    b: Any


def call(function):
    return function()


# With the first step to each value, and a part of the fix.
HIDING = {
    "plain": (Holder(Plain, AB), "subclass of nn.Module"),
    "slots": (Holder(PlainSlots, AB), "subclass of nn.Module"),
    "attrs": (Holder(Attrs, AB), "a dataclass"),
    "pydantic": (by_keywords(Model), "pydantic.dataclasses"),
    "SimpleNamespace": (by_keywords(SimpleNamespace), "Use a dict"),
    "UserDict": (by_keywords(collections.UserDict, ITEMS, ("data.a",)), "Use a dict"),
    "UserList": (in_sequence(collections.UserList, ("data.0",)), "Use a list"),
    "deque": (in_sequence(collections.deque), "Use a list"),
    "mappingproxy": (by_keywords(lambda **items: MappingProxyType(items), ITEMS), "Use a dict"),
    "frozenset": (Holder(lambda a, b: frozenset([a]), tuple, (0,)), "Use a list"),
    "view": (Holder(lambda a, b: {"a": a}.values(), tuple, ("0.a",)), "Use a list"),
    "iterator": (in_sequence(iter, ("0.0",)), "Use a list"),
    "keys": (Holder(lambda a, b: {a: 1}, tuple, ("keys()",)), "Make it a value"),
}
FUNCTIONS = {
    "closure": Holder(lambda a, b: lambda: (a, b), call),
    "default": Holder(lambda a, b: lambda a=a: (a, a), call, ("__defaults__.0",)),
    "partial": Holder(lambda a, b: functools.partial(Pair, a, b=b), call, ("args.0",)),
    "method": Holder(lambda a, b: Plain(a, b).both, call, ("__self__.a",)),
    "jitted": Holder(lambda a, b: sa.jit(lambda: (a, b)), call, ("__wrapped__.a",)),
}


class Nest(NamedTuple):
    """Holders within holders. A part that is None stands for a tensor."""

    holder: Holder
    parts: tuple

    @classmethod
    def drawn(cls, rng, depth):
        inner = (cls.drawn(rng, depth - 1) if depth and rng.random() < 0.6 else None for _ in "ab")
        return cls(rng.choice(list(WALKED.values())), tuple(inner))

    def make(self, tensors):
        return self.holder.make(*(x.make(tensors) if x else next(tensors) for x in self.parts))

    def read(self, node):
        pairs = zip(self.parts, self.holder.read(node), strict=True)
        return [x for part, value in pairs for x in (part.read(value) if part else [value])]

    def paths(self):
        pairs = zip(self.parts, self.holder.steps, strict=True)
        return [
            f"{step}{rest}"
            for part, step in pairs
            for rest in ([f".{path}" for path in part.paths()] if part else [""])
        ]
