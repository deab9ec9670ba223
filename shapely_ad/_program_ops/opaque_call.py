"""The `opaque_call` primitive: Python code that reads values, with declared result types."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from shapely_ad._interpreters.batching import batch_size
from shapely_ad._ir.dtypes import is_float
from shapely_ad._ir.errors import closure_error, higher_order_error
from shapely_ad._ir.log import show_type
from shapely_ad._ir.placement import Place
from shapely_ad._ir.primitive import MultiPrimitive, ResultType, may_raise
from shapely_ad._ir.program import types_of
from shapely_ad._ir.tracers import innermost
from shapely_ad._ir.values import Function, Slot, Value, replaced
from shapely_ad._program_ops.scanning import scanned


@dataclass(frozen=True, eq=False)
class Opaque:
    """Code from arrays to arrays."""

    name: str
    operands: Sequence[ResultType]
    results: Sequence[ResultType]
    run: Function

    def __call__(self, arrays: Sequence[Value]) -> Sequence[Value]:
        results = self.run(list(arrays))
        if (top := innermost(results)) is not None and not isinstance(top, Place):
            raise closure_error(self.name, top.transform)
        if types_of(results) != self.results:  # Kernels trust what was declared.
            found, declared = (
                ", ".join(show_type(Slot(*kind)) for kind in kinds)
                for kinds in (types_of(results), self.results)
            )
            raise TypeError(f"{self.name} must give ({declared}), but gives ({found})")
        return results

    def __repr__(self) -> str:
        return self.name


def _underived(operands: Sequence[Value], function: Opaque) -> Sequence[Value]:
    if any(is_float(Slot(*kind)) for kind in function.results):
        raise higher_order_error(function.name, "a transform")
    return opaque_call(*operands, function=function)


def _batch(
    batched: Sequence[bool], *operands: Value, function: Opaque
) -> tuple[Sequence[Value], Sequence[bool]]:
    def one(_: list[Value], members: list[Value]) -> Sequence[Value]:
        return opaque_call(*replaced(operands, batched, members), function=function)

    stacks = list(itertools.compress(operands, batched))
    results = scanned(one, (), stacks, batch_size(batched, operands), reverse=False)
    return results, [True] * len(results)


opaque_call: MultiPrimitive = MultiPrimitive(
    "opaque_call",
    lambda *operands, function: function(operands),
    parameters={"function": lambda value: isinstance(value, Opaque)},
    accepts=lambda *operands, function: types_of(operands) == function.operands,
    check=may_raise,
    takes_halves=True,
    infer=lambda *_, function: function.results,
    jvp=lambda _, *operands, function: (
        _underived(operands, function),
        [None] * len(function.results),
    ),
    vjp=lambda _, *operands, function: (
        _underived(operands, function),
        [False] * len(function.results),
        lambda cotangents: [None] * len(operands),
    ),
    batch=_batch,
)
