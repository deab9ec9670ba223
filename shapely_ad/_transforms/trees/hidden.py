"""Naming the tensors that a tree does not treat as its author may expect."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from types import BuiltinMethodType, FunctionType, MethodType, SimpleNamespace
from typing import Any

from shapely_ad._core.primitive import Interpreter
from shapely_ad._core.warning import warn
from shapely_ad._shapes.dtypes import F32, F64
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.module import Module, late_fields
from shapely_ad._transforms.trees.containers import is_tree_of_tensors, kind_of
from shapely_ad._transforms.trees.statics import KEYS, Place, inside, is_array, places
from shapely_ad._transforms.trees.walking import Path, dotted, walk

MAX_SEARCHED = 4096  # Objects behind each static leaf.
_MAX_NAMED = 5
_FUNCTIONS = (FunctionType, MethodType, BuiltinMethodType, functools.partial)


def is_tensor(value: Any) -> bool:
    return issubclass(type(value), Tensor)


def is_parameter(value: Any) -> bool:
    return is_tensor(value) and value._spec.dtype in (F32, F64)


def warn_of_hidden(
    op: str, tree: object, effect: str, matters: Callable[[Any], bool] = is_tensor
) -> None:
    """Warns of the tensors in static leaves. `effect` is what befalls one: "is not saved"."""
    if type(tree) is not Tensor:
        for complaint in complaints(tree, effect, matters, in_functions=True):
            warn(f"{op}: {complaint}")


def warn_of_constants(transform: str, arguments: Mapping[Any, object], effect: str) -> None:
    """As `warn_of_hidden`, for a call's arguments, where a closure is meant to keep its own."""
    for complaint in complaints(arguments, effect, is_tensor, in_functions=False):
        warn(f"{transform}, in the arguments: {complaint}")


def warn_of_escaped(transform: Interpreter, result: object) -> None:
    """Warns of the traced tensors that a function has returned inside a static leaf."""

    def is_traced(value: Any) -> bool:
        return type(value) is Tensor and transform.owns(getattr(value, "_data", None))

    if type(result) is not Tensor:
        op = f"{transform.transform}, in the result"
        warn_of_hidden(op, result, "cannot be used afterwards", is_traced)


def complaints(
    tree: object, effect: str, matters: Callable[[Any], bool], *, in_functions: bool
) -> Iterator[str]:
    """A sentence or two for each class of object that hides tensors, and for each late field."""
    by_class: dict[type, tuple[Place, list[Path]]] = {}
    for place in places(tree):
        if not place.is_static:
            if isinstance(place.value, Module):
                yield from _of_late_fields(place)
        elif in_functions or not issubclass(type(place.value), _FUNCTIONS):
            for steps, value in inside(place.value, MAX_SEARCHED, closures=in_functions):
                if matters(value):
                    _, paths = by_class.setdefault(type(place.value), (place, []))
                    paths.append((*place.path, *steps))
    for holder, (first, *others) in by_class.values():
        also = f". The same goes for {_listed(others)}" if others else ""
        yield f"the tensor at {dotted(first)} {effect}, since {_cause_and_fix(holder)}{also}"


def _cause_and_fix(holder: Place) -> str:
    cls, where = type(holder.value), dotted(holder.path) or "the root"
    if holder.path[-1:] == (KEYS,):
        return "the keys of a dict are static. Make it a value, under a string"
    if kind_of(cls) is not None:
        return (
            f"{where} leads back to an object that holds it, and so is static. Remove that link, "
            "and pass the outer object to the code that needs it"
        )
    if issubclass(cls, _FUNCTIONS):
        return (
            f"{where} is a function, which is static with all that it has bound or closes over. "
            "Store the tensor or the layer in a field, and use it from a method"
        )
    return f"{where} is of type {cls.__name__}, which is not a tree. {_instead_of(cls)}"


def _instead_of(cls: type) -> str:
    if issubclass(cls, Mapping | SimpleNamespace):
        return "Use a dict or a dataclass"
    if issubclass(cls, Sequence | Set | deque):
        return "Use a list or a tuple"
    if hasattr(cls, "model_fields"):
        return f"Make {cls.__name__} a dataclass, as with pydantic.dataclasses.dataclass"
    return f"Make {cls.__name__} a subclass of nn.Module, or a dataclass"


def _of_late_fields(module: Place) -> Iterator[str]:
    for name in late_fields(module.value):
        if is_tree_of_tensors(vars(module.value)[name]):
            yield (
                f"{dotted((*module.path, name))} was put into its {type(module.value).__name__} "
                "after __init__, and counts as a parameter of its own. If it is computed from "
                "others, use functools.cached_property. If not, set it in __init__"
            )


def warn_of_shared(op: str, tree: object) -> None:
    """Warns of a parameter in two places, whose author may think that they stay tied."""
    paths: dict[int, list[Path]] = {}
    tensors = list(walk(tree))  # Held, so that no id is used again.
    for path, x in tensors:
        if is_parameter(x):
            paths.setdefault(id(x), []).append(path)
    if shared := [group for group in paths.values() if len(group) > 1]:
        (first, second, *_), *others = shared
        also = f". The same goes for {_listed([group[1] for group in others])}" if others else ""
        warn(
            f"{op}: {dotted(first)} and {dotted(second)} are one tensor, but will be trained as "
            "two parameters, which drift apart. To tie them, store one and use it twice. If they "
            f"are meant to differ, make each on its own{also}"
        )


def arrays_in(tree: object) -> str:
    """The paths of the arrays of NumPy and other libraries, as words. Empty if there is none."""
    return _listed(
        [
            (*place.path, *steps)
            for place in places(tree)
            if place.is_static and not issubclass(type(place.value), _FUNCTIONS)
            for steps, value in inside(place.value, MAX_SEARCHED, closures=False)
            if is_array(type(value))
        ]
    )


def _listed(paths: list[Path]) -> str:
    named = ", ".join(dotted(path) or "the root" for path in paths[:_MAX_NAMED])
    return f"{named} and {len(paths) - _MAX_NAMED:,} more" if len(paths) > _MAX_NAMED else named
