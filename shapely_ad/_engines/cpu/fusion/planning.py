"""The calls that run a program on bare arrays: generated kernels where they pay."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from shapely_ad._engines.cpu.fusion.groups import Group
from shapely_ad._engines.cpu.fusion.launching import as_call
from shapely_ad._engines.cpu.fusion.lowering import Lowered
from shapely_ad._engines.cpu.fusion.operations import Operation
from shapely_ad._engines.cpu.fusion.rewriting import rewritten
from shapely_ad._engines.cpu.fusion.scheduling import schedule
from shapely_ad._engines.cpu.machine import Call, direct
from shapely_ad._engines.cpu.native import target
from shapely_ad._ir.primitive import MANY_ELEMENTS
from shapely_ad._ir.program import Program, Step
from shapely_ad._ir.values import Slot, Value, elements
from shapely_ad._ops.structure import permute


def is_worth_fusing(program: Program) -> bool:
    values = (x for step in program.steps for x in (*step.results, *step.operands))
    return max(map(elements, values), default=0) >= MANY_ELEMENTS and target.IS_ENABLED


def fused(program: Program, unfused: Callable[[Step], Call]) -> list[Call]:
    """`unfused` gives the call of a step that runs between kernels."""
    _keep_freed_memory()
    program = rewritten(program)
    scheduled = schedule(program)
    transposed = {id(x.result) for x in scheduled if isinstance(x, Step) and x.primitive is permute}
    units: list[Group | Step] = []
    for unit in scheduled:
        if isinstance(unit, Step) or _pays(unit, transposed):
            units.append(unit)
        else:
            units += (op.step for op in unit.members.values())
    return _Assembly(program, units, unfused).calls


@functools.cache
def _keep_freed_memory() -> None:
    """Spare arrays that are too small for the pool their page faults, in every run.

    glibc hands freed memory back to the system once it exceeds twice the largest block that it has
    freed, of at most 32 MiB. The pool frees no large block, so free one here, untouched.
    """
    np.empty(30 << 20, np.uint8)


def _pays(group: Group, transposed: set[int]) -> bool:
    # What is computed more than once must get the same bits each time, so never from NumPy.
    if any(op.is_recomputed for op in group.members.values()):
        return True
    # Size has no say, so that another batch size or length needs the same kernels.
    first, *others = group.members.values()
    return group.size > 1 and (bool(others) or not _suits_numpy(first, transposed))


def _suits_numpy(op: Operation, transposed: set[int]) -> bool:
    """NumPy needs no copy of a transposed array."""
    return transposed.issuperset(id(x.base) for x in op.inputs if elements(x.base) > 1)


class _Assembly:
    """Turns units into calls, and puts back the views that steps and the outputs read."""

    def __init__(
        self, program: Program, units: Sequence[Group | Step], unfused: Callable[[Step], Call]
    ) -> None:
        self.calls: list[Call] = []
        self._steps = {slot: step for step in program.steps for slot in step.results}
        self._made = set(program.inputs)
        scheduled = {slot for unit in units for slot in _results(unit)}
        read = [*program.outputs, *(x for unit in units for x in _reads(unit))]
        wanted = {self._under(x, scheduled)[-1] for x in read if isinstance(x, Slot)}
        for unit in units:
            if isinstance(unit, Step):
                self._make_views(unit.operands)
                self._add(unfused(unit))
            elif results := [x for x in unit.storable() if x in wanted and x not in self._made]:
                self._make_views(unit.reads())
                self._add(as_call(Lowered(unit, results)))
        self._make_views(program.outputs)

    def _under(self, slot: Slot, arrays: set[Slot]) -> list[Slot]:
        """The chain of views from `slot` down to one of `arrays`, an input or a constant."""
        chain = [slot]
        while chain[-1] not in arrays and chain[-1] in self._steps:
            source = self._steps[chain[-1]].operands[0]
            if not isinstance(source, Slot):
                break
            chain.append(source)
        return chain

    def _make_views(self, values: Iterable[Value]) -> None:
        for value in values:
            if isinstance(value, Slot):
                for slot in reversed(self._under(value, self._made)):
                    if slot not in self._made:
                        self._add(direct(self._steps[slot]))

    def _add(self, call: Call) -> None:
        if not call.results or not self._made.issuperset(call.results):
            self.calls.append(call)
            self._made.update(call.results)


def _results(unit: Group | Step) -> Iterable[Slot]:
    return unit.results if isinstance(unit, Step) else (op.result for op in unit.members.values())


def _reads(unit: Group | Step) -> Iterable[Value]:
    return unit.operands if isinstance(unit, Step) else unit.reads()
