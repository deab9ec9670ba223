"""Rewriting a program to do less work, with the same results, derivatives and errors."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from shapely_ad._core.primitive import Tracer, Value
from shapely_ad._core.recording import Program, Slot, Step
from shapely_ad._fusion.checks import check_made_by
from shapely_ad._kernels.layout import without_repeats
from shapely_ad._primitives import elementwise as e
from shapely_ad._primitives import structure

# Constants of up to this many distinct cells are compared by value.
_SMALL = 64


def simplify(program: Program) -> Program:
    """Drop identities, share common subexpressions, and remove dead code.

    Constants need no folding here: an op on them alone ran as it was traced, and left no step.
    """
    return _without_dead_code(_with_sharing(program))


def _with_sharing(program: Program) -> Program:
    replacements: dict[Slot, Slot | Value] = {}
    constants: dict[Hashable, Value] = {}
    results: dict[Hashable, Slot] = {}
    steps: dict[Slot, Step] = {}

    def shared(values: Sequence[Slot | Value]) -> list[Slot | Value]:
        return [
            replacements.get(x, x) if isinstance(x, Slot) else constants.setdefault(_identity(x), x)
            for x in values
        ]

    for result, primitive, operands, params in program.steps:
        operands = shared(operands)
        if primitive is structure.reshape and isinstance(operands[0], Slot):
            source = steps.get(operands[0])
            if source is not None and source.primitive is structure.reshape:
                operands = source.operands
        step = Step(result, primitive, operands, params)
        same = _unchanged_operand(step)
        if same is None:
            # By repr, since 0.0 == -0.0 and NaN != NaN.
            key = (primitive, *map(id, operands), repr(sorted(params.items())))
            same = results.setdefault(key, result)
        if same is result:
            steps[result] = step
        else:
            replacements[result] = same
    return Program(program.inputs, list(steps.values()), shared(program.outputs))


def _identity(constant: Value) -> Hashable:
    if isinstance(constant, Tracer):
        return id(constant)
    cells = without_repeats(np.asarray(constant))
    if cells.size > _SMALL:
        return id(constant)
    return constant.dtype, constant.shape, cells.shape, cells.tobytes()


def _unchanged_operand(step: Step) -> Slot | Value | None:
    """The operand that the step's result equals, bit for bit."""
    result, primitive, operands, _ = step
    candidates: Sequence[Slot | Value] = ()
    if primitive in (structure.reshape, structure.broadcast):
        candidates = operands
    elif primitive in (e.multiply, e.scale):
        candidates = [x for x, other in (operands, operands[::-1]) if _is_one(other)]
    elif primitive is e.divide and _is_one(operands[1]):
        candidates = operands[:1]
    return next((x for x in candidates if x.shape == result.shape), None)


def _is_one(value: Slot | Value) -> bool:
    if isinstance(value, Slot | Tracer):
        return False
    cells = without_repeats(np.asarray(value))
    return bool(cells.size == 1 and cells.item() == 1)


def _without_dead_code(program: Program) -> Program:
    """A step that can raise is never dead, unless a later one makes the same check."""
    live = set(map(id, program.outputs))
    checked: set[Hashable] = set()
    kept = []
    for step in reversed(program.steps):
        check = check_made_by(step)
        if id(step.result) in live or (check is not None and check not in checked):
            kept.append(step)
            live.update(map(id, step.operands))
            checked.add(check)
    return Program(program.inputs, kept[::-1], program.outputs)
