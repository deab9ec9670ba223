"""Forward mode from a backward function, by transposing it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from shapely_ad._interpreters.reverse import pull
from shapely_ad._ir.errors import TracerError
from shapely_ad._ir.primitive import MultiPrimitive, Primitive, Pullback
from shapely_ad._ir.program import Program, Step
from shapely_ad._ir.recording import Recorder
from shapely_ad._ir.values import Derivative, Slot, Value, compact, present, replaced
from shapely_ad._ops.structure import is_zero, zeros_like


class NotLinear(TracerError):
    """A backward function has no transpose, so its op has no forward mode."""


class _Unseen(NotLinear):
    """It holds a step that may be linear, but whose insides cannot show that."""


def transposed(
    name: str, backward: Pullback, like: Sequence[Value], tangents: Sequence[Derivative]
) -> Sequence[Derivative]:
    """The transpose of `backward` at `tangents`. Its cotangents are shaped as those in `like`."""
    linear, wanted = _linear_program(name, backward, like, present(tangents))
    *_, pullback = pull(linear, list(map(zeros_like, like)), [True] * len(like))
    return pullback(list(itertools.compress(tangents, wanted)))


def _linear_program(
    name: str, backward: Pullback, like: Sequence[Value], active: Sequence[bool]
) -> tuple[Program, list[bool]]:
    """The cotangents of the active operands that are not zero, and which those are."""
    recorder = Recorder(f"the forward mode of {name}")
    try:
        results = recorder.run(backward, like)
    except TracerError as error:
        if error._hidden_by is not recorder:
            raise
        raise _refusal(name, "reads the cotangent's values") from error
    for x in compact(itertools.compress(results, active)):
        if not (recorder.owns(x) or is_zero(x)):
            raise _refusal(name, "returns a result that ignores the cotangent")
    wanted = [moves and recorder.owns(x) for x, moves in zip(results, active, strict=True)]
    program = recorder.program(compact(itertools.compress(results, wanted)))
    return _proved_linear(name, program), wanted


def _needed(program: Program) -> list[Step]:
    """The steps that the outputs come from, whether or not others can raise."""
    live, steps = set(map(id, program.outputs)), []
    for step in reversed(program.steps):
        if not live.isdisjoint(map(id, step.results)):
            live.update(map(id, step.operands))
            steps.append(step)
    return steps[::-1]


def _proved_linear(name: str, program: Program) -> Program:
    steps = _needed(program)
    for step in reversed(steps):
        _need_linear(name, step, [isinstance(x, Slot) for x in step.operands])
    return Program(program.inputs, steps, program.outputs)


def _need_linear(name: str, step: Step, varies: Sequence[bool]) -> None:
    primitive = step.primitive
    if isinstance(primitive, Primitive) and primitive.is_linear is not None:
        if primitive.is_linear(varies, *step.operands, **step.params):
            return
    elif primitive.decompose is not None:
        try:
            _proved_linear(name, _spelled_out(step, varies, primitive.decompose))
        except _Unseen:
            if not _has_fixed_derivative(step, varies):
                raise
        return
    elif isinstance(primitive, MultiPrimitive):
        raise _refusal(name, f"passes the cotangent through {primitive}", _Unseen)
    raise _refusal(name, f"is not linear in the cotangent, at {primitive}")


def _spelled_out(step: Step, varies: Sequence[bool], decompose: Callable[..., Any]) -> Program:
    def run(values: list[Value]) -> Sequence[Value]:
        out = decompose(*replaced(step.operands, varies, values), **step.params)
        return out if isinstance(step.primitive, MultiPrimitive) else [out]

    return Recorder("jvp").record(run, itertools.compress(step.operands, varies))


def _has_fixed_derivative(step: Step, varies: Sequence[bool]) -> bool:
    """Whether a custom op's own backward function reads nothing of the operands that vary."""
    count, bind = sum(varies), partial(step.primitive.bind_all, params=step.params)

    def there_and_back(values: list[Value]) -> list[Value]:
        pullback = pull(bind, replaced(step.operands, varies, values[:count]), varies)[2]
        return compact(pullback(values[count:]))

    like = [*itertools.compress(step.operands, varies), *step.results]
    program = Recorder("jvp").record(there_and_back, like)
    read = itertools.chain(program.outputs, *(step.operands for step in _needed(program)))
    return set(map(id, program.inputs[:count])).isdisjoint(map(id, read))


def _refusal(name: str, fault: str, kind: type[NotLinear] = NotLinear) -> NotLinear:
    return kind(
        f"{name} has no forward mode, since its backward function {fault}. "
        "Use reverse mode: grad, vjp or jacrev"
    )
