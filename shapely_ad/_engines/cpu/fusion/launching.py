"""Calling a generated kernel: finding its arrays, sharing it among threads, finishing its sums."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shapely_ad._engines.cpu.dense.copying import contiguous
from shapely_ad._engines.cpu.fusion.codegen.loops import Fused
from shapely_ad._engines.cpu.fusion.description import SHORT_SUM, LongSums
from shapely_ad._engines.cpu.fusion.lowering import Lowered
from shapely_ad._engines.cpu.fusion.operations import Kind, Operation
from shapely_ad._engines.cpu.kernels import buffers, contiguous_copy, get_num_threads
from shapely_ad._engines.cpu.kernels.grouping import is_sparse, renumber
from shapely_ad._engines.cpu.kernels.threads import run_in_parts
from shapely_ad._engines.cpu.machine import Call
from shapely_ad._engines.cpu.native.launch import Launch
from shapely_ad._engines.cpu.native.terms import LANES
from shapely_ad._ir.values import Array, nbytes

_BYTE = np.dtype(np.uint8)
_FOLDS = {"add": np.add, "maximum": np.maximum, "minimum": np.minimum}
_SAMPLES = 256


def as_call(lowered: Lowered) -> Call:
    scatters = lowered.results[0].kind is Kind.SCATTER
    kernel = _Scatter(lowered) if scatters else _Tiles(lowered)
    results = [op.result for op in lowered.results]
    table = lowered.results[0].step.operands[0] if scatters else None
    return Call(kernel, lowered.operands, results, kernel.reusable, updated=table)


class _Kernel:
    def __init__(self, lowered: Lowered) -> None:
        self._nbytes = list(map(nbytes, lowered.operands))
        header, nodes = lowered.header, lowered.description.nodes
        self._work = header.rows * max(header.columns, LANES) * (2 + len(nodes) // 4) // 4
        task = Fused(lowered.description)
        self._launch = Launch(
            task, lowered.numbers, header.steps, self._work, lowered.scratch_bytes
        )

    def _contiguous(self, operands: Sequence[Array]) -> list[Array]:
        arrays = []
        for x, size in zip(operands, self._nbytes, strict=True):
            if x.nbytes != size:  # The kernel trusts these sizes with its memory accesses.
                raise RuntimeError("a step gave an array of another size than it declared")
            arrays.append(x if type(x) is np.ndarray and x.flags.c_contiguous else contiguous(x))
        return arrays


class _Tiles(_Kernel):
    """A kernel whose steps are tiles of its matrix."""

    def __init__(self, lowered: Lowered) -> None:
        super().__init__(lowered)
        dtypes = lowered.description.dtypes[len(lowered.operands) :]
        # For each result: the operands that it may replace, and the array that the kernel fills.
        self._plans = [
            (lowered.overwritable(n), lowered.partials(op) or op.result.shape, np.dtype(dtypes[n]))
            for n, op in enumerate(lowered.results)
        ]
        self._unfinished = [(n, op) for n, op in enumerate(lowered.results) if lowered.partials(op)]
        self.reusable = sorted({at for positions, _, _ in self._plans for at in positions})

    def __call__(self, spare: list[int], *operands: Array) -> Array | list[Array]:
        arrays, results = self._contiguous(operands), []
        for positions, shape, dtype in self._plans:
            for at in positions:
                if at in spare:
                    spare.remove(at)
                    out = arrays[at].reshape(shape)
                    break
            else:
                out = buffers.empty(shape, dtype)
            results.append(out)
        self._launch.run(arrays + results)
        for n, op in self._unfinished:
            results[n] = _folded(op, results[n])
        return results if len(results) > 1 else results[0]


def _folded(op: Operation, partials: Array) -> Array:
    total: Array = partials if len(partials) == 1 else _FOLDS[op.function].reduce(partials, 0)
    return total.astype(op.result.dtype, copy=False).reshape(op.result.shape)


class _Scatter(_Kernel):
    """A kernel that adds rows into a table. Each thread takes the entries for a range of it."""

    def __init__(self, lowered: Lowered) -> None:
        super().__init__(lowered)
        (op,) = lowered.results
        table, index = op.step.operands[:2]
        position = {id(x): n for n, x in enumerate(lowered.operands)}
        self._table, self._index = position[id(table)], position[id(index)]
        places = (node.place for node in lowered.description.nodes)
        is_read = any(place is not None and place.array == self._table for place in places)
        self.reusable = [] if is_read or table is index else [self._table]

    def __call__(self, spare: list[int], *operands: Array) -> Array:
        out = operands[self._table] if spare else contiguous_copy(operands[self._table])
        if self.reusable:  # The kernel will not read it, so a table of zeros need not be built.
            operands = (*operands[: self._table], out, *operands[self._table + 1 :])
        arrays = self._contiguous(operands)
        index = arrays[self._index].ravel()
        keys, key_count = _keys(index, len(out)) if out.dtype == np.float32 else (index, 0)
        slot_count = min(key_count, index.size // SHORT_SUM)
        bounds = _even_ranges(index, len(out), get_num_threads())

        def task(start: int, stop: int) -> None:
            # Only rows that receive many terms touch the last three, and so get memory.
            long_sums = LongSums(
                keys,
                np.zeros(key_count, _BYTE),
                np.empty(key_count, np.int64),
                np.empty(slot_count, np.int64),
                np.empty(slot_count * out[0].size, np.float64),
            )
            self._launch.run((*arrays, out, *long_sums), range(bounds[start], bounds[stop]))

        run_in_parts(task, len(bounds) - 1, self._work)
        return out


def _keys(index: Array, size: int) -> tuple[Array, int]:
    """A number for each entry's row, and a bound on them that is in proportion to the index."""
    if not is_sparse(8 * index.size, size):  # A count takes one byte, not eight.
        return index, size
    numbers, distinct = renumber(index)
    return numbers.astype(index.dtype, copy=False), len(distinct)


def _even_ranges(index: Array, size: int, count: int) -> list[int]:
    """Bounds that cut `range(size)` into parts with about as many entries each."""
    sample = np.sort(index[:: max(1, index.size // _SAMPLES)]).clip(0, size)
    return [0, *(int(sample[sample.size * part // count]) for part in range(1, count)), size]
