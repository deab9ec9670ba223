"""Ops that combine a source into a copy of a table.

Each element starts from the table's value and takes its terms in an order that the shapes and the
index alone decide, so the result has the same bits at any thread count. Sums of float32 are kept in
float64 and rounded once.

With `in_place`, the table itself is updated and returned. It must be contiguous, aligned and
writable, and a bad index may leave it half done.
"""

import numpy as np

from . import buffers
from .arrays import Array, Operand
from .bounds import check_axis, padding_code, raise_out_of_range
from .combining import Combine, add, maximum, minimum, overwrite
from .geometry import LANE_TILE, Geometry, gather_geometry, selection_geometry
from .grouping import is_sparse
from .layout import as_bits, contiguous_copy, flat
from .update_by_row import update_by_row
from .update_by_slab import update_by_slab
from .update_directly import update_directly

# Accumulators for this many elements stay in the CPU's cache.
CACHED_ELEMENTS = 1 << 16
# Sorting the entries pays for wide rows if the slab overflows that cache many times over, and for
# very wide rows even if it fits.
_WIDE_ROW = 8
_VERY_WIDE_ROW = 24
_MANY_TIMES = 8
_MANY_SLABS = 8
# Below this many elements of source, sorting costs more in calls than threads can save.
SMALL_SOURCE = 1 << 18
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def index_add(
    x: Operand,
    index: Operand,
    source: Operand,
    axis: int,
    batch_dims: int = 0,
    padding_index: int | None = None,
    in_place: bool = False,
) -> Array:
    """Add `source`, shaped like the result of `index_select`, into a copy of `x`."""
    geometry, _ = selection_geometry(x.shape, index.shape, axis, batch_dims)
    return _update(add, x, index, source, axis, geometry, padding_code(padding_index), in_place)


def index_max(
    x: Operand,
    index: Operand,
    source: Operand,
    axis: int,
    batch_dims: int = 0,
    in_place: bool = False,
) -> Array:
    """As `index_add`, keeping the maximum. NaN propagates."""
    geometry, _ = selection_geometry(x.shape, index.shape, axis, batch_dims)
    return _update(maximum, x, index, source, axis, geometry, padding_code(None), in_place)


def index_min(
    x: Operand,
    index: Operand,
    source: Operand,
    axis: int,
    batch_dims: int = 0,
    in_place: bool = False,
) -> Array:
    """As `index_add`, keeping the minimum. NaN propagates."""
    geometry, _ = selection_geometry(x.shape, index.shape, axis, batch_dims)
    return _update(minimum, x, index, source, axis, geometry, padding_code(None), in_place)


def index_put(
    x: Operand,
    index: Operand,
    source: Operand,
    axis: int,
    batch_dims: int = 0,
    in_place: bool = False,
) -> Array:
    """As `index_add`, overwriting. Entries of -1 are skipped."""
    geometry, _ = selection_geometry(x.shape, index.shape, axis, batch_dims)
    table, rows = as_bits(np.asarray(x)), as_bits(np.asarray(source))
    out = _update(overwrite, table, index, rows, axis, geometry, padding_code(-1), in_place)
    return out.view(x.dtype)


def scatter_add(
    x: Operand, index: Operand, source: Operand, axis: int, in_place: bool = False
) -> Array:
    """Add `source`, shaped like the result of `gather`, into a copy of `x`."""
    geometry, _ = gather_geometry(x.shape, index.shape, axis)
    return _update(add, x, index, source, axis, geometry, padding_code(None), in_place)


def _update(
    combine: Combine,
    x: Operand,
    index: Operand,
    source: Operand,
    axis: int,
    g: Geometry,
    padding: int,
    in_place: bool,
) -> Array:
    x, index, source = np.asarray(x), np.asarray(index), np.asarray(source)
    if x.size == 0 or source.size == 0:
        check_axis(index, axis, g.size, padding)
        return x if in_place else contiguous_copy(x)

    if g.picks == 1 and g.batch * g.outer >= _MANY_SLABS and not in_place:
        update = update_directly
    elif in_place and x.size > CACHED_ELEMENTS and is_sparse(g.picks, g.size):
        update = update_by_row  # Each slab may be small, but a pass over all of them is not.
    else:
        update = update_by_slab if _suits_slabs(g, source.size) else update_by_row
    touched_only = update is update_by_row and is_sparse(g.picks, g.size)
    out, initial = (x, x.ravel()) if in_place else _start_from(x, prefill=touched_only)
    accumulator = _FLOAT64 if combine is add and x.dtype == _FLOAT32 else x.dtype
    if not update(
        combine, initial, flat(index), flat(source), out.ravel(), accumulator, g, padding
    ):
        raise_out_of_range(index, axis, g.size, padding)
    return out


def _suits_slabs(g: Geometry, source_size: int) -> bool:
    """Whether to accumulate whole slabs, rather than sort the entries by destination."""
    elements = g.size * min(g.lanes, LANE_TILE) * g.inner
    is_cached = elements <= CACHED_ELEMENTS
    if g.inner < _WIDE_ROW or (
        g.inner < _VERY_WIDE_ROW and elements <= _MANY_TIMES * CACHED_ELEMENTS
    ):
        return is_cached or not is_sparse(g.picks, g.size)
    # A slab takes one thread, whereas sorted rows can be shared out.
    is_worth_sharing = source_size >= SMALL_SOURCE and g.batch * g.outer < _MANY_SLABS
    return is_cached and not is_worth_sharing


def _start_from(x: Array, prefill: bool) -> tuple[Array, Array]:
    """Return the result's array, and the initial values in the form that `load_initial` takes.

    With `prefill`, the result's array holds those values already.
    """
    if not any(x.strides):
        value = x[(slice(1),) * x.ndim].flatten()
        if not prefill:
            return buffers.empty(x.shape, x.dtype), value
        if x.nbytes > buffers.MAX_IDLE_BYTES and not as_bits(value)[0]:
            # Too large to pool, and fresh pages are zero without being touched.
            return np.zeros(x.shape, x.dtype), value
    elif not prefill and x.flags.c_contiguous and x.flags.aligned:
        return buffers.empty(x.shape, x.dtype), x.ravel()
    out = contiguous_copy(x)
    return out, out.ravel()
