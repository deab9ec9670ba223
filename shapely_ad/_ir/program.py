"""Programs, and the plain interpreter that runs them one primitive at a time."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from shapely_ad._ir.primitive import AnyPrimitive, ResultType, may_raise
from shapely_ad._ir.values import Params, Slot, Value
from shapely_ad._shapes.wording import counted


class Step(NamedTuple):
    """One primitive applied to slots and constants."""

    results: tuple[Slot, ...]
    primitive: AnyPrimitive
    operands: Sequence[Value]
    params: Params

    @property
    def result(self) -> Slot:
        (only,) = self.results
        return only

    def check(self) -> Hashable:
        return self.primitive.check(self)


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """Steps in order. Only control flow nests, so no length of program can overflow the stack.

    A program that is a step's parameter is closed: its constants are arrays, and never tracers.
    """

    inputs: Sequence[Slot]
    steps: Sequence[Step]
    outputs: Sequence[Value]

    def __call__(self, arguments: Sequence[Value]) -> list[Value]:
        """Every step is dispatched, so the arguments may be tracers."""
        values = dict(zip(self.inputs, arguments, strict=True))
        for (results, primitive, operands, params), spent in self._schedule:
            given = [values[x] if type(x) is Slot else x for x in operands]
            values.update(zip(results, primitive.bind_all(given, params), strict=True))
            for slot in spent:
                del values[slot]
        return [values[x] if type(x) is Slot else x for x in self.outputs]

    @cached_property
    def _schedule(self) -> list[tuple[Step, set[Slot]]]:
        """Each step, with the slots that nothing after it needs."""
        needed, schedule = {x for x in self.outputs if isinstance(x, Slot)}, []
        for step in reversed(self.steps):
            spent = {x for x in (*step.results, *step.operands) if isinstance(x, Slot)} - needed
            needed |= spent
            schedule.append((step, spent))
        return schedule[::-1]

    @cached_property
    def can_raise(self) -> bool:
        return any(step.check() is not None for step in self.steps)

    def constants(self) -> list[Value]:
        """The values that the program holds, each once, in the order of their first use."""
        used = itertools.chain(*(step.operands for step in self.steps), self.outputs)
        return list({id(x): x for x in used if not isinstance(x, Slot)}.values())

    def makers(self) -> dict[int, Step]:
        """The step that makes each slot, by the slot's id, since constants cannot be hashed."""
        return {id(slot): step for step in self.steps for slot in step.results}

    def __repr__(self) -> str:
        return f"<program of {counted(len(self.steps), 'step', 'steps')}>"


def is_program(value: object) -> bool:
    return isinstance(value, Program)


def types_of(values: Iterable[Value]) -> list[ResultType]:
    return [(x.shape, x.dtype) for x in values]


def raises_as_its_programs(step: Step) -> Hashable:
    programs = (value for value in step.params.values() if isinstance(value, Program))
    return may_raise(step) if any(program.can_raise for program in programs) else None
