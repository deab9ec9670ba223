"""Rules for ops that read or write at the positions in an index tensor."""

from __future__ import annotations

from shapely_ad._shapes.arguments import as_int, find_axis, rank, replaced, within_rank_limit
from shapely_ad._shapes.dims import UNKNOWN, Dim, Pack, Shape, Unknown, divide_evenly, element_count
from shapely_ad._shapes.dtypes import Element, IndexInto, decay
from shapely_ad._shapes.errors import ShapeError, Undecidable
from shapely_ad._shapes.findings import holds
from shapely_ad._shapes.inferred import Coordinate
from shapely_ad._shapes.matching import has_unknown_rank, meet, same_shape
from shapely_ad._shapes.promotion import need_integer, need_number, same_dtype
from shapely_ad._shapes.proofs import at_most
from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.values import Spec, pack_position
from shapely_ad._shapes.wording import counted, show, show_shape

_LOOKUP_FIX = "To look up whole rows by an index of any shape, use index_select"


def check_index(index: Element, size: Dim, where: str, what: str = "the index") -> None:
    """`index` must hold integers and, if it knows its axis, that must be this one."""
    need_integer(index, what)
    if not isinstance(index, IndexInto) or isinstance(index.size, Unknown):
        return
    if isinstance(index, Coordinate) and _has_room(index.size, size):
        return
    if meet(index.size, size) is None:
        raise IndexError(
            f"{what} holds positions along {show(index.size)}, but {where} is {show(size)}. "
            "Check the tensor and the axis or, if this is meant, convert it with sa.indices"
        )


def _has_room(positions: Dim, size: Dim) -> bool:
    return bool(at_most(positions, size)) or divide_evenly(size, positions) is not None


def check_padding_index(padding_index: object, size: Dim) -> None:
    if padding_index is None:
        return
    value = as_int(padding_index, "padding_index")
    if isinstance(value, Unknown) or value == -1:
        return
    inside = holds(at_most(value + 1, size), lambda: f"padding_index must be below {size}")
    if not inside or at_most(0, value) is False:
        raise IndexError(
            f"padding_index is {value}, but must be -1 or a position below {show(size)}"
        )


@rule("Tensor.select")
def select(x: Spec, index: Spec) -> Spec:
    need_integer(index.dtype, "the index")
    place = len(index.shape)
    _need_leading_axes(x, index, place + 1)
    if place >= len(x.shape):
        raise ShapeError(
            f"the index has {counted(place, 'axis', 'axes')}, so the tensor needs one more to "
            f"select from, but has {len(x.shape)}. To keep the indexed axis, use gather"
        )
    if isinstance(x.shape[place], Pack):
        raise Undecidable(f"axis {place} of {show_shape(x.shape)} is not known")
    fix = "The index must be shaped like the tensor's leading axes: transpose one of them"
    leading = same_shape(index.shape, x.shape[:place], "the index", "the tensor", fix)
    check_index(index.dtype, x.shape[place], f"axis {place}")
    return Spec(x.dtype, leading + x.shape[place + 1 :])


def gather_axis(x: Shape, index: Shape, axis: object) -> int:
    """The axis of `x` along which `gather` and `scatter_add` index."""
    if not index:
        raise ShapeError("the index has no axes. To pick one position, use select")
    if len(index) > len(x):
        raise ShapeError(f"the index has more axes than the tensor. {_LOOKUP_FIX}")
    place = len(index) - 1 if axis is None else find_axis(x, axis)
    if place >= len(index):
        raise ShapeError(
            f"the index has {counted(len(index), 'axis', 'axes')}, and so no axis {place}. "
            "Add one with index.unsqueeze(-1), or use select to pick one element for each row"
        )
    return place


@rule("Tensor.gather")
def gather(x: Spec, index: Spec, axis: object = None) -> Spec:
    need_integer(index.dtype, "the index")
    count = len(index.shape)
    _need_leading_axes(x, index, count)
    place = gather_axis(x.shape, index.shape, axis)
    if isinstance(index.shape[place], Pack) or isinstance(x.shape[place], Pack):
        raise Undecidable("the axis to gather along is not known")
    expected = replaced(x.shape[:count], place, index.shape[place])
    fix = f"They may differ only at axis {place}. {_LOOKUP_FIX}"
    leading = same_shape(index.shape, expected, "the index", "the tensor", fix)
    check_index(index.dtype, x.shape[place], f"axis {place}")
    return Spec(x.dtype, leading + x.shape[count:])


