"""Update a table by loading a slab into accumulators and streaming its source through them.

This suits narrow rows and small slabs. Threads take different slabs, or different lanes of one.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import buffers
from .arrays import Array, Input, Output
from .bounds import is_live, is_padding
from .combining import Combine, convert_items, load_initial
from .compiling import kernel
from .geometry import LANE_TILE, Geometry
from .memory import prefetch, prefetch_items, tail
from .threads import run_in_parts

_ROWS_AHEAD = 16
_ELEMENTS_AHEAD = 64
# More accumulators than this are worth prefetching.
_MANY_CELLS = 1 << 17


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
    update = _element_kernel(combine) if g.lanes == g.inner == 1 else _tile_kernel(combine)
    cell_count = g.size * min(g.lanes, LANE_TILE) * g.inner

    def task(start: int, stop: int) -> bool:
        cells = buffers.empty((cell_count,), accumulator)
        return update(initial, index, source, out, cells, g, padding, start, stop)

    tiles = g.batch * g.outer * -(-g.lanes // LANE_TILE)
    return all(run_in_parts(task, tiles, out.size + 2 * source.size))


@functools.cache
def _element_kernel(combine: Combine) -> Callable[..., bool]:
    @kernel
    def update_elements(
        initial: Input,
        index: Input,
        source: Input,
        out: Output,
        cells: Output,
        g: Geometry,
        padding: int,
        start: int,
        stop: int,
    ) -> bool:
        """Update along the last axis. A step is a slab."""
        totals = tail(cells, 0)
        for slab in range(start, stop):
            ids, terms = tail(index, slab // g.outer * g.picks), tail(source, slab * g.picks)
            load_initial(totals, initial, slab * g.size, g.size)
            for j in range(g.picks):
                if g.size > _MANY_CELLS and j + _ELEMENTS_AHEAD < g.picks:
                    prefetch(tail(cells, ids[j + _ELEMENTS_AHEAD]))
                value = ids[j]
                if is_live(value, g.size, padding):
                    totals[value] = combine(totals[value], terms[j])
                elif not is_padding(value, padding):
                    return False
            convert_items(tail(out, slab * g.size), totals, g.size)
        return True

    return update_elements


@functools.cache
def _tile_kernel(combine: Combine) -> Callable[..., bool]:
    @kernel
    def update_tiles(
        initial: Input,
        index: Input,
        source: Input,
        out: Output,
        cells: Output,
        g: Geometry,
        padding: int,
        start: int,
        stop: int,
    ) -> bool:
        """Update along an earlier axis. A step is a tile: a few lanes of a slab."""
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
                    prefetch_items(initial, at + _ROWS_AHEAD * pitch, width)
                load_initial(tail(cells, piece * width), initial, at, length)

            first_id = slab // g.outer * g.picks * g.lanes + left
            first_term = slab * g.picks * pitch + left * g.inner
            for j in range(g.picks):
                if tiles > 1:
                    prefetch_items(index, first_id + (j + _ROWS_AHEAD) * g.lanes, lanes)
                    prefetch_items(source, first_term + (j + _ROWS_AHEAD) * pitch, width)
                ids = tail(index, first_id + j * g.lanes)
                terms = tail(source, first_term + j * pitch)
                for lane in range(lanes):
                    value = ids[lane]
                    if not is_live(value, g.size, padding):
                        if not is_padding(value, padding):
                            return False
                    elif g.inner == 1:
                        totals = tail(cells, value * width)
                        totals[lane] = combine(totals[lane], terms[lane])
                    else:
                        totals = tail(cells, value * width + lane * g.inner)
                        for k in range(g.inner):
                            totals[k] = combine(totals[k], terms[lane * g.inner + k])

            for piece in range(pieces):
                at = corner + piece * pitch
                if tiles > 1:
                    prefetch_items(out, at + _ROWS_AHEAD * pitch, width)
                convert_items(tail(out, at), tail(cells, piece * width), length)
        return True

    return update_tiles
