"""Recording linear ops so that a view, which is free, has no costly cotangent of its own.

In a loop over `x.T[i]`, each `x.T` would get a cotangent as large as `x`. So equal views share one
slot, and an op that can read from what lies under a view does so.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import cast

import numpy as np

from shapely_ad._ir.primitive import Primitive
from shapely_ad._ir.program import Step
from shapely_ad._ir.recording import Recorded, Recorder
from shapely_ad._ir.values import Params, Slot, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.contraction import matmul
from shapely_ad._ops.indexing import gather, gather_from_one, index_select
from shapely_ad._ops.rows import by_rows
from shapely_ad._ops.structure import (
    Bounds,
    broadcast,
    broadcast_to,
    permute,
    reshape,
    reshaped,
    strided_slice,
    whole,
    without,
)

_VIEWS = frozenset((broadcast, by_rows, strided_slice, permute, reshape))


class ViewRecorder(Recorder):
    def __init__(self, transform: str) -> None:
        super().__init__(transform)
        self._shared: dict[Hashable, Slot] = {}
        self._views: dict[Slot, Step] = {}

    def apply(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        if primitive in _VIEWS:
            return Recorded(self, self._view(primitive, _slot(operands[0]), params))
        if primitive is matmul:
            return self._product(*operands)
        if primitive is index_select or primitive is gather:
            return self._lookup(primitive, operands[0], operands[1], params)
        return super().apply(primitive, operands, params)

    def _view(self, primitive: Primitive, source: Slot, params: Params) -> Slot:
        if primitive is strided_slice and (outer := self._made_by(strided_slice, source)):
            source = _source(outer)
            params = {"bounds": _within(outer.params["bounds"], params["bounds"])}
        key = primitive, source, *params.values()
        if (slot := self._shared.get(key)) is None:
            slot = self._shared[key] = Slot(*primitive.infer(source, **params))
            step = self._views[slot] = Step((slot,), primitive, [source], params)
            self._steps.append(step)
        return slot

    def _made_by(self, primitive: Primitive, slot: Slot) -> Step | None:
        step = self._views.get(slot)
        return step if step is not None and step.primitive is primitive else None

    def _product(self, *operands: Value) -> Value:
        """A matrix that was broadcast into a stack is left for the product to broadcast."""
        factors = list(map(self._unstacked, operands))
        return broadcast_to(super().apply(matmul, factors, {}), matmul.infer(*operands)[0])

    def _unstacked(self, x: Value) -> Value:
        step = self._made_by(broadcast, _slot(x)) if self.owns(x) else None
        if step is None or step.operands[0].shape[-2:] != x.shape[-2:]:
            return x
        return Recorded(self, _source(step))

    def _lookup(self, primitive: Primitive, x: Value, index: Value, params: Params) -> Value:
        axis = params["axis"]
        if axis and not params.get("batch_dims") and (member := self._repeated(x)) is not None:
            lowered = params | {"axis": axis - 1}
            if primitive is gather:
                return gather_from_one(member, index, **lowered)
            picked = index_select(member, index, **lowered)
            return broadcast_to(picked, (x.shape[0], *picked.shape))
        if params.get("padding_index") is None and (step := self._sliced_along(x, axis)):
            start, _, stride = map(np.int64, step.params["bounds"][axis])
            x = Recorded(self, _source(step))
            index = e.add(start, e.multiply(stride, e.converted(index, start.dtype)))
        return super().apply(primitive, (x, index), params)

    def _repeated(self, x: Value) -> Value | None:
        """What `x` repeats along its first axis, if it was broadcast there."""
        step = self._made_by(broadcast, _slot(x))
        if step is None:
            return None
        source = Recorded(self, _source(step))
        first, *rest = (1,) * (x.ndim - source.ndim) + source.shape
        return broadcast_to(reshaped(source, tuple(rest)), x.shape[1:]) if first == 1 else None

    def _sliced_along(self, x: Value, axis: int) -> Step | None:
        """The slice that made `x`, if it left all other axes whole."""
        step = self._made_by(strided_slice, _slot(x))
        if step is None:
            return None
        bounds, others = step.params["bounds"], without(step.operands[0].shape, (axis,))
        return step if bounds[:axis] + bounds[axis + 1 :] == whole(others) else None


def _slot(tangent: Value) -> Slot:
    return cast("Recorded", tangent).slot


def _source(view: Step) -> Slot:
    return cast("Slot", view.operands[0])


def _within(outer: Bounds, inner: Bounds) -> Bounds:
    """The one slice that equals `outer` and then `inner`."""
    return tuple(
        (origin + start * stride, length, stride * step if length > 1 else 1)
        for (origin, _, stride), (start, length, step) in zip(outer, inner, strict=True)
    )
