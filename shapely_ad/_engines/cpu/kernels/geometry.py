"""The one form to which every indexing op is reduced."""

import functools
from math import prod
from typing import NamedTuple

from .arrays import Shape

# Lanes are processed this many at a time: a cache line of float32.
LANE_TILE = 16
# The CPU does not foresee the strides down a tile, so kernels prefetch this many rows ahead.
TILE_ROWS_AHEAD = 16


class Geometry(NamedTuple):
    """The axes of an indexing op, merged into six.

    The table is `(batch, outer, size, lanes, inner)`, the index is `(batch, picks, lanes)`, and

        selection[b, o, j, l, :] = table[b, o, index[b, j, l], l, :]

    `index_select` has one lane, and `gather` has an `outer` of 1. A *slab* is `table[b, o]`, a
    *row* is `inner` adjacent elements, and an *entry* is a row of the selection.
    """

    batch: int
    outer: int
    size: int
    picks: int
    lanes: int
    inner: int


@functools.lru_cache(maxsize=1024)
def selection_geometry(
    table: Shape, index: Shape, axis: int, batch_dims: int
) -> tuple[Geometry, Shape]:
    """Return the geometry of `index_select`, and the shape of its result."""
    geometry = Geometry(
        batch=prod(table[:batch_dims]),
        outer=prod(table[batch_dims:axis]),
        size=table[axis],
        picks=prod(index[batch_dims:]),
        lanes=1,
        inner=prod(table[axis + 1 :]),
    )
    return geometry, table[:axis] + index[batch_dims:] + table[axis + 1 :]


@functools.lru_cache(maxsize=1024)
def gather_geometry(table: Shape, index: Shape, axis: int) -> tuple[Geometry, Shape]:
    """Return the geometry of `gather`, and the shape of its result."""
    geometry = Geometry(
        batch=prod(table[:axis]),
        outer=1,
        size=table[axis],
        picks=index[axis],
        lanes=prod(index[axis + 1 :]),
        inner=prod(table[len(index) :]),
    )
    return geometry, index + table[len(index) :]
