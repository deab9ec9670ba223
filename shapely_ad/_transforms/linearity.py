"""Forward mode from a backward function, by transposing it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shapely_ad._core.primitive import Tracer, TracerError, Value
from shapely_ad._core.recording import Program, Recorder, Slot, Step
from shapely_ad._primitives import elementwise as e
from shapely_ad._primitives.contraction import matmul
from shapely_ad._primitives.csr import BILINEAR
from shapely_ad._primitives.structure import zeros_like
from shapely_ad._transforms.execution import Executable
from shapely_ad._transforms.reverse import Reverse, Tape, Transpose


class NotLinear(TracerError):
    """A backward function has no transpose, so its op has no forward mode."""


def transposed(
    name: str, backward: Transpose, like: Sequence[Value], tangents: Sequence[Value | None]
) -> Sequence[Value | None]:
    """The transpose of `backward` at `tangents`. Its cotangents are shaped as those in `like`."""
    linear = Executable(_linear_program(name, backward, like, tangents))
    with Tape(name) as tape, Reverse(tape) as reverse:
        cotangents = [reverse.join(zeros_like(x), tape.new_input(x)) for x in like]
        _, outputs = reverse.separate(linear.run(cotangents))
    return tape.transpose(outputs, tangents)


def _linear_program(
    name: str, backward: Transpose, like: Sequence[Value], tangents: Sequence[Value | None]
) -> Program:
    with Recorder(f"the forward mode of {name}") as recorder:
        try:
            results = backward([recorder.new_input(x) for x in like])
        except TracerError as error:
            if error._hidden_by is not recorder:
                raise
            raise _refusal(name, "reads the cotangent's values") from error
    wanted = zip(results, tangents, strict=True)
    program = recorder.program([None if tangent is None else x for x, tangent in wanted])
    if not all(x is None or isinstance(x, Slot) or _is_zero(x) for x in program.outputs):
        raise _refusal(name, "returns a result that ignores the cotangent")
    live, steps = set(map(id, program.outputs)), []
    for step in reversed(program.steps):
        if id(step.result) in live:
            if not _is_linear(step):
                raise _refusal(name, f"is not linear in the cotangent, at {step.primitive}")
            live.update(map(id, step.operands))
            steps.append(step)
    return Program(program.inputs, steps[::-1], program.outputs)


def _is_linear(step: Step) -> bool:
    result, primitive, operands, params = step
    varies = [isinstance(x, Slot) for x in operands]
    if primitive in (e.multiply, e.scale, matmul):
        return not all(varies)
    if primitive in BILINEAR:
        return not all(varies[:2])
    if primitive is e.divide:
        return not varies[1]
    if not (primitive.transpose or primitive.places or primitive is e.subtract):
        return False
    offsets = [x for x in operands if not isinstance(x, Slot) and x.dtype.kind == "f"]
    return result.dtype.kind == "f" and not params.get("fill") and all(map(_is_zero, offsets))


def _is_zero(value: Value) -> bool:
    return not isinstance(value, Tracer) and not np.any(value)


def _refusal(name: str, fault: str) -> NotLinear:
    return NotLinear(
        f"{name} has no forward mode, since its backward function {fault}. "
        "Use reverse mode: grad, vjp or jacrev"
    )
