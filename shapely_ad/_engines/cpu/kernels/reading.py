"""Ops that read a table at an index. Each kernel returns whether its indices were all valid."""

from functools import partial

import numpy as np

from . import buffers
from .arrays import Array, Input, Operand, Output, Shape
from .bounds import are_live, check_axis, is_live, is_padding, padding_code, raise_out_of_range
from .compiling import inline, kernel
from .geometry import LANE_TILE, TILE_ROWS_AHEAD, Geometry, gather_geometry, selection_geometry
from .layout import LARGE_COPY, as_bits, flat, memory_span, offsets
from .memory import copy_row, prefetch, prefetch_items, prefetch_plan, prefetch_run, tail
from .threads import run_in_parts

# Indices are checked this many at a time, which leaves the loop that reads them no branches.
_RUN = 32
# A table that fits here is quick to read at random.
_CACHE_BYTES = 1 << 19
_ELEMENTS_AHEAD = 64
MIN_BAND = 2048


def index_select(
    x: Operand, index: Operand, axis: int, batch_dims: int = 0, padding_index: int | None = None
) -> Array:
    """Replace `axis` of `x` with the axes of `index`; entries equal to the padding give zeros.

    The first `batch_dims` axes of `index` pair up with those of `x`.
    """
    x, index = np.asarray(x), np.asarray(index)
    geometry, shape = selection_geometry(x.shape, index.shape, axis, batch_dims)
    return _read(x, index, axis, geometry, shape, padding_code(padding_index))


def gather(x: Operand, index: Operand, axis: int) -> Array:
    """Read `x` along `axis` at an index whose other axes pair up with the leading axes of `x`."""
    x, index = np.asarray(x), np.asarray(index)
    geometry, shape = gather_geometry(x.shape, index.shape, axis)
    return _read(x, index, axis, geometry, shape, padding_code(None))


