"""Arguments of which the checker has read more from the source than their types say."""

from __future__ import annotations

from dataclasses import dataclass, field

from shapely_ad._shapes.dims import UNKNOWN, Dim, Pack, Shape, Symbol, Unknown, atoms, total
from shapely_ad._shapes.dtypes import IndexInto
from shapely_ad._shapes.findings import unguarded
from shapely_ad._shapes.proofs import at_most, never_negative
from shapely_ad._shapes.values import Foreign, Many, Spec


@dataclass(frozen=True)
class AfterStart:
    """The stop of `x[i : i + n]`, which is known only by how far it is from the start."""

    length: Dim
    source: object = field(default=None, compare=False)
    """The slice, by which the facts know it."""


@dataclass(frozen=True)
class Repeated(Many):
    """`count` times `item`, or none if that is negative, as it is for `range(1, 0)`."""

    count: Dim


@dataclass(frozen=True)
class PastPack(Unknown):
    """`offset` more than the number of axes in a `*S`, as `x.ndim - 1` is."""

    pack: Pack | None = None
    offset: int = 0


@dataclass(frozen=True)
class AxisRange(Many):
    """`range(start, stop)`, which as axes may span a `*S`."""

    start: int
    stop: PastPack


@dataclass(frozen=True)
class Array(Foreign):
    """A NumPy array. Only `sa.tensor` and its kin take it."""

    spec: Spec


@dataclass(frozen=True)
class Coordinate(IndexInto):
    """The row or column of a flat `Index`. It was computed, so a longer axis may be meant."""


def named_pack(shape: Shape) -> Pack | None:
    return next((dim for dim in shape if isinstance(dim, Pack) and dim.symbol), None)


def times(item: object) -> Dim:
    """How many values one item of a sequence stands for."""
    if isinstance(item, Repeated) and never_negative(item.count):
        return item.count
    return UNKNOWN if isinstance(item, Many | Pack) else 1


def length_of(items: tuple[object, ...]) -> Dim:
    return total(map(times, items))


def may_be_empty(items: tuple[object, ...]) -> bool:
    return not any(at_most(1, times(item)) for item in items)


def has_names(size: Dim) -> bool:
    return any(isinstance(atom, Symbol) and atom.named for atom in atoms(size))


def report_missing_names(*sizes: Dim) -> None:
    """For sizes that are counted when the program runs, and so come without their axis names."""
    for size in sizes:
        if has_names(size):
            unguarded(f"the axis of size {size} runs without a name. Give it one with realize")
