"""The rule for `x[...]`."""

from __future__ import annotations

from shapely_ad._shapes.arguments import (
    LOOSE,
    find_axis,
    holds_at_least,
    is_dim,
    is_sequence,
    within_rank_limit,
)
from shapely_ad._shapes.dims import ANY, UNKNOWN, Dim, Pack, Poly, Shape, Unknown, divide_evenly
from shapely_ad._shapes.dtypes import I64, Bool
from shapely_ad._shapes.errors import ShapeError, Undecidable
from shapely_ad._shapes.facts import assumed
from shapely_ad._shapes.findings import degenerate, holds, unchecked, unguarded
from shapely_ad._shapes.inferred import AfterStart
from shapely_ad._shapes.matching import broadcast, same_shape
from shapely_ad._shapes.promotion import is_a
from shapely_ad._shapes.proofs import at_most, never_negative
from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.rules.indexing import check_index
from shapely_ad._shapes.values import UNDECIDED, Many, Spec, pack_position
from shapely_ad._shapes.wording import counted, kind_of, show

_NO_CLAMPING = "Slices do not clamp: limit the bound with min, or use sa.batches"


@rule("Tensor.__getitem__", label="subscript")
def subscript(x: Spec, key: object) -> Spec:
    items = key if is_sequence(key) else (key,)
    _check_items(items)
    cut = items.index(...) if ... in items else len(items)
    before, after = items[:cut], items[cut + 1 :]
    head, tail = sum(map(_axes_taken, before)), sum(map(_axes_taken, after))
    if pack_position(x.shape) is None and head + tail > len(x.shape):
        raise ShapeError(
            f"the subscript covers {head + tail} axes, but the tensor has "
            f"{counted(len(x.shape), 'axis', 'axes')}. Remove one, or use None to add an axis"
        )
    for place in ([head - 1] if head else []) + ([-tail] if tail else []):
        find_axis(x.shape, place)
    end = len(x.shape) - tail
    parts = _apply(x.shape, 0, before) + x.shape[head:end] + _apply(x.shape, end, after)
    return Spec(x.dtype, within_rank_limit(_with_indices(parts, stand_apart(items))))


@rule("Tensor.__iter__", label="iteration")
def rows(x: Spec) -> Spec:
    if not x.shape:
        raise ShapeError("a scalar has no rows. Read its value with item()")
    return Spec(x.dtype, x.shape[find_axis(x.shape, 0) + 1 :])


def _check_items(items: tuple[object, ...]) -> None:
    for item in items:
        if item in (ANY, UNDECIDED) or isinstance(item, Many | Pack):
            raise Undecidable("the type of the subscript is not known")
        if not (item is None or item is ... or isinstance(item, slice | Spec) or is_dim(item)):
            raise TypeError(
                "a subscript holds ints, slices, None, ... and tensors, "
                f"not {kind_of(item)}. For a list of positions, pass sa.tensor(positions)"
            )
    if items.count(...) > 1:
        raise IndexError("a subscript may hold ... only once")
    # PyTorch applies the ints first, and so may leave in place what NumPy moves to the front.
    rest = tuple(item for item in items if not is_dim(item))
    moves = stand_apart(items) and not stand_apart(rest) and not isinstance(rest[0], Spec)
    if moves and any(isinstance(i, Spec) and (i.shape or _is_mask(i)) for i in rest):
        raise TypeError(
            "an int and a tensor that stand apart make NumPy reorder the axes, and not PyTorch. "
            "Subscript twice, or write the int as a slice of one position"
        )


def stand_apart(items: tuple[object, ...]) -> bool:
    """Whether something separates the tensors and ints, so that the tensors' axes come first."""
    picks = [i for i, item in enumerate(items) if isinstance(item, Spec) or is_dim(item)]
    return any(isinstance(item, Spec) for item in items) and picks[-1] - picks[0] >= len(picks)


def _with_indices(parts: tuple[Dim | Spec, ...], in_front: bool) -> Shape:
    """The indices broadcast, and their axes stand once: in front, or where the first does."""
    dims = tuple(part for part in parts if not isinstance(part, Spec))
    indices = [part for part in parts if isinstance(part, Spec)]
    if not indices:
        return dims
    try:
        shared = broadcast(indices)
    except ShapeError as error:
        raise ShapeError(f"the indices must broadcast together, but {error}") from None
    place = 0 if in_front else [isinstance(part, Spec) for part in parts].index(True)
    return dims[:place] + shared + dims[place:]


def _is_mask(item: Spec) -> bool:
    verdict = is_a(item.dtype, Bool)
    if verdict is None:
        raise Undecidable("the subscript may be a mask or an index")
    return verdict


def _axes_taken(item: object) -> int:
    if isinstance(item, Spec) and _is_mask(item):
        if pack_position(item.shape) is not None:
            raise Undecidable("the rank of the mask is not known")
        return len(item.shape)
    return 0 if item is None else 1


