"""What `shapely_ad.rules` exports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import cast

from shapely_ad._shapes import arguments, matching, promotion, proofs
from shapely_ad._shapes.axis import Axis
from shapely_ad._shapes.dims import Shape, divide
from shapely_ad._shapes.dtypes import DType, show_dtype
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.findings import holds
from shapely_ad._shapes.user_rules.sizes import Symbolic, as_dim, as_public
from shapely_ad._shapes.values import Spec
from shapely_ad._shapes.wording import show, show_apart


@dataclass(frozen=True)
class TensorSpec:
    """A tensor's dtype and shape: what a rule is given for a tensor, and what it returns.

    Under mypy, a size that is no literal is a symbol that does the arithmetic of an `int`.
    """

    dtype: type[DType]
    shape: tuple[int, ...]


def find_axis(shape: Sequence[int], axis: int | type[Axis]) -> int:
    """The position in `shape` of an axis, which may count from the end or be an `Axis` class."""
    is_position = isinstance(axis, Symbolic | Integral)
    return arguments.find_axis(_dims(shape), as_dim(axis) if is_position else axis)


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    """The shape that an elementwise op would give to operands of these shapes."""
    return tuple(map(as_public, matching.broadcast([Spec(DType, _dims(s)) for s in shapes])))


def same_size(a: int, b: int, what: str = "the sizes") -> int:
    """The size that `a` and `b` must both be, with the axis name that either has."""
    met = matching.meet(as_dim(a), as_dim(b))
    if met is None:
        left, right = show_apart(as_dim(a), as_dim(b))
        raise ShapeError(f"{what} must be equal, but are {left} and {right}")
    return as_public(met)


def same_dtype(a: type[DType], b: type[DType]) -> type[DType]:
    """The dtype that `a` and `b` must both be."""
    return cast("type[DType]", promotion.same_dtype(a, b))


def exact_div(size: int, divisor: int, what: str = "the size") -> int:
    """`size // divisor`, which must leave no remainder."""
    top, bottom = as_dim(size), as_dim(divisor)
    if not holds(proofs.divides(bottom, top), lambda: f"{bottom} must divide {top}"):
        raise ShapeError(f"{what} must be a multiple of {show(bottom)}, but is {show(top)}")
    return as_public(divide(top, bottom, exact=True))


def require_at_most(size: int, limit: int, what: str = "the size") -> None:
    """Raise a `ShapeError` unless `size <= limit`."""
    small, large = as_dim(size), as_dim(limit)
    if not holds(proofs.at_most(small, large), lambda: f"{small} must be at most {large}"):
        raise ShapeError(f"{what} must be at most {show(large)}, but is {show(small)}")


def require_dtype(dtype: type[DType], kind: type[DType], what: str = "the dtype") -> None:
    """Raise a `DTypeError` unless `dtype` is `kind`, such as `F32`, or is under it, as `Float`."""
    claim = f"{what} must be {show_dtype(kind)}"
    if not holds(promotion.is_a(dtype, kind), lambda: claim):
        raise DTypeError(f"{claim}, but is {show_dtype(dtype)}. Convert it with astype")


def _dims(shape: Sequence[int]) -> Shape:
    return tuple(map(as_dim, shape))
