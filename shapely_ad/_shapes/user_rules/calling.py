"""Calling a user's rule, the same way from mypy and from the running code."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from shapely_ad._shapes.arguments import as_size, is_sequence, within_rank_limit
from shapely_ad._shapes.dims import Poly, Unknown
from shapely_ad._shapes.dtypes import CONCRETE, DType, DTypeVar, decay
from shapely_ad._shapes.errors import DTypeError, ShapeError, Undecidable
from shapely_ad._shapes.user_rules.api import TensorSpec
from shapely_ad._shapes.user_rules.sizes import Symbolic, as_dim, as_public
from shapely_ad._shapes.values import Spec, pack_position
from shapely_ad._shapes.wording import in_context, show_shape

Specs: TypeAlias = "Spec | tuple[Specs, ...]"


class UserRule:
    def __init__(self, label: str, function: Callable[..., object]) -> None:
        self.label = label
        """The name of the function to which the rule is attached."""
        self.title = f"the shape rule {getattr(function, '__name__', 'of ' + label)}"
        self._function = function
        self._signature = inspect.signature(function)
        self.parameters = self._signature.parameters

    def __call__(self, given: Mapping[str, object]) -> Specs:
        """The result for these arguments, by name: tensors as specs, and sequences as tuples."""
        bound = self._signature.bind_partial()
        for name, parameter in self.parameters.items():
            if name in given:
                bound.arguments[name] = _public(given[name])
            elif parameter.default is parameter.empty:  # Only `*args` may be left out.
                bound.arguments[name] = ()
        bound.apply_defaults()
        try:
            return self._specs(self._function(*bound.args, **bound.kwargs))
        except (ShapeError, DTypeError) as error:
            kind = ShapeError if isinstance(error, ShapeError) else DTypeError
            raise kind(in_context(self.label, tuple(given.values()), str(error))) from None

    def _specs(self, result: object) -> Specs:
        if isinstance(result, tuple) and not any(isinstance(x, int | Symbolic) for x in result):
            return tuple(map(self._specs, result))
        if not isinstance(result, TensorSpec):
            found = "a bare shape" if isinstance(result, tuple) else type(result).__name__
            raise TypeError(
                f"{self.title} must return a TensorSpec(dtype, shape) or a tuple of them, "
                f"not {found}"
            )
        dtype: object = result.dtype
        is_dtype = isinstance(dtype, type) and issubclass(dtype, DType)
        if not (is_dtype or isinstance(dtype, DTypeVar)) or not isinstance(result.shape, _SHAPES):
            raise TypeError(
                f"{self.title} must return a dtype such as {CONCRETE[0].__name__} and a tuple of "
                f"sizes, not {result}"
            )
        shape = tuple(_checked_size(size) for size in result.shape)
        return Spec(decay(result.dtype), within_rank_limit(shape))


_SHAPES = tuple, list


def _checked_size(size: object) -> Any:
    dim = as_dim(size)
    return dim if isinstance(dim, Unknown) else as_size(dim, "a size of the result")


def _public(value: Any) -> Any:
    if isinstance(value, Spec):
        if pack_position(value.shape) is not None:
            raise Undecidable(f"the rank of {show_shape(value.shape)} is not known")
        dtype: Any = decay(value.dtype)
        return TensorSpec(dtype, tuple(map(as_public, value.shape)))
    if is_sequence(value):
        return tuple(map(_public, value))
    return as_public(value) if isinstance(value, Poly | Unknown) else value
