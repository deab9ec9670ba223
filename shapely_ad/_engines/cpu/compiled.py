"""From a program to the calls that run it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from shapely_ad._engines.cpu.fusion.planning import fused, is_worth_fusing
from shapely_ad._engines.cpu.loops.runner import runner
from shapely_ad._engines.cpu.machine import Call, Machine, direct, evaluator
from shapely_ad._engines.cpu.overwriting import Run, plan
from shapely_ad._engines.cpu.table import is_lowered
from shapely_ad._ir.engine import Donated, DonatedRun
from shapely_ad._ir.passes import decomposed, decomposed_unless
from shapely_ad._ir.primitive import AnyPrimitive, Primitive
from shapely_ad._ir.program import Program, Step, is_program
from shapely_ad._ir.values import Function, Value
from shapely_ad._program_ops.scan import scan
from shapely_ad._program_ops.scanning import Loop


class Compiled:
    def __init__(self, program: Program) -> None:
        if not is_worth_fusing(program):
            program = decomposed(program, _has_own_evaluation)
        if is_worth_fusing(program):
            program = decomposed_unless(program, is_lowered)
            self.calls = fused(program, _call)
        else:
            self.calls = list(map(_call, program.steps))
        self._program = program

    def run(self, arguments: Sequence[Value]) -> list[Value]:
        return self._machine.run(arguments)

    def consume(self, arguments: list[Value]) -> list[Value]:
        """As `run`, but `arguments` is cleared, so that arrays which only it held can be reused."""
        return self._machine.consume(arguments)

    def as_function(self) -> Callable[..., Value]:
        """For a program with one output. If it is one call, that needs no machine around it."""
        program = self._program
        if len(self.calls) == 1:
            function, operands, results, reusable, *_ = self.calls[0]
            if list(map(id, (*operands, *results))) == list(
                map(id, (*program.inputs, *program.outputs))
            ):
                return function if reusable is None else partial(function, [])
        return lambda *arguments: self.run(arguments)[0]

    def donating(self, successors: Mapping[int, int]) -> Callable[[Donated], DonatedRun]:
        return partial(Run, plan(self._program, self.calls, successors))

    @cached_property
    def _machine(self) -> Machine:
        return Machine(self._program, self.calls)


def _has_own_evaluation(primitive: AnyPrimitive) -> bool:
    """One call of NumPy, as for `log1p`, beats a decomposition unless that is fused."""
    return primitive.evaluate is not primitive.decompose


def _call(step: Step) -> Call:
    if isinstance(step.primitive, Primitive):
        return direct(step)
    if step.primitive is scan:
        evaluate = runner(Loop(**step.params), _consumer, is_kept=True)
    else:
        nested = {name: _consumer(x) for name, x in step.params.items() if is_program(x)}
        evaluate = partial(evaluator(step), **step.params | nested)
    if len(step.results) == 1:
        return Call(
            lambda *operands: evaluate(*operands)[0], step.operands, step.results, step=step
        )
    return Call(evaluate, step.operands, step.results, step=step)


def scan_once(*operands: Value, **params: Any) -> Sequence[Value]:
    return runner(Loop(**params), _consumer, is_kept=False)(*operands)


def _consumer(program: Program) -> Function:
    return Compiled(program).consume
