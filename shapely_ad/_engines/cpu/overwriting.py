"""Running a program in the memory of donated tensors, such that they never lack a value.

Until the first write they keep their old values. From then on signals are held and the program runs
to its end, and then they hold their successors. Only running out of memory can stop it in between.
For that case, a tensor's memory is given only to the call that makes its successor, or a later one.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shapely_ad._engines.cpu.kernels.buffers import is_exclusive, owner
from shapely_ad._engines.cpu.machine import Call, Machine, Registers, checks_first
from shapely_ad._interrupts import Hold
from shapely_ad._ir.engine import Donated
from shapely_ad._ir.primitive import Memory
from shapely_ad._ir.program import Program
from shapely_ad._ir.values import Array, Sizes, Value

_FINISHED = "jit: the call had finished, so its donated arguments now hold its results for them"
_CUT_SHORT = (
    "jit: the call had begun to overwrite its donated arguments, so some of their tensors now hold "
    "their new values and the others their old ones"
)


class Plan(NamedTuple):
    machine: Machine
    # For each output that is a successor, the registers that hold it or a draft, the last first.
    drafts: dict[int, list[int]]
    shapes: list[Sizes]  # Of the outputs.


def plan(program: Program, calls: Sequence[Call], successors: Mapping[int, int]) -> Plan:
    """`successors` leads from positions among the inputs to those among the outputs."""
    machine = Machine(program, *checks_first(calls, program.outputs))
    makers = {id(call.results[0]): call for call in calls if call.results}
    drafts = {}
    for old, new in successors.items():
        chain = list(_forms(program.outputs[new], makers, through_updates=True))
        # A table with some of its updates is a draft. The zeros that a sum starts from are not.
        if chain[-1] is not program.inputs[old]:
            chain = list(_forms(program.outputs[new], makers, through_updates=False))
        drafts[new] = [machine.register_of[id(x)] for x in chain]
    return Plan(machine, drafts, [x.shape for x in program.outputs])


def _forms(x: Value, makers: dict[int, Call], through_updates: bool) -> Iterator[Value]:
    yield x
    while (call := makers.get(id(x))) is not None:
        if call.step is not None and call.step.primitive.memory is Memory.SAME:
            x = call.operands[0]
        elif through_updates and call.updated is not None:
            x = call.updated
        else:
            return
        yield x


class Run:
    """One run of a plan."""

    def __init__(self, plan: Plan, pairs: Donated) -> None:
        # What has become of the tensors, for an error to say.
        self.note = ""
        self._plan, self._pairs = plan, pairs
        self._by_owner = {id(owner(pair[0]._data)): pair for pair in pairs}
        self._hold = Hold()
        # The memory of each tensor that has been emptied for a write, by the tensor's id.
        self._taken: dict[int, Array] = {}

    def outputs(self, arrays: list[Value]) -> list[Value]:
        """`arrays` is cleared, so that it does not count as sharing them."""
        machine = self._plan.machine
        registers = machine.load(arrays)
        arrays.clear()
        try:
            machine.execute(registers, self._claim)
        finally:
            try:
                if self._taken:
                    self._refill(registers)
            finally:
                self._hold.end()
        return machine.outputs(registers)

    def _claim(self, registers: Registers, number: int, results: range) -> bool:
        pair = self._by_owner.get(id(owner(registers[number])))
        if pair is None:  # A donated tensor that has no successor still shares its array.
            return is_exclusive(registers, number)
        tensor, successor = pair
        if id(tensor) in self._taken:
            return is_exclusive(registers, number, own_views=1)
        if not any(n in results or registers[n] is not None for n in self._plan.drafts[successor]):
            return False
        self._hold.begin()
        # A view that no one else has. The references that remain are then other people's.
        memory = np.asarray(tensor._data).view()
        del tensor._data
        if not is_exclusive(registers, number, own_views=1):
            tensor._data = memory
            return False
        self._taken[id(tensor)] = memory
        return True

    def _refill(self, registers: Registers) -> None:
        self.note = _FINISHED
        for tensor, successor in self._pairs:
            drafts = self._plan.drafts[successor]
            if registers[drafts[0]] is not None:
                tensor._data = registers[drafts[0]]
                continue
            self.note = _CUT_SHORT
            draft = next((registers[n] for n in drafts if registers[n] is not None), None)
            if draft is not None:
                tensor._data = draft.reshape(self._plan.shapes[successor])
            elif id(tensor) in self._taken:  # A call allocates its results before it writes.
                tensor._data = self._taken[id(tensor)]
