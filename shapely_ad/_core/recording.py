"""Recording primitives on a flat list, to replay or transpose them later."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from shapely_ad._core.primitive import (
    Interpreter,
    NumpyDType,
    Params,
    Primitive,
    Sizes,
    Tracer,
    Value,
)


@dataclass(slots=True, eq=False)
class Slot:
    """A value that a program takes or computes."""

    shape: Sizes
    dtype: NumpyDType

    @property
    def ndim(self) -> int:
        return len(self.shape)


class Step(NamedTuple):
    """One primitive applied to slots and constants."""

    result: Slot
    primitive: Primitive
    operands: Sequence[Slot | Value]
    params: Params


@dataclass(frozen=True)
class Program:
    """Steps in order. It is flat, so that no length of program can overflow the stack."""

    inputs: Sequence[Slot]
    steps: Sequence[Step]
    outputs: Sequence[Slot | Value]

    def constants(self) -> list[Value]:
        """The values that the program holds, each once, in the order of their first use."""
        used = itertools.chain(*(step.operands for step in self.steps), self.outputs)
        return list({id(x): x for x in used if not isinstance(x, Slot)}.values())


class Recorded(Tracer):
    # Steps hold the slot alone: with the tracer they would form a cycle, and be freed late.
    __slots__ = ("slot",)

    def __init__(self, owner: Recorder, slot: Slot) -> None:
        self.owner = owner
        self.slot = slot
        self.shape = slot.shape
        self.dtype = slot.dtype

    def refusal(self, use: str) -> str:
        return (
            f"{use} needs the tensor's values, but under {self.owner.transform} only its shape is "
            "known. Choose with sa.where, or do this outside the traced function"
        )


class Recorder(Interpreter):
    def __init__(self, transform: str) -> None:
        super().__init__(transform)
        self._inputs: list[Slot] = []
        self._steps: list[Step] = []
        # Whether some steps came from a function with its own derivative, which they do not carry.
        self.hides_rules = False

    def new_input(self, like: Value) -> Recorded:
        self._inputs.append(Slot(like.shape, like.dtype))
        return Recorded(self, self._inputs[-1])

    def apply(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        result = Slot(*primitive.infer(*operands, **params))
        self._steps.append(Step(result, primitive, self._slots(operands), params))
        return Recorded(self, result)

    def program(self, outputs: Sequence[Value]) -> Program:
        return Program(self._inputs, self._steps, self._slots(outputs))

    def _slots(self, values: Sequence[Value]) -> list[Slot | Value]:
        return [x.slot if isinstance(x, Recorded) and x.owner is self else x for x in values]
