"""Respelling steps that kernels lack in terms of those that they have."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shapely_ad._core.primitive import Primitive, Value
from shapely_ad._core.recording import Program, Slot, Step
from shapely_ad._fusion.checks import range_check
from shapely_ad._kernels.layout import without_repeats
from shapely_ad._primitives import elementwise as e
from shapely_ad._primitives import indexing, structure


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


def _step(primitive: Primitive, *operands: Slot | Value, **params: object) -> Step:
    return Step(Slot(*primitive.infer(*operands, **params)), primitive, operands, params)
