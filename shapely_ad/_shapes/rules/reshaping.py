"""Rules for ops that regroup elements without moving them."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator

from shapely_ad._shapes.arguments import (
    as_shape,
    find_axes,
    find_axis,
    replaced,
    unwrapped,
    within_rank_limit,
)
from shapely_ad._shapes.dims import (
    ANY,
    ANY_AXES,
    UNKNOWN,
    Dim,
    Pack,
    Poly,
    Shape,
    Unknown,
    divide,
    divide_evenly,
    element_count,
    terms,
)
from shapely_ad._shapes.errors import ShapeError, Undecidable
from shapely_ad._shapes.findings import degenerate, holds, report, unchecked
from shapely_ad._shapes.matching import has_unknown_rank, is_one
from shapely_ad._shapes.proofs import (
    assume_exact,
    divides,
    equal,
    learn_from,
    never_negative,
    quotients,
)
from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.values import Spec, pack_position
from shapely_ad._shapes.wording import show, show_shape


@rule("Tensor.reshape")
def reshape(x: Spec, dims: tuple[object, ...]) -> Spec:
    target = (ANY_AXES,) if dims == (ANY,) else as_shape(unwrapped(dims), least=-1)
    target = tuple(learn_from(dim, x.shape) for dim in target)
    if target.count(-1) > 1:
        raise ShapeError(f"only one size in {show_shape(target)} may be -1")
    result = _fill_in(x.shape, target) if -1 in target else _same_count(x.shape, target)
    _report_scrambling(x.shape, result)
    return Spec(x.dtype, result)


@rule("Tensor.flatten")
def flatten(x: Spec, start: object = 0, end: object = -1) -> Spec:
    if not x.shape and (start, end) == (0, -1):
        return Spec(x.dtype, (1,))
    first, last = _end_of_span(x.shape, start, 0), _end_of_span(x.shape, end, -1)
    if first > last:
        raise ShapeError(f"the first axis, {first}, comes after the last, {last}. Swap them")
    if first == last and (start, end) != (0, -1) and isinstance(x.shape[first], Pack):
        unchecked(f"{x.shape[first]} must have an axis. reshape with -1 needs none")
    merged = element_count(x.shape[first : last + 1])
    return Spec(x.dtype, (*x.shape[:first], merged, *x.shape[last + 1 :]))


@rule("Tensor.squeeze")
def squeeze(x: Spec, axis: object = None) -> Spec:
    if axis is None:
        return Spec(x.dtype, _without_ones(x.shape))
    places = find_axes(x.shape, axis)
    for place in places:
        dim = x.shape[place]
        if not holds(equal(dim, 1), lambda: "the squeezed axis must be 1"):
            raise ShapeError(
                f"axis {place} is {show(dim)}, and only an axis of size 1 can be squeezed. "
                "Reduce it with sum or mean, or pick one position with a subscript"
            )
    return Spec(x.dtype, tuple(dim for place, dim in enumerate(x.shape) if place not in places))


@rule("Tensor.unsqueeze")
def unsqueeze(x: Spec, axis: object) -> Spec:
    place = find_axis(x.shape, axis, extra=1)
    return Spec(x.dtype, within_rank_limit((*x.shape[:place], 1, *x.shape[place:])))


@rule("Tensor.numel")
def numel(x: Spec) -> Dim:
    return element_count(x.shape)


def _end_of_span(shape: Shape, axis: object, side: int) -> int:
    """As `find_axis`, but a span may start at the first axis of a pack, or end at its last."""
    pack = pack_position(shape)
    if pack is not None and axis == (pack if side == 0 else pack - len(shape)):
        return pack
    return find_axis(shape, axis)


def _without_ones(shape: Shape) -> Shape:
    if has_unknown_rank(shape) or ANY in shape:
        raise Undecidable("it is not known which axes are 1")
    for dim in shape:
        if not isinstance(dim, int):
            raise ShapeError(
                f"the rank would depend on whether {dim} is 1. Say which axis: squeeze(axis)"
            )
    return tuple(dim for dim in shape if dim != 1)


def _fill_in(source: Shape, target: Shape) -> Shape:
    place = target.index(-1)
    count, rest = element_count(source), element_count(replaced(target, place))
    if rest == 0:
        raise degenerate(f"the -1 in {show_shape(target)} could be any size, beside a 0. Give it")
    # Long division would not find the factor that (A+1) * B shares with (A+1) * 3.
    top, bottom = _changed(source, target), _changed(replaced(target, place), source)
    if count == 0 or isinstance(count, int) or isinstance(rest, Unknown):
        top, bottom = count, rest
    if bottom != 1 and not holds(divides(bottom, top), lambda: f"{bottom} must divide {top}"):
        raise ShapeError(
            f"{show(count)} elements do not fill {show_shape(target)}, as they are not a multiple "
            f"of {show(rest)}. Change one of the other sizes"
        )
    return replaced(target, place, divide(top, bottom, exact=True))


def _same_count(source: Shape, target: Shape) -> Shape:
    have, want = element_count(source), element_count(target)
    verdict = equal(have, want)
    if not holds(
        verdict, lambda: f"{_changed(source, target)} must equal {_changed(target, source)}"
    ):
        raise ShapeError(
            f"the tensor has {show(have)} elements, but {show_shape(target)} has {show(want)}. "
            "Make the sizes multiply to the same count, or write -1 for one of them"
        )
    if have == 0 and _is_literal(source + target) and _splits_unevenly(source, target):
        raise degenerate(
            f"{show_shape(target)} splits an axis and leaves a remainder, which only an empty "
            "tensor would hide. Make the new sizes multiply to the old one"
        )
    if verdict is None and _proves_exact(source, target):
        return tuple(dim if dim in source else assume_exact(dim) for dim in target)
    if verdict is None:  # A size that comes to -1 is filled in, and so may be any.
        return tuple(dim if dim in source or _is_size(dim) else UNKNOWN for dim in target)
    return target


def _is_literal(shape: Shape) -> bool:
    return all(isinstance(dim, int) for dim in shape)


def _is_size(dim: Dim) -> bool:
    return not isinstance(dim, Poly) or never_negative(dim)


def _splits_unevenly(source: Shape, target: Shape) -> bool:
    """Whether `target` only splits axes, some of them as `(h, d // h)` with a remainder.

    The checker takes a reshape that succeeded as proof that there was none.
    """
    reached = {(0, False)}  # How much of the target is used up, and whether a remainder was left.
    for size in source:
        reached = {
            (end, remainder or element_count(target[start:end]) != size)
            for start, remainder in reached
            for end in range(start + 1, len(target) + 1)
            if _is_split(size, target[start:end])
        }
    return (len(target), True) in reached


def _is_split(size: Dim, parts: Shape) -> bool:
    others = (element_count(replaced(parts, place)) for place in range(len(parts)))
    return element_count(parts) == size or any(
        divisor != 0 and part == size // divisor
        for part, divisor in zip(parts, others, strict=True)
    )


def _changed(shape: Shape, other: Shape) -> Dim:
    """The product of the dims of `shape` that `other` does not share."""
    return element_count(tuple((Counter(shape) - Counter(other)).elements()))


def _proves_exact(source: Shape, target: Shape) -> bool:
    """Whether equal counts force the new quotients to be exact.

    They do when the counts agree as true ratios and flooring could only shrink the target's.
    """
    old = [dim for dim in source if dim not in target]
    new = [dim for dim in target if dim not in source]
    if any(not quotient.exact for quotient in quotients(*old)):
        return False
    for dim in new:
        if isinstance(dim, Unknown):
            return False
        if quotients(dim) and any(factor < 0 for _, factor in terms(dim)):
            return False
    if any(quotients(quotient.denominator) for quotient in quotients(*new)):
        return False
    ratios = tuple(dim if dim in source else assume_exact(dim) for dim in target)
    return equal(element_count(source), element_count(ratios)) is True


def _report_scrambling(source: Shape, target: Shape) -> None:
    """Splits and merges leave each old boundary between axes nested with each new one."""
    if _is_literal(source + target):
        return
    for old, new in _segments(source, target):
        pairs = itertools.product(_boundaries(old), _boundaries(new))
        if not all(itertools.starmap(_nested, pairs)):
            report(
                "shape-reshape",
                f"{show_shape(target)} is not a split or merge of neighbouring axes, so it mixes "
                "up their elements. Put the axes in order first, with transpose or permute",
            )


def _segments(source: Shape, target: Shape) -> Iterator[tuple[Shape, Shape]]:
    """Both shapes, cut wherever they have a boundary in common."""
    for i, j in itertools.product(range(1, len(source)), range(1, len(target))):
        before, after = element_count(source[:i]), element_count(target[:j])
        if (
            before != 0
            and not isinstance(before + after, Unknown)
            and equal(before, after) is not False
        ):
            yield source[:i], target[:j]
            yield from _segments(source[i:], target[j:])
            return
    yield source, target


def _boundaries(shape: Shape) -> list[Poly | int]:
    kept = tuple(dim for dim in shape if not is_one(dim))
    # An `int` may be the rest of a split, whatever size comes before it.
    counts = (element_count(kept[:end]) for end in range(1, len(kept)) if kept[end] != UNKNOWN)
    return [count for count in counts if not isinstance(count, Unknown) and count != 0]


def _nested(a: Poly | int, b: Poly | int) -> bool:
    if quotients(a, b):
        return True
    scale_a, scale_b = terms(a)[0][1], terms(b)[0][1]
    regroups_literals = a * scale_b == b * scale_a
    return regroups_literals or any(divide_evenly(*pair) is not None for pair in ((a, b), (b, a)))
