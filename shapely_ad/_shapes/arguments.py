"""Reading the arguments that many rules share: sizes, axes, flags and sequences."""

from __future__ import annotations

import math
from typing import TypeGuard

from shapely_ad._shapes.axis import Axis
from shapely_ad._shapes.dims import (
    ANY,
    ANY_AXES,
    UNKNOWN,
    UNKNOWN_AXES,
    Dim,
    Pack,
    Poly,
    Shape,
    Symbol,
    Unknown,
    atoms,
)
from shapely_ad._shapes.errors import ShapeError, Undecidable
from shapely_ad._shapes.facts import assumed
from shapely_ad._shapes.findings import choose, degenerate, holds, unchecked
from shapely_ad._shapes.inferred import AxisRange, PastPack, named_pack
from shapely_ad._shapes.proofs import at_most
from shapely_ad._shapes.values import (
    UNDECIDED,
    UNKNOWN_BOOL,
    UNKNOWN_STR,
    AxisName,
    Many,
    Spec,
    pack_position,
)
from shapely_ad._shapes.wording import counted, kind_of, show_shape

# NumPy stops at 64 axes, and some ops and transforms need a few more than they are given.
MAX_RANK = 32
# At eight bytes each, these fill the offsets that NumPy can count.
MAX_ELEMENTS = 2**60


class _Loose(Unknown):
    """A number that mypy would have typed `Any`, such as `2**i`. As a size it is trusted."""


# ANY itself stands for any value at all, and so may be a tensor or a tuple.
LOOSE = _Loose(trusted=True)


def is_dim(value: object) -> TypeGuard[Dim]:
    return isinstance(value, int | Poly | Unknown) and not isinstance(value, bool)


def is_sequence(value: object) -> TypeGuard[tuple[object, ...]]:
    return isinstance(value, tuple) and not isinstance(value, Spec)


def is_axis_name(value: object) -> bool:
    return isinstance(value, AxisName) or (
        isinstance(value, type) and issubclass(value, Axis) and value is not Axis
    )


def as_int(value: object, what: str) -> Dim:
    if is_dim(value):
        return ANY if value is LOOSE else UNKNOWN if isinstance(value, PastPack) else value
    if value == UNDECIDED:
        return UNKNOWN
    fix = ". Give it a size, or read one from x.shape" if is_axis_name(value) else ""
    raise TypeError(f"{what} must be an int, not {kind_of(value)}{fix}")


def holds_at_least(given: Dim, bound: Dim) -> bool:
    """As `holds`, for a size or an axis that an op was given, and has not computed itself."""
    least = facts.least_int if given == UNKNOWN and (facts := assumed()) else None
    if least is not None and at_most(bound, least):
        return True
    return holds(at_most(bound, given), lambda: f"{given} must be at least {bound}")


def as_size(value: object, what: str = "a size", least: int = 0) -> Dim:
    dim = as_int(value, what)
    if isinstance(dim, Pack):
        return dim
    bound = least if isinstance(dim, int) else max(least, 0)
    if not holds_at_least(dim, bound):
        raise ShapeError(f"{what} must be at least {least}, but is {dim}")
    return dim


def as_shape(value: object, least: int = 0) -> Shape:
    """A sequence of sizes, or a single size."""
    if value == ANY:
        return (ANY_AXES,)
    if value == UNDECIDED:
        return (UNKNOWN_AXES,)
    items = value if is_sequence(value) else (value,)
    shape = tuple(
        (ANY_AXES if item.item == ANY else UNKNOWN_AXES)
        if isinstance(item, Many)
        else as_size(item, least=least)
        for item in items
    )
    if sum(isinstance(dim, Pack) for dim in shape) > 1:
        return (ANY_AXES if ANY_AXES in shape else UNKNOWN_AXES,)
    return within_rank_limit(shape)


def within_rank_limit(shape: Shape) -> Shape:
    if len(shape) > MAX_RANK:
        raise ShapeError(f"a tensor has at most {MAX_RANK} axes, but this would have {len(shape)}")
    return shape


def within_size_limit(shape: Shape) -> None:
    # NumPy multiplies the sizes that are not 0, even for an empty array.
    if math.prod(int(dim) for dim in shape if isinstance(dim, int) and dim) >= MAX_ELEMENTS:
        raise degenerate(
            "the sizes multiply to 2**60 or more, which is beyond what a tensor can address. "
            "Check how they were computed"
        )


def unwrapped(values: tuple[object, ...]) -> tuple[object, ...]:
    """The arguments of `f(2, 3)`, also when it is written `f((2, 3))`."""
    return values[0] if len(values) == 1 and is_sequence(values[0]) else values


def as_items(value: object, what: str) -> tuple[object, ...]:
    """The items of a sequence whose length the types give."""
    if value in (ANY, UNDECIDED):
        raise Undecidable(f"the type of {what} is not known")
    if not is_sequence(value):
        raise TypeError(f"{what} must be a tuple or a list, not {kind_of(value)}")
    if any(isinstance(item, Many | Pack) for item in value):
        raise Undecidable(f"the length of {what} is not known")
    return value


