"""Reverse mode: record what forward mode does to the tangents, then run it backwards."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias, cast

from shapely_ad._interpreters.compiled_pullbacks import compiled_pullback, gains_by_compiling
from shapely_ad._interpreters.forward import Dual, Forward
from shapely_ad._interpreters.pending import Pending, Use, can_wait
from shapely_ad._interpreters.views import ViewRecorder
from shapely_ad._ir.dtypes import is_float
from shapely_ad._ir.log import is_logging
from shapely_ad._ir.primitive import (
    AnyPrimitive,
    Memory,
    MultiPrimitive,
    Primitive,
    Pullback,
    has_large,
    quiet_context,
)
from shapely_ad._ir.program import Step
from shapely_ad._ir.recording import Recorded
from shapely_ad._ir.tracers import Tracer, handler
from shapely_ad._ir.values import (
    Derivative,
    Function,
    Params,
    Slot,
    Value,
    compact,
    present,
    slot_like,
    spread,
)
from shapely_ad._ops.elementwise import add
from shapely_ad._ops.indexing import index_select
from shapely_ad._ops.rows import Rows, by_rows, joined, lookup_cotangent
from shapely_ad._ops.structure import strided_slice, summed_to

# Up to this many elements, an op costs less than recording its derivative does.
SMALL_OPERAND = 1 << 10


@dataclass(slots=True, eq=False)
class _Deferred(Slot):
    """The tangent of a small op that works element by element. Its terms wait for its cotangent."""

    terms: Sequence[tuple[Callable[..., Value], Slot]]  # Each with its operand's tangent.
    values: Sequence[Value]  # The op's result, then its operands.


class _Pulled(NamedTuple):
    """The tangents of an op with several results, which is undone by the pullback of its `vjp`."""

    inputs: Sequence[Derivative]
    results: Sequence[Slot | None]
    pullback: Pullback


_Entry: TypeAlias = Step | _Deferred | _Pulled


class _Sums(dict[Slot, Value]):
    """The cotangent that each slot has received so far, but for the uses of it that wait."""

    def __init__(self, tables: dict[int, Slot]) -> None:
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

    def receive(self, slots: Sequence[Derivative], cotangents: Sequence[Derivative]) -> None:
        for slot, cotangent in zip(slots, cotangents, strict=True):
            if isinstance(slot, Slot) and cotangent is not None:
                self[slot] = add(self[slot], cotangent) if slot in self else cotangent

    def undo(self, steps: Sequence[_Entry]) -> None:
        for step in reversed(steps):
            if isinstance(step, Step):
                if (cotangent := self.take(step.results[0])) is not None:
                    self._transpose(step, cotangent)
            elif isinstance(step, _Pulled):
                arrived = [slot and self.take(slot) for slot in step.results]
                if any(cotangent is not None for cotangent in arrived):
                    self.receive(step.inputs, step.pullback(arrived))
            elif step in self or step in self._pending:
                arguments = self.take(step) if self._pending else self.pop(step), *step.values
                for term, slot in step.terms:
                    part = term(*arguments)
                    if slot.shape != step.shape:
                        part = summed_to(part, slot.shape)
                    self[slot] = add.bind((self[slot], part), {}) if slot in self else part

    def _transpose(self, step: Step, cotangent: Value) -> None:
        _, primitive, operands, params = step
        assert isinstance(primitive, Primitive)
        table = self._tables.get(id(operands[0])) if primitive is index_select else None
        if table is not None and not params["axis"]:
            rows = lookup_cotangent(operands[1], cotangent, params["padding_index"])
            self._lookups.setdefault(table, []).append(rows)
        elif primitive.places is not None:
            for slot, bounds in zip(operands, primitive.places(*operands, **params), strict=True):
                if isinstance(slot, Slot):
                    self.receive([slot], [strided_slice(cotangent, bounds=bounds)])
        else:
            assert primitive.transpose is not None, f"a jvp rule applied {primitive} to a tangent"
            numbered = list(enumerate(operands))
            # The source's part is read first, so that the table's can overwrite the cotangent.
            for position, slot in numbered[:: -1 if primitive.memory is Memory.UPDATE else 1]:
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

    _steps: list[Any]  # Each is an `_Entry`.

    def defer(self, tangent: _Deferred) -> Recorded:
        self._steps.append(tangent)
        return Recorded(self, tangent)

    def pulled(
        self, tangents: Sequence[Derivative], like: Sequence[Derivative], pullback: Pullback
    ) -> list[Derivative]:
        """Record a linear map from `tangents` to values shaped as those in `like`."""
        results = [None if x is None else slot_like(x) for x in like]
        self._steps.append(_Pulled(self._slots(tangents), results, pullback))
        return [slot and Recorded(self, slot) for slot in results]

    def transpose(
        self, outputs: Sequence[Derivative], cotangents: Sequence[Derivative]
    ) -> list[Derivative]:
        """The inputs' cotangents."""
        return list(map(self._undone(outputs, cotangents, {}).take, self._inputs))

    def transpose_by_rows(
        self, outputs: Sequence[Derivative], cotangents: Sequence[Derivative]
    ) -> list[Derivative | Rows]:
        """The same, but those of tables that are marked `by_rows` may be `Rows`."""
        inputs = set(self._inputs)
        marks = (step for step in self._steps if type(step) is Step and step.primitive is by_rows)
        tables = {
            id(m.result): x for m in marks if isinstance(x := m.operands[0], Slot) and x in inputs
        }
        return list(map(self._undone(outputs, cotangents, tables).total, self._inputs))

    def _undone(
        self,
        outputs: Sequence[Derivative],
        cotangents: Sequence[Derivative],
        tables: dict[int, Slot],
    ) -> _Sums:
        sums = _Sums(tables)
        sums.receive(self._slots(outputs), cotangents)
        sums.undo(self._steps)
        return sums


