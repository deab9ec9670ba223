"""Rules for ops that find or count values, and for those on bags and segments."""

from __future__ import annotations

from shapely_ad._shapes.arguments import as_option, as_size, find_axis, rank
from shapely_ad._shapes.dims import UNKNOWN, Shape
from shapely_ad._shapes.dtypes import I64, IndexInto
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.matching import same_shape
from shapely_ad._shapes.promotion import need_float, need_integer, need_number, same_dtype
from shapely_ad._shapes.registry import rule
from shapely_ad._shapes.rules.indexing import check_index
from shapely_ad._shapes.values import Spec, pack_position
from shapely_ad._shapes.wording import counted


@rule("searchsorted")
def searchsorted(sorted: Spec, values: Spec, side: object = "left") -> Spec:
    need_number(same_dtype(sorted.dtype, values.dtype))
    as_option(side, "side", ("left", "right"))
    find_axis(sorted.shape, -1)
    if len(sorted.shape) == 1:
        return Spec(I64, values.shape)
    find_axis(values.shape, -1)
    fix = "Several sorted rows take a row of values each"
    leading = same_shape(values.shape[:-1], sorted.shape[:-1], "values", "sorted", fix)
    return Spec(I64, leading + values.shape[-1:])


@rule("bincount")
def bincount(index: Spec, n: object) -> Spec:
    size = as_size(n, "n")
    check_index(index.dtype, size, "n")
    return Spec(I64, (size,))


@rule("unique")
def unique(x: Spec) -> Spec:
    return Spec(x.dtype, (UNKNOWN,))


@rule("Tensor.nonzero")
def nonzero(x: Spec) -> Spec:
    if pack_position(x.shape) is not None:
        return Spec(I64, (UNKNOWN, UNKNOWN))
    return Spec(IndexInto(x.shape[0]) if len(x.shape) == 1 else I64, (UNKNOWN, len(x.shape)))


@rule("nn.embedding_bag")
def embedding_bag(table: Spec, index: Spec, offsets: Spec, mode: object = "sum") -> Spec:
    dtype = need_float(table.dtype, "the table")
    as_option(mode, "mode", ("sum", "mean"))
    need_integer(offsets.dtype, "offsets")
    fix = "For bags of one length, write table[index].sum(1)"
    count, width = _axes(table, 2, "the table", "It has a row for each position")
    _axes(index, 1, "the index", fix)
    (bags,) = _axes(offsets, 1, "offsets", "It has the start of each bag")
    check_index(index.dtype, count, "axis 0 of the table")
    return Spec(dtype, (bags, width))


@rule("nn.segment_softmax")
def segment_softmax(scores: Spec, index: Spec, n: object) -> Spec:
    dtype = need_float(scores.dtype, "scores")
    find_axis(scores.shape, 0)
    fix = "The index gives the segment of each row of scores"
    rows = same_shape(index.shape, scores.shape[:1], "the index", "axis 0 of scores", fix)
    check_index(index.dtype, as_size(n, "n"), "n")
    return Spec(dtype, rows + scores.shape[1:])


def _axes(x: Spec, count: int, what: str, fix: str) -> Shape:
    if rank(x.shape) != count:
        raise ShapeError(
            f"{what} must have {counted(count, 'axis', 'axes')}, but has {len(x.shape)}. {fix}"
        )
    return x.shape
