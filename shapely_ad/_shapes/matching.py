"""What happens where dims meet: equality and broadcasting."""

from __future__ import annotations

from collections.abc import Sequence

from shapely_ad._shapes.axis import Axis, Tracked
from shapely_ad._shapes.dims import (
    ANY,
    ANY_AXES,
    UNKNOWN_AXES,
    Dim,
    Pack,
    Poly,
    Shape,
    Symbol,
    Unknown,
)
from shapely_ad._shapes.errors import ShapeError, Undecidable
from shapely_ad._shapes.facts import assumed
from shapely_ad._shapes.findings import holds, report, unchecked
from shapely_ad._shapes.proofs import equal, learn_from
from shapely_ad._shapes.proofs import is_named as is_named
from shapely_ad._shapes.values import Expanded, Reshaped, Spec, pack_position
from shapely_ad._shapes.wording import counted, show, show_apart, show_shape


def is_one(dim: Dim) -> bool:
    """Whether the axis may stretch or be dropped. A named axis never may."""
    facts = assumed()
    return (dim if facts is None else facts.apply(dim)) == 1 and not is_named(dim)


def has_unknown_rank(shape: Shape) -> bool:
    return UNKNOWN_AXES in shape or ANY_AXES in shape


def meet(a: Dim, b: Dim) -> Dim | None:
    """The dim that two dims are if they must be equal, or None if they cannot be."""
    if isinstance(a, Pack) or isinstance(b, Pack):
        return a if a == b or equal(a, b) else None
    if isinstance(a, Axis) and isinstance(b, Axis) and type(a) is not type(b):
        return None
    if not holds(equal(a, b), lambda: f"{a} must equal {b}"):
        return None
    return learn_from(max(a, b, key=_detail), (a, b))


def same_dim(a: Dim, b: Dim, subject: str, other: str, fix: str) -> Dim:
    met = meet(a, b)
    if met is None:
        left, right = show_apart(a, b)
        raise ShapeError(f"{subject} is {left}, but {other} is {right}. {fix}")
    return met


def same_shape(a: Shape, b: Shape, subject: str, other: str, fix: str) -> Shape:
    """The shape of two things that must have the same one."""
    if has_unknown_rank(a) or has_unknown_rank(b):
        unchecked(f"{show_shape(a)} must equal {show_shape(b)}")
        return b if has_unknown_rank(a) else a
    if len(a) != len(b):
        raise ShapeError(
            f"{subject} has {_described(a)}, where {other} has {_described(b)}. "
            f"{_rank_fix(a, b) or fix}"
        )
    met = []
    for place, (x, y) in enumerate(zip(a, b, strict=True)):
        dim = meet(x, y)
        if dim is None:
            left, right = show_apart(x, y)
            raise ShapeError(
                f"{subject} has {left} where {other} has {right}, at axis {_label(a, place)}. "
                f"{_order_fix(a, b) or fix}"
            )
        met.append(dim)
    return tuple(met)


def broadcast(operands: Sequence[Spec]) -> Shape:
    """The shape to which NumPy would stretch the operands, except that names never stretch."""
    shapes = [operand.shape for operand in operands]
    result: Shape = ()
    for shape in shapes:
        result = _broadcast_pair(result, shape)
    if len(set(map(len, shapes))) > 1:
        _report_stretched_operand(operands, result)
    return result


def _broadcast_pair(a: Shape, b: Shape) -> Shape:
    shared = min(len(a), len(b))
    tail: list[Dim] = []
    for place in range(-1, -shared - 1, -1):
        x, y = a[place], b[place]
        if isinstance(x, Pack) or isinstance(y, Pack):
            aligned = (x == y or equal(x, y)) and not has_unknown_rank((x,))
            heads = a[: len(a) + place + 1], b[: len(b) + place + 1]
            # A 1 stretches to one axis of a pack, which shifts the rest against each other.
            if not aligned and (is_one(x) or is_one(y) or _may_align(*heads)):
                raise Undecidable(f"{show_shape(a)} must broadcast with {show_shape(b)}")
        dim = _broadcast_dims(x, y)
        if dim is None:
            left, right = show_apart(x, y)
            raise ShapeError(
                f"{left} and {right} meet at axis {place} and do not broadcast. "
                f"{_broadcast_fix(a, b, x, y)}"
            )
        tail.append(dim)
    longer = max(a, b, key=len)
    return longer[: len(longer) - shared] + tuple(reversed(tail))


