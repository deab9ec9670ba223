"""`scan` on values: tracing a loop's body, running it, and dropping what nothing reads."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np

from shapely_ad._interpreters.batching import mapped, repeated
from shapely_ad._ir.passes import simplify, with_outputs
from shapely_ad._ir.primitive import PRIMITIVES, ResultType
from shapely_ad._ir.program import Program, Step, types_of
from shapely_ad._ir.recording import DryRun, Recorder, closed
from shapely_ad._ir.values import Function, Slot, Value
from shapely_ad._ops.structure import broadcast, constant, permute, reshape
from shapely_ad._program_ops.flow import either

# From the carry and one element of each sequence, to the next carry and then the step's outputs.
Body: TypeAlias = Callable[[list[Value], list[Value]], Sequence[Value]]
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Loop:
    """The parameters of a `scan`.

    Its operands, and the body's inputs, are the invariants, the carry and the sequences. Its
    results, and the body's outputs, are the carry and what is stacked.
    """

    body: Program
    invariants: int
    carries: int
    length: int
    reverse: bool

    @property
    def carry(self) -> slice:
        return slice(self.invariants, self.invariants + self.carries)

    def split(self, items: Sequence[_Item]) -> tuple[list[_Item], list[_Item], list[_Item]]:
        start, stop = self.carry.start, self.carry.stop
        return list(items[:start]), list(items[start:stop]), list(items[stop:])

    def result_types(self) -> list[ResultType]:
        ys = self.body.outputs[self.carries :]
        stacks = [((self.length, *y.shape), y.dtype) for y in ys]
        return types_of(self.body.outputs[: self.carries]) + stacks

    def accepts(self, operands: Sequence[Value]) -> bool:
        invariants, carry, xs = self.split(self.body.inputs)
        sequences = [Slot((self.length, *x.shape), x.dtype) for x in xs]
        returned = self.body.outputs[: self.carries]
        return (
            self.carry.stop <= len(self.body.inputs)
            and types_of(operands) == types_of([*invariants, *carry, *sequences])
            and types_of(returned) == types_of(carry)
        )

    def iterate(self, run: Function, operands: Sequence[Value]) -> list[Value]:
        """The results, with `run` for the body. It holds the only references to the carry."""
        invariants, values, xs = self.split(operands)
        sequences = list(map(np.asarray, xs))
        stacks = [np.empty(*kind) for kind in self.result_types()[self.carries :]]
        for at in reversed(range(self.length)) if self.reverse else range(self.length):
            values = [*invariants, *values, *[x[at, ...] for x in sequences]]
            values = list(run(values))
            for stack in reversed(stacks):
                stack[at] = values.pop()
        return [*values, *stacks]

    def pruned(self, step: Step, wanted: Sequence[bool]) -> Step:
        outputs = list(wanted)
        while True:
            body = with_outputs(self.body, itertools.compress(self.body.outputs, outputs))
            read = set(map(id, itertools.chain(body.outputs, *(s.operands for s in body.steps))))
            inputs = [id(x) in read for x in body.inputs]
            inputs[self.carry] = either(inputs[self.carry], outputs)
            if inputs[self.carry] == outputs[: self.carries]:
                break
            outputs[: self.carries] = inputs[self.carry]
        invariants, carries, _ = map(sum, self.split(inputs))
        body = Program(list(itertools.compress(body.inputs, inputs)), body.steps, body.outputs)
        params = step.params | {"body": body, "invariants": invariants, "carries": carries}
        results = tuple(itertools.compress(step.results, outputs))
        return Step(
            results, step.primitive, list(itertools.compress(step.operands, inputs)), params
        )


def member_like(sequence: Value) -> Slot:
    return Slot(sequence.shape[1:], sequence.dtype)


def scanned(
    body: Body, init: Sequence[Value], xs: Sequence[Value], length: int, reverse: bool
) -> list[Value]:
    """The last carry, and then the stacks.

    An op that reads neither the carry nor `xs` is not recorded, and so runs once, before the loop.
    """
    count, recorder = len(init), (Recorder if length else DryRun)("scan")
    like = [*init, *map(member_like, xs)]
    program = recorder.record(lambda values: body(values[:count], values[count:]), like)
    return scanned_program(program, init, xs, length, reverse)


def scanned_program(
    program: Program, init: Sequence[Value], xs: Sequence[Value], length: int, reverse: bool
) -> list[Value]:
    """As `scanned`. Nothing is stacked twice, nor is a view, an invariant or one of `xs`."""
    program, count = simplify(program), len(init)
    carry, ys = program.outputs[:count], program.outputs[count:]
    if not length:
        return [*init, *(constant((0, *y.shape), y.dtype) for y in ys)]
    makers = program.makers()
    stacks = dict(zip(map(id, program.inputs[count:]), xs, strict=True))

    def view_of(y: Value) -> Step | None:
        step = makers.get(id(y))
        return step if step is not None and step.primitive in _WHOLE_VIEWS else None

    def source(y: Value) -> Value:
        return y if (step := view_of(y)) is None else source(step.operands[0])

    def stack(y: Value) -> Value:
        if (step := view_of(y)) is None:
            return stacks[id(y)] if isinstance(y, Slot) else repeated(y, length)
        view = partial(step.primitive.bind_all, params=step.params)
        return mapped(view, [stack(step.operands[0])], [True], length)[0][0]

    fresh = {id(y): y for y in map(source, ys) if isinstance(y, Slot) and id(y) not in stacks}
    (body,), invariants = closed(with_outputs(program, [*carry, *fresh.values()]))
    loop = Loop(body, len(invariants), count, length, reverse)
    results = PRIMITIVES["scan"].bind_all([*invariants, *init, *xs], vars(loop))
    stacks.update(zip(fresh, results[count:], strict=True))
    return [*results[:count], *map(stack, ys)]


_WHOLE_VIEWS = frozenset((broadcast, permute, reshape))
