"""Running a shape rule on real arguments, once for each combination of shapes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable
from types import EllipsisType, NoneType, TracebackType
from typing import Any, TypeVar, cast

import numpy as np

from shapely_ad._ir.errors import OutOfRange
from shapely_ad._shapes.arguments import find_axes, find_axis
from shapely_ad._shapes.axis import Axis, provenance
from shapely_ad._shapes.dtypes import Index, decay
from shapely_ad._shapes.habits import KEYWORDS, keyword_advice, type_name
from shapely_ad._shapes.rules import RULES
from shapely_ad._shapes.values import Foreign, Layer, Sparse, Spec
from shapely_ad._shapes.wording import in_context, show
from shapely_ad._tensor.storage import Frozen, Storage

_Function = TypeVar("_Function", bound=Callable[..., object])
_Class = TypeVar("_Class", bound=type)
_SELF_DESCRIBING = frozenset((int, str, NoneType, EllipsisType, type, Spec, Frozen, Sparse))
_SEQUENCES = tuple, list
_NUMBERS = float, int, np.integer, np.floating
_MAX_CACHED = 1 << 14
_results: dict[Hashable, Any] = {}


def check(op: str, *arguments: object) -> Any:
    """What the op's shape rule gives for these arguments. It raises if they do not fit."""
    key = (op, *map(key_of, arguments))
    try:
        return _results[key]
    except KeyError:
        pass
    result = _stored(RULES[op](*map(describe, arguments)))
    if len(_results) >= _MAX_CACHED:
        _results.clear()
    _results[key] = result
    return result


check_plain: Callable[..., Any] = functools.lru_cache(_MAX_CACHED, typed=True)(check)
"""A quicker `check`, for arguments that are specs or plain Python scalars."""


def _stored(result: object) -> object:
    """A rule's result as tensors hold it: a running `Index[N]` is an `I64`."""
    if isinstance(result, Spec):
        return Spec(decay(result.dtype), result.shape)
    return tuple(map(_stored, result)) if isinstance(result, tuple) else result


def describe(argument: object) -> object:
    """An argument as shape rules take it."""
    if isinstance(argument, Storage):
        return argument._spec
    if type(argument) in _SELF_DESCRIBING or isinstance(argument, int | type):
        return argument
    if isinstance(argument, float | np.floating):
        return 0.0
    if isinstance(argument, np.integer | np.bool_):
        return argument.item()
    if isinstance(argument, tuple | list):
        return tuple(map(describe, argument))
    if isinstance(argument, slice):
        return slice(*map(describe, (argument.start, argument.stop, argument.step)))
    if isinstance(argument, Layer):
        return Layer(tuple(map(describe, argument.arguments)))
    if getattr(argument, "__origin__", None) is Index:
        return Index
    return Foreign(type_name(argument))


def key_of(argument: object) -> object:
    """Tells apart what rules do and `==` does not: 1, 1.0, True, Batch(1) and Time(1)."""
    if (cls := type(argument)) in _SELF_DESCRIBING:
        return argument
    if isinstance(argument, Storage):
        return argument._spec
    if cls is bool:
        return Foreign, bool, argument, None
    if isinstance(argument, _SEQUENCES):
        return tuple(map(key_of, argument))
    if isinstance(argument, slice):
        return slice, key_of(argument.start), key_of(argument.stop), key_of(argument.step)
    if isinstance(argument, Layer):
        return Layer, key_of(argument.arguments)
    value = describe(argument)
    return Foreign, type(value), value, provenance(value)


def position(spec: Spec, axis: object) -> int:
    """Where an axis argument, already checked, stands in a shape."""
    return axis % len(spec.shape) if type(axis) is int else find_axis(spec.shape, describe(axis))


def positions(spec: Spec, axes: object) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(len(spec.shape)))
    if type(axes) is int:
        return (axes % len(spec.shape),)
    return tuple(sorted(find_axes(spec.shape, describe(axes))))


def check_flag(op: str, name: str, value: object) -> bool:
    """For a flag that no shape rule sees. A string such as "none" would count as true."""
    if type(value) is not bool and not isinstance(value, np.bool_):
        raise TypeError(f"{op}: {name} is True or False, not {value!r}")
    return bool(value)


def check_number(op: str, name: str, value: object) -> float:
    """For a setting that no shape rule sees."""
    if not isinstance(value, _NUMBERS):
        raise TypeError(f"{op}: {name} must be a Python number, not {type(value).__name__}")
    return float(value)


class Bounds:
    """Restates a kernel's complaint about an index in terms of the op and the user's axes."""

    __slots__ = ("_axis", "_op", "_tensors")

    def __init__(self, op: str, axis: int | str | None, *tensors: Storage[Any]) -> None:
        self._op = op
        self._axis = axis
        self._tensors = tensors

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if not isinstance(error, OutOfRange):
            return
        specs = tuple(tensor._spec for tensor in self._tensors)
        axis = error.axis if self._axis is None else self._axis
        if isinstance(axis, int):
            dim = specs[0].shape[axis]
            axis = f"axis {axis} ({show(dim)})" if isinstance(dim, Axis) else f"axis {axis}"
        problem = f"index {error.value} is out of range for {axis}, of size {error.size}"
        if error.value < 0:
            problem += ". The values of an index tensor do not count from the end"
        raise IndexError(in_context(self._op, specs, problem)) from None


def corrects_keywords(function: _Function) -> _Function:
    """Answer `dim=` and its kin with our spelling."""
    accepted = inspect.signature(function).parameters
    op = function.__qualname__.removesuffix(".__init__").rpartition(".")[2]

    @functools.wraps(function)
    def corrected(*args: object, **kwargs: object) -> object:
        if kwargs and (advice := keyword_advice(op, kwargs, accepted)):
            raise TypeError(advice)
        return function(*args, **kwargs)

    return cast("_Function", corrected)


def corrects_method_keywords(cls: _Class) -> _Class:
    for name, method in list(vars(cls).items()):
        public = inspect.isfunction(method) and not name.startswith("_")
        if public and set(KEYWORDS.values()).intersection(inspect.signature(method).parameters):
            setattr(cls, name, corrects_keywords(method))
    return cls
