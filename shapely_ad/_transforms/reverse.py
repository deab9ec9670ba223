"""Reverse mode: record what forward mode does to the tangents, then run it backwards."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from shapely_ad._core.log import is_logging
from shapely_ad._core.primitive import Params, Primitive, Tracer, Value, quiet_context
from shapely_ad._core.recording import Recorded, Recorder, Slot, Step
from shapely_ad._primitives.elementwise import add
from shapely_ad._primitives.indexing import index_select
from shapely_ad._primitives.rows import Rows, by_rows, joined, lookup_cotangent
from shapely_ad._primitives.structure import cut, summed_to
from shapely_ad._transforms.forward import Dual, Forward, is_float, push_forward
from shapely_ad._transforms.pending import Pending, Use, can_wait
from shapely_ad._transforms.trees import leaves
from shapely_ad._transforms.views import ViewRecorder

# From the cotangents of a linear map's outputs to those of its inputs. None stands for zero.
Transpose = Callable[[Sequence[Value | None]], Sequence[Value | None]]


# Up to this many elements, an op costs less than recording its derivative does.
SMALL_OPERAND = 1 << 10


@dataclass(slots=True, eq=False)
class _Deferred(Slot):
    """The tangent of a small op that works cell by cell. Its terms wait for its cotangent."""

    terms: Sequence[tuple[Callable[..., Value], Slot]]  # Each with its operand's tangent.
    values: Sequence[Value]  # The op's result, then its operands.


class _Opaque(NamedTuple):
    """A linear map that is known only by its transpose."""

    steps_before: int
    inputs: Sequence[Slot | None]
    outputs: Sequence[Slot]
    transpose: Transpose


class _Sums(dict[Slot, Value]):
    """The cotangent that each slot has received so far, but for the uses of it that wait."""

    def __init__(self, tables: dict[Slot, Slot]) -> None:
        self._tables = tables
        self._lookups: dict[Slot, list[Rows]] = {}
        self._pending: dict[Slot, Pending] = {}

    def take(self, slot: Slot) -> Value | None:
        """A slot's cotangent, once all its uses are undone."""
        if slot in self._pending:
            self._settle(slot)
        return self.pop(slot, None)

    def total(self, slot: Slot) -> Value | Rows | None:
        """An input's cotangent, which is `Rows` if nothing but marked lookups used it."""
        dense, lookups = self.take(slot), self._lookups.get(slot)
        if lookups is None:
            return dense
        return joined(lookups) if dense is None else joined(lookups).added_to(dense)

    def receive(self, slots: Sequence[Slot | None], cotangents: Sequence[Value | None]) -> None:
        for slot, cotangent in zip(slots, cotangents, strict=True):
            if isinstance(slot, Slot) and cotangent is not None:
                self[slot] = add(self[slot], cotangent) if slot in self else cotangent

    def undo(self, steps: Sequence[Step | _Deferred]) -> None:
        for step in reversed(steps):
            if not isinstance(step, _Deferred):
                if step.result in self or step.result in self._pending:
                    self._transpose(step, self.take(step.result))
            elif step in self or step in self._pending:
                arguments = self.take(step) if self._pending else self.pop(step), *step.values
                for term, slot in step.terms:
                    part = term(*arguments)
                    if slot.shape != step.shape:
                        part = summed_to(part, slot.shape)
                    self[slot] = add.bind((self[slot], part), {}) if slot in self else part

    def _transpose(self, step: Step, cotangent: Value) -> None:
        _, primitive, operands, params = step
        if primitive is index_select and operands[0] in self._tables and not params["axis"]:
            rows = lookup_cotangent(operands[1], cotangent, params["padding_index"])
            self._lookups.setdefault(self._tables[operands[0]], []).append(rows)
        elif primitive.places is not None:
            for slot, bounds in zip(operands, primitive.places(*operands, **params), strict=True):
                if isinstance(slot, Slot):
                    self.receive([slot], [cut(cotangent, bounds=bounds)])
        else:
            assert primitive.transpose is not None, f"a jvp rule applied {primitive} to a tangent"
            for position, slot in enumerate(operands):
                if not isinstance(slot, Slot):
                    continue
                if can_wait(step, slot):
                    self._postpone(slot, Use(step, position, cotangent))
                else:
                    part = primitive.transpose(position, cotangent, *operands, **params)
                    self[slot] = add(self[slot], part) if slot in self else part

    def _postpone(self, slot: Slot, use: Use) -> None:
        if slot not in self._pending:
            self._pending[slot] = Pending(slot)
        self._pending[slot].append(use)
        if self._pending[slot].is_full():
            self._settle(slot)

    def _settle(self, slot: Slot) -> None:
        self[slot] = self._pending.pop(slot).added_to(self.pop(slot, None))


