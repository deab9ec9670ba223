"""Reverse mode: record what forward mode does to the tangents, then run it backwards."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from shapely_ad._core.primitive import Value
from shapely_ad._core.recording import Recorded, Recorder, Slot, Step
from shapely_ad._primitives.elementwise import add
from shapely_ad._transforms.forward import Forward, is_float, push_forward
from shapely_ad._transforms.trees import leaves

# From the cotangents of a linear map's outputs to those of its inputs. None stands for zero.
Transpose = Callable[[Sequence[Value | None]], Sequence[Value | None]]


class _Opaque(NamedTuple):
    """A linear map that is known only by its transpose."""

    steps_before: int
    inputs: Sequence[Slot | None]
    outputs: Sequence[Slot]
    transpose: Transpose


class _Sums(dict[Slot, Value]):
    """The cotangent that each slot has received so far."""

    def receive(self, slots: Sequence[Slot | None], cotangents: Sequence[Value | None]) -> None:
        for slot, cotangent in zip(slots, cotangents, strict=True):
            if isinstance(slot, Slot) and cotangent is not None:
                self[slot] = add(self[slot], cotangent) if slot in self else cotangent

    def undo(self, steps: Sequence[Step]) -> None:
        for result, primitive, operands, params in reversed(steps):
            cotangent = self.pop(result, None)
            if cotangent is None:
                continue
            assert primitive.transpose is not None, f"a jvp rule applied {primitive} to a tangent"
            for position, slot in enumerate(operands):
                if isinstance(slot, Slot):
                    part = primitive.transpose(position, cotangent, *operands, **params)
                    self[slot] = add(self[slot], part) if slot in self else part


class Tape(Recorder):
    """Records the linear ops on tangents."""

    def __init__(self, transform: str) -> None:
        super().__init__(transform)
        self._opaque: list[_Opaque] = []

    def apply_opaque(
        self, tangents: Sequence[Value | None], like: Sequence[Value], transpose: Transpose
    ) -> list[Value]:
        """Record a linear map from `tangents` to values shaped as those in `like`."""
        outputs = [Slot(x.shape, x.dtype) for x in like]
        self._opaque.append(_Opaque(len(self._steps), self._slots(tangents), outputs, transpose))
        return [Recorded(self, slot) for slot in outputs]

    def transpose(
        self, outputs: Sequence[Value | None], cotangents: Sequence[Value | None]
    ) -> list[Value | None]:
        sums = _Sums()
        sums.receive(self._slots(outputs), cotangents)
        end = len(self._steps)
        for opaque in reversed(self._opaque):
            sums.undo(self._steps[opaque.steps_before : end])
            end = opaque.steps_before
            arrived = [sums.pop(slot, None) for slot in opaque.outputs]
            if any(cotangent is not None for cotangent in arrived):
                sums.receive(opaque.inputs, opaque.transpose(arrived))
        sums.undo(self._steps[:end])
        return [sums.get(slot) for slot in self._inputs]


class Reverse(Forward):
    """Forward mode whose tangents are all on a tape, and will never be computed."""

    def __init__(self, tape: Tape) -> None:
        super().__init__(tape.transform)
        self.tape = tape


def tangent_inputs(recorder: Recorder, primals: object) -> list[Value | None]:
    return [recorder.new_input(x._data) if is_float(x) else None for x in leaves(primals)]


def record_tangents(
    transform: str, f: Callable[..., object], primals: tuple[Any, ...]
) -> tuple[Any, Transpose]:
    """`f(*primals)`, and the map from a cotangent per tensor of it to one per float primal."""
    with Tape(transform) as tape:
        out, tangents = push_forward(Reverse(tape), f, primals, tangent_inputs(tape, primals))
    return out, partial(tape.transpose, tangents)
