"""Reverse mode for `scan`: one loop that stacks what the derivative needs, and one back over it."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from shapely_ad._interpreters.reverse import pull
from shapely_ad._ir.dtypes import is_float
from shapely_ad._ir.passes import simplify, without_dead_code
from shapely_ad._ir.primitive import AnyPrimitive, Primitive, Pullback, ResultType
from shapely_ad._ir.program import Program, Step, types_of
from shapely_ad._ir.recording import Recorder, Stager, with_inputs
from shapely_ad._ir.values import Derivative, Params, Slot, Value, elements, nbytes, spread
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.contraction import matmul, summed_product
from shapely_ad._ops.indexing import index_add, scatter_add
from shapely_ad._ops.structure import is_zero, moved, permute, reshape, reshaped, zeros_like
from shapely_ad._program_ops.flow import cotangent_flow, filled, settled
from shapely_ad._program_ops.scanning import Loop, member_like, scanned, scanned_program

# A longer chain of sums is left in the loop, so that following it cannot overflow the stack.
_MAX_DEPTH = 16
# The sum of a value over all steps, from the sums and the stacks that the backward loop gives.
_Total: TypeAlias = Callable[[Mapping[int, Value], Mapping[int, Value]], Value]


def scan_vjp(
    active: Sequence[bool], *operands: Value, **params: Any
) -> tuple[Sequence[Value], Sequence[bool], Pullback]:
    loop = Loop(**params)
    active_in, active_out = settled(cotangent_flow(loop.body), active, loop.carry)
    invariants, init, xs = loop.split(operands)
    recorder = Recorder("scan")

    def there_and_back(inputs: list[Value]) -> tuple[Sequence[Value], Program]:
        primals = [*invariants, *inputs]
        out, _, pullback = pull(loop.body, primals, active_in)

        def back(cotangents: list[Value]) -> list[Value]:
            return filled(pullback(spread(active_out, cotangents)), primals, active_in)

        return out, simplify(Stager("scan").record(back, itertools.compress(out, active_out)))

    out, backward = recorder.run(there_and_back, [*init, *map(member_like, xs)])
    read = [x for x in backward.constants() if recorder.owns(x)]
    forward = simplify(recorder.program([*out, *read]))
    recompute = _recomputation(forward, len(out), loop.carries)
    stacking = Program(
        forward.inputs, forward.steps, [*forward.outputs[: len(out)], *recompute.inputs]
    )
    results = scanned_program(stacking, init, xs, loop.length, loop.reverse)
    results, residuals = results[: len(out)], results[len(out) :]
    reverse = _Backward(loop, with_inputs(backward, read), recompute, active_in, active_out)
    return results, active_out, partial(reverse.pullback, residuals, types_of(results))


def _recomputation(forward: Program, first: int, carries: int) -> Program:
    """The outputs of `forward` from `first` on, from the fewest bytes that are cheap to go by."""
    uses = Counter(map(id, itertools.chain(forward.outputs, *(s.operands for s in forward.steps))))
    # The bytes that need no stack if this value has one. The sequences are stacks already.
    spared = {id(x): nbytes(x) for x in forward.inputs[:carries]}
    cheap = []
    for step in forward.steps:
        sources = sum(spared.get(id(x), 0) for x in step.operands if uses[id(x)] == 1)
        if step.primitive.is_view or (_can_recompute(step) and sources <= nbytes(step.result)):
            cheap.append(step)
            spared[id(step.result)] = sources
        else:
            spared.update((id(slot), nbytes(slot)) for slot in step.results)
    needed = without_dead_code(Program((), cheap, forward.outputs[first:]))
    read = itertools.chain(needed.outputs, *(step.operands for step in needed.steps))
    made = needed.makers()
    inputs = dict.fromkeys(x for x in read if isinstance(x, Slot) and id(x) not in made)
    return Program(list(inputs), needed.steps, needed.outputs)


def _can_recompute(step: Step) -> bool:
    """Another kernel may round a value otherwise, so a comparison could come out otherwise too."""
    is_elementwise = isinstance(step.primitive, Primitive) and step.primitive.is_elementwise
    is_smooth = is_elementwise and is_float(step.result) and step.primitive is not e.sign
    return is_smooth and step.check() is None


class _Backward(NamedTuple):
    loop: Loop
    # From the values that `recompute` gives and the active cotangents, to the inputs' cotangents.
    step: Program
    recompute: Program
    active_in: Sequence[bool]
    active_out: Sequence[bool]

    def pullback(
        self,
        residuals: Sequence[Value],
        result_types: Sequence[ResultType],
        cotangents: Sequence[Derivative],
    ) -> Sequence[Derivative]:
        loop = self.loop
        shared, carried, _ = map(sum, loop.split(self.active_in))
        given = filled(cotangents, [Slot(*kind) for kind in result_types], self.active_out)
        init, xs = given[:carried], [*residuals, *given[carried:]]

        def body(values: list[Value]) -> Sequence[Value]:
            carry, x = values[:carried], values[carried:]
            known = self.recompute(x[: len(residuals)])
            return self.step([*known, *carry, *x[len(residuals) :]])

        program = simplify(Recorder("scan").record(body, [*init, *map(member_like, xs)]))
        sums = _Sums(program)
        totals = list(map(sums.plan, program.outputs[:shared]))
        terms, stacked = list(sums.terms.values()), list(sums.stacked.values())
        d_carry, d_x = program.outputs[shared:][:carried], program.outputs[shared + carried :]
        program = Program(program.inputs, program.steps, [*terms, *d_carry, *stacked, *d_x])

        def summing(carry: list[Value], x: list[Value]) -> list[Value]:
            out = program([*carry[len(terms) :], *x])
            return [*map(e.add, carry[: len(terms)], out), *out[len(terms) :]]

        start = [*map(zeros_like, terms), *init]
        results = scanned(summing, start, xs, loop.length, not loop.reverse)
        last, stacks = results[: len(start)], results[len(start) :]
        by_term = dict(zip(sums.terms, last, strict=False))
        by_stacked = dict(zip(sums.stacked, stacks, strict=False))
        d_invariants = [total(by_term, by_stacked) for total in totals]
        return spread(self.active_in, [*d_invariants, *last[len(terms) :], *stacks[len(stacked) :]])


class _Sums:
    """How to add up the cotangents that each step sends to an invariant.

    A weight's is a product of thin factors, and a table's has few rows. Those are stacked, and make
    one large product or update after the loop. The others are `terms` of a sum in the carry.
    """

    def __init__(self, program: Program) -> None:
        self.terms: dict[int, Value] = {}
        self.stacked: dict[int, Value] = {}
        self._makers = program.makers()

    def plan(self, x: Value, depth: int = 0) -> _Total:
        if is_zero(x):
            return lambda sums, stacks: x
        if not self._ends_in_thin_factors(x, depth):
            self.terms[id(x)] = x
            return lambda sums, stacks: sums[id(x)]
        _, primitive, operands, params = self._makers[id(x)]
        if primitive is matmul:
            a, b = self._stack(operands[0]), self._stack(operands[1])
            return lambda sums, stacks: summed_product(a(stacks), b(stacks), x.shape)
        if primitive in (index_add, scatter_add):
            table = self.plan(operands[0], depth + 1)
            index, source = map(self._stack, operands[1:])
            return lambda sums, stacks: _updated(
                primitive, table(sums, stacks), index(stacks), source(stacks), params
            )
        parts = [self.plan(operand, depth + 1) for operand in operands]
        return lambda sums, stacks: primitive.bind_all([p(sums, stacks) for p in parts], params)[0]

    def _ends_in_thin_factors(self, x: Value, depth: int) -> bool:
        if id(x) not in self._makers or depth > _MAX_DEPTH:
            return False
        _, primitive, operands, _ = self._makers[id(x)]
        if primitive is matmul:
            is_alike = operands[0].shape[:-2] == operands[1].shape[:-2]
            return is_alike and sum(map(elements, operands)) < elements(x)
        if primitive in (index_add, scatter_add):
            return elements(operands[2]) < elements(x)
        is_sum = primitive in (e.add, permute, reshape)
        return is_sum and any(self._ends_in_thin_factors(y, depth + 1) for y in operands)

    def _stack(self, x: Value) -> Callable[[Mapping[int, Value]], Value]:
        self.stacked[id(x)] = x
        return lambda stacks: stacks[id(x)]


def _updated(
    update: AnyPrimitive, table: Value, index: Value, source: Value, params: Params
) -> Value:
    """`table` after the updates of every step, whose indices and sources are stacked."""
    axis = params["axis"]
    if update is index_add:
        return index_add(
            table, moved(index, 0, params["batch_dims"]), moved(source, 0, axis), **params
        )

    def joined(stack: Value) -> Value:
        count, *shape = stack.shape
        shape[axis] *= count
        return reshaped(moved(stack, 0, axis), tuple(shape))

    return scatter_add(table, joined(index), joined(source), **params)