class Tape(ViewRecorder):
    """Records the linear ops on tangents."""

    _steps: list[Any]  # Each is a `Step` or is `_Deferred`.

    def __init__(self, transform: str) -> None:
        super().__init__(transform)
        self._opaque: list[_Opaque] = []

    def defer(self, tangent: _Deferred) -> Recorded:
        self._steps.append(tangent)
        return Recorded(self, tangent)

    def apply_opaque(
        self, tangents: Sequence[Value | None], like: Sequence[Value], transpose: Transpose
    ) -> list[Value]:
        """Record a linear map from `tangents` to values shaped as those in `like`."""
        outputs = [Slot(x.shape, x.dtype) for x in like]
        self._opaque.append(_Opaque(len(self._steps), self._slots(tangents), outputs, transpose))
        return [Recorded(self, slot) for slot in outputs]

    def transpose(
        self,
        outputs: Sequence[Value | None],
        cotangents: Sequence[Value | None],
        sparse: bool = False,
    ) -> list[Value | Rows | None]:
        """The inputs' cotangents. With `sparse`, those of tables marked `by_rows` may be `Rows`."""
        sums = _Sums(self._marked_tables() if sparse else {})
        sums.receive(self._slots(outputs), cotangents)
        end = len(self._steps)
        for opaque in reversed(self._opaque):
            sums.undo(self._steps[opaque.steps_before : end])
            end = opaque.steps_before
            arrived = list(map(sums.take, opaque.outputs))
            if any(cotangent is not None for cotangent in arrived):
                sums.receive(opaque.inputs, opaque.transpose(arrived))
        sums.undo(self._steps[:end])
        return list(map(sums.total, self._inputs))

    def _marked_tables(self) -> dict[Slot, Slot]:
        """For each result of `by_rows` on an input, that input."""
        inputs = set(self._inputs)
        marks = (step for step in self._steps if type(step) is Step and step.primitive is by_rows)
        return {step.result: step.operands[0] for step in marks if step.operands[0] in inputs}


class Reverse(Forward):
    """Forward mode whose tangents are all on a tape, and will never be computed."""

    def __init__(self, tape: Tape) -> None:
        super().__init__(tape.transform)
        self.tape = tape

    def apply(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        if not primitive.terms or params or is_logging():
            return super().apply(primitive, operands, params)
        primals: list[Value] = []
        terms = []
        for x in operands:
            if type(x) is Dual and x.owner is self:
                if (term := primitive.terms[len(primals)]) is not None:
                    terms.append((term, x.tangent.slot))
                x = x.primal
            if isinstance(x, Tracer) or x.size > SMALL_OPERAND:
                return super().apply(primitive, operands, params)
            primals.append(x)
        out = quiet_context().run(primitive.evaluate, *primals)
        tangent = _Deferred(out.shape, out.dtype, terms, (out, *primals))
        return Dual(self, out, self.tape.defer(tangent))


def tangent_inputs(recorder: Recorder, primals: object) -> list[Value | None]:
    return [recorder.new_input(x._data) if is_float(x) else None for x in leaves(primals)]


def record_tangents(
    transform: str, f: Callable[..., object], primals: tuple[Any, ...], sparse: bool = False
) -> tuple[Any, Transpose]:
    """`f(*primals)`, and the map from a cotangent per tensor of it to one per float primal."""
    with Tape(transform) as tape:
        out, tangents = push_forward(Reverse(tape), f, primals, tangent_inputs(tape, primals))
    return out, partial(tape.transpose, tangents, sparse=sparse)
