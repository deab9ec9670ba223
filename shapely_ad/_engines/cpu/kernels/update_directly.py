"""Update a table where no element receives two entries, as in the backward pass of `select`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import Array, Input, Output
from .bounds import is_live, is_padding
from .combining import Combine, load_initial
from .compiling import kernel
from .geometry import Geometry
from .memory import tail
from .threads import run_in_parts

# Slabs are filled about this many elements at a time, and updated while those are in the cache.
_BLOCK = 1 << 15


def update_directly(
    combine: Combine,
    initial: Array,
    index: Array,
    source: Array,
    out: Array,
    accumulator: np.dtype[Any],
    g: Geometry,
    padding: int,
) -> bool:
    """Write all of `out`, given one pick in each slab. Return whether the index was valid."""
    task = functools.partial(_direct_kernel(combine), initial, index, source, out, g, padding)
    return all(run_in_parts(task, g.batch * g.outer, out.size // 2 + source.size))


@functools.cache
def _direct_kernel(combine: Combine) -> Callable[..., bool]:
    @kernel
    def update_once(
        initial: Input,
        index: Input,
        source: Input,
        out: Output,
        g: Geometry,
        padding: int,
        start: int,
        stop: int,
    ) -> bool:
        """A step is a slab."""
        length = g.size * g.lanes * g.inner
        block = max(_BLOCK // length, 1)
        for first in range(start, stop, block):
            last = min(first + block, stop)
            at = first * length
            load_initial(tail(out, at), initial, at, (last - first) * length)
            for slab in range(first, last):
                ids = tail(index, (slab if g.outer == 1 else slab // g.outer) * g.lanes)
                for lane in range(g.lanes):
                    value = ids[lane]
                    if is_live(value, g.size, padding):
                        row = tail(out, slab * length + (value * g.lanes + lane) * g.inner)
                        new = tail(source, (slab * g.lanes + lane) * g.inner)
                        for k in range(g.inner):
                            row[k] = combine(row[k], new[k])
                    elif not is_padding(value, padding):
                        return False
        return True

    return update_once
