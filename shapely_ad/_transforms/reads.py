"""Summing the cotangents of many small reads of one large value, at the cost of what was read."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from shapely_ad._core.primitive import Value
from shapely_ad._core.recording import Slot, Step
from shapely_ad._primitives.indexing import gather, index_add, index_select, scatter_add
from shapely_ad._primitives.structure import add_slices, concat, cut, or_zeros, reshaped

READS = frozenset((cut, index_select, gather))
# Lookups are copied to join them, so those of a quarter of a table already repay a pass over it.
_LOOKUP_COST = 4


class _Read(NamedTuple):
    step: Step
    cotangent: Value


class PendingReads:
    """Reads of one slot, whose cotangents wait to be added to its own in a single pass."""

    def __init__(self, slot: Slot) -> None:
        self._slot = slot
        self._room = math.prod(slot.shape)
        self._alike: dict[Hashable, list[_Read]] = {}

    def append(self, step: Step, cotangent: Value) -> None:
        read, cells = _Read(step, cotangent), math.prod(cotangent.shape)
        self._alike.setdefault(_kind(step), []).append(read)
        self._room -= cells if step.primitive is cut else _LOOKUP_COST * cells

    def is_full(self) -> bool:
        """Whether enough waits to repay the pass. Waiting longer would only take more memory."""
        return self._room <= 0

    def added_to(self, total: Value | None) -> Value:
        for reads in self._alike.values():
            if total is None and len(reads) == 1:
                total = _transposed(*reads[0])
            else:
                total = _add_all(or_zeros(total, self._slot), reads)
        return total


def _transposed(step: Step, cotangent: Value) -> Value:
    assert step.primitive.transpose is not None
    return step.primitive.transpose(0, cotangent, *step.operands, **step.params)


def _kind(step: Step) -> Hashable:
    """Reads of one kind can be added together."""
    if step.primitive is cut:
        return cut
    index = step.operands[1]
    return index.dtype, index.ndim if step.primitive is gather else None, *step.params.items()


def _add_all(total: Value, reads: Sequence[_Read]) -> Value:
    _, primitive, _, params = reads[0].step
    cotangents = [read.cotangent for read in reads]
    if primitive is cut:
        bounds = tuple(read.step.params["bounds"] for read in reads)
        return add_slices(total, *cotangents, bounds=bounds)
    indices, axis = [read.step.operands[1] for read in reads], params["axis"]
    if primitive is gather:
        return scatter_add(total, _joined(indices, axis), _joined(cotangents, axis), **params)
    paired = params["batch_dims"]
    if len(reads) > 1:
        before, after = total.shape[:axis], total.shape[axis + 1 :]
        for at, index in enumerate(indices):
            count = math.prod(index.shape[paired:])
            indices[at] = reshaped(index, (*before[:paired], count))
            cotangents[at] = reshaped(cotangents[at], (*before, count, *after))
    return index_add(total, _joined(indices, paired), _joined(cotangents, axis), **params)


def _joined(parts: Sequence[Value], axis: int) -> Value:
    return concat(*parts, axis=axis) if len(parts) > 1 else parts[0]