@rule("Tensor.scatter_add")
def scatter_add(x: Spec, index: Spec, source: Spec, axis: object = None) -> Spec:
    dtype = need_number(same_dtype(x.dtype, source.dtype))
    elements = _check_source(source, gather(x, index, axis))
    place = gather_axis(x.shape, index.shape, axis)
    return Spec(dtype, replaced(elements, place, x.shape[place]))


@rule("Tensor.index_select")
def index_select(x: Spec, index: Spec, axis: object = 0, padding_index: object = None) -> Spec:
    need_integer(index.dtype, "the index")
    place = find_axis(x.shape, axis)
    check_index(index.dtype, x.shape[place], f"axis {place}")
    check_padding_index(padding_index, x.shape[place])
    dtype = x.dtype if padding_index is None else decay(x.dtype)
    return Spec(dtype, replaced(x.shape, place, *index.shape))


@rule("Tensor.index_add")
def index_add(
    x: Spec, index: Spec, source: Spec, axis: object = 0, padding_index: object = None
) -> Spec:
    dtype = need_number(same_dtype(x.dtype, source.dtype))
    elements = _check_source(source, index_select(x, index, axis, padding_index))
    if has_unknown_rank(index.shape + x.shape):
        return Spec(dtype, x.shape)
    place = find_axis(x.shape, axis)
    return Spec(dtype, (*elements[:place], x.shape[place], *elements[place + len(index.shape) :]))


@rule("Tensor.index_max", "Tensor.index_min")
def index_max(x: Spec, index: Spec, source: Spec, axis: object = 0) -> Spec:
    shape = index_add(x, index, source, axis).shape
    return Spec(same_dtype(x.dtype, source.dtype), shape)


@rule("Tensor.index_exclude")
def index_exclude(x: Spec, index: Spec, axis: object = 0) -> Spec:
    place = find_axis(x.shape, axis)
    check_index(index.dtype, x.shape[place], f"axis {place}")
    return Spec(x.dtype, replaced(x.shape, place, UNKNOWN))


@rule("Tensor.take")
def take(x: Spec, index: Spec) -> Spec:
    check_index(index.dtype, element_count(x.shape), "the flattened tensor")
    return Spec(x.dtype, index.shape)


@rule("Tensor.gather_at")
def gather_at(x: Spec, coords: Spec) -> Spec:
    need_integer(coords.dtype, "coords")
    if rank(coords.shape) != 2:
        raise ShapeError(
            "coords must have two axes, (n, k): a row of k coordinates for each of n elements. "
            "Build it with sa.stack((rows, columns), axis=1)"
        )
    count, depth = coords.shape
    if not isinstance(depth, int) or pack_position(x.shape[:depth]) is not None:
        raise Undecidable("it is not known how many axes the coordinates cover")
    if depth > len(x.shape):
        raise ShapeError(
            f"each row of coords has {depth} coordinates, but the tensor has only "
            f"{counted(len(x.shape), 'axis', 'axes')}. If coords is (k, n), transpose it"
        )
    for place, size in enumerate(x.shape[:depth]):
        check_index(coords.dtype, size, f"axis {place}", "coords")
    return Spec(x.dtype, within_rank_limit((count, *x.shape[depth:])))


@rule("Tensor.scatter_at")
def scatter_at(x: Spec, coords: Spec, source: Spec) -> Spec:
    dtype = same_dtype(x.dtype, source.dtype)
    elements = _check_source(source, gather_at(x, coords))
    if has_unknown_rank(x.shape):
        return Spec(dtype, x.shape)
    return Spec(dtype, x.shape[: len(x.shape) - len(elements) + 1] + elements[1:])


@rule("Tensor.scatter_add_at")
def scatter_add_at(x: Spec, coords: Spec, source: Spec) -> Spec:
    written = scatter_at(x, coords, source)
    return Spec(need_number(written.dtype), written.shape)


def _need_leading_axes(x: Spec, index: Spec, count: int) -> None:
    if has_unknown_rank(index.shape + x.shape[:count]):
        raise Undecidable("the index must be shaped like the tensor's leading axes")


def _check_source(source: Spec, selection: Spec) -> Shape:
    fix = f"The source needs a value for each indexed element: {show_shape(selection.shape)}"
    return same_shape(source.shape, selection.shape, "the source", "the selection", fix)