def as_flag(value: object, what: str) -> bool:
    if isinstance(value, bool):
        return value
    if value in (UNKNOWN_BOOL, ANY):
        return choose((False, True), what)
    raise TypeError(f"{what} must be True or False, not {kind_of(value)}")


def as_option(value: object, what: str, options: tuple[str, ...]) -> str | None:
    """One of a few words, or None if it is not a literal."""
    if value in (UNKNOWN_STR, ANY, UNDECIDED):
        return None
    if isinstance(value, str) and value in options:
        return value
    found = repr(value) if isinstance(value, str) else kind_of(value)
    raise degenerate(f"{what} must be {' or '.join(map(repr, options))}, not {found}")


def rank(shape: Shape) -> int:
    if pack_position(shape) is not None:
        raise Undecidable(f"the rank of {show_shape(shape)} is not known")
    return len(shape)


def find_axis(shape: Shape, axis: object, *, extra: int = 0) -> int:
    """The place in `shape` of a position or a name. `extra` counts axes about to be inserted."""
    if is_axis_name(axis):
        return _find_name(shape, axis)
    if not is_dim(axis) and axis != UNDECIDED:
        raise TypeError(f"an axis is a position or an Axis class, not {kind_of(axis)}")
    if isinstance(axis, PastPack) and axis.pack == named_pack(shape):
        from_end = axis.offset - (len(shape) - 1) - extra
        if from_end >= 0:
            raise ShapeError(
                f"the axis lies past the last of {show_shape(shape)}. Write -1 for that"
            )
        axis = from_end
    if not isinstance(axis, int):
        return choose(range(rank(shape) + extra), "the axis")
    if isinstance(axis, Axis):
        raise ShapeError(f"{axis!r} is a size. For the axis, pass the class {type(axis).__name__}")
    count, pack = len(shape) + extra, pack_position(shape)
    place = axis + count if axis < 0 else axis
    if pack is not None and (place <= pack if axis < 0 else place >= pack + extra):
        raise Undecidable(f"axis {axis} of {show_shape(shape)} is not known")
    if not 0 <= place < count:
        valid = f"Use {-count} to {count - 1}" if count else "A scalar has no axes"
        holder = "the result" if extra else "the tensor"
        raise ShapeError(
            f"there is no axis {axis}, as {holder} has {counted(count, 'axis', 'axes')}. {valid}"
        )
    return int(place)


def find_axes(shape: Shape, axes: object) -> tuple[int, ...]:
    """The places of one axis or several, none of them twice."""
    items = as_items(axes, "the axes") if is_sequence(axes) else (axes,)
    places = tuple(find_axis(shape, axis) for axis in items)
    for place in places:
        if places.count(place) > 1:
            raise ShapeError(f"axis {place} is given twice. List each axis once")
    return places


def spanned_axes(shape: Shape, axes: object) -> range | None:
    """The places of `tuple(range(1, x.ndim))` and the like, if they take in a whole `*S`."""
    match axes, pack_position(shape):
        case (AxisRange(start=start, stop=stop),), int(pack) if stop.pack == shape[pack]:
            if 0 <= start <= pack <= stop.offset < len(shape):
                return range(start, stop.offset + 1)
    return None


def replaced(shape: Shape, place: int, *dims: Dim) -> Shape:
    return within_rank_limit(shape[:place] + dims + shape[place + 1 :])


def _report_possible_namesakes(shape: Shape, name: Poly) -> None:
    """At run time an `int` may have the name too, and so has `Batch * N` if N is 1."""
    for dim in shape:
        found = set(atoms(dim))
        if dim in (UNKNOWN, UNKNOWN_AXES):
            unchecked(f"no other axis may be named {name}")
        elif name.atom in found and not all(isinstance(a, Symbol) and a.named for a in found):
            unchecked(f"{dim} must not come to just {name}")


def _find_name(shape: Shape, name: object) -> int:
    if isinstance(name, AxisName):
        label, places = str(name.dim), [i for i, dim in enumerate(shape) if dim == name.dim]
    else:
        label = getattr(name, "__name__", "")
        places = [i for i, dim in enumerate(shape) if type(dim) is name]
    if len(places) == 1:
        if isinstance(name, AxisName):
            _report_possible_namesakes(shape, name.dim)
        return places[0]
    if places:
        raise ShapeError(
            f"{label} names both axis {places[0]} and axis {places[1]}. Give the axis by position"
        )
    if ANY in shape or ANY_AXES in shape:
        raise Undecidable(f"it is not known which axis of {show_shape(shape)} is {label}")
    raise ShapeError(
        f"no axis is named {label}. Use one of the tensor's own names or a position, "
        "or name the axis with realize"
    )
