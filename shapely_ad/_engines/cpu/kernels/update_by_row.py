"""Update a table by grouping the entries by destination, then finishing one row at a time.

This suits wide rows, which it writes once each, and tables far larger than the source.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import buffers
from .arrays import Array, Input, Output
from .bounds import is_live, is_padding
from .combining import PIECE, Combine, convert_items, load_initial
from .compiling import inline, kernel
from .geometry import Geometry
from .grouping import SKIPPED, group_by_key, is_sparse, position_dtype, renumber
from .memory import prefetch_items, prefetch_plan, tail
from .threads import run_in_parts


def update_by_row(
    combine: Combine,
    initial: Array,
    index: Array,
    source: Array,
    out: Array,
    accumulator: np.dtype[Any],
    g: Geometry,
    padding: int,
) -> bool:
    """Write `out`; if the index `is_sparse`, only the rows it names. Return whether it's valid."""
    entries = source.size // g.inner
    keys = buffers.empty((entries,), position_dtype(out.size // g.inner))
    find_rows = functools.partial(_destination_rows, index, keys, g, padding)
    if not all(run_in_parts(find_rows, entries, entries)):
        return False
    if is_sparse(g.picks, g.size):
        keys, rows = renumber(keys)
    else:
        rows = np.arange(out.size // g.inner, dtype=np.int64)
    order, starts = group_by_key(keys, rows.size)
    update = _row_kernel(combine)

    def task(start: int, stop: int) -> None:
        elements = np.empty(min(g.inner, PIECE), accumulator)
        update(initial, rows, starts, order, source, out, elements, g.inner, start, stop)

    steps = rows.size + order.size
    run_in_parts(task, steps, steps * (g.inner + 2))
    return True


@kernel
def _destination_rows(
    index: Input, rows: Output, g: Geometry, padding: int, start: int, stop: int
) -> bool:
    """Find the row of the whole table that each entry goes to. A step is an entry."""
    per_slab = g.picks * g.lanes
    for slab in range(start // per_slab, (stop - 1) // per_slab + 1):
        ids, target = tail(index, slab // g.outer * per_slab), tail(rows, slab * per_slab)
        low, high = max(start - slab * per_slab, 0), min(stop - slab * per_slab, per_slab)
        lane = low % g.lanes
        for j in range(low, high):
            value = ids[j]
            if is_live(value, g.size, padding):
                target[j] = (slab * g.size + value) * g.lanes + lane
            elif is_padding(value, padding):
                target[j] = SKIPPED
            else:
                return False
            lane = lane + 1 if lane + 1 < g.lanes else 0
    return True


@inline
def _group_at(starts: Array, step: int) -> int:
    """Find the first group at or after `step`, where each group and each entry is a step.

    Counting both shares out the work evenly, even when a few rows receive most of the entries.
    """
    low, high = 0, len(starts) - 1
    while low < high:
        middle = (low + high) // 2
        if middle + starts[middle] < step:
            low = middle + 1
        else:
            high = middle
    return low


@functools.cache
def _row_kernel(combine: Combine) -> Callable[..., None]:
    @kernel
    def update_rows(
        initial: Input,
        rows: Input,
        starts: Input,
        order: Input,
        source: Input,
        out: Output,
        elements: Output,
        inner: int,
        start: int,
        stop: int,
    ) -> None:
        totals, entries = tail(elements, 0), tail(order, 0)
        ahead, prefix = prefetch_plan(source, inner)
        end, untouched = _group_at(starts, stop), 0
        for group in range(_group_at(starts, start), end):
            first, last = starts[group], starts[group + 1]
            if first == last:  # Such groups are neighbouring rows, which are filled all at once.
                untouched += 1
                if group + 1 == end or starts[group + 2] != last:
                    at = (rows[group] + 1 - untouched) * inner
                    load_initial(tail(out, at), initial, at, untouched * inner)
                    untouched = 0
                continue
            if last == first + 1:  # One term needs no accumulator.
                if first + ahead < len(order):
                    prefetch_items(source, entries[first + ahead] * inner, prefix)
                at = rows[group] * inner
                target, terms = tail(out, at), tail(source, entries[first] * inner)
                if len(initial) == 1:
                    value = initial[0]
                    for k in range(inner):
                        target[k] = combine(value, terms[k])
                else:
                    old = tail(initial, at)
                    for k in range(inner):
                        target[k] = combine(old[k], terms[k])
                continue
            for left in range(0, inner, PIECE):
                at, width = rows[group] * inner + left, min(PIECE, inner - left)
                load_initial(totals, initial, at, width)
                for j in range(first, last):
                    if j + ahead < len(order):
                        prefetch_items(source, entries[j + ahead] * inner + left, prefix)
                    terms = tail(source, entries[j] * inner + left)
                    for k in range(width):
                        totals[k] = combine(totals[k], terms[k])
                convert_items(tail(out, at), totals, width)

    return update_rows
