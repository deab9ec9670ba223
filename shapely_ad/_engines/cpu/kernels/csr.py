"""Products with a matrix in compressed sparse row form.

Row r has the entries `starts[r] : starts[r + 1]` of `columns` and of `values`. These kernels trust
`starts` and `columns`, which must have passed `check_pattern`. All other operands have a leading
batch axis. Sums of float32 are kept in float64, and each runs on one thread in the entries' order.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import buffers
from .arrays import Array, Input, Output
from .combining import PIECE, convert_items
from .compiling import kernel
from .layout import flat
from .memory import prefetch_items, prefetch_plan, tail
from .threads import run_in_parts


def csr_matmul(values: Array, x: Array, starts: Array, columns: Array) -> Array:
    """`out[b, r] = sum(values[b, e] * x[b, columns[e]])` over the entries e of row r."""
    starts, columns, width = flat(starts), flat(columns), x.shape[2]
    out = buffers.empty((len(x), starts.size - 1, width), x.dtype)

    def task(weights: Array, terms: Array, target: Array, low: int, high: int) -> None:
        elements = np.empty(min(width, PIECE), _accumulator(x))
        multiply = _times_vector if width == 1 else _times_matrix
        multiply(starts, columns, weights, terms, target, elements, width, low, high)

    for b in range(len(x)) if out.size else ():
        _over_rows(partial(task, flat(values[b]), flat(x[b]), out[b].ravel()), starts, width)
    return out


def csr_matmul_transposed(
    values: Array, y: Array, starts: Array, columns: Array, size: int
) -> Array:
    """`out[b, c] = sum(values[b, e] * y[b, row of e])` over the entries e of column c."""
    starts, columns, width = flat(starts), flat(columns), y.shape[2]
    out = buffers.empty((len(y), size, width), y.dtype)
    totals = buffers.empty((size * width,), _accumulator(y))
    spread = _spread_vector if width == 1 else _spread_matrix
    for b in range(len(y)) if out.size else ():
        totals.fill(0)
        spread(starts, columns, flat(values[b]), flat(y[b]), totals, width)
        with np.errstate(over="ignore"):
            out[b] = totals.reshape(size, width)
    return out


def csr_sample(y: Array, x: Array, starts: Array, columns: Array) -> Array:
    """`out[b, e] = y[b, row of e] @ x[b, columns[e]]`: the stored elements of `y @ x.mT`."""
    starts, columns, width = flat(starts), flat(columns), x.shape[2]
    if not width:
        return np.zeros((len(x), columns.size), x.dtype)
    out, zero = buffers.empty((len(x), columns.size), x.dtype), np.zeros(1, _accumulator(x))

    def task(left: Array, right: Array, target: Array, low: int, high: int) -> None:
        _sample(starts, columns, zero, left, right, target, width, low, high)

    for b in range(len(x)) if out.size else ():
        _over_rows(partial(task, flat(y[b]), flat(x[b]), out[b]), starts, width)
    return out


def _accumulator(x: Array) -> np.dtype[Any]:
    return np.dtype(np.float64 if x.dtype.kind == "f" else np.int64)


def _over_rows(task: Callable[[int, int], None], starts: Array, width: int) -> None:
    """Share out ranges of rows that have about as many entries each."""

    def part(start: int, stop: int) -> None:
        # A part has the rows that start in (start, stop], and the first also those at 0.
        low, high = starts[:-1].searchsorted(np.array([start, stop], starts.dtype), "right")
        task(int(low) if start else 0, int(high))

    entries = int(starts[-1])
    run_in_parts(part, entries, (entries + starts.size) * width)


@kernel
def _times_vector(
    starts: Input,
    columns: Input,
    values: Input,
    x: Input,
    out: Output,
    elements: Output,
    width: int,
    low: int,
    high: int,
) -> None:
    places, weights, terms = tail(columns, 0), tail(values, 0), tail(x, 0)
    elements[0] = 0
    zero = elements[0]
    for row in range(low, high):
        total = zero
        for e in range(starts[row], starts[row + 1]):
            total += weights[e] * terms[places[e]]
        out[row] = total


@kernel
def _times_matrix(
    starts: Input,
    columns: Input,
    values: Input,
    x: Input,
    out: Output,
    elements: Output,
    width: int,
    low: int,
    high: int,
) -> None:
    places, weights, totals = tail(columns, 0), tail(values, 0), tail(elements, 0)
    ahead, prefix = prefetch_plan(x, width)
    for row in range(low, high):
        for left in range(0, width, PIECE):
            count = min(PIECE, width - left)
            for k in range(count):
                totals[k] = 0
            for e in range(starts[row], starts[row + 1]):
                if e + ahead < len(columns):
                    prefetch_items(x, places[e + ahead] * width + left, prefix)
                weight, terms = weights[e], tail(x, places[e] * width + left)
                for k in range(count):
                    totals[k] += weight * terms[k]
            convert_items(tail(out, row * width + left), totals, count)


@kernel
def _spread_vector(
    starts: Input, columns: Input, values: Input, y: Input, out: Output, width: int
) -> None:
    places, weights, totals = tail(columns, 0), tail(values, 0), tail(out, 0)
    for row in range(len(starts) - 1):
        term = y[row]
        for e in range(starts[row], starts[row + 1]):
            totals[places[e]] += weights[e] * term


@kernel
def _spread_matrix(
    starts: Input, columns: Input, values: Input, y: Input, out: Output, width: int
) -> None:
    places, weights = tail(columns, 0), tail(values, 0)
    ahead, prefix = prefetch_plan(out, width)
    for row in range(len(starts) - 1):
        terms = tail(y, row * width)
        for e in range(starts[row], starts[row + 1]):
            if e + ahead < len(columns):
                prefetch_items(out, places[e + ahead] * width, prefix)
            weight, totals = weights[e], tail(out, places[e] * width)
            for k in range(width):
                totals[k] += weight * terms[k]


@kernel
def _sample(
    starts: Input,
    columns: Input,
    zero: Input,
    y: Input,
    x: Input,
    out: Output,
    width: int,
    low: int,
    high: int,
) -> None:
    places, elements = tail(columns, 0), tail(out, 0)
    ahead, prefix = prefetch_plan(x, width)
    whole = width - width % 4
    for row in range(low, high):
        left = tail(y, row * width)
        for e in range(starts[row], starts[row + 1]):
            if e + ahead < len(columns):
                prefetch_items(x, places[e + ahead] * width, prefix)
            right = tail(x, places[e] * width)
            # Four sums, so that no addition waits for the one before.
            a = b = c = d = zero[0]
            for k in range(0, whole, 4):
                a += left[k] * right[k]
                b += left[k + 1] * right[k + 1]
                c += left[k + 2] * right[k + 2]
                d += left[k + 3] * right[k + 3]
            for k in range(whole, width):
                a += left[k] * right[k]
            elements[e] = (a + b) + (c + d)
