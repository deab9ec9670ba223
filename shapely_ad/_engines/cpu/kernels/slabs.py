"""NumPy's own functions, on slabs of a large array, in threads. They release the GIL.

A `cost` is how many times as long as a move the op takes for each element.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from shapely_ad._ir.primitive import Primitive, quiet_context

from . import buffers
from .arrays import Array
from .threads import PART_WORK, run_in_parts


def by_elements(primitive: Primitive, cost: int = 4) -> Callable[..., Any]:
    evaluate = primitive.evaluate

    def run(*operands: Array, **params: Any) -> Any:
        if max(x.size for x in operands) * cost < 2 * PART_WORK:
            return evaluate(*operands, **params)
        shape, dtype = primitive.infer(*operands, **params)
        out = buffers.empty(shape, dtype)
        axis = next((axis for axis, size in enumerate(shape) if size >= 8), 0)
        whole = [np.broadcast_to(x, shape) if x.ndim else x for x in operands]

        def task(start: int, stop: int) -> None:
            place = _slab(axis, start, stop)
            parts = [x[place] if x.ndim else x for x in whole]
            if isinstance(evaluate, np.ufunc):
                quiet_context().run(evaluate, *parts, out[place])
            else:
                out[place] = quiet_context().run(evaluate, *parts, **params)

        run_in_parts(task, shape[axis], out.size * cost)
        return out

    return run


def by_lines(
    primitive: Primitive, evaluate: Callable[..., Any] | None = None, cost: int = 1
) -> Callable[..., Any]:
    """For an op that works along its `axis`, or its `axes`, and on each such line apart."""
    function = evaluate or primitive.evaluate

    def run(x: Array, **params: Any) -> Any:
        along = params.get("axes", (params.get("axis"),))
        others = [axis for axis, size in enumerate(x.shape) if axis not in along and size > 1]
        if not others or x.size * cost < 2 * PART_WORK:
            return function(x, **params)
        out, axis = buffers.empty(*primitive.infer(x, **params)), others[0]
        kept = axis if out.ndim == x.ndim else axis - sum(other < axis for other in along)

        def task(start: int, stop: int) -> None:
            part = x[_slab(axis, start, stop)]
            out[_slab(kept, start, stop)] = quiet_context().run(function, part, **params)

        run_in_parts(task, x.shape[axis], x.size * cost)
        return out

    return run


def _slab(axis: int, start: int, stop: int) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(start, stop))
