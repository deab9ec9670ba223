"""Primitives that read or write at given positions. Each read and its sum transpose each other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shapely_ad import _kernels
from shapely_ad._core.primitive import Array, NumpyDType, Primitive, Sizes, Value
from shapely_ad._primitives import elementwise as e
from shapely_ad._primitives.structure import all_batched, moved, or_zeros, reshaped, zeros_like

_I64 = np.dtype(np.int64)


def _over_batch(primitive: Primitive, batched: Sequence[bool], *xs: Value, **params: Any) -> Value:
    """Give every operand the batch axis, as one more axis that the index and tensor share."""
    moves = {name: params[name] + 1 for name in ("axis", "batch_dims") if name in params}
    return primitive(*all_batched(batched, xs), **params | moves)


def _update(
    name: str,
    evaluate: Callable[..., Array],
    jvp: Callable[..., Value],
    transpose: Callable[..., Value] | None = None,
) -> Primitive:
    """A primitive that writes `source` into a copy of `x`, given `(x, index, source)`."""
    primitive: Primitive = Primitive(
        name,
        evaluate,
        infer=lambda x, index, source, **params: (x.shape, x.dtype),
        jvp=jvp,
        transpose=transpose,
        batch=lambda batched, *xs, **params: _over_batch(primitive, batched, *xs, **params),
    )
    return primitive


def _read_and_add(
    read_kernel: Callable[..., Array],
    add_kernel: Callable[..., Array],
    shape: Callable[..., Sizes],
    batch: Callable[..., Value],
) -> tuple[Primitive, Primitive]:
    def add_jvp(
        tangents: Sequence[Value], out: Value, x: Value, index: Value, source: Value, **params: Any
    ) -> Value:
        dx, _, dsource = tangents
        return dx if dsource is None else add(or_zeros(dx, x), index, dsource, **params)

    read: Primitive = Primitive(
        read_kernel.__name__,
        read_kernel,
        infer=lambda x, index, **params: (shape(x.shape, index.shape, **params), x.dtype),
        jvp=lambda tangents, out, x, index, **params: read(tangents[0], index, **params),
        transpose=lambda _, ct, x, index, **params: add(zeros_like(x), index, ct, **params),
        batch=batch,
    )
    add = _update(
        add_kernel.__name__,
        add_kernel,
        add_jvp,
        lambda position, ct, x, index, source, **p: read(ct, index, **p) if position else ct,
    )
    return read, add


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
    # Folding the batch into the gathered axis spares a copy of x for each of its members.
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
    _kernels.index_select, _kernels.index_add, _selection_shape, _index_select_batch
)

gather: Primitive
gather, scatter_add = _read_and_add(
    _kernels.gather,
    _kernels.scatter_add,
    lambda x, index, axis: index + x[len(index) :],
    _gather_batch,
)


def _index_max_jvp(
    tangents: Sequence[Value], out: Value, x: Value, index: Value, source: Value, **place: int
) -> Value:
    """Values that tie for a cell's maximum share its derivative equally."""
    dx, _, dsource = tangents
    kept = e.indicator(e.attains(x, out), x)
    won = e.indicator(e.attains(source, index_select(out, index, padding_index=None, **place)), x)
    total = zeros_like(x) if dx is None else e.scale(dx, kept)
    if dsource is not None:
        total = index_add(total, index, e.scale(dsource, won), padding_index=None, **place)
    winners = index_add(kept, index, won, padding_index=None, **place)
    return e.scale(total, e.divide(e.number(x, 1), winners))


index_max = _update("index_max", _kernels.index_max, _index_max_jvp)


def _index_put_jvp(
    tangents: Sequence[Value], out: Value, x: Value, index: Value, source: Value, **place: int
) -> Value:
    return index_put(or_zeros(tangents[0], x), index, or_zeros(tangents[2], source), **place)


def _index_put_transpose(
    position: int, ct: Value, x: Value, index: Value, source: Value, **place: int
) -> Value:
    if position == 0:
        return index_put(ct, index, zeros_like(source), **place)
    return index_select(ct, index, padding_index=-1, **place)


index_put: Primitive = _update(
    "index_put", _kernels.index_put, _index_put_jvp, _index_put_transpose
)
"""For an index from `last_writes`: no position twice, and -1 for a write to skip."""


def _on_positions(
    name: str, evaluate: Callable[..., Array], shape: Callable[[Sizes], Sizes] = tuple
) -> Primitive:
    """A primitive from positions to positions, which treats leading axes as a batch."""

    def infer(index: Value, **_: object) -> tuple[Sizes, NumpyDType]:
        return shape(index.shape), _I64

    primitive: Primitive = Primitive(
        name, evaluate, infer=infer, batch=lambda batched, index, **p: primitive(index, **p)
    )
    return primitive


def _in_range(index: Array, size: int, padding_index: int | None) -> Array:
    _kernels.check_range(index, size, padding_index)
    return index.astype(_I64, copy=False)


in_range = _on_positions("in_range", _in_range)
last_writes = _on_positions("last_writes", _kernels.last_writes)
flat_positions = _on_positions("flat_positions", _kernels.flat_positions, lambda s: s[:-1])
