"""Naming the tensors that a tree does not treat as its author may expect."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator, Mapping
from types import BuiltinMethodType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from shapely_ad._ir.tracers import Interpreter
from shapely_ad._tensor.tensor import Tensor
from shapely_ad._transforms.trees.containers import kind_of
from shapely_ad._transforms.trees.odd_fields import odd_fields
from shapely_ad._transforms.trees.statics import KEYS, inside, is_array, places
from shapely_ad._transforms.trees.walking import Path, dotted, is_parameter, is_tensor, walk
from shapely_ad._warnings import warn

MAX_SEARCHED = 4096  # Objects behind each static leaf.
_MAX_NAMED = 5
_FUNCTIONS = (FunctionType, MethodType, BuiltinMethodType, functools.partial)


def warn_of_hidden(
    op: str, tree: object, effect: str, matters: Callable[[Any], bool] = is_tensor
) -> None:
    """Warns of the tensors in static leaves. `effect` is what befalls one: "is not saved"."""
    if type(tree) is not Tensor:
        for complaint in complaints(tree, effect, matters, is_model=True):
            warn(f"{op}: {complaint}")


def warn_of_constants(transform: str, arguments: Mapping[Any, object], effect: str) -> None:
    """As `warn_of_hidden`, for a call's arguments, by position or name."""
    for complaint in complaints(arguments, effect, is_tensor, is_model=False):
        warn(f"{transform}, in the arguments: {complaint}")


def warn_of_escaped(transform: Interpreter, result: object) -> None:
    """Warns of the traced tensors that a function has returned inside a static leaf."""

    def is_traced(value: Any) -> bool:
        return type(value) is Tensor and transform.owns(getattr(value, "_data", None))

    if type(result) is not Tensor:
        op = f"{transform.transform}, in the result"
        warn_of_hidden(op, result, "cannot be used afterwards", is_traced)


def complaints(
    tree: object, effect: str, matters: Callable[[Any], bool], *, is_model: bool
) -> Iterator[str]:
    """A sentence or two for each class of object that hides tensors, and for each odd field.

    The functions that a model holds are searched too. Those among a call's arguments are not.
    """
    by_class: dict[type, tuple[Path, list[Path]]] = {}
    for path, node, is_static in places(tree):
        cls = type(node)
        if not is_static:
            if is_model:
                yield from odd_fields(path, node, effect)
        elif not is_model and is_array(cls) and not issubclass(cls, np.ndarray):
            # NumPy's are refused outright, but PyTorch's can be hashed.
            yield f"the array at {dotted(path)} {effect}. Make a tensor with sa.tensor"
        elif is_model or not issubclass(cls, _FUNCTIONS):
            for steps, value in inside(node, MAX_SEARCHED, closures=is_model):
                if matters(value):
                    by_class.setdefault(cls, (path, []))[1].append((*path, *steps))
    for cls, (path, (first, *others)) in by_class.items():
        also = f". The same goes for {_listed(others)}" if others else ""
        yield f"the tensor at {dotted(first)} {effect}, since {_cause_and_fix(path, cls)}{also}"


def _cause_and_fix(path: Path, cls: type) -> str:
    where = dotted(path) or "the root"
    if path[-1:] == (KEYS,):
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
    if issubclass(cls, Collection | Iterator):
        return "Use a list or a tuple"
    if hasattr(cls, "model_fields"):
        return f"Make {cls.__name__} a dataclass, as with pydantic.dataclasses.dataclass"
    return f"Make {cls.__name__} a subclass of nn.Module, or a dataclass"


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
            (*path, *steps)
            for path, node, is_static in places(tree)
            if is_static and not issubclass(type(node), _FUNCTIONS)
            for steps, value in inside(node, MAX_SEARCHED, closures=False)
            if is_array(type(value))
        ]
    )


def _listed(paths: list[Path]) -> str:
    named = ", ".join(dotted(path) or "the root" for path in paths[:_MAX_NAMED])
    return f"{named} and {len(paths) - _MAX_NAMED:,} more" if len(paths) > _MAX_NAMED else named
