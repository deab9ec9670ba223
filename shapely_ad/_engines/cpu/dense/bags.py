"""The sum of each bag of a table's rows."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from shapely_ad._engines.cpu.dense.copying import contiguous
from shapely_ad._engines.cpu.fusion.description import SHORT_SUM
from shapely_ad._engines.cpu.kernels import bags, buffers
from shapely_ad._engines.cpu.native.halves import converted
from shapely_ad._engines.cpu.native.launch import Launch
from shapely_ad._engines.cpu.native.memory import Pointer, each_few_vectors, task_arguments, words
from shapely_ad._engines.cpu.native.terms import INT64, Term, Variable, counting, literal
from shapely_ad._ir.dtypes import SINGLE, accumulator_of
from shapely_ad._ir.values import Array, NumpyDType

_ENTRIES_AHEAD = 16


@dataclass(frozen=True)
class _Sum:
    """A step is a bag. The index and the starts have been checked."""

    dtype: str
    index_dtype: str

    def emit(self, frame: Pointer) -> None:
        dtype, wide = np.dtype(self.dtype), accumulator_of(SINGLE)
        dtypes = dtype, np.dtype(self.index_dtype), INT64, dtype
        start, stop, numbers, (table, index, starts, out) = task_arguments(frame, *dtypes)
        entries, width = words(numbers, 2)
        zero = literal(frame.builder, 0, SINGLE).spread()

        def row(entry: Term) -> Pointer:
            return table.at(index.at(entry).item().to(INT64) * width)

        with counting(start, stop) as bag:
            low, high = words(starts.at(bag), 2)

            def add_up(vectors: list[tuple[Term, Term | None]]) -> None:
                totals = [Variable(zero.to(wide)) for _ in vectors]
                with counting(low, high, SHORT_SUM) as first:
                    parts = [Variable(zero) for _ in vectors]
                    with counting(first, high.at_most(first + SHORT_SUM)) as entry:
                        now, later = row(entry), row((entry + _ENTRIES_AHEAD).at_most(entries - 1))
                        for (at, mask), part in zip(vectors, parts, strict=True):
                            later.at(at).prefetch()
                            part.set(part.get() + converted(now.at(at).vector(mask), SINGLE))
                    for total, part in zip(totals, parts, strict=True):
                        total.set(total.get() + part.get().to(wide))
                for (at, mask), total in zip(vectors, totals, strict=True):
                    sums = converted(total.get().to(SINGLE), dtype)
                    out.at(bag * width + at).set_vector(sums, mask)

            each_few_vectors(0, width, add_up)


@functools.lru_cache(maxsize=1024)
def _plan(dtype: NumpyDType, index: NumpyDType, entries: int, width: int, count: int) -> Launch:
    return Launch(_Sum(dtype.name, index.name), [entries, width], count, entries * width)


def bag_sums(table: Array, index: Array, offsets: Array) -> Array:
    is_usual = table.itemsize <= SINGLE.itemsize and table.flags.c_contiguous and index.size
    if not is_usual or index.min() < 0 or index.max() >= len(table):
        return bags.bag_sums(table, index, offsets)
    starts = bags.checked_starts(offsets, len(index))
    out = buffers.empty((len(offsets), table.shape[1]), table.dtype)
    launch = _plan(table.dtype, index.dtype, len(index), table.shape[1], len(offsets))
    launch.run((table, contiguous(index), starts, out))
    return out
