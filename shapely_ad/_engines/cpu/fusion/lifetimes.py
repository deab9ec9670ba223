"""How long a program needs each of its arrays, if its steps run in order."""

from __future__ import annotations

from shapely_ad._ir.program import Program


def last_uses(program: Program) -> dict[int, int]:
    """By the id of a step's result, the number of the last step to read it or a view of it.

    For an output that is the number of steps.
    """
    last = dict.fromkeys(map(id, program.outputs), len(program.steps))
    for number, step in reversed(list(enumerate(program.steps))):
        end = max((last.setdefault(id(slot), number) for slot in step.results), default=number)
        for x in step.operands:
            last[id(x)] = max(last.get(id(x), 0), end if step.primitive.is_view else number)
    return {id(slot): last[id(slot)] for step in program.steps for slot in step.results}