def _read(x: Array, index: Array, axis: int, g: Geometry, shape: Shape, padding: int) -> Array:
    out = buffers.empty(shape, x.dtype)
    if out.size == 0 or x.size == 0:
        check_axis(index, axis, g.size, padding)
        out.fill(0)
        return out

    ids, target = flat(index), as_bits(out.ravel())
    entries = steps = out.size // g.inner
    if x.size > max(LARGE_COPY, 2 * out.size) and x.flags.aligned and not x.flags.c_contiguous:
        span, origin, strides = memory_span(as_bits(x))
        slabs = offsets(x.shape[:axis], strides[:axis], origin)
        within = offsets(x.shape[axis + 1 :], strides[axis + 1 :])
        task = partial(_read_strided, span, slabs, within, ids, target, g, strides[axis], padding)
    elif g.inner == g.lanes == g.picks == g.outer == 1:
        task = partial(_read_one_per_slab, as_bits(flat(x)), ids, target, g, padding)
    elif g.inner == g.lanes == 1:
        task = partial(_read_elements, as_bits(flat(x)), ids, target, g, padding)
    elif g.inner == 1 and _packing_pays(g, x.itemsize):
        task = partial(_read_lanes_with_scratch, as_bits(flat(x)), ids, target, g, padding)
        steps = g.batch * _bands(g) * -(-g.lanes // LANE_TILE)
    elif g.inner == 1:
        task = partial(_read_lanes, as_bits(flat(x)), ids, target, g, padding)
        steps = g.batch * g.picks
    else:
        task = partial(_read_rows, as_bits(flat(x)), ids, target, g, padding)
    if not all(run_in_parts(task, steps, out.size + 2 * entries)):
        raise_out_of_range(index, axis, g.size, padding)
    return out


def _packing_pays(g: Geometry, itemsize: int) -> bool:
    """Whether a slab overflows the cache, and is read often enough to copy it tile by tile."""
    is_large = g.size * g.lanes * itemsize > _CACHE_BYTES
    return is_large and g.lanes >= 2 * LANE_TILE and 4 * g.picks >= g.size


@kernel
def _read_rows(
    table: Input, index: Input, out: Output, g: Geometry, padding: int, start: int, stop: int
) -> bool:
    """Copy whole rows. A step is an entry."""
    per_slab = g.picks * g.lanes
    ahead, prefix = prefetch_plan(table, g.inner)
    for slab in range(start // per_slab, (stop - 1) // per_slab + 1):
        ids = tail(index, slab // g.outer * per_slab)
        first_row, first_entry = slab * g.size * g.lanes, slab * per_slab
        low, high = max(start - first_entry, 0), min(stop - first_entry, per_slab)
        lane, lane_ahead = low % g.lanes, (low + ahead) % g.lanes
        for j in range(low, high):
            if j + ahead < high:
                row = first_row + ids[j + ahead] * g.lanes + lane_ahead
                prefetch_items(table, row * g.inner, prefix)
            value, target = ids[j], tail(out, (first_entry + j) * g.inner)
            if is_live(value, g.size, padding):
                row = first_row + value * g.lanes + lane
                copy_row(target, tail(table, row * g.inner), g.inner)
            elif is_padding(value, padding):
                for k in range(g.inner):
                    target[k] = 0
            else:
                return False
            lane = lane + 1 if lane + 1 < g.lanes else 0
            lane_ahead = lane_ahead + 1 if lane_ahead + 1 < g.lanes else 0
    return True


@kernel
def _read_elements(
    table: Input, index: Input, out: Output, g: Geometry, padding: int, start: int, stop: int
) -> bool:
    """Read along the last axis. A step is an entry."""
    is_cached = g.size * table.itemsize <= _CACHE_BYTES
    # If most of each slab is read, the next one is worth prefetching whole.
    is_read_densely = is_cached and 2 * g.picks >= g.size
    for slab in range(start // g.picks, (stop - 1) // g.picks + 1):
        ids = tail(index, slab // g.outer * g.picks)
        source, target = tail(table, slab * g.size), tail(out, slab * g.picks)
        low, high = max(start - slab * g.picks, 0), min(stop - slab * g.picks, g.picks)
        while not is_cached and low + _ELEMENTS_AHEAD < high and is_live(ids[low], g.size, padding):
            prefetch(tail(source, ids[low + _ELEMENTS_AHEAD]))
            target[low] = source[ids[low]]
            low += 1
        for first in range(low, high, _RUN):
            if is_read_densely and first < g.size:
                prefetch_run(source, g.size + first, _RUN)
            if first + _RUN <= high and are_live(tail(ids, first), _RUN, g.size, padding):
                for j in range(_RUN):
                    target[first + j] = source[ids[first + j]]
                continue
            for j in range(first, min(first + _RUN, high)):
                value = ids[j]
                if is_live(value, g.size, padding):
                    target[j] = source[value]
                elif is_padding(value, padding):
                    target[j] = 0
                else:
                    return False
    return True


@kernel
def _read_one_per_slab(
    table: Input, index: Input, out: Output, g: Geometry, padding: int, start: int, stop: int
) -> bool:
    """Read one element of each row of a matrix. A step is an entry."""
    source, ids, target = tail(table, 0), tail(index, 0), tail(out, 0)
    for j in range(start, stop):
        value = ids[j]
        if is_live(value, g.size, padding):
            target[j] = source[j * g.size + value]
        elif is_padding(value, padding):
            target[j] = 0
        else:
            return False
    return True


@kernel
def _read_lanes(
    table: Input, index: Input, out: Output, g: Geometry, padding: int, start: int, stop: int
) -> bool:
    """Gather along an earlier axis. A step is one pick in every lane."""
    for step in range(start, stop):
        source = tail(table, step // g.picks * g.size * g.lanes)
        ids, target = tail(index, step * g.lanes), tail(out, step * g.lanes)
        for lane in range(g.lanes):
            value = ids[lane]
            if not is_live(value, g.size, padding):
                return False
            target[lane] = source[value * g.lanes + lane]
    return True


@inline
def _bands(g: Geometry) -> int:
    """A long index is read in bands, so that what one tile brings in is there for the next."""
    return max(g.picks // max(g.size, MIN_BAND), 1)


def _read_lanes_with_scratch(
    table: Array, index: Array, out: Array, g: Geometry, padding: int, start: int, stop: int
) -> bool:
    packed = buffers.empty((g.size * LANE_TILE,), table.dtype)
    return _read_packed_lanes(table, index, out, packed, g, padding, start, stop)


@kernel
def _read_packed_lanes(
    table: Input,
    index: Input,
    out: Output,
    packed: Output,
    g: Geometry,
    padding: int,
    start: int,
    stop: int,
) -> bool:
    """Gather along an earlier axis, from a packed copy of some lanes. A step is a band's tile."""
    tiles, bands = -(-g.lanes // LANE_TILE), _bands(g)
    source = tail(packed, 0)
    for step in range(start, stop):
        slab, band, left = step // tiles // bands, step // tiles % bands, step % tiles * LANE_TILE
        width = min(LANE_TILE, g.lanes - left)
        for position in range(g.size):
            at = (slab * g.size + position) * g.lanes + left
            prefetch_items(table, at + TILE_ROWS_AHEAD * g.lanes, width)
            copy_row(tail(packed, position * LANE_TILE), tail(table, at), width)
        for j in range(g.picks * band // bands, g.picks * (band + 1) // bands):
            at = (slab * g.picks + j) * g.lanes + left
            prefetch_items(index, at + TILE_ROWS_AHEAD * g.lanes, width)
            prefetch_items(out, at + TILE_ROWS_AHEAD * g.lanes, width)
            ids, target = tail(index, at), tail(out, at)
            for lane in range(width):
                value = ids[lane]
                if not is_live(value, g.size, padding):
                    return False
                target[lane] = source[value * LANE_TILE + lane]
    return True


@kernel
def _read_strided(
    span: Input,
    slabs: Input,
    within: Input,
    index: Input,
    out: Output,
    g: Geometry,
    stride: int,
    padding: int,
    start: int,
    stop: int,
) -> bool:
    """Read a small part of a table of any layout, without copying it. A step is an entry."""
    per_slab = g.picks * g.lanes
    for entry in range(start, stop):
        slab = entry // per_slab
        value = index[slab // g.outer * per_slab + entry % per_slab]
        target = tail(out, entry * g.inner)
        if is_live(value, g.size, padding):
            source = tail(span, slabs[slab] + value * stride)
            steps = tail(within, entry % g.lanes * g.inner)
            for k in range(g.inner):
                target[k] = source[steps[k]]
        elif is_padding(value, padding):
            for k in range(g.inner):
                target[k] = 0
        else:
            return False
    return True
