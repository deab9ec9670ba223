"""Rules for ops that move, repeat or cut out elements."""

from __future__ import annotations

from shapely_ad._shapes.arguments import (
    as_int,
    as_items,
    as_option,
    as_shape,
    as_size,
    find_axes,
    find_axis,
    is_sequence,
    rank,
    replaced,
    unwrapped,
)
from shapely_ad._shapes.dims import UNKNOWN, Dim, Pack, Shape
from shapely_ad._shapes.dtypes import decay
from shapely_ad._shapes.errors import RangeError, ShapeError
from shapely_ad._shapes.findings import degenerate, holds, unchecked
from shapely_ad._shapes.matching import has_unknown_rank, is_one, meet, same_shape
from shapely_ad._shapes.promotion import adopt, need_integer
from shapely_ad._shapes.proofs import at_most, equal, is_named
from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.values import UNDECIDED, Foreign, Spec, pack_position
from shapely_ad._shapes.wording import counted, kind_of, show, show_apart, show_shape


def need_matrices(shape: Shape) -> None:
    """The last two axes must be there, and be known."""
    if len(shape) < 2 and pack_position(shape) is None:
        raise ShapeError("the tensor needs at least two axes. Add one with unsqueeze")
    find_axis(shape, -2)


@rule("Tensor.permute")
def permute(x: Spec, axes: tuple[object, ...]) -> Spec:
    order = as_items(unwrapped(axes), "the axes")
    _one_per_axis(x.shape, len(order), "axis", "axes")
    return Spec(x.dtype, tuple(x.shape[place] for place in find_axes(x.shape, order)))


@rule("Tensor.transpose")
def transpose(x: Spec, a: object, b: object) -> Spec:
    first, second = find_axis(x.shape, a), find_axis(x.shape, b)
    return Spec(
        x.dtype, replaced(replaced(x.shape, first, x.shape[second]), second, x.shape[first])
    )


@rule("Tensor.T", label=".T")
def transposed(x: Spec) -> Spec:
    if rank(x.shape) != 2:
        raise ShapeError(
            f".T is for two axes, and this has {len(x.shape)}. "
            "Use .mT to swap the last two, or permute"
        )
    return transpose(x, 0, 1)


@rule("Tensor.mT", label=".mT")
def matrices_transposed(x: Spec) -> Spec:
    need_matrices(x.shape)
    return transpose(x, -2, -1)


@rule("Tensor.broadcast_to")
def broadcast_to(x: Spec, shape: object) -> Spec:
    return stretched(x, as_shape(shape))


def stretched(x: Spec, shape: Shape) -> Spec:
    target = list(shape)
    if has_unknown_rank((*x.shape, *target)):
        unchecked(f"{show_shape(x.shape)} must stretch to {show_shape(tuple(target))}")
        return Spec(x.dtype, tuple(target))
    if len(target) < len(x.shape):
        raise ShapeError(
            f"{show_shape(tuple(target))} has fewer axes than the tensor. Reduce or squeeze first"
        )
    for place in range(-len(x.shape), 0):
        dim = x.shape[place]
        if is_one(dim) and not isinstance(target[place], Pack):
            continue
        met = meet(dim, target[place])
        if met is None:
            have, want = show_apart(dim, target[place])
            raise ShapeError(
                f"axis {place} is {have} and cannot become {want}, as only an unnamed axis of "
                "size 1 stretches. Add one with unsqueeze, or tile with repeat"
            )
        if isinstance(dim, int) or is_named(dim):  # Any other dim may be 1 and stretch.
            target[place] = met
    return Spec(x.dtype, tuple(target))


@rule("Tensor.narrow")
def narrow(x: Spec, axis: object, start: object, length: object) -> Spec:
    place = find_axis(x.shape, axis)
    size, first, count = x.shape[place], _least_start(start), as_int(length, "length")
    for name, value in (("start", first), ("length", count)):
        if not holds(at_most(0, value), lambda: "start and length must not be negative"):
            raise RangeError(f"{name} is {value}, but must not be negative")
    if not holds(at_most(first + count, size), lambda: f"{first + count} must be at most {size}"):
        raise RangeError(
            f"{show(count)} elements from {show(first)} end at {show(first + count)}, past the "
            f"end of axis {place}, which is {show(size)}. Lower the start or the length"
        )
    return Spec(x.dtype, replaced(x.shape, place, count))


