"""`shape_rule`: attaching a user's rule to a function, and calling it on running values."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

import numpy as np

from shapely_ad._annotations.checked import need_plain_function
from shapely_ad._annotations.scope import signature_of
from shapely_ad._annotations.signature import Args, Kwargs, name_of
from shapely_ad._shapes.dtypes import show_dtype
from shapely_ad._shapes.errors import DTypeError
from shapely_ad._shapes.habits import type_name
from shapely_ad._shapes.matching import same_shape
from shapely_ad._shapes.user_rules.calling import Specs, UserRule
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.tensor import Tensor

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Name = TypeVar("_Name")
_ATTRIBUTE = "_shapely_ad_rule"


class Attachment(Generic[_Name]):
    """The decorator that `shape_rule` gives. The plugin keeps the rule's full name in its type."""

    def __init__(self, rule: Callable[..., object]) -> None:
        self._rule = rule

    def __call__(self, f: _Function) -> _Function:
        need_plain_function("shape_rule", f)
        name, signature = name_of(f), signature_of(f)
        rule = UserRule(name, self._rule)
        _check_parameters(rule, signature)

        def specs_of(args: Args, kwargs: Kwargs) -> Specs:
            try:
                given = signature.bind(*args, **kwargs).arguments
            except TypeError as error:
                raise TypeError(f"{name}() {error}") from None
            return rule({key: _described(given[key]) for key in rule.parameters if key in given})

        @functools.wraps(f, updated=())
        def call(*args: Any, **kwargs: Any) -> Any:
            specs = specs_of(args, kwargs)
            return conformed(name, specs, f(*args, **kwargs), "the rule's")

        setattr(call, _ATTRIBUTE, specs_of)
        return cast("_Function", call)


def shape_rule(rule: Callable[..., object]) -> Attachment[Any]:
    """Decorate a function with the rule that gives the dtype and shape of its result.

    `rule` takes any of the function's parameters, by name, with a `rules.TensorSpec` for each
    tensor. It returns one, or a tuple of them. mypy calls it too, if the project's configuration
    lists its module. Each call raises what the rule raises, and checks the result against it.
    """
    need_plain_function("shape_rule", rule)
    return Attachment(rule)


def attached_rule(function: Callable[..., object]) -> Callable[[Args, Kwargs], Specs] | None:
    holder = inspect.unwrap(function, stop=lambda f: hasattr(f, _ATTRIBUTE))
    return getattr(holder, _ATTRIBUTE, None)


def conformed(name: str, specs: Specs, result: Any, source: str) -> Any:
    """`result` with the axis names of `specs`, or an error. `source` says whose they are."""
    if not isinstance(specs, Spec):
        if not isinstance(result, tuple) or len(result) != len(specs):
            found = f"one of {len(result)}" if isinstance(result, tuple) else type_name(result)
            raise TypeError(f"{name}: the result must be a tuple of {len(specs)}, not {found}")
        items = (conformed(name, *pair, source) for pair in zip(specs, result, strict=True))
        return getattr(result, "_make", tuple)(items)
    if not isinstance(result, Tensor):
        raise TypeError(
            f"{name}: the result must be a Tensor, not {type_name(result)}. Make one with sa.tensor"
        )
    if result._spec == specs:
        return result
    fix = "Correct one of the two"
    shape = same_shape(result._spec.shape, specs.shape, f"{name}: the result", source, fix)
    if result.dtype is not specs.dtype:
        raise DTypeError(
            f"{name}: the result is {show_dtype(result.dtype)}, where {source} is "
            f"{show_dtype(specs.dtype)}. {fix}"
        )
    return result.realize(*shape)


def _described(value: object) -> object:
    if isinstance(value, Tensor):
        return value._spec
    if isinstance(value, tuple | list):
        return tuple(map(_described, value))
    return value.item() if isinstance(value, np.generic) else value


def _check_parameters(rule: UserRule, signature: inspect.Signature) -> None:
    """mypy sees a call's arguments by name, and no defaults but the rule's own."""
    for name, wanted in rule.parameters.items():
        own = signature.parameters.get(name)
        if own is None or own.kind in (own.POSITIONAL_ONLY, own.VAR_KEYWORD):
            raise TypeError(f"{rule.title} takes {name}, but {rule.label} names no such parameter")
        if own.default is not own.empty and _described(own.default) != wanted.default:
            raise TypeError(
                f"{rule.title} must give {name} the default that {rule.label} does, {own.default!r}"
            )
