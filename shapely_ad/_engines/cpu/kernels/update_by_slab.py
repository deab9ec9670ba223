"""Update a table by loading a slab into accumulators and streaming its source through them.

This suits narrow rows and small slabs. Threads take different slabs, different lanes of one, or
different stretches of a long source.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import buffers
from .arrays import Array, Input, Output
from .bounds import are_live, is_live, is_padding
from .combining import Combine, add, convert_items, load_initial
from .compiling import kernel
from .geometry import LANE_TILE, TILE_ROWS_AHEAD, Geometry
from .memory import prefetch, prefetch_items, prefetch_run, tail
from .threads import run_in_parts

_ENTRIES_AHEAD = 48
_RUN = 32
# More accumulators than this are worth prefetching.
_MANY_ELEMENTS = 1 << 17
# A stretch has at least this many elements, and several for each accumulator that it needs.
MIN_STRETCH = 1 << 18
_TERMS_PER_ELEMENT = 8
_MAX_STRETCHES = 64


def update_by_slab(
    combine: Combine,
    initial: Array,
    index: Array,
    source: Array,
    out: Array,
    accumulator: np.dtype[Any],
    g: Geometry,
    padding: int,
) -> bool:
    """Write all of `out`. Return whether the index was valid."""
    stretches = source.size // max(MIN_STRETCH, _TERMS_PER_ELEMENT * out.size)
    if combine is add and g.batch == g.outer == g.lanes == 1 and stretches > 1:
        totals = buffers.empty((min(stretches, _MAX_STRETCHES), out.size), accumulator)
        return _add_in_stretches(initial, index, source, out, totals, g, padding)
    update = _single_lane_kernel(combine) if g.lanes == 1 else _tile_kernel(combine)
    element_count = g.size * min(g.lanes, LANE_TILE) * g.inner

    def task(start: int, stop: int) -> bool:
        elements = buffers.empty((element_count,), accumulator)
        return update(initial, index, source, out, elements, g, padding, start, stop)

    tiles = g.batch * g.outer * -(-g.lanes // LANE_TILE)
    return all(run_in_parts(task, tiles, out.size + 2 * source.size))


def _add_in_stretches(
    initial: Array,
    index: Array,
    source: Array,
    out: Array,
    totals: Array,
    g: Geometry,
    padding: int,
) -> bool:
    """Sum each stretch of the source into a row of `totals`, and then those, as for a histogram."""
    update, nothing = _single_lane_kernel(add), np.array([-0.0], out.dtype)

    def add_stretch(number: int) -> bool:
        low, high = (g.picks * end // len(totals) for end in (number, number + 1))
        ids, terms, row = index[low:high], source[low * g.inner : high * g.inner], totals[number]
        stretch = g._replace(picks=high - low)
        return update(nothing if number else initial, ids, terms, row, row, stretch, padding, 0, 1)

    def task(start: int, stop: int) -> bool:
        return all(map(add_stretch, range(start, stop)))

    if not all(run_in_parts(task, len(totals), 2 * source.size)):
        return False
    out[:] = functools.reduce(np.add, totals)
    return True


@functools.cache
def _single_lane_kernel(combine: Combine) -> Callable[..., bool]:
    @kernel
    def update_slabs(
        initial: Input,
        index: Input,
        source: Input,
        out: Output,
        elements: Output,
        g: Geometry,
        padding: int,
        start: int,
        stop: int,
    ) -> bool:
        """A step is a slab."""
        length = g.size * g.inner
        prefetch_stop = g.picks - _ENTRIES_AHEAD if length > _MANY_ELEMENTS else 0
        is_plain = g.inner == 1 and length <= _MANY_ELEMENTS
        for slab in range(start, stop):
            ids = tail(index, slab // g.outer * g.picks)
            totals, terms = tail(elements, 0), tail(source, slab * g.picks * g.inner)
            load_initial(totals, initial, slab * length, length)
            # The commonest case runs in a tight loop, up to an entry that is not live.
            first = 0
            while is_plain and first + _RUN <= g.picks:
                if not are_live(tail(ids, first), _RUN, g.size, padding):
                    break
                if first < length:  # Memory would otherwise idle until these are wanted.
                    prefetch_run(out, slab * length + first, _RUN)
                    if len(initial) > 1:
                        prefetch_run(initial, (slab + 1) * length + first, _RUN)
                for j in range(_RUN):
                    value = ids[first + j]
                    totals[value] = combine(totals[value], terms[first + j])
                first += _RUN
            for j in range(first, g.picks):
                if j < prefetch_stop:
                    prefetch(tail(totals, ids[j + _ENTRIES_AHEAD] * g.inner))
                value = ids[j]
                if not is_live(value, g.size, padding):
                    if not is_padding(value, padding):
                        return False
                elif g.inner == 1:
                    totals[value] = combine(totals[value], terms[j])
                else:
                    row, new = tail(totals, value * g.inner), tail(terms, j * g.inner)
                    for k in range(g.inner):
                        row[k] = combine(row[k], new[k])
            convert_items(tail(out, slab * length), totals, length)
        return True

    return update_slabs


@functools.cache
def _tile_kernel(combine: Combine) -> Callable[..., bool]:
    @kernel
    def update_tiles(
        initial: Input,
        index: Input,
        source: Input,
        out: Output,
        elements: Output,
        g: Geometry,
        padding: int,
        start: int,
        stop: int,
    ) -> bool:
        """A step is a tile: a few lanes of a slab."""
        tiles = -(-g.lanes // LANE_TILE)
        pitch = g.lanes * g.inner
        # A tile that spans every lane is contiguous: it moves in one piece, with no prefetching.
        pieces = g.size if tiles > 1 else 1
        for step in range(start, stop):
            slab, left = step // tiles, step % tiles * LANE_TILE
            lanes = min(LANE_TILE, g.lanes - left)
            width = lanes * g.inner
            corner, length = slab * g.size * pitch + left * g.inner, width * g.size // pieces

            for piece in range(pieces):
                at = corner + piece * pitch
                if tiles > 1 and len(initial) > 1:
                    prefetch_items(initial, at + TILE_ROWS_AHEAD * pitch, width)
                load_initial(tail(elements, piece * width), initial, at, length)

            first_id = slab // g.outer * g.picks * g.lanes + left
            first_term = slab * g.picks * pitch + left * g.inner
            for j in range(g.picks):
                if tiles > 1:
                    prefetch_items(index, first_id + (j + TILE_ROWS_AHEAD) * g.lanes, lanes)
                    prefetch_items(source, first_term + (j + TILE_ROWS_AHEAD) * pitch, width)
                ids = tail(index, first_id + j * g.lanes)
                terms = tail(source, first_term + j * pitch)
                for lane in range(lanes):
                    value = ids[lane]
                    if not is_live(value, g.size, padding):
                        if not is_padding(value, padding):
                            return False
                    elif g.inner == 1:
                        totals = tail(elements, value * width)
                        totals[lane] = combine(totals[lane], terms[lane])
                    else:
                        totals = tail(elements, value * width + lane * g.inner)
                        for k in range(g.inner):
                            totals[k] = combine(totals[k], terms[lane * g.inner + k])

            for piece in range(pieces):
                at = corner + piece * pitch
                if tiles > 1:
                    prefetch_items(out, at + TILE_ROWS_AHEAD * pitch, width)
                convert_items(tail(out, at), tail(elements, piece * width), length)
        return True

    return update_tiles
