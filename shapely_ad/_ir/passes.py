"""Rewriting a program, with the same results and errors."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import cast

import numpy as np

from shapely_ad._ir.primitive import AnyPrimitive, MultiPrimitive, Primitive
from shapely_ad._ir.program import Program, Step
from shapely_ad._ir.recording import Stager
from shapely_ad._ir.tracers import Tracer
from shapely_ad._ir.values import Params, Slot, Value, without_repeats

# Constants of up to this many distinct elements are compared by value.
_SMALL = 64
_Keeps = Callable[[AnyPrimitive, Sequence[Value], Params], bool]


def simplify(program: Program) -> Program:
    """Drop identities, share common subexpressions, and remove dead code.

    Constants need no folding here: an op on them alone ran as it was traced, and left no step.
    """
    return without_dead_code(_with_sharing(program))


def _with_sharing(program: Program) -> Program:
    replacements: dict[Slot, Value] = {}
    constants: dict[Hashable, Value] = {}
    steps: dict[Hashable, Step] = {}
    makers: dict[Slot, Step] = {}

    def shared(values: Sequence[Value]) -> list[Value]:
        return [
            replacements.get(x, x) if isinstance(x, Slot) else constants.setdefault(_identity(x), x)
            for x in values
        ]

    for results, primitive, operands, params in program.steps:
        step: Step | Value = Step(results, primitive, shared(operands), params)
        if isinstance(primitive, Primitive) and primitive.simplify is not None:
            step = primitive.simplify(cast("Step", step), makers)
        if not isinstance(step, Step):
            replacements[results[0]] = step
            continue
        # By repr, since 0.0 == -0.0 and NaN != NaN. Programs and functions go by identity.
        settings = (
            id(value) if callable(value) else repr(value) for _, value in sorted(params.items())
        )
        first = steps.setdefault((primitive, *map(id, step.operands), *settings), step)
        if first is step:
            makers.update(dict.fromkeys(results, step))
        else:
            replacements.update(zip(results, first.results, strict=True))
    return Program(program.inputs, list(steps.values()), shared(program.outputs))


def _identity(constant: Value) -> Hashable:
    if isinstance(constant, Tracer):
        return id(constant)
    elements = without_repeats(np.asarray(constant))
    if elements.size > _SMALL:
        return id(constant)
    return constant.dtype, constant.shape, elements.shape, elements.tobytes()


def without_dead_code(program: Program) -> Program:
    """A step that can raise is never dead, unless a later one makes the same check."""
    live = set(map(id, program.outputs))
    checked: set[Hashable] = {None}
    kept = []
    for step in reversed(program.steps):
        check, wanted = step.check(), [id(slot) in live for slot in step.results]
        if not any(wanted) and check in checked:
            continue
        if not all(wanted) and isinstance(step.primitive, MultiPrimitive) and step.primitive.prune:
            step = step.primitive.prune(step, wanted)
        kept.append(step)
        live.update(map(id, step.operands))
        checked.add(check)
    return Program(program.inputs, kept[::-1], program.outputs)


def with_outputs(program: Program, outputs: Iterable[Value]) -> Program:
    return without_dead_code(Program(program.inputs, program.steps, list(outputs)))


def staged(transform: str, f: Callable[[], Sequence[Value]]) -> Program:
    """All that `f` does to tracers, as a program with no inputs."""
    return simplify(Stager(transform).record(lambda _: f(), ()))


def pruned_alike(step: Step, wanted: Sequence[bool]) -> Step:
    """The `prune` of a step whose parameters are all programs that give its results."""
    params = {
        name: with_outputs(program, itertools.compress(program.outputs, wanted))
        for name, program in step.params.items()
    }
    return step._replace(results=tuple(itertools.compress(step.results, wanted)), params=params)


def decomposed(program: Program, keeps: Callable[[AnyPrimitive], bool]) -> Program:
    """The program with each composite spelled out, but for those that the caller `keeps`."""
    return decomposed_unless(program, lambda primitive, operands, params: keeps(primitive))


def decomposed_unless(program: Program, keeps: _Keeps) -> Program:
    """As `decomposed`, where that depends on a step's operands and parameters too."""
    if all(step.primitive.decompose is None or keeps(*step[1:]) for step in program.steps):
        return program
    return simplify(_Decomposer(keeps).record(program, program.inputs))


class _Decomposer(Stager):
    def __init__(self, keeps: _Keeps) -> None:
        super().__init__("decomposition")
        self._keeps = keeps

    def apply(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        if primitive.decompose is None or self._keeps(primitive, operands, params):
            return super().apply(primitive, operands, params)
        return primitive.decompose(*operands, **params)

    def apply_multi(
        self, primitive: MultiPrimitive, operands: Sequence[Value], params: Params
    ) -> Sequence[Value]:
        if primitive.decompose is None or self._keeps(primitive, operands, params):
            return super().apply_multi(primitive, operands, params)
        return primitive.decompose(*operands, **params)