class Reverse(Forward):
    """Forward mode whose tangents are all on a tape, and will never be computed."""

    def __init__(self, tape: Tape) -> None:
        super().__init__(tape.transform)
        self.tape = tape

    def apply(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        if not primitive.terms or params or is_logging():
            return self._record(primitive, operands, params)
        primals: list[Value] = []
        terms = []
        x: Any
        for x in operands:
            if type(x) is Dual and x.owner is self:
                if (term := primitive.terms[len(primals)]) is not None:
                    terms.append((term, cast("Recorded", x.tangent).slot))
                x = x.primal
            if isinstance(x, Tracer) or x.size > SMALL_OPERAND:
                return self._record(primitive, operands, params)
            primals.append(x)
        out = quiet_context().run(primitive.evaluate, *primals)
        tangent = _Deferred(out.shape, out.dtype, terms, (out, *primals))
        return Dual(self, out, self.tape.defer(tangent))

    def _record(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        if primitive.pullback is not None:
            primals, tangents = self.separate(operands)
            if (back := primitive.pullback(present(tangents), *primals, **params)) is not None:
                out = primitive.bind(primals, params)
                (tangent,) = self.tape.pulled(tangents, [out], lambda cts: back(compact(cts)[0]))
                return self.join(out, tangent)
        elif (results := self._at_once(primitive, operands, params)) is not None:
            return results[0]
        return super().apply(primitive, operands, params)

    def _at_once(
        self, primitive: AnyPrimitive, operands: Sequence[Value], params: Params
    ) -> Sequence[Value] | None:
        """The results of a large eager op, whose backward pass is then one compiled program."""
        if not gains_by_compiling(primitive) or not has_large(operands) or is_logging():
            return None
        primals, tangents = self.separate(operands)
        if handler(primals) is not None:
            return None
        results = primitive.bind_all(primals, params)
        active = present(tangents)
        pullback = compiled_pullback(_derive, primitive, params, active, primals, results)
        like = [x if is_float(x) else None for x in results]
        return list(map(self.join, results, self.tape.pulled(tangents, like, pullback)))

    def apply_multi(
        self, primitive: MultiPrimitive, operands: Sequence[Value], params: Params
    ) -> Sequence[Value]:
        if primitive.vjp is None:
            at_once = self._at_once(primitive, operands, params)
            return at_once or super().apply_multi(primitive, operands, params)
        primals, tangents = self.separate(operands)
        results, active, pullback = primitive.vjp(present(tangents), *primals, **params)
        self.refuse_closure(params.get("name", primitive.name), results)
        like = spread(active, itertools.compress(results, active))
        return list(map(self.join, results, self.tape.pulled(tangents, like, pullback)))


def pull(
    f: Function, primals: Sequence[Value], active: Sequence[bool]
) -> tuple[list[Value], list[bool], Pullback]:
    """The results of `f`, which of them depend on the `active` primals, and a pullback."""
    with Tape("vjp") as tape, Reverse(tape) as reverse:
        inputs = spread(active, map(tape.new_input, itertools.compress(primals, active)))
        results, tangents = reverse.separate(f(list(map(reverse.join, primals, inputs))))
    return results, present(tangents), lambda cts: spread(active, tape.transpose(tangents, cts))


def _derive(
    primitive: AnyPrimitive,
    params: Params,
    active: Sequence[bool],
    operands: Sequence[Value],
    results: Sequence[Value],
) -> Pullback:
    """A composite computes its parts again, since a kernel does that sooner than it loads them."""
    if not isinstance(primitive, Primitive) or primitive.jvp is None:
        return pull(partial(primitive.bind_all, params=params), operands, active)[2]
    with Tape("vjp") as tape:
        inputs = spread(active, map(tape.new_input, itertools.compress(operands, active)))
        tangent = primitive.jvp(inputs, *results, *operands, **params)
    return lambda cts: spread(active, tape.transpose([tangent], cts))