def _int(value: object, what: str) -> Dim:
    """As `as_int`, where a tensor would do too."""
    if isinstance(value, Foreign) and value != UNDECIDED:
        raise TypeError(f"{what} must be an int, not {kind_of(value)}. Or pass a sa.tensor")
    return as_int(value, what)


def _least_start(start: object) -> Dim:
    """A tensor's value is checked as an index's is, so the window need only fit somewhere."""
    if not isinstance(start, Spec):
        return _int(start, "start")
    need_integer(start.dtype, "start")
    same_shape(start.shape, (), "start", "a scalar", "For a start in each row, use vmap or gather")
    return 0


@rule("Tensor.flip")
def flip(x: Spec, axis: object) -> Spec:
    find_axes(x.shape, axis)
    return Spec(x.dtype, x.shape)


@rule("Tensor.repeat")
def repeat(x: Spec, counts: tuple[object, ...]) -> Spec:
    times = [as_size(count, "a count") for count in as_items(unwrapped(counts), "the counts")]
    _one_per_axis(x.shape, len(times), "count", "counts")
    return Spec(x.dtype, tuple(dim * count for dim, count in zip(x.shape, times, strict=True)))


def as_margins(pair: object) -> tuple[Dim, Dim]:
    if not isinstance(pair, tuple) or len(as_items(pair, "a pair of widths")) != 2:
        raise TypeError("each axis takes a (before, after) pair, as in ((0, 0), (1, 2))")
    return as_size(pair[0], "a width"), as_size(pair[1], "a width")


@rule("Tensor.pad")
def pad(x: Spec, widths: object, value: object = 0, mode: object = "constant") -> Spec:
    copies = as_option(mode, "mode", ("constant", "reflect", "edge")) in ("reflect", "edge")
    dtype = decay(x.dtype) if type(value) is int and value == 0 else adopt(x.dtype, value)
    margins = [as_margins(pair) for pair in as_items(widths, "widths")]
    _one_per_axis(x.shape, len(margins), "(before, after) pair", "(before, after) pairs")
    shape = tuple(d + a + b for d, (a, b) in zip(x.shape, margins, strict=True))
    for place, (old, new) in enumerate(zip(x.shape, shape, strict=True)):
        if copies and old == 0 and at_most(1, new):
            raise degenerate(f"axis {place} is empty, so mode {mode!r} has nothing to pad it with")
    return Spec(x.dtype if copies else dtype, shape)


@rule("Tensor.roll")
def roll(x: Spec, shift: object, axis: object) -> Spec:
    shifts = as_items(shift, "shift") if is_sequence(shift) else (shift,)
    for each in shifts:
        as_int(each, "shift")
    count = len(find_axes(x.shape, axis))
    if is_sequence(shift) and len(shifts) != count:
        raise ShapeError(
            f"the call gives {counted(len(shifts), 'shift', 'shifts')} for "
            f"{counted(count, 'axis', 'axes')}. Give one for each, or one int for all"
        )
    return Spec(x.dtype, x.shape)


@rule("Tensor.repeat_interleave")
def repeat_interleave(x: Spec, count: object, axis: object) -> Spec:
    place = find_axis(x.shape, axis)
    size = x.shape[place]
    if not isinstance(count, Spec):
        return Spec(
            x.dtype, replaced(x.shape, place, size * as_size(_int(count, "count"), "count"))
        )
    need_integer(count.dtype, "count")
    same_shape(count.shape, (size,), "count", f"axis {place}", "Give a count for each position")
    return Spec(x.dtype, replaced(x.shape, place, UNKNOWN))


@rule("Tensor.diagonal")
def diagonal(x: Spec) -> Spec:
    need_matrices(x.shape)
    rows, columns = x.shape[-2:]
    length = meet(rows, columns) if equal(rows, columns) else None
    if length is None:
        length = rows if at_most(rows, columns) else columns if at_most(columns, rows) else UNKNOWN
    return Spec(x.dtype, (*x.shape[:-2], length))


@rule("Tensor.tril", "Tensor.triu")
def triangle(x: Spec, diagonal: object = 0) -> Spec:
    as_int(diagonal, "diagonal")
    need_matrices(x.shape)
    return Spec(decay(x.dtype), x.shape)


def _one_per_axis(shape: Shape, given: int, one: str, several: str) -> None:
    if given != rank(shape):
        raise ShapeError(
            f"the tensor has {counted(len(shape), 'axis', 'axes')}, but the call gives "
            f"{counted(given, one, several)}. Give one for each axis"
        )
