"""What a shape rule receives in place of an op's arguments, and what it returns.

Ints arrive as dims and sequences as tuples. The plugin alone makes `AxisName`, `Many` and the
unknown values.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

from shapely_ad._shapes.axis import provenance
from shapely_ad._shapes.dims import (
    ANY,
    ANY_AXES,
    UNKNOWN,
    UNKNOWN_AXES,
    Dim,
    Pack,
    Poly,
    Shape,
    Unknown,
)
from shapely_ad._shapes.dtypes import AnyDType, Element, IndexInto, upper_bound
from shapely_ad._shapes.proofs import equal, quotients


class _SpecFields(NamedTuple):
    dtype: Element
    shape: Shape
    names: tuple[Hashable, ...]


class Spec(_SpecFields):
    """A tensor's dtype and shape. `Batch(5) == Time(5)`, so `names` tells such specs apart."""

    __slots__ = ()

    def __new__(cls, dtype: Element, shape: Shape) -> Self:
        return tuple.__new__(cls, (dtype, shape, tuple(map(provenance, shape))))


class Expanded(Spec):
    """An operand written `a[:, None]` or `a.unsqueeze(1)`, which is meant to stretch."""

    __slots__ = ()


class Reshaped(Spec):
    """An operand written `a.reshape(-1, 1)`, which may be meant to stretch, or be a habit."""

    __slots__ = ()


ANY_TENSOR = Spec(AnyDType, (ANY_AXES,))


@dataclass(frozen=True)
class AxisName:
    """An `Axis` class given as an argument."""

    dim: Poly


@dataclass(frozen=True)
class Many:
    """Any number of `item`, among the items of a tuple."""

    item: object


@dataclass(frozen=True)
class Layer:
    """A layer of `sa.nn`, by its type arguments."""

    arguments: tuple[object, ...]


class Unbiased(Layer):
    """A layer that was built with `bias=False`, or may have been."""


@dataclass(frozen=True)
class Foreign:
    """A value of which a rule knows only the type's name."""

    kind: str


@dataclass(frozen=True)
class Sparse(Foreign):
    """A sparse matrix. To the rules of dense ops it is foreign."""

    spec: Spec


UNKNOWN_BOOL = Foreign("bool")
UNKNOWN_STR = Foreign("str")
UNDECIDED = Foreign("one of several types")


def pack_position(shape: Shape) -> int | None:
    return next((i for i, dim in enumerate(shape) if isinstance(dim, Pack)), None)


def join(values: Sequence[object]) -> object:
    """What is true of all of `values`: dims on which they disagree become unknown."""
    return reduce(_join_values, values)


def widened(value: object) -> object:
    """A rule's result with its ranks, but none of its sizes."""
    if isinstance(value, Spec):
        dtype = IndexInto(UNKNOWN) if isinstance(value.dtype, IndexInto) else value.dtype
        return Spec(dtype, tuple(d if isinstance(d, Unknown) else UNKNOWN for d in value.shape))
    if isinstance(value, Many):
        return Many(widened(value.item))
    return tuple(map(widened, value)) if isinstance(value, tuple) else value


def join_dims(a: Dim, b: Dim) -> Dim:
    if equal(a, b):
        return a if a == b else _least_exact(a, b)
    return ANY if ANY in (a, b) else UNKNOWN


def join_dtypes(a: Element, b: Element) -> Element:
    if isinstance(a, IndexInto) and isinstance(b, IndexInto):
        return IndexInto(join_dims(a.size, b.size))
    if a == b:
        return a
    if AnyDType in (a, b):
        return AnyDType
    return next(base for base in upper_bound(a).__mro__ if issubclass(upper_bound(b), base))


def _least_exact(a: Dim, b: Dim) -> Dim:
    # Only what holds on both paths may be kept, and a quotient may be exact on just one.
    return min(a, b, key=lambda dim: sum(quotient.exact for quotient in quotients(dim)))


def _join_shapes(a: Shape, b: Shape) -> Shape:
    if ANY_AXES in a + b:
        return (ANY_AXES,)
    packs = [[(i, dim) for i, dim in enumerate(s) if isinstance(dim, Pack)] for s in (a, b)]
    if len(a) != len(b) or packs[0] != packs[1]:
        return (UNKNOWN_AXES,)
    return tuple(x if x == y else join_dims(x, y) for x, y in zip(a, b, strict=True))


def _join_values(a: object, b: object) -> object:
    if isinstance(a, Many) or isinstance(b, Many):
        return Many(join([v.item if isinstance(v, Many) else v for v in (a, b)]))
    if isinstance(a, Spec) and isinstance(b, Spec):
        return Spec(join_dtypes(a.dtype, b.dtype), _join_shapes(a.shape, b.shape))
    if isinstance(a, Spec) or isinstance(b, Spec):
        return UNDECIDED
    if isinstance(a, tuple) and isinstance(b, tuple):
        if len(a) == len(b):
            return tuple(map(_join_values, a, b))
        item = join(a + b)
        return (item if isinstance(item, Many) else Many(item),)
    if isinstance(a, Sparse) and isinstance(b, Sparse):
        dtype, shape = join_dtypes(a.spec.dtype, b.spec.dtype), (a.spec.shape, b.spec.shape)
        return Sparse(a.kind, Spec(dtype, _join_shapes(*shape)))
    if isinstance(a, Layer) and isinstance(b, Layer):
        return Layer(tuple(map(_join_values, a.arguments, b.arguments)))
    if type(a) is type(b) and a == b:
        return a
    if all(isinstance(value, bool) or value == UNKNOWN_BOOL for value in (a, b)):
        return UNKNOWN_BOOL
    if isinstance(a, int | Poly | Unknown) and isinstance(b, int | Poly | Unknown):
        return join_dims(a, b)
    numbers = all(isinstance(value, float | int | Poly | Unknown) for value in (a, b))
    return 0.0 if numbers else UNDECIDED
