"""One op on large arrays, outside `jit`. It runs as the program of that one step would."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

from shapely_ad._engines.cpu.compiled import Compiled
from shapely_ad._engines.cpu.kernels.slabs import by_elements
from shapely_ad._engines.cpu.native import target
from shapely_ad._engines.cpu.table import LOWERINGS, Fusion
from shapely_ad._ir.primitive import AnyPrimitive, Primitive
from shapely_ad._ir.program import Program, Step
from shapely_ad._ir.values import Params, Slot, Value, elements, only_value
from shapely_ad._ops import elementwise as e

_MAX_PLANS = 4096
# NumPy does these as fast as one core can, and gives the same bits.
_ARITHMETIC = frozenset((e.add, e.subtract, e.multiply, e.divide, e.negate))
# Below this many elements, more cores do not make up for the time that a kernel takes to start.
_MANY_FOR_ARITHMETIC = 1 << 17


def evaluate(primitive: AnyPrimitive, operands: Sequence[Any], params: Params) -> Any:
    if (function := _unplanned(primitive)) is not None:
        return function(*operands, **params)
    types = [(x.shape, x.dtype, x.flags.c_contiguous) for x in operands]
    return _plan(primitive, tuple(params.items()), *types)(*operands)


@functools.cache
def _unplanned(primitive: AnyPrimitive) -> Callable[..., Any] | None:
    way = LOWERINGS.get(primitive)
    if not target.IS_ENABLED:
        return primitive.evaluate
    if way is None or way.suits is not None:
        return None
    if primitive is e.power:
        return partial(_power, way.large)
    if way.large is None and way.fusion in (Fusion.MAP, Fusion.REDUCE):
        return None
    return way.large or primitive.evaluate


def _power(general: Any, x: Value, exponent: Value) -> Any:
    is_square = exponent.ndim == 0 and only_value(exponent) == 2
    return e.multiply(x, x) if is_square else general(x, exponent)


@functools.lru_cache(_MAX_PLANS)
def _plan(primitive: AnyPrimitive, settings: Any, *types: Any) -> Callable[..., Any]:
    inputs, params = [Slot(shape, dtype) for shape, dtype, _ in types], dict(settings)
    is_arithmetic = primitive in _ARITHMETIC
    if is_arithmetic and not all(is_contiguous for *_, is_contiguous in types):
        return by_elements(cast("Primitive", primitive), cost=1)  # A kernel would need copies.
    step = Step(primitive.result_slots(inputs, params), primitive, inputs, params)
    # Even if it goes unused for now, so that no larger batch waits for it.
    compiled = Compiled(Program(inputs, [step], step.results))
    if not isinstance(primitive, Primitive):
        return lambda *operands: compiled.run(operands)
    is_plain = is_arithmetic and all(x.shape in ((), step.result.shape) for x in inputs)
    if is_plain and elements(step.result) < _MANY_FOR_ARITHMETIC:
        return primitive.evaluate
    return compiled.as_function()