def _apply(shape: Shape, place: int, items: tuple[object, ...]) -> tuple[Dim | Spec, ...]:
    """The dim that each item gives, or for a tensor the index that it stands for."""
    result: list[Dim | Spec] = []
    for item in items:
        if item is None:
            result.append(1)
        elif isinstance(item, slice):
            result.append(_slice_length(item, shape[place], place))
        elif isinstance(item, Spec) and _is_mask(item):
            covered = shape[place : place + len(item.shape)]
            same_shape(item.shape, covered, "the mask", "the tensor", "A mask does not broadcast")
            result.append(Spec(I64, (UNKNOWN,)))
        elif isinstance(item, Spec):
            check_index(item.dtype, shape[place], f"axis {place}")
            result.append(item)
        elif is_dim(item) and not isinstance(item, Unknown):
            _check_position(item, shape[place], place)
        place += _axes_taken(item)
    return tuple(result)


def _check_position(position: Dim, size: Dim, place: int) -> None:
    needed = -position if isinstance(position, int) and position < 0 else position + 1
    if not holds_at_least(size, needed):
        raise IndexError(
            f"index {position} is out of range for axis {place}, of size {show(size)}. "
            "Positions start at 0, and -1 is the last"
        )


def _slice_length(cut: slice, size: Dim, place: int) -> Dim:
    for part in (cut.start, cut.stop, cut.step):
        if part not in (None, UNDECIDED) and not (is_dim(part) or isinstance(part, AfterStart)):
            fix = ". Read its value with int(), or use narrow" if isinstance(part, Spec) else ""
            raise TypeError(f"a slice takes ints, not {kind_of(part)}{fix}")
    step = 1 if cut.step is None else cut.step
    if step == 0:
        raise degenerate("the step of a slice cannot be 0")
    if not isinstance(step, int) and not (is_dim(step) and never_negative(step)):
        unchecked("the step of the slice is not known")
        return UNKNOWN
    if isinstance(cut.stop, AfterStart) and never_negative(step):
        return (_window(cut.stop, size, place) + step - 1) // step
    if isinstance(step, int) and step < 0:
        high = size if cut.start is None else _bound(cut.start, size, place, room=1) + 1
        low = 0 if cut.stop is None else _bound(cut.stop, size, place) + 1
        step = -step
    else:
        low = 0 if cut.start is None else _bound(cut.start, size, place)
        high = size if cut.stop is None else _bound(cut.stop, size, place)
    both_given = cut.start is not None and cut.stop is not None
    ordered = at_most(low, high)
    if ordered is False or (
        both_given and not holds(ordered, lambda: "the slice must be in order")
    ):
        raise IndexError(
            f"the slice of axis {place} ends before it starts. {_NO_CLAMPING}; "
            "to go backwards, give a negative step"
        )
    return (high - low + step - 1) // step


def _window(stop: AfterStart, size: Dim, place: int) -> Dim:
    length, facts = stop.length, assumed()
    if facts and any(at_most(end, size) for end in facts.window_ends.get(stop.source, ())):
        return length
    if at_most(length, size) is False:
        raise IndexError(
            f"a window of {show(length)} does not fit axis {place}, of size {show(size)}. "
            f"{_NO_CLAMPING}"
        )
    # From a start that counts from the end to a stop that does not, the length would be another.
    unguarded(f"the window of {show(length)} must start at 0 or later, and end within {show(size)}")
    return length


def _bound(bound: object, size: Dim, place: int, room: int = 0) -> Dim:
    """A bound as an offset from the start of the axis, which must leave `room` after it."""
    from_end = bound < 0 if isinstance(bound, int) else _is_negative(bound)
    if not is_dim(bound) or not (from_end or _is_from_start(bound, size)):
        unchecked(
            "a bound of the slice is not known, or may be negative and so count from the end. "
            "For a known length, use narrow"
        )
        return ANY if bound in (ANY, LOOSE) else UNKNOWN
    needed = -bound if from_end else bound + room
    if not holds_at_least(size, needed):
        raise IndexError(
            f"the bound {bound} lies outside axis {place}, of size {show(size)}. {_NO_CLAMPING}"
        )
    if not from_end:
        holds(at_most(0, bound), lambda: f"{bound} must not be negative")
    return size + bound if from_end else bound


def _is_negative(bound: object) -> bool:
    """As the `-k` of `x[:-k]` is, once a test has shown that `k` is not 0."""
    return isinstance(bound, Poly) and bool(assumed()) and never_negative(-bound - 1)


def _is_from_start(bound: Dim, size: Dim) -> bool:
    """False if the bound can be negative and still lie inside the axis.

    On an axis of T, `t - 2` can: at 1 it is -1. `t - 1` cannot, as then the axis is empty.
    """
    if not isinstance(bound, Poly) or never_negative(bound):
        return not isinstance(bound, Unknown)
    empty_if_negative = (divide_evenly(size, bound + 1), divide_evenly(size, bound))
    return bool(
        any(ratio is not None and never_negative(ratio) for ratio in empty_if_negative)
        or at_most(size, bound + 1)
    )