def _may_align(a: Shape, b: Shape) -> bool:
    """Whether heads of shapes, one of which ends in a pack, could broadcast whatever it holds."""
    return has_unknown_rank(a + b) or any(all(d in (1, ANY) for d in head) for head in (a, b))


def _broadcast_dims(a: Dim, b: Dim) -> Dim | None:
    if is_one(a) and is_one(b):
        return max(a, b, key=_detail)
    if is_one(a) or is_one(b):
        return b if is_one(a) else a
    for unknown, other in ((a, b), (b, a)):
        if type(unknown) is Unknown and not isinstance(other, Pack):
            unchecked(f"{a} must broadcast with {b}")
            # A type variable may be 1 and stretch to the unknown size.
            return other if isinstance(other, int) or is_named(other) else unknown
    met = meet(a, b)
    if met is not None and equal(a, b) is None and not isinstance(met, Pack | int):
        # Sizes that a remainder may set apart: if either is 1, the other wins.
        return Unknown()
    return met


def _report_stretched_operand(operands: Sequence[Spec], result: Shape) -> None:
    highest = [operand for operand in operands if len(operand.shape) == len(result)]
    if any(isinstance(operand, Expanded) for operand in highest):
        return
    for place, dim in enumerate(result):
        if not is_one(dim) and all(is_one(operand.shape[place]) for operand in highest):
            # Without its 1 it would not fit at all, so the stretch is what it was reshaped for.
            if isinstance(highest[0], Reshaped) and _lacks(highest[0].shape, dim):
                continue
            report(
                "shape-broadcast",
                f"the ranks differ and axis {place} of {show_shape(highest[0].shape)} is "
                f"stretched, giving {show_shape(result)}. Drop that axis with squeeze({place}) "
                "or, if this is meant, give both the same rank with unsqueeze(0)",
            )


def _lacks(shape: Shape, dim: Dim) -> bool:
    return all(equal(own, dim) is False for own in shape)


def _detail(dim: Dim) -> int:
    """How much a dim says, for choosing between two that are equal."""
    if isinstance(dim, Unknown):
        return int(dim.trusted)
    if isinstance(dim, Poly):
        return 3 if isinstance(dim.atom, Symbol) else 2
    return 4 + isinstance(dim, Tracked) + isinstance(dim, Axis)


def _label(shape: Shape, place: int) -> int:
    """The position by which a user would ask for this axis."""
    pack = pack_position(shape)
    return place if pack is None or place <= pack else place - len(shape)


def _described(shape: Shape) -> str:
    if pack_position(shape) is None:
        return f"{counted(len(shape), 'axis', 'axes')}, {show_shape(shape)}"
    return f"the axes {show_shape(shape)}"


def _rank_fix(a: Shape, b: Shape) -> str | None:
    shorter, longer = sorted((a, b), key=len)
    for place, dim in enumerate(longer):
        if is_one(dim) and longer[:place] + longer[place + 1 :] == shorter:
            return f"Drop the axis of size 1 with squeeze({_label(longer, place)})"
    return None


def _order_fix(a: Shape, b: Shape) -> str | None:
    left, right = list(map(show, a)), list(map(show, b))
    if left != right and sorted(left) == sorted(right):
        return "They have the same axes in another order: transpose or permute one"
    return None


def _broadcast_fix(a: Shape, b: Shape, x: Dim, y: Dim) -> str:
    if reordered := _order_fix(a, b):
        return reordered
    if 1 in (x, y):
        return "A named axis never stretches: use a plain 1, as keepdims=True and unsqueeze give"
    shorter, longer = sorted((list(map(show, a)), list(map(show, b))), key=len)
    if len(shorter) < len(longer) and set(shorter) <= set(longer):
        missing = max(i for i, dim in enumerate(longer) if dim not in shorter or i == 0)
        return (
            f"Axes line up from the right: add the missing one with unsqueeze({missing}), "
            "or reduce with keepdims=True"
        )
    return "Make the two sizes equal, or make one of them 1"
