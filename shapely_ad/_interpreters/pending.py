"""Summing what many small uses of one large value send back, without a pass over it for each.

A use is a slice, a lookup, or a product with a few vectors.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from shapely_ad._ir.primitive import Primitive
from shapely_ad._ir.program import Step
from shapely_ad._ir.values import Slot, Value, elements
from shapely_ad._ops.contraction import matmul
from shapely_ad._ops.elementwise import add
from shapely_ad._ops.indexing import gather, index_add, index_select, scatter_add
from shapely_ad._ops.structure import add_slices, concat, or_zeros, reshaped, strided_slice

# Joining lookups or factors copies them, so a quarter of the slot's elements already repays a pass.
_JOINING_COST = 4
# A pass over this many elements costs less than keeping a product for later does.
_SMALL_MATRIX = 1 << 12


class Use(NamedTuple):
    """A step that is linear in its operand at `position`, and the cotangent of its result."""

    step: Step
    position: int
    cotangent: Value

    def transposed(self) -> Value:
        _, primitive, operands, params = self.step
        assert isinstance(primitive, Primitive) and primitive.transpose is not None
        return primitive.transpose(self.position, self.cotangent, *operands, **params)

    def cost(self) -> int:
        """What it costs to keep this use for later, in elements of its slot."""
        _, primitive, operands, _ = self.step
        count = elements(self.cotangent)
        if primitive is matmul:
            count += elements(operands[1 - self.position])
        return count if primitive is strided_slice else _JOINING_COST * count

    def kind(self) -> Hashable:
        """Uses of one kind can be added together."""
        _, primitive, operands, params = self.step
        if primitive is strided_slice or primitive is matmul:
            return primitive, self.position
        index = operands[1]
        return index.dtype, index.ndim if primitive is gather else None, *params.items()


def can_wait(step: Step, slot: Slot) -> bool:
    _, primitive, operands, _ = step
    if primitive is matmul:
        a, b = operands
        return math.prod(slot.shape) > _SMALL_MATRIX and a.shape[:-2] == b.shape[:-2]
    return primitive is strided_slice or primitive is index_select or primitive is gather


class Pending:
    """Uses of one slot, whose cotangents wait to be added to its own together."""

    def __init__(self, slot: Slot) -> None:
        self._slot = slot
        self._room = math.prod(slot.shape)
        self._alike: dict[Hashable, list[Use]] = {}

    def append(self, use: Use) -> None:
        self._alike.setdefault(use.kind(), []).append(use)
        self._room -= use.cost()

    def is_full(self) -> bool:
        """Whether enough waits to repay a pass. Waiting longer would only take more memory."""
        return self._room <= 0

    def added_to(self, total: Value | None) -> Value:
        for uses in self._alike.values():
            primitive = uses[0].step.primitive
            if primitive is matmul:
                product = _one_product(uses).transposed()
                total = product if total is None else add(total, product)
            elif total is None and len(uses) == 1:
                total = uses[0].transposed()
            else:
                add_all = _add_slices if primitive is strided_slice else _add_lookups
                total = add_all(or_zeros(total, self._slot), uses)
        return or_zeros(total, self._slot)


def _one_product(uses: Sequence[Use]) -> Use:
    """The product with all the other factors side by side."""
    step, position, cotangent = uses[0]
    axis, operands = cotangent.ndim - 1 - position, list(step.operands)
    operands[1 - position] = _joined([use.step.operands[1 - position] for use in uses], axis)
    cotangent = _joined([use.cotangent for use in uses], axis)
    return Use(step._replace(operands=operands), position, cotangent)


def _add_slices(total: Value, uses: Sequence[Use]) -> Value:
    bounds = tuple(use.step.params["bounds"] for use in uses)
    return add_slices(total, *(use.cotangent for use in uses), bounds=bounds)


def _add_lookups(total: Value, uses: Sequence[Use]) -> Value:
    _, primitive, _, params = uses[0].step
    indices, cotangents = [use.step.operands[1] for use in uses], [use.cotangent for use in uses]
    axis, paired = params["axis"], params.get("batch_dims", 0)
    if primitive is gather:
        return scatter_add(total, _joined(indices, axis), _joined(cotangents, axis), **params)
    if len(uses) > 1:
        before, after = total.shape[:axis], total.shape[axis + 1 :]
        for at, index in enumerate(indices):
            count = math.prod(index.shape[paired:])
            indices[at] = reshaped(index, (*before[:paired], count))
            cotangents[at] = reshaped(cotangents[at], (*before, count, *after))
    return index_add(total, _joined(indices, paired), _joined(cotangents, axis), **params)


def _joined(parts: Sequence[Value], axis: int) -> Value:
    return concat(*parts, axis=axis) if len(parts) > 1 else parts[0]
