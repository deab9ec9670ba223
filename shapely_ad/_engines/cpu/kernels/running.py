"""Running sums, which are kept in the accumulator's dtype."""

import math

import numpy as np

from shapely_ad._ops.structure import accumulator

from . import buffers
from .arrays import Array, Input, Output
from .compiling import kernel
from .layout import flat
from .memory import tail
from .threads import run_in_parts

# The most neighbouring lines that a step adds up together.
_WIDTH = 512


def cumsum(x: Array, axis: int) -> Array:
    length, inner = x.shape[axis], math.prod(x.shape[axis + 1 :])
    values, out = flat(x), buffers.empty(x.shape, x.dtype)

    def task(start: int, stop: int) -> None:
        sums = np.zeros(min(inner, _WIDTH), accumulator(x, length))
        _accumulate(values, out.ravel(), sums, length, inner, start, stop)

    run_in_parts(task, math.prod(x.shape[:axis]) * -(-inner // _WIDTH), 2 * x.size)
    return out


@kernel
def _accumulate(
    x: Input, out: Output, sums: Output, length: int, inner: int, start: int, stop: int
) -> None:
    across = -(-inner // _WIDTH)
    for step in range(start, stop):
        left = step % across * _WIDTH
        first, width = step // across * length * inner + left, min(_WIDTH, inner - left)
        source, target, totals = tail(x, first), tail(out, first), tail(sums, 0)
        for k in range(width):
            totals[k] = target[k] = source[k]
        if inner == 1:
            total = totals[0]
            for at in range(1, length):
                total += source[at]
                target[at] = total
            continue
        for at in range(1, length):
            terms, results = tail(source, at * inner), tail(target, at * inner)
            for k in range(width):
                totals[k] += terms[k]
                results[k] = totals[k]
