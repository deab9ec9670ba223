"""Respelling steps that kernels lack in terms of those that they have."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from shapely_ad._engines.cpu.fusion.scheduling import suits_kernels
from shapely_ad._engines.cpu.kernels.layout import offsets
from shapely_ad._ir.dtypes import is_float
from shapely_ad._ir.primitive import MANY_ELEMENTS, AnyPrimitive, Primitive
from shapely_ad._ir.program import Program, Step
from shapely_ad._ir.values import Slot, Value, elements, only_value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops import indexing, reductions, structure, windows
from shapely_ad._ops.indexing import range_check

# The longest axis whose slices are worth a step each.
_MAX_UNROLLED = 9


def rewritten(program: Program) -> Program:
    writer = _Writer()
    for step in program.steps:
        rule = _RULES.get(step.primitive)
        replacement = (
            rule(writer, step) if rule is not None and suits_kernels(step.result) else None
        )
        writer.add(replacement or step)
    return Program(program.inputs, writer.steps, program.outputs)


class _Writer:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        # For each result of an argmax, the length of the axis that its values lie on.
        self.bounds: dict[int, int] = {}
        self._makers: dict[int, Step] = {}

    def add(self, step: Step) -> None:
        self.steps.append(step)
        self._makers.update((id(slot), step) for slot in step.results)

    def __call__(self, primitive: Primitive, *operands: Value, **params: object) -> Slot:
        self.add(
            step := Step(primitive.result_slots(operands, params), primitive, operands, params)
        )
        return step.result

    def maker(self, x: Value) -> AnyPrimitive | None:
        return self._makers[id(x)].primitive if id(x) in self._makers else None

    def slice(self, x: Value, axis: int, at: int) -> Slot:
        bounds = structure.whole(x.shape)
        return self(
            structure.strided_slice, x, bounds=(*bounds[:axis], (at, 1, 1), *bounds[axis + 1 :])
        )

    def check(self, lookup: Step) -> None:
        """Raise as the lookup would, unless its index is an argmax over an axis of that size."""
        index = lookup.operands[1]
        while id(index) not in self.bounds and self.maker(index) is structure.reshape:
            index = self._makers[id(index)].operands[0]
        if self.bounds.get(id(index)) != _length(lookup):
            self.add(range_check(lookup))


def _giving(step: Step, x: Value) -> Step:
    """A step that gives the elements of `x` in place of `step`."""
    return Step(step.results, structure.reshape, [x], {"shape": step.result.shape})


def _length(step: Step) -> int:
    length: int = step.operands[0].shape[step.params["axis"]]
    return length


def _small_power(emit: _Writer, step: Step) -> Step | None:
    x, exponent = step.operands
    power = only_value(exponent) if x.shape == step.result.shape else None
    if power not in (1, 2, 3, 4):
        return None
    product = x
    for _ in range(int(power or 1) - 1):
        product = emit(e.multiply, product, x)
    return _giving(step, product)


def _picks_one(lookup: Step) -> bool:
    """Whether a gather or scatter takes one element along its axis, at each place on the others."""
    (x, index, *_), axis = lookup.operands, lookup.params["axis"]
    return index.shape == structure.with_ones(x.shape, (axis,)) and 0 < _length(lookup) < 2**31


def _mask(emit: _Writer, lookup: Step) -> Slot:
    index, axis = lookup.operands[1], lookup.params["axis"]
    positions = np.arange(_length(lookup), dtype=index.dtype)
    return emit(e.equal, index, positions.reshape(-1, *[1] * (index.ndim - 1 - axis)))


def _gather_by_mask(emit: _Writer, step: Step) -> Step | None:
    """Fused with the pick, neither a pool's winners nor log-probabilities need storing."""
    (x, index), axis = step.operands, step.params["axis"]
    if not _picks_one(step) or not isinstance(x, Slot):
        return None
    if _length(step) <= _MAX_UNROLLED and axis < x.ndim - 1:
        emit.check(step)
        picked = emit.slice(x, axis, 0)
        for at in range(1, _length(step)):
            is_here = emit(e.equal, index, e.number(index, at))
            picked = emit(e.where, is_here, emit.slice(x, axis, at), picked)
        return _giving(step, picked)
    if axis == x.ndim - 1 and emit.maker(x) is e.subtract:
        emit.check(step)
        masked = emit(e.where, _mask(emit, step), x, e.number(x, 0))
        return _giving(step, emit(structure.reduce_sum, masked, axes=(axis,)))
    return None


def _scatter_by_mask(emit: _Writer, step: Step) -> Step | None:
    x, _, source = step.operands
    if not _picks_one(step) or only_value(x) != 0:
        return None
    emit.check(step)
    return _giving(step, emit(e.where, _mask(emit, step), source, e.number(x, 0)))


def _unrolled_argmax(emit: _Writer, step: Step) -> Step | None:
    """Over a short axis, as in a pool, compare whole slices in turn. The first NaN wins."""
    (x,), axis, length = step.operands, step.params["axis"], _length(step)
    emit.bounds[id(step.result)] = length
    if not 1 < length <= _MAX_UNROLLED or elements(x) < MANY_ELEMENTS or not is_float(x):
        return None
    best, winner = emit.slice(x, axis, 0), e.number(step.result, 0)
    for at in range(1, length):
        rival = emit.slice(x, axis, at)
        holds = emit(e.logical_or, emit(e.less_equal, rival, best), emit(e.not_equal, best, best))
        if at + 1 < length:
            best = emit(e.where, holds, best, rival)
        winner = emit(e.where, holds, winner, e.number(step.result, at))
    return _giving(step, winner)


def _overlap_by_index(emit: _Writer, step: Step) -> Step | None:
    """Adding windows back into an image is an `index_add` of pixels, which takes one pass."""
    (x,), (height, width) = step.operands, step.params["size"]
    # An average pool's windows repeat one value each, and the index would need them all stored.
    if elements(x) <= MANY_ELEMENTS or emit.maker(x) is structure.broadcast:
        return None
    down, across = step.params["stride"]
    images, channels = math.prod(x.shape[:-5]), x.shape[-1]
    pixels = offsets(x.shape[-5:-1], (down * width, across, width, 1))
    source = emit(structure.reshape, x, shape=(images, pixels.size, channels))
    blank = structure.constant((images, height * width, channels), x.dtype)
    place = {"axis": 1, "batch_dims": 0, "padding_index": None}
    return _giving(step, emit(indexing.index_add, blank, pixels, source, **place))


# A rule may emit steps, and gives the one that takes the place of its own, or None.
_RULES: dict[AnyPrimitive, Callable[[_Writer, Step], Step | None]] = {
    e.power: _small_power,
    indexing.gather: _gather_by_mask,
    indexing.scatter_add: _scatter_by_mask,
    reductions.argmax: _unrolled_argmax,
    windows.overlap_add: _overlap_by_index,
}
