"""The backward pass of one large eager op, as a program that the engine compiles and fuses.

Step by step, the derivative of a layer norm would pass over memory some twenty times.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from shapely_ad._ir.dtypes import is_float
from shapely_ad._ir.engine import compile_on_host
from shapely_ad._ir.log import is_logging
from shapely_ad._ir.passes import simplify
from shapely_ad._ir.primitive import AnyPrimitive, Primitive, Pullback, ResultType
from shapely_ad._ir.program import Program, types_of
from shapely_ad._ir.recording import Recorder
from shapely_ad._ir.tracers import handler
from shapely_ad._ir.values import Derivative, Params, Slot, Value, compact, present, spread
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.reductions import reduce_max, reduce_min
from shapely_ad._ops.structure import or_zeros, sums_its_operands

# `(primitive, params, active, operands, results)`: the op's pullback, step by step.
Derive: TypeAlias = Callable[
    [AnyPrimitive, Params, Sequence[bool], Sequence[Value], Sequence[Value]], Pullback
]
_MAX_PLANS = 1024


@functools.cache
def gains_by_compiling(primitive: AnyPrimitive) -> bool:
    if primitive.decompose is not None and primitive.jvp is None:
        return True
    if not isinstance(primitive, Primitive) or primitive.is_linear is sums_its_operands:
        return False
    # The slope of a power depends on the exponent's value, which a plan does not know.
    is_elementwise = bool(primitive.terms) and primitive is not e.power
    return is_elementwise or primitive in (reduce_max, reduce_min)


def compiled_pullback(
    derive: Derive,
    primitive: AnyPrimitive,
    params: Params,
    active: Sequence[bool],
    operands: Sequence[Value],
    results: Sequence[Value],
) -> Pullback:
    """It keeps alive only those of the operands and results that it reads."""
    values = [*operands, *results]
    plan = _Plan.of(derive, primitive, tuple(params.items()), tuple(active), *types_of(values))
    return functools.partial(plan.run, list(itertools.compress(values, plan.reads)))


class _Plan:
    def __init__(
        self,
        derive: Derive,
        primitive: AnyPrimitive,
        settings: tuple[tuple[str, Any], ...],
        active: tuple[bool, ...],
        *types: ResultType,
    ) -> None:
        count, like = len(active), [Slot(*kind) for kind in types]
        self._results = like[count:]
        self._floats = list(map(is_float, self._results))

        def backward(values: list[Value]) -> list[Value]:
            operands, results = values[:count], values[count : len(like)]
            pullback = derive(primitive, dict(settings), active, operands, results)
            cotangents = pullback(spread(self._floats, values[len(like) :]))
            self._gives = present(cotangents)
            return compact(cotangents)

        given = [*like, *itertools.compress(self._results, self._floats)]
        traced = simplify(Recorder("vjp").record(backward, given))
        read = set(map(id, itertools.chain(traced.outputs, *(s.operands for s in traced.steps))))
        self.reads = [id(x) in read for x in traced.inputs[: len(like)]]
        inputs = [*itertools.compress(traced.inputs, self.reads), *traced.inputs[len(like) :]]
        self._program = Program(inputs, traced.steps, traced.outputs)

    @staticmethod
    @functools.lru_cache(_MAX_PLANS)
    def of(*key: Any) -> _Plan:
        return _Plan(*key)

    def run(self, saved: list[Value], cotangents: Sequence[Derivative]) -> list[Derivative]:
        given = itertools.compress(map(or_zeros, cotangents, self._results), self._floats)
        arguments = [*saved, *given]
        is_bare = handler(arguments) is None and not is_logging()
        return spread(self._gives, (self._run_bare if is_bare else self._program)(arguments))

    @functools.cached_property
    def _run_bare(self) -> Callable[[Sequence[Value]], list[Value]]:
        return compile_on_host(self._program).run
