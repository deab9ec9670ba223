"""Calling a generated kernel: finding its arrays, sharing it among threads, finishing its sums."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from shapely_ad._engines.cpu.fusion.blas_threads import Team
from shapely_ad._engines.cpu.fusion.description import LANES, SHORT_SUM, LongSums
from shapely_ad._engines.cpu.fusion.lowering import Lowered
from shapely_ad._engines.cpu.fusion.native import compiled
from shapely_ad._engines.cpu.fusion.operations import Kind, Operation
from shapely_ad._engines.cpu.kernels import buffers, contiguous_copy, get_num_threads
from shapely_ad._engines.cpu.kernels.grouping import is_sparse, renumber
from shapely_ad._engines.cpu.kernels.layout import LARGE_COPY, flat
from shapely_ad._engines.cpu.kernels.threads import run_in_parts
from shapely_ad._engines.cpu.machine import Call
from shapely_ad._ir.values import Array, elements, nbytes

_BYTE = np.dtype(np.uint8)
_NO_SCRATCH = np.empty(0, _BYTE)
_FOLDS = {"add": np.add, "maximum": np.maximum, "minimum": np.minimum}
_SAMPLES = 256
# The least work that repays giving a part to a thread that is spinning.
_MEMBER_WORK = 1 << 15


def as_call(lowered: Lowered, team: Team | None) -> Call:
    scatters = lowered.results[0].kind is Kind.SCATTER
    launch = _Scatter(lowered) if scatters else _Tiles(lowered, team)
    results = [op.result for op in lowered.results]
    table = lowered.results[0].step.operands[0] if scatters else None
    return Call(launch, lowered.operands, results, launch.reusable, updated=table)


class _Launch:
    def __init__(self, lowered: Lowered) -> None:
        self._kernel = compiled(lowered.description)
        self._numbers = np.array(lowered.numbers, np.int64)
        self._nbytes = list(map(nbytes, lowered.operands))
        self._are_small = all(elements(x) < LARGE_COPY for x in lowered.operands)
        header, nodes = lowered.header, lowered.description.nodes
        self._work = header.rows * max(header.columns, LANES) * (2 + len(nodes) // 4) // 4

    def _flattened(self, operands: Sequence[Array]) -> list[Array]:
        arrays = [x.ravel() for x in operands] if self._are_small else [flat(x) for x in operands]
        # The kernel trusts these sizes with its memory accesses.
        if [x.nbytes for x in arrays] != self._nbytes:
            raise RuntimeError("a step gave an array of another size than it declared")
        return arrays


class _Tiles(_Launch):
    """A kernel whose steps are tiles of its matrix."""

    def __init__(self, lowered: Lowered, team: Team | None) -> None:
        super().__init__(lowered)
        self._steps, self._team = lowered.header.steps, team
        self._most_members = min(self._steps, self._work // _MEMBER_WORK)
        self._scratch_bytes = lowered.scratch_bytes
        dtypes = lowered.description.dtypes[len(lowered.operands) :]
        # For each result: the operands that it may replace, and the array that the kernel fills.
        self._plans = [
            (lowered.overwritable(n), lowered.partials(op) or op.result.shape, np.dtype(dtypes[n]))
            for n, op in enumerate(lowered.results)
        ]
        self._unfinished = [(n, op) for n, op in enumerate(lowered.results) if lowered.partials(op)]
        self.reusable = sorted({at for positions, _, _ in self._plans for at in positions})

    def __call__(self, spare: list[int], *operands: Array) -> Array | list[Array]:
        arrays, results = self._flattened(operands), []
        for positions, shape, dtype in self._plans:
            for at in positions:
                if at in spare:
                    spare.remove(at)
                    out = arrays[at].reshape(shape)
                    break
            else:
                out = buffers.empty(shape, dtype)
            results.append(out)
            arrays.append(out.ravel())
        if self._most_members < 2:
            self._run(arrays, 0, self._steps)
        elif self._team is not None and (size := self._team.size()) > 1:
            members = min(self._most_members, size, get_num_threads())
            self._run(arrays, 0, self._steps, members, self._team.run)
        else:
            run_in_parts(partial(self._run, arrays), self._steps, self._work)
        for n, op in self._unfinished:
            results[n] = _folded(op, results[n])
        return results if len(results) > 1 else results[0]

    def _run(
        self, arrays: list[Array], start: int, stop: int, members: int = 1, run: int = 0
    ) -> None:
        size = self._scratch_bytes * members
        scratch = buffers.empty((size,), _BYTE) if size else _NO_SCRATCH
        self._kernel((*arrays, scratch), self._numbers, start, stop, members, run)


def _folded(op: Operation, partials: Array) -> Array:
    total: Array = _FOLDS[op.function].reduce(partials, 0)
    return total.astype(op.result.dtype, copy=False).reshape(op.result.shape)


class _Scatter(_Launch):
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
        arrays = self._flattened(operands)
        index = arrays[self._index]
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
            arguments = (*arrays, out.ravel(), *long_sums)
            self._kernel(arguments, self._numbers, bounds[start], bounds[stop], 1, 0)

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
