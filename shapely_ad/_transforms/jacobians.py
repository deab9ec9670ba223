"""Whole Jacobians, by mapping a derivative over a basis."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shapely_ad._interpreters.batching import Batched, Batcher
from shapely_ad._interpreters.forward import Forward
from shapely_ad._ir.values import Value
from shapely_ad._ops.elementwise import converted
from shapely_ad._ops.structure import constant, moved, reshaped, slice_along
from shapely_ad._shapes.arguments import within_rank_limit
from shapely_ad._shapes.errors import DTypeError
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._tensor.tensor import named
from shapely_ad._transforms.derivatives import in_first_argument, need_function
from shapely_ad._transforms.tangents import has_derivative, push_forward, record_tangents
from shapely_ad._transforms.trees import leaves, with_leaves

# The derivative of the i-th output tensor in the j-th input tensor, or None for zero.
_Blocks = Callable[[int, int], Value | None]
_Mode = Callable[[str, Callable[[Any], Any], Any], tuple[Any, _Blocks]]


def jacfwd(f: Callable[..., Any]) -> Callable[..., Any]:
    """A function that gives the Jacobian of `f` in its first argument, by forward mode.

    It is shaped output + input, with the output's dtype. For trees it has the output's structure,
    with the input's structure in each float tensor's place. It suits small inputs.
    """
    return _jacobian("jacfwd", _by_columns, f)


def jacrev(f: Callable[..., Any]) -> Callable[..., Any]:
    """As `jacfwd`, by reverse mode, which suits small outputs."""
    return _jacobian("jacrev", _by_rows, f)


def hessian(f: Callable[..., Any]) -> Callable[..., Any]:
    """A function that gives the second derivatives of `f` in its first argument.

    They are shaped output + input + input.
    """
    return _jacobian("hessian", _by_columns, _jacobian("hessian", _by_rows, f))


def _jacobian(transform: str, mode: _Mode, f: Callable[..., Any]) -> Callable[..., Any]:
    need_function(transform, f)

    @functools.wraps(f, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        first, of_first = in_first_argument(transform, f, args, kwargs)
        out, blocks = mode(transform, of_first, first)
        if not any(map(has_derivative, leaves(out))):
            raise DTypeError(f"{transform}: the function returns no float tensor to differentiate")

        def row(i: int, y: AnyTensor) -> Any:
            xs = enumerate(leaves(first))
            parts = (_block(blocks(i, j), y, x) if has_derivative(x) else x for j, x in xs)
            return with_leaves(first, parts)

        ys = enumerate(leaves(out))
        return with_leaves(out, (row(i, y) if has_derivative(y) else y for i, y in ys))

    return jacobian


def _block(values: Value | None, y: AnyTensor, x: AnyTensor) -> AnyTensor:
    sizes, dtype = y._data.shape + x._data.shape, y._data.dtype
    within_rank_limit(sizes)
    data = constant(sizes, dtype) if values is None else converted(reshaped(values, sizes), dtype)
    return named(data, y._spec.shape + x._spec.shape)


class _Basis(Batcher):
    """A batch with one member for each float element of a tree."""

    def __init__(self, transform: str, tree: object) -> None:
        self._tensors = leaves(tree)
        self._counts = [math.prod(x._data.shape) if has_derivative(x) else 0 for x in self._tensors]
        self._starts = list(itertools.accumulate(self._counts, initial=0))
        super().__init__(transform, self._starts[-1])

    def vectors(self) -> Sequence[Value | None]:
        return [
            Batched(self, self._ones(number, x._data)) if has_derivative(x) else None
            for number, x in enumerate(self._tensors)
        ]

    def _ones(self, number: int, like: Value) -> Value:
        columns = np.eye(self.size, self._counts[number], -self._starts[number], like.dtype)
        return columns.reshape(self.size, *like.shape)

    def members(self, value: Value, number: int) -> Value:
        """`value` for the elements of one tensor, along a leading axis."""
        stack, count = self.stacked(value), self._counts[number]
        return stack if count == self.size else slice_along(stack, 0, self._starts[number], count)


def _by_columns(transform: str, f: Callable[[Any], Any], first: Any) -> tuple[Any, _Blocks]:
    with _Basis(transform, first) as basis:
        out, tangents = push_forward(Forward(transform), f, (first,), basis.vectors())

    def block(i: int, j: int) -> Value | None:
        tangent = tangents[i]
        return None if tangent is None else moved(basis.members(tangent, j), 0, tangent.ndim)

    return out, block


def _by_rows(transform: str, f: Callable[[Any], Any], first: Any) -> tuple[Any, _Blocks]:
    out, tape, tangents = record_tangents(transform, f, (first,))
    with _Basis(transform, out) as basis:
        floats = [j for j, x in enumerate(leaves(first)) if has_derivative(x)]
        cotangents = dict(zip(floats, tape.transpose(tangents, basis.vectors()), strict=True))
    return out, lambda i, j: None if (x := cotangents[j]) is None else basis.members(x, i)
