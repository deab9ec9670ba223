"""Primitives that read or write at given positions. Each read and its sum transpose each other."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from shapely_ad._ir.dtypes import EVERY_CATEGORY, NUMBERS, Category, is_integer, share_dtype
from shapely_ad._ir.parameters import Kind, is_count, is_optional_signed, is_shape
from shapely_ad._ir.primitive import Memory, Primitive, may_raise
from shapely_ad._ir.program import Step
from shapely_ad._ir.values import Derivative, Sizes, Slot, Value, elements
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.structure import (
    all_batched,
    moved,
    or_zeros,
    reshaped,
    sums_its_operands,
    without,
    zeros_like,
)

_I64 = np.dtype(np.int64)
_PLACE = {"axis": is_count, "batch_dims": is_count}
_PADDING = {"padding_index": is_optional_signed}


class RangeCheck(NamedTuple):
    """That each value of an index, given by its id, is below `size` or is the padding."""

    index_id: int
    size: int
    padding_index: int | None


def _check_lookup(step: Step) -> RangeCheck:
    x, index, *_ = step.operands
    padding = -1 if step.primitive is index_put else step.params.get("padding_index")
    return RangeCheck(id(index), x.shape[step.params["axis"]], padding)


def is_lookup(step: Step) -> bool:
    """Whether the step reads or writes its first operand at the positions in its second."""
    return step.primitive.check is _check_lookup


def range_check(lookup: Step) -> Step:
    """A step that raises for the same indices as `lookup`, and does nothing else."""
    index, (_, size, padding) = lookup.operands[1], _check_lookup(lookup)
    params = {"size": size, "padding_index": padding}
    return Step((Slot(index.shape, _I64),), in_range, [index], params)


def _over_batch(primitive: Primitive, batched: Sequence[bool], *xs: Value, **params: Any) -> Value:
    """Give every operand the batch axis, as one more axis that the index and tensor share."""
    moves = {name: params[name] + 1 for name in ("axis", "batch_dims") if name in params}
    return primitive(*all_batched(batched, xs), **params | moves)


def _update(name: str, read: Primitive, takes: Category, **facts: Any) -> Primitive:
    """A primitive that writes `source` into a copy of `x`, where `read(x, index)` would read."""

    def accepts(x: Value, index: Value, source: Value, **params: Any) -> bool:
        fits = read.accepts(x, index, **params)
        fits = fits and read.infer(x, index, **params)[0] == source.shape
        return fits and share_dtype(takes, x, source)

    primitive: Primitive = Primitive(
        name,
        accepts=accepts,
        check=_check_lookup,
        memory=Memory.UPDATE,
        infer=lambda x, index, source, **params: (x.shape, x.dtype),
        batch=lambda batched, *xs, **params: _over_batch(primitive, batched, *xs, **params),
        **facts,
    )
    return primitive


def _read_and_add(
    names: tuple[str, str],
    parameters: Mapping[str, Kind],
    fits: Callable[..., bool],
    shape: Callable[..., Sizes],
    batch: Callable[..., Value],
) -> tuple[Primitive, Primitive]:
    def add_jvp(
        tangents: Sequence[Derivative], out: Value, x: Value, index: Value, source: Value, **p: Any
    ) -> Derivative:
        dx, _, dsource = tangents
        return dx if dsource is None else add(or_zeros(dx, x), index, dsource, **p)

    read: Primitive = Primitive(
        names[0],
        parameters=parameters,
        accepts=lambda x, index, **params: is_integer(index) and fits(x, index, **params),
        check=_check_lookup,
        takes_halves=True,
        infer=lambda x, index, **params: (shape(x.shape, index.shape, **params), x.dtype),
        jvp=lambda tangents, out, x, index, **params: read(tangents[0], index, **params),
        transpose=lambda _, ct, x, index, **params: add(zeros_like(x), index, ct, **params),
        is_linear=sums_its_operands,
        batch=batch,
    )
    add = _update(
        names[1],
        read,
        NUMBERS,
        parameters=parameters,
        jvp=add_jvp,
        transpose=lambda at, ct, x, index, source, **p: read(ct, index, **p) if at else ct,
        is_linear=sums_its_operands,
    )
    return read, add


def _can_select(x: Value, index: Value, axis: int, batch_dims: int, **_: object) -> bool:
    return batch_dims <= axis < x.ndim and index.shape[:batch_dims] == x.shape[:batch_dims]


def _can_gather(x: Value, index: Value, axis: int) -> bool:
    others = without(x.shape[: index.ndim], (axis,))
    return axis < index.ndim <= x.ndim and without(index.shape, (axis,)) == others


def _selection_shape(x: Sizes, index: Sizes, axis: int, batch_dims: int, **_: object) -> Sizes:
    return x[:axis] + index[batch_dims:] + x[axis + 1 :]


def _index_select_batch(batched: Sequence[bool], x: Value, index: Value, **params: Any) -> Value:
    if not batched[0]:
        index = moved(index, 0, params["batch_dims"])
        return moved(index_select(x, index, **params), params["axis"], 0)
    if batched[1] or params["batch_dims"]:
        return _over_batch(index_select, batched, x, index, **params)
    return index_select(x, index, **params | {"axis": params["axis"] + 1})


def _gather_batch(batched: Sequence[bool], x: Value, index: Value, axis: int) -> Value:
    if batched[0]:
        return _over_batch(gather, batched, x, index, axis=axis)
    return gather_from_one(x, index, axis)


def gather_from_one(x: Value, index: Value, axis: int) -> Value:
    """For a batch of indices. Folding it into the gathered axis spares a copy of `x` for each."""
    index = moved(index, 0, axis)
    before, (size, length), after = (
        index.shape[:axis],
        index.shape[axis : axis + 2],
        index.shape[axis + 2 :],
    )
    out = gather(x, reshaped(index, (*before, size * length, *after)), axis=axis)
    return moved(reshaped(out, (*before, size, length, *out.shape[axis + 1 :])), axis, 0)


index_select: Primitive
index_select, index_add = _read_and_add(
    ("index_select", "index_add"),
    _PLACE | _PADDING,
    _can_select,
    _selection_shape,
    _index_select_batch,
)

gather: Primitive
gather, scatter_add = _read_and_add(
    ("gather", "scatter_add"),
    {"axis": is_count},
    _can_gather,
    lambda x, index, axis: index + x[len(index) :],
    _gather_batch,
)


def _extremum_jvp(
    tangents: Sequence[Derivative], out: Value, x: Value, index: Value, source: Value, **place: int
) -> Value:
    """Values that tie for an element's maximum or minimum share its derivative equally."""
    dx, _, dsource = tangents
    kept = e.indicator(e.attains(x, out), x)
    won = e.indicator(e.attains(source, index_select(out, index, padding_index=None, **place)), x)
    total = zeros_like(x) if dx is None else e.multiply_no_nan(dx, kept)
    if dsource is not None:
        total = index_add(
            total, index, e.multiply_no_nan(dsource, won), padding_index=None, **place
        )
    winners = index_add(kept, index, won, padding_index=None, **place)
    return e.multiply_no_nan(total, e.divide(e.number(x, 1), winners))


