"""One op on large arrays, outside `jit`. It runs as the program of that one step would."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from shapely_ad._engines.cpu.compiled import Compiled
from shapely_ad._engines.cpu.native import target
from shapely_ad._engines.cpu.table import LOWERINGS, Fusion
from shapely_ad._ir.primitive import AnyPrimitive, Primitive
from shapely_ad._ir.program import Program, Step
from shapely_ad._ir.values import Params, Slot, Value, only_value
from shapely_ad._ops import elementwise as e

_MAX_PLANS = 4096
_CHEAP = frozenset((e.add, e.subtract, e.multiply, e.divide, e.multiply_no_nan, e.negate))
_Way = Callable[[Sequence[Any], Params], Any]


def evaluate(primitive: AnyPrimitive, operands: Sequence[Value], params: Params) -> Any:
    return _way(primitive)(operands, params)


@functools.cache
def _way(primitive: AnyPrimitive) -> _Way:
    way = LOWERINGS.get(primitive)
    if not target.IS_ENABLED:
        return partial(_called, primitive.evaluate)
    if primitive is e.power:
        return _power
    if way is None or way.suits is not None:
        return partial(_planned, primitive)
    if way.fusion in (Fusion.MAP, Fusion.REDUCE) and way.large is None:
        return partial(_unless_strided, primitive)
    return partial(_called, way.large or primitive.evaluate)


def _called(function: Callable[..., Any], operands: Sequence[Any], params: Params) -> Any:
    return function(*operands, **params)


def _unless_strided(primitive: AnyPrimitive, operands: Sequence[Any], params: Params) -> Any:
    """A kernel would need a copy of a view, which for a cheap op costs more than it saves."""
    if primitive in _CHEAP and not all(x.flags.c_contiguous for x in operands):
        return primitive.evaluate(*operands, **params)
    return _planned(primitive, operands, params)


def _power(operands: Sequence[Any], params: Params) -> Any:
    x, exponent = operands
    if exponent.ndim == 0 and only_value(exponent) == 2:
        return evaluate(e.multiply, (x, x), params)
    return _called(LOWERINGS[e.power].large or e.power.evaluate, operands, params)


def _planned(primitive: AnyPrimitive, operands: Sequence[Any], params: Params) -> Any:
    types = [(x.shape, x.dtype) for x in operands]
    return _plan(primitive, tuple(params.items()), *types)(*operands)


@functools.lru_cache(_MAX_PLANS)
def _plan(primitive: AnyPrimitive, settings: Any, *types: Any) -> Callable[..., Any]:
    inputs, params = [Slot(*kind) for kind in types], dict(settings)
    step = Step(primitive.result_slots(inputs, params), primitive, inputs, params)
    compiled = Compiled(Program(inputs, [step], step.results))
    if not isinstance(primitive, Primitive):
        return lambda *operands: compiled.run(operands)
    return compiled.as_function()
