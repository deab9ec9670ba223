"""Reverse mode: record what forward mode does to the tangents, then run it backwards."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from shapely_ad._core.primitive import Value
from shapely_ad._core.recording import Program, Recorder, Slot
from shapely_ad._primitives.elementwise import add
from shapely_ad._transforms.forward import is_float, push_forward
from shapely_ad._transforms.trees import leaves


def record_tangents(
    transform: str, f: Callable[..., object], primals: tuple[Any, ...]
) -> tuple[Any, Program]:
    """`f(*primals)`, and the linear program from their float tensors' tangents to its own.

    An output of None stands for a tangent of zero.
    """
    with Recorder(transform) as tape:
        inputs = [tape.new_input(x._data) if is_float(x) else None for x in leaves(primals)]
        out, tangents = push_forward(transform, f, primals, inputs)
    return out, tape.program(tangents)


def transpose(program: Program, cotangents: Sequence[Value | None]) -> list[Value | None]:
    """The cotangent of each input of a linear program, given those of its outputs."""
    sums: dict[Slot, Value] = {}

    def accumulate(slot: Slot, cotangent: Value) -> None:
        sums[slot] = add(sums[slot], cotangent) if slot in sums else cotangent

    for output, cotangent in zip(program.outputs, cotangents, strict=True):
        if isinstance(output, Slot) and cotangent is not None:
            accumulate(output, cotangent)
    for result, primitive, operands, params in reversed(program.steps):
        cotangent = sums.pop(result, None)
        if cotangent is None:
            continue
        assert primitive.transpose is not None, f"a jvp rule applied {primitive} to a tangent"
        for position, operand in enumerate(operands):
            if isinstance(operand, Slot):
                accumulate(operand, primitive.transpose(position, cotangent, *operands, **params))
    return [sums.get(slot) for slot in program.inputs]
