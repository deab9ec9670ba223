"""A register machine that frees each array at its last use, or hands it on to be overwritten."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from shapely_ad._engines.cpu.kernels.buffers import is_exclusive
from shapely_ad._engines.cpu.native import target as native
from shapely_ad._engines.cpu.table import LOWERINGS
from shapely_ad._ir.primitive import Memory, has_large, quiet_context
from shapely_ad._ir.program import Program, Step
from shapely_ad._ir.values import Slot, Value
from shapely_ad._ops.indexing import is_lookup, range_check

# Each holds an array, or None before it is set and once it is dead.
Registers: TypeAlias = list[Any]
# Whether a call may overwrite an operand: from the registers, the operand's and the results'.
Claim = Callable[[Registers, int, range], bool]


class Call(NamedTuple):
    """A function from operands to results. It returns a list unless it has exactly one result.

    With `reusable`, positions of operands, the function takes one more argument in front: those
    of them whose arrays nothing else can see any more, and which it may overwrite.
    """

    function: Callable[..., Any]
    operands: Sequence[Value]
    results: Sequence[Slot]
    reusable: Sequence[int] | None = None
    # The primitive's step, unless this is a generated kernel. Those never raise.
    step: Step | None = None
    # The operand that the result equals but for some elements, as in an update of a table.
    updated: Value | None = None


def evaluator(step: Step) -> Callable[..., Any]:
    """What computes the step alone. A composite that is still whole was kept for its kernel."""
    way = LOWERINGS.get(step.primitive)
    if way is None or way.large is None or not native.IS_ENABLED:
        return step.primitive.evaluate
    return way.large if way.suits or has_large(step.operands) else step.primitive.evaluate


def direct(step: Step) -> Call:
    """The step on bare arrays."""
    evaluate: Callable[..., Any] = partial(evaluator(step), **step.params)
    if step.primitive.memory is not Memory.UPDATE:
        return Call(evaluate, step.operands, step.results, step=step)

    def update(spare: Sequence[int], *operands: Value) -> Any:
        return evaluate(*operands, in_place=bool(spare))

    return Call(update, step.operands, step.results, (0,), step, step.operands[0])


def checks_first(calls: Sequence[Call], outputs: Sequence[Value]) -> tuple[list[Call], list[Call]]:
    """Split the calls in two, such that the second part cannot raise if the first has not."""
    needed: set[int] = set()
    checked: set[Hashable] = {None}
    early, late = [], []
    for call in reversed(calls):
        step = call.step
        check = None if step is None else step.check()
        must_run = step is not None and check is not None and not is_lookup(step)
        if must_run or not needed.isdisjoint(map(id, call.results)):
            early.append(call)
            needed.update(map(id, call.operands))
        else:
            late.append(call)
            if step is not None and check not in checked:
                early.append(direct(range_check(step)))
                needed.add(id(step.operands[1]))
        checked.add(check)
    used = {id(x) for call in calls for x in call.operands} | set(map(id, outputs))
    return _each_check_once(early[::-1], used), late[::-1]


def _each_check_once(calls: Sequence[Call], used: set[int]) -> list[Call]:
    kept, checked = [], set()
    for call in calls:
        check = None if call.step is None else call.step.check()
        if check is None or check not in checked or not used.isdisjoint(map(id, call.results)):
            kept.append(call)
        checked.add(check)
    return kept


class _Instruction(NamedTuple):
    function: Callable[..., Any]
    sources: list[int]
    target: int | slice
    results: range
    last_uses: list[int]
    # The position and register of each reusable operand that dies here.
    dying: list[tuple[int, int]] | None


class Machine:
    """Calls that compute a program's outputs from its inputs, in an early and a late part."""

    def __init__(self, program: Program, early: Sequence[Call], late: Sequence[Call] = ()) -> None:
        calls = [*early, *late]
        used = itertools.chain(*(call.operands for call in calls), program.outputs)
        constants = list({id(x): x for x in used if not isinstance(x, Slot)}.values())
        results = [slot for call in calls for slot in call.results]
        register = {id(x): n for n, x in enumerate([*program.inputs, *constants, *results])}
        self._initial = [*constants, *[None] * len(results)]
        self.register_of = register  # By the id of a slot or a constant.
        self._outputs = [register[id(x)] for x in program.outputs]

        instructions = []
        needed = set(self._outputs)
        for function, operands, made, reusable, *_ in reversed(calls):
            sources = [register[id(x)] for x in operands]
            first = register[id(made[0])] if made else 0
            dead = {register[id(x)] for x in (*made, *operands) if isinstance(x, Slot)} - needed
            needed |= dead
            target = first if len(made) == 1 else slice(first, first + len(made))
            sole = [(at, sources[at]) for at in reusable or () if sources.count(sources[at]) == 1]
            dying = None if reusable is None else [pair for pair in sole if pair[1] in dead]
            filled = range(first, first + len(made))
            instructions.append(_Instruction(function, sources, target, filled, [*dead], dying))
        instructions.reverse()
        self._early, self._late = instructions[: len(early)], instructions[len(early) :]

    def run(self, arguments: Sequence[Value]) -> list[Value]:
        registers = self.load(arguments)
        self.execute(registers, claim_unshared)
        return self.outputs(registers)

    def consume(self, arguments: list[Value]) -> list[Value]:
        registers = self.load(arguments)
        arguments.clear()
        self.execute(registers, claim_unshared)
        return self.outputs(registers)

    def load(self, arguments: Sequence[Value]) -> Registers:
        return [*arguments, *self._initial]

    def execute(self, registers: Registers, claim: Claim) -> None:
        """`claim` decides for the late part."""
        quiet_context().run(_execute, self._early, registers, claim_unshared)
        if self._late:
            quiet_context().run(_execute, self._late, registers, claim)

    def outputs(self, registers: Registers) -> list[Value]:
        return [registers[number] for number in self._outputs]


def claim_unshared(registers: Registers, number: int, results: range) -> bool:
    return is_exclusive(registers, number)


def _execute(instructions: Sequence[_Instruction], registers: Registers, claim: Claim) -> None:
    read = registers.__getitem__
    for function, sources, target, results, last_uses, dying in instructions:
        if dying is None:
            registers[target] = function(*map(read, sources))
        else:
            spare = [at for at, number in dying if claim(registers, number, results)]
            registers[target] = function(spare, *map(read, sources))
        for number in last_uses:
            registers[number] = None
