"""Rules for ops that put tensors together or take one apart."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from shapely_ad._shapes.arguments import (
    as_flag,
    as_items,
    as_shape,
    as_size,
    find_axis,
    is_dim,
    is_sequence,
    replaced,
    within_rank_limit,
)
from shapely_ad._shapes.dims import ANY, UNKNOWN, Dim, Unknown, element_count, total
from shapely_ad._shapes.dtypes import Element
from shapely_ad._shapes.errors import ShapeError, Undecidable
from shapely_ad._shapes.findings import degenerate, holds, unchecked
from shapely_ad._shapes.inferred import Repeated, report_missing_names, times
from shapely_ad._shapes.matching import has_unknown_rank, same_dim, same_shape
from shapely_ad._shapes.promotion import same_dtype
from shapely_ad._shapes.proofs import equal, is_named
from shapely_ad._shapes.registry import as_tensor, rule
from shapely_ad._shapes.values import UNDECIDED, Many, Spec
from shapely_ad._shapes.wording import kind_of, show

# A longer tuple type would only slow mypy down.
_MAX_TYPED_PIECES = 256


@rule("concat")
def concat(tensors: object, axis: object = 0) -> Spec:
    specs, counts = _tensors(tensors)
    if any(has_unknown_rank(spec.shape) for spec in specs):
        raise Undecidable("the tensors must agree off the joined axis")
    shape = specs[0].shape
    place = find_axis(shape, axis)
    fix = f"They may differ only at axis {place}: check the axis, or transpose"
    for number, spec in enumerate(specs[1:], 1):
        own = spec.shape
        if len(own) == len(shape):
            length = 0 if isinstance(own[place], Unknown) else own[place]  # Not to be compared.
            own, shape = replaced(own, place, length), replaced(shape, place, length)
        shape = same_shape(own, shape, f"tensor {number}", "tensor 0", fix)
    length = _total((spec.shape[place] for spec in specs), counts)
    return Spec(_dtype(specs), replaced(shape, place, length))


@rule("stack")
def stack(tensors: object, axis: object = 0) -> Spec:
    specs, counts = _tensors(tensors)
    shape = specs[0].shape
    fix = "All must have one shape. To join along an axis that they have, use sa.concat"
    for number, spec in enumerate(specs[1:], 1):
        shape = same_shape(spec.shape, shape, f"tensor {number}", "tensor 0", fix)
    place = find_axis(shape, axis, extra=1)
    length = total(counts)
    report_missing_names(length)
    return Spec(_dtype(specs), within_rank_limit((*shape[:place], length, *shape[place:])))


@rule("meld")
def meld(tensors: object) -> Spec:
    specs, counts = _tensors(tensors)
    length = _total((element_count(spec.shape) for spec in specs), counts)
    return Spec(_dtype(specs), (length,))


@rule("Tensor.unmeld")
def unmeld(x: Spec, shapes: object) -> tuple[Spec, ...]:
    pieces = [as_shape(shape) for shape in as_items(shapes, "shapes")]
    length = element_count(x.shape)
    same_shape(x.shape, (length,), "the tensor", "a melded one", "Flatten it first")
    _add_up([element_count(shape) for shape in pieces], length, "the shapes' elements", 0)
    return tuple(Spec(x.dtype, shape) for shape in pieces)


@rule("Tensor.split")
def split(x: Spec, sizes: object, axis: object = 0) -> tuple[Spec | Many, ...]:
    place = find_axis(x.shape, axis)
    if is_dim(sizes) and sizes != ANY:
        raise TypeError(
            "sizes lists the size of each piece, as in split([3, 7]). For n pieces, use chunk(n)"
        )
    try:
        lengths = [as_size(size) for size in as_items(sizes, "sizes")]
    except Undecidable as reason:
        return _uncounted_pieces(x, place, str(reason))
    _add_up(lengths, x.shape[place], "the sizes", place)
    return tuple(Spec(x.dtype, replaced(x.shape, place, length)) for length in lengths)


@rule("Tensor.chunk")
def chunk(x: Spec, n: object, axis: object = 0) -> tuple[Spec | Many, ...]:
    place, count = find_axis(x.shape, axis), as_size(n, "the number of chunks", least=1)
    size = x.shape[place]
    if not isinstance(count, int) or (count > _MAX_TYPED_PIECES and not isinstance(size, int)):
        return _uncounted_pieces(x, place, "the number of chunks is not known")
    lengths = ((size + count - 1 - piece) // count for piece in range(count))
    return tuple(Spec(x.dtype, replaced(x.shape, place, length)) for length in lengths)


@rule("batches")
def batches(
    tensors: tuple[object, ...], size: object, drop_last: object = False
) -> tuple[Spec | Many, ...]:
    specs, counts = _tensors(tensors)
    length = as_size(size, "size")
    if length == 0:
        raise degenerate("size must be at least 1, but is 0")
    if not (as_flag(drop_last, "drop_last") or is_named(length)):
        length = UNKNOWN
    rows = [spec.shape[find_axis(spec.shape, 0)] for spec in specs]
    for number, count in enumerate(rows[1:], 1):
        fix = "Each tensor needs one row for each example"
        same_dim(count, rows[0], f"axis 0 of tensor {number}", "that of tensor 0", fix)
    if any(count != 1 for count in counts):
        raise Undecidable("the number of tensors is not known")
    return tuple(Spec(spec.dtype, (length, *spec.shape[1:])) for spec in specs)


def _tensors(values: object) -> tuple[list[Spec], list[Dim]]:
    """The tensors in a sequence, and how many each stands for."""
    if values in (ANY, UNDECIDED):
        raise Undecidable("the type of the tensors is not known")
    if not is_sequence(values):
        raise TypeError(f"the tensors must come in a tuple or a list, not as {kind_of(values)}")
    specs: list[Spec] = []
    counts: list[Dim] = []
    for value in values:
        if isinstance(value, Many):  # Twice, as the items must also fit each other.
            specs += [as_tensor(value.item, "each item")] * 2
            # With no tensors at all the op raises, so a lone count is not negative.
            lone = value.count if isinstance(value, Repeated) and len(values) == 1 else None
            counts += [times(value) if lone is None else lone, 0]
        else:
            specs.append(as_tensor(value, "each item"))
            counts.append(1)
    if isinstance(length := total(counts), int) and length <= 0:
        raise degenerate("there are no tensors. Pass at least one")
    return specs, counts


def _total(sizes: Iterable[Dim], counts: list[Dim]) -> Dim:
    if UNKNOWN in counts:
        return UNKNOWN
    report_missing_names(*counts)
    return total(
        size if count == 1 else size * count for size, count in zip(sizes, counts, strict=True)
    )


def _dtype(specs: list[Spec]) -> Element:
    return reduce(same_dtype, (spec.dtype for spec in specs))


def _add_up(lengths: list[Dim], size: Dim, what: str, place: int) -> None:
    whole = total(lengths)
    if not holds(equal(whole, size), lambda: f"{whole} must equal {size}"):
        raise ShapeError(
            f"{what} add up to {show(whole)}, but axis {place} is {show(size)}. "
            "The pieces must cover the axis exactly"
        )


def _uncounted_pieces(x: Spec, place: int, reason: str) -> tuple[Many]:
    unchecked(reason)
    return (Many(Spec(x.dtype, replaced(x.shape, place, UNKNOWN))),)
