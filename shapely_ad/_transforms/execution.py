"""Running a recorded program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from shapely_ad._core.log import is_logging
from shapely_ad._core.primitive import Tracer, Value, innermost
from shapely_ad._core.recording import Program, Slot


class _Instruction(NamedTuple):
    function: Callable[..., Value]
    sources: list[int]
    target: int
    last_uses: list[int]


class Executable:
    """A program laid out on registers, each of which is cleared after its last use.

    A run keeps no state here, so several threads may run it at once.
    """

    def __init__(self, program: Program) -> None:
        self._constants = program.constants()
        self._blanks = [None] * len(program.steps)
        self.holds_tracers = any(isinstance(x, Tracer) for x in self._constants)
        values = [*program.inputs, *self._constants, *(step.result for step in program.steps)]
        register = {id(x): number for number, x in enumerate(values)}
        self._outputs = [register[id(x)] for x in program.outputs]

        # Dispatch serves transforms and the log. Bare arrays can go straight to the kernels.
        self._dispatched: list[_Instruction] = []
        self._direct: list[_Instruction] = []
        needed = set(self._outputs)
        for result, primitive, operands, params in reversed(program.steps):
            slots = {register[id(x)] for x in (result, *operands) if isinstance(x, Slot)}
            places = [register[id(x)] for x in operands], register[id(result)], [*slots - needed]
            needed |= slots
            self._dispatched.append(_Instruction(partial(primitive, **params), *places))
            self._direct.append(_Instruction(partial(primitive.evaluate, **params), *places))
        self._dispatched.reverse()
        self._direct.reverse()

    def run(self, arguments: Sequence[Value]) -> list[Value]:
        dispatch = innermost(arguments) is not None or self.holds_tracers or is_logging()
        registers = [*arguments, *self._constants, *self._blanks]
        read = registers.__getitem__
        for function, sources, target, last_uses in self._dispatched if dispatch else self._direct:
            registers[target] = function(*map(read, sources))
            for number in last_uses:
                registers[number] = None
        return list(map(read, self._outputs))
