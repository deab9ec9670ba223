"""A register machine that frees each array at its last use, or hands it on to be overwritten."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

from shapely_ad._core.primitive import Value, quiet_context
from shapely_ad._core.recording import Program, Slot, Step
from shapely_ad._fusion.checks import IN_PLACE, LOOKUPS, check_made_by, range_check
from shapely_ad._kernels.buffers import is_exclusive


class Call(NamedTuple):
    """A function from operands to results. It returns a list unless it has exactly one result.

    With `reusable`, positions of operands, the function takes one more argument in front: those
    of them whose arrays nothing else can see any more, and which it may overwrite.
    """

    function: Callable[..., Value]
    operands: Sequence[Slot | Value]
    results: Sequence[Slot]
    reusable: Sequence[int] | None = None
    # The primitive's step, unless this is a generated kernel. Those never raise.
    step: Step | None = None


def dispatched(step: Step) -> Call:
    """The step as transforms and the log see it."""
    return Call(partial(step.primitive, **step.params), step.operands, [step.result])


def direct(step: Step) -> Call:
    """The step on bare arrays."""
    evaluate = partial(step.primitive.evaluate, **step.params)
    if step.primitive.name not in IN_PLACE:
        return Call(evaluate, step.operands, [step.result], step=step)

    def update(spare: Sequence[int], *operands: Value) -> Value:
        return evaluate(*operands, in_place=bool(spare))

    return Call(update, step.operands, [step.result], (0,), step)


def checks_first(
    calls: Sequence[Call], outputs: Sequence[Slot | Value]
) -> tuple[list[Call], list[Call]]:
    """Split the calls in two, such that the second part cannot raise if the first has not."""
    needed: set[int] = set()
    checked: set[Hashable] = {None}
    early, late = [], []
    for call in reversed(calls):
        step = call.step
        check = None if step is None else check_made_by(step)
        must_run = step is not None and check is not None and step.primitive.name not in LOOKUPS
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
        check = None if call.step is None else check_made_by(call.step)
        if check is None or check not in checked or id(call.results[0]) in used:
            kept.append(call)
        checked.add(check)
    return kept


class _Instruction(NamedTuple):
    function: Callable[..., Value]
    sources: list[int]
    target: int | slice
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
        self._outputs = [register[id(x)] for x in program.outputs]

        instructions = []
        needed = set(self._outputs)
        for function, operands, made, reusable, _ in reversed(calls):
            sources, first = [register[id(x)] for x in operands], register[id(made[0])]
            dead = {register[id(x)] for x in (*made, *operands) if isinstance(x, Slot)} - needed
            needed |= dead
            target = first if len(made) == 1 else slice(first, first + len(made))
            sole = [(at, sources[at]) for at in reusable or () if sources.count(sources[at]) == 1]
            dying = None if reusable is None else [pair for pair in sole if pair[1] in dead]
            instructions.append(_Instruction(function, sources, target, [*dead], dying))
        instructions.reverse()
        self._early, self._late = instructions[: len(early)], instructions[len(early) :]

    def run(
        self, arguments: Sequence[Value], between: Callable[[], None] | None = None
    ) -> list[Value]:
        registers = [*arguments, *self._initial]
        quiet_context().run(_execute, self._early, registers)
        if between is not None:
            between()
        quiet_context().run(_execute, self._late, registers)
        return [registers[number] for number in self._outputs]


def _execute(instructions: Sequence[_Instruction], registers: list[Value]) -> None:
    read = registers.__getitem__
    for function, sources, target, last_uses, dying in instructions:
        if dying is None:
            registers[target] = function(*map(read, sources))
        else:
            spare = [at for at, number in dying if is_exclusive(registers, number)]
            registers[target] = function(spare, *map(read, sources))
        for number in last_uses:
            registers[number] = None
