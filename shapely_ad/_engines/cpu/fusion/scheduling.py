"""Deciding which steps share a kernel, and in what order kernels and other steps run.

An elementwise step waits until something needs its array, and then goes, with all that it waited
on, into one group. So a slope that the forward pass records is computed in the backward kernel
that uses it. What derives from selected rows goes on waiting even then, and is computed anew by
each group that reads it: that is why message passing stores nothing per edge and feature.

Waiting keeps a step's operands alive, and joining an earlier group makes its result early. Both are
limited, so that a loop never holds an array for each of its turns.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shapely_ad._engines.cpu.fusion import views
from shapely_ad._engines.cpu.fusion.groups import MAX_OPERATIONS, Group, looked_up, sources
from shapely_ad._engines.cpu.fusion.lifetimes import last_uses
from shapely_ad._engines.cpu.fusion.operations import Kind, Operation, as_operation
from shapely_ad._engines.cpu.fusion.views import View
from shapely_ad._engines.cpu.kernels.grouping import is_sparse
from shapely_ad._ir.dtypes import SINGLE, is_half
from shapely_ad._ir.primitive import MANY_ELEMENTS, Memory, Primitive
from shapely_ad._ir.program import Program, Step
from shapely_ad._ir.values import Slot, Value, elements, nbytes
from shapely_ad._ops.attention import attention, attention_grad
from shapely_ad._ops.elementwise import convert, where
from shapely_ad._ops.indexing import in_range, is_lookup, range_check
from shapely_ad._ops.structure import permute, strided_slice

_MAX_WAITING = MAX_OPERATIONS // 2
# Computing a value anew stops paying if that reads more full-size arrays than this.
_MAX_REREAD = 1
_MAX_CANDIDATES = 4
_SLIVER = 16
# A step stops waiting once it keeps this many times its own size from being freed.
_MAX_HELD = 3
# The most arrays that a group makes ahead of other large work, which does not need them.
_MAX_AHEAD = 2

# Units run in this order. The second number places small ones between the others.
_Time = tuple[int, int]


@dataclass(eq=False)
class _Unit:
    time: _Time
    work: Group | Step
    made_ahead: int = 0


def schedule(program: Program) -> list[Group | Step]:
    """Groups and other steps in order. Views, and selections that groups read, are left out."""
    scheduler = _Scheduler(program)
    for step in program.steps:
        scheduler.visit(step)
    for output in program.outputs:
        scheduler.store(output)
    return [unit.work for unit in sorted(scheduler.units, key=lambda unit: unit.time)]


def suits_kernels(value: Value) -> bool:
    return elements(value) > 0 and not is_half(value)


def _can_fuse(step: Step) -> bool:
    """Kernels only move floats of 16 bits, and convert them to and from float32."""
    values = _touched(step)
    if not isinstance(step.primitive, Primitive) or not all(map(elements, values)):
        return False
    if step.primitive is convert and any(x.dtype == SINGLE for x in values):
        return True
    return step.primitive.is_view or step.primitive is where or not any(map(is_half, values))


def _touched(step: Step) -> tuple[Value, ...]:
    return (*step.results, *step.operands)


def _updates_table(step: Step) -> bool:
    return is_lookup(step) and step.primitive.memory is Memory.UPDATE


class _Scheduler:
    def __init__(self, program: Program) -> None:
        self.units: list[_Unit] = []
        self._clock = itertools.count(1)
        self._views: dict[int, View] = {}
        self._waiting: dict[Value, Operation] = {}
        self._recomputed: set[Slot] = set()
        # By the id of an array: the unit that makes it, and the groups that read it.
        self._makers: dict[int, _Unit] = {}
        self._readers: dict[int, list[_Unit]] = {}
        self._arguments = set(map(id, program.inputs))
        self._last_uses = last_uses(program)
        self._step_count = len(program.steps)
        # These lie as their operands do, so a transposition most likely makes them contiguous.
        attending = (s for s in program.steps if s.primitive in (attention, attention_grad))
        self._heads_last = {id(slot) for step in attending for slot in step.results}
        self._visited = 0
        self._latest: _Time = (0, 0)
        self._checked: set[object] = set()
        # By the id of a table: the selections to make before it is updated.
        self._urgent: dict[int, list[Operation]] = {}
        self._updated = {id(s.operands[0]) for s in program.steps if _updates_table(s)}

    def visit(self, step: Step) -> None:
        self._visited += 1
        if not _can_fuse(step):
            self._place_step(step)
            return
        if _updates_table(step):
            for selection in self._urgent.pop(id(step.operands[0]), ()):
                self.store(selection.result)
        operands = list(map(self._view, step.operands))
        view = views.after(step, operands[0])
        if view is not None and not self._is_better_copied(step, view):
            self._views[id(step.result)] = view
            return
        op = as_operation(step, operands)
        if op is None or not self._pays(op):
            self._place_step(step)
            return
        if looked_up(op):
            self._prepare_lookup(op)
        for view in op.inputs:
            if not view.is_whole():
                self.store(view.base)
        if op.kind in (Kind.MAP, Kind.SELECT):
            self._postpone(op)
        elif not self._place_tree(op):
            self.store(op.inputs[0].base)
            if not self._place_tree(op):
                self._place_step(step)

    def store(self, value: Value) -> None:
        """See that the array under `value` is made."""
        op = self._waiting[self._base(value)] if self._is_waiting(value) else None
        if op is not None and op.kind is Kind.SELECT:
            self._place_step(op.step)
        elif op is not None:
            placed = self._place_tree(op)
            assert placed, "an empty group admits any elementwise tree"

    def _view(self, value: Value) -> View:
        if id(value) not in self._views:
            make = views.whole if isinstance(value, Slot) else views.of_constant
            self._views[id(value)] = make(value)
        return self._views[id(value)]

    def _base(self, value: Value) -> Value:
        return self._view(value).base if isinstance(value, Slot) else value

    def _is_waiting(self, value: Value) -> bool:
        base = self._base(value)
        return isinstance(base, Slot) and base in self._waiting

    def _is_better_copied(self, step: Step, view: View) -> bool:
        """Whether to leave a view to NumPy, so that a kernel gets a copy of just its elements."""
        if step.primitive is permute:
            return view.is_scattered() or id(step.operands[0]) in self._heads_last
        # An argument may be in any layout, and all of it would be copied for the sake of a slice.
        is_sliver = step.primitive is strided_slice and view.size * _SLIVER < elements(view.base)
        return is_sliver and id(view.base) in self._arguments

    def _pays(self, op: Operation) -> bool:
        """Whether a lookup is better off in a group than with the indexing kernels."""
        if op.kind is Kind.SCATTER and not self._is_waiting(op.step.operands[2]):
            return False
        return not looked_up(op) or op.size >= MANY_ELEMENTS

    def _is_urgent(self, op: Operation) -> bool:
        """Reading a few rows late could keep a large table from being updated in place."""
        if op.kind is not Kind.SELECT:
            return False
        table, index = looked_up(op)
        return id(self._base(table)) in self._updated and is_sparse(elements(index), table.shape[0])

    def _prepare_lookup(self, op: Operation) -> None:
        for array in looked_up(op):
            self.store(array)
        if (check := op.step.check()) not in self._checked:
            self._checked.add(check)
            self._place_step(range_check(op.step))

    def _postpone(self, op: Operation) -> None:
        self._waiting[op.result] = op
        tree = self._tree(op)
        if self._is_urgent(op):
            self._urgent.setdefault(id(self._base(op.step.operands[0])), []).append(op)
        elif op.kind is Kind.SELECT or any(self._is_recomputed(x.base) for x in op.inputs):
            inputs = (x for member in tree for x in member.inputs if not self._is_waiting(x.base))
            if len({id(x.base) for x in inputs if elements(x.base) >= op.size}) <= _MAX_REREAD:
                self._recompute(op)
        if len(tree) >= _MAX_WAITING or self._held_by(tree) >= _MAX_HELD * nbytes(op.result):
            self.store(op.result)

    def _held_by(self, tree: Sequence[Operation]) -> int:
        """The bytes of the large arrays that `tree` reads, and no step still to be visited does."""
        read = (x.base for op in tree for x in op.inputs if not self._is_waiting(x.base))
        spent = {x for x in read if self._last_uses.get(id(x), math.inf) < self._visited}
        return sum(nbytes(x) for x in spent if elements(x) >= MANY_ELEMENTS)

    def _recompute(self, op: Operation) -> None:
        op.is_recomputed = True
        self._recomputed.add(op.result)

    def _is_recomputed(self, value: Value) -> bool:
        return isinstance(value, Slot) and value in self._recomputed

    def _tree(self, root: Operation) -> list[Operation]:
        """`root`, after the waiting operations that it depends on."""
        found: dict[Value, Operation] = {}
        stack = [root]
        while stack:
            bases = (x.base for x in stack[-1].inputs if self._is_waiting(x.base))
            missing = next((base for base in bases if base not in found), None)
            if missing is None:
                op = stack.pop()
                found[op.result] = op
            else:
                stack.append(self._waiting[missing])
        return list(found.values())

    def _place_tree(self, root: Operation) -> bool:
        tree = self._tree(root)
        read = [self._base(x) for op in tree for x in sources(op) if not self._is_waiting(x)]
        ready = self._ready(read)
        tables = [self._base(x) for op in tree for x in looked_up(op)]
        candidates = [] if root.kind is Kind.SCATTER else self._neighbours(read, root.size, ready)
        for unit in candidates:
            group = unit.work
            assert isinstance(group, Group)
            is_ahead = unit.time < self._latest and self._is_scratch(root.result)
            if is_ahead and unit.made_ahead == _MAX_AHEAD:
                continue
            if not any(map(group.makes, tables)) and group.admit(tree):
                unit.made_ahead += is_ahead
                break
        else:
            group = Group(root.size)
            if not group.admit(tree):
                return False
            unit = self._add(group, ready, early=root.size < MANY_ELEMENTS)
        for array in read:
            self._readers.setdefault(id(array), []).append(unit)
        if root.kind is Kind.SCATTER:  # Its group stores nothing else.
            for op in tree:
                self._recompute(op)
        self._recomputed.discard(root.result)
        for op in tree:
            if op.result not in self._recomputed:
                self._waiting.pop(op.result, None)
                self._makers[id(op.result)] = unit
        return True

    def _is_scratch(self, slot: Slot) -> bool:
        """Whether `slot` is large, and is freed before the program ends."""
        return elements(slot) >= MANY_ELEMENTS and self._last_uses[id(slot)] < self._step_count

    def _neighbours(self, read: Sequence[Value], size: int, ready: _Time) -> list[_Unit]:
        """The groups, latest first, that run late enough and touch the same large arrays."""
        units = [self._makers[id(x)] for x in read if id(x) in self._makers]
        for array in read:
            if elements(array) >= size:
                units += self._readers.get(id(array), [])[-_MAX_CANDIDATES:]
        groups = {
            unit
            for unit in units
            if unit.time >= ready
            and isinstance(unit.work, Group)
            and not unit.work.has(Kind.SCATTER)
        }
        return sorted(groups, key=lambda unit: unit.time, reverse=True)[:_MAX_CANDIDATES]

    def _place_step(self, step: Step) -> None:
        for operand in step.operands:
            self.store(operand)
        # What a nested program does with small operands may be any amount of work.
        is_small = (
            isinstance(step.primitive, Primitive)
            and max(map(elements, _touched(step))) < MANY_ELEMENTS
        )
        early = (is_small and not _updates_table(step)) or step.primitive is in_range
        unit = self._add(step, self._ready(map(self._base, step.operands)), early)
        for slot in step.results:
            self._makers[id(slot)] = unit
            self._waiting.pop(slot, None)
            self._recomputed.discard(slot)

    def _ready(self, arrays: Iterable[Value]) -> _Time:
        times = (self._makers[id(x)].time for x in arrays if id(x) in self._makers)
        return max(times, default=(0, 0))

    def _add(self, work: Group | Step, ready: _Time, early: bool) -> _Unit:
        """Small work runs as `early` as it can, so as not to come between parts of a group."""
        tick = next(self._clock)
        self.units.append(_Unit((ready[0], tick) if early else (tick, 0), work))
        if not early:
            self._latest = (tick, 0)
        return self.units[-1]
