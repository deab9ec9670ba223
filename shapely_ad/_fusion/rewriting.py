"""Respelling steps that kernels lack in terms of those that they have."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from shapely_ad._core.primitive import Primitive, Value
from shapely_ad._core.recording import Program, Slot, Step
from shapely_ad._fusion.checks import range_check
from shapely_ad._fusion.scheduling import MANY_CELLS
from shapely_ad._fusion.views import cells
from shapely_ad._kernels.layout import offsets, without_repeats
from shapely_ad._primitives import elementwise as e
from shapely_ad._primitives import indexing, reductions, structure, windows

_MAX_UNROLLED = 9


def rewritten(program: Program) -> Program:
    makers = {id(step.result): step.primitive for step in program.steps}
    steps: list[Step] = []
    for step in program.steps:
        primitive, x = step.primitive, step.operands[0]
        if primitive is e.power:
            steps += _small_power(step)
        elif (primitive is indexing.gather and makers.get(id(x)) is e.subtract) or (
            primitive is indexing.scatter_add and _only_value(x) == 0
        ):
            steps += _by_comparison(step)
        elif primitive is reductions.argmax:
            steps += _unrolled_argmax(step)
        elif primitive is windows.overlap_add:
            steps += _by_index(step)
        else:
            steps.append(step)
    return Program(program.inputs, steps, program.outputs)


def _only_value(x: Slot | Value) -> float | None:
    if isinstance(x, Slot):
        return None
    distinct = without_repeats(np.asarray(x))
    return distinct.item() if distinct.size == 1 else None


def _small_power(step: Step) -> Sequence[Step]:
    result, _, (x, exponent), _ = step
    power = _only_value(exponent) if x.shape == result.shape else None
    if power == 1:
        return [Step(result, structure.broadcast, [x], {"shape": x.shape})]
    if power == 2:
        return [Step(result, e.multiply, [x, x], {})]
    if power in (3, 4):
        square = _step(e.multiply, x, x)
        other = x if power == 3 else square.result
        return [square, Step(result, e.multiply, [square.result, other], {})]
    return [step]


def _by_comparison(step: Step) -> Sequence[Step]:
    """One pick from each row, as cross-entropy makes, is a mask: then no row needs storing."""
    result, primitive, (x, index, *source), params = step
    axis, length = params["axis"], x.shape[-1]
    if axis != x.ndim - 1 or index.shape != (*x.shape[:-1], 1) or not 0 < length < 2**31:
        return [step]
    mask = _step(e.equal, index, np.arange(length, dtype=index.dtype))
    steps, zero = [range_check(step), mask], e.number(x, 0)
    if primitive is indexing.scatter_add:
        return [*steps, Step(result, e.where, [mask.result, *source, zero], {})]
    masked = _step(e.where, mask.result, x, zero)
    picked = _step(structure.reduce_sum, masked.result, axes=(axis,))
    reshaped = Step(result, structure.reshape, [picked.result], {"shape": result.shape})
    return [*steps, masked, picked, reshaped]


def _unrolled_argmax(step: Step) -> Sequence[Step]:
    """Over a short axis, as in a pool, compare whole slices in turn. The first NaN wins."""
    result, _, (x,), params = step
    axis, bounds = params["axis"], structure.whole(x.shape)
    if not 1 < x.shape[axis] <= _MAX_UNROLLED or cells(x) < MANY_CELLS or x.dtype.kind != "f":
        return [step]
    steps: list[Step] = []

    def emit(primitive: Primitive, *operands: Slot | Value, **params: object) -> Slot:
        steps.append(_step(primitive, *operands, **params))
        return steps[-1].result

    def part(at: int) -> Slot:
        cut = emit(structure.cut, x, bounds=(*bounds[:axis], (at, 1, 1), *bounds[axis + 1 :]))
        return emit(structure.reshape, cut, shape=result.shape)

    best, winner = part(0), e.number(result, 0)
    for at in range(1, x.shape[axis]):
        rival = part(at)
        holds = emit(e.logical_or, emit(e.less_equal, rival, best), emit(e.not_equal, best, best))
        if at + 1 < x.shape[axis]:
            best = emit(e.where, holds, best, rival)
        winner = emit(e.where, holds, winner, e.number(result, at))
    return [*steps[:-1], steps[-1]._replace(result=result)]


def _by_index(step: Step) -> Sequence[Step]:
    """Adding windows back into an image is an `index_add` of pixels, which takes one pass."""
    result, _, (x,), params = step
    if cells(x) < MANY_CELLS:
        return [step]
    (height, width), (down, across) = params["size"], params["stride"]
    images, channels = math.prod(x.shape[:-5]), x.shape[-1]
    pixels = offsets(x.shape[-5:-1], (down * width, across, width, 1))
    source = _step(structure.reshape, x, shape=(images, pixels.size, channels))
    blank = structure.constant((images, height * width, channels), x.dtype)
    place = {"axis": 1, "batch_dims": 0, "padding_index": None}
    total = _step(indexing.index_add, blank, pixels, source.result, **place)
    return [source, total, Step(result, structure.reshape, [total.result], {"shape": result.shape})]


def _step(primitive: Primitive, *operands: Slot | Value, **params: object) -> Step:
    return Step(Slot(*primitive.infer(*operands, **params)), primitive, operands, params)