index_max = _update("index_max", index_select, NUMBERS, parameters=_PLACE, jvp=_extremum_jvp)
index_min = _update("index_min", index_select, NUMBERS, parameters=_PLACE, jvp=_extremum_jvp)


def _index_put_jvp(
    tangents: Sequence[Derivative], out: Value, x: Value, index: Value, source: Value, **place: int
) -> Value:
    return index_put(or_zeros(tangents[0], x), index, or_zeros(tangents[2], source), **place)


def _index_put_transpose(
    position: int, ct: Value, x: Value, index: Value, source: Value, **place: int
) -> Value:
    if position == 0:
        return index_put(ct, index, zeros_like(source), **place)
    return index_select(ct, index, padding_index=-1, **place)


index_put: Primitive = _update(
    "index_put",
    index_select,
    EVERY_CATEGORY,
    parameters=_PLACE,
    jvp=_index_put_jvp,
    takes_halves=True,
    transpose=_index_put_transpose,
    is_linear=sums_its_operands,
)
"""For an index from `last_writes`: no position twice, and -1 for a write to skip."""


def on_positions(name: str, shape: Callable[[Sizes], Sizes] = tuple, **facts: Any) -> Primitive:
    """A primitive from positions to positions, which treats leading axes as a batch."""
    primitive: Primitive = Primitive(
        name,
        infer=lambda index, **_: (shape(index.shape), _I64),
        jvp=None,
        batch=lambda batched, index, **params: primitive(index, **params),
        **facts,
    )
    return primitive


in_range = on_positions(
    "in_range",
    parameters={"size": is_count} | _PADDING,
    accepts=lambda index, **_: is_integer(index),
    check=lambda step: RangeCheck(id(step.operands[0]), **step.params),
)
last_writes = on_positions(
    "last_writes",
    parameters={"size": is_count},
    accepts=lambda index, size: is_integer(index),
    check=may_raise,
)
flat_positions = on_positions(
    "flat_positions",
    lambda shape: shape[:-1],
    parameters={"sizes": is_shape},
    accepts=lambda coords, sizes: is_integer(coords) and coords.shape[-1:] == (len(sizes),),
    check=may_raise,
)


def picked(x: Value, axis: int, index: Value) -> Value:
    return index_select(x, index, axis=axis, batch_dims=0, padding_index=None)


def _select_points(x: Value, *indices: Value) -> Value:
    position: Value = np.int64(0)
    for index, size in zip(indices, x.shape, strict=True):
        checked = in_range(index, size=size, padding_index=None)
        position = e.add(e.multiply(position, np.int64(size)), checked)
    return picked(reshaped(x, (elements(x),)), 0, position)


def are_points(x: Value, *indices: Value) -> bool:
    is_one_each = 1 < len(indices) == x.ndim and all(map(is_integer, indices))
    return is_one_each and all(index.shape == indices[0].shape != () for index in indices)


select_points = Primitive(
    "select_points",
    accepts=are_points,
    check=may_raise,
    takes_halves=True,
    infer=lambda x, *indices: (indices[0].shape, x.dtype),
    decompose=_select_points,
    jvp=lambda tangents, out, x, *indices: _select_points(tangents[0], *indices),
    batch=None,
)
"""`x[i, j]`, with an index of one shape for each axis."""


def window(x: Value, axis: int, start: Value, length: int) -> Value:
    """The `length` positions from `start`, a scalar, all of which must lie on the axis."""
    if not length:  # There is no position for the lookup to check.
        start = in_range(start, size=x.shape[axis] + 1, padding_index=None)
    return picked(x, axis, e.add(e.converted(start, _I64), np.arange(length, dtype=_I64)))
