"""Batching: each value carries a hidden leading axis."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from shapely_ad._ir.primitive import MultiPrimitive, Primitive
from shapely_ad._ir.tracers import Carrier, Interpreter
from shapely_ad._ir.values import Function, Params, Value
from shapely_ad._ops.structure import broadcast


class Batched(Carrier):
    __slots__ = ("stack",)

    def __init__(self, owner: Batcher, stack: Value) -> None:
        self.owner = owner
        self.stack = stack
        self.shape = stack.shape[1:]
        self.dtype = stack.dtype

    def carried(self) -> Value:
        return self.stack

    def refusal(self, use: str) -> str:
        return (
            f"{use} needs the tensor's values, but under {self.owner.transform} they differ along "
            "the mapped axis. Choose with sa.where or sa.cond, or do this outside the mapped "
            "function"
        )


class Batcher(Interpreter):
    def __init__(self, transform: str, size: int) -> None:
        super().__init__(transform)
        self.size = size  # It may be a named axis.

    def apply(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        if primitive.batch is None:
            assert primitive.decompose is not None
            return primitive.decompose(*operands, **params)
        stacks, batched = self.separate(operands)
        return Batched(self, primitive.batch(batched, *stacks, **params))

    def apply_multi(
        self, primitive: MultiPrimitive, operands: Sequence[Value], params: Params
    ) -> Sequence[Value]:
        if primitive.batch is None:
            return primitive.decomposed(operands, params)
        stacks, batched = self.separate(operands)
        results, are_batched = primitive.batch(batched, *stacks, **params)
        self.refuse_closure(params.get("name", primitive.name), results)
        return list(map(self.join, results, are_batched))

    def join(self, value: Value, is_batched: bool) -> Value:
        return Batched(self, value) if is_batched else value

    def separate(self, values: Sequence[Value]) -> tuple[list[Value], list[bool]]:
        stacks = [x.stack if isinstance(x, Batched) and x.owner is self else x for x in values]
        return stacks, list(map(self.owns, values))

    def stacked(self, value: Value) -> Value:
        """`value` for each member of the batch, along a leading axis."""
        if isinstance(value, Batched) and value.owner is self:
            return value.stack
        return repeated(value, int(self.size))


def repeated(value: Value, count: int) -> Value:
    return broadcast(value, shape=(count, *value.shape))


def batch_size(batched: Sequence[bool], values: Sequence[Value]) -> int:
    return next(itertools.compress(values, batched)).shape[0]


def mapped(
    f: Function, values: Sequence[Value], batched: Sequence[bool], size: int
) -> tuple[list[Value], list[bool]]:
    """`f` for each member of the `batched` values, and which of its results have the batch axis."""
    with Batcher("vmap", size) as batcher:
        return batcher.separate(f(list(map(batcher.join, values, batched))))


def with_batch_axis(
    values: Sequence[Value], have: Sequence[bool], need: Sequence[bool], size: int
) -> list[Value]:
    triples = zip(values, have, need, strict=True)
    return [repeated(x, size) if needs and not has else x for x, has, needs in triples]
