"""The `while_loop` primitive. Its operands, and its programs' inputs, end with the carry."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from shapely_ad._interpreters.batching import batch_size, mapped, with_batch_axis
from shapely_ad._interpreters.forward import push
from shapely_ad._ir.errors import TracerError
from shapely_ad._ir.parameters import is_count
from shapely_ad._ir.passes import simplify
from shapely_ad._ir.primitive import MultiPrimitive, Pullback, may_raise
from shapely_ad._ir.program import Program, is_program, types_of
from shapely_ad._ir.recording import Stager, closed
from shapely_ad._ir.values import Derivative, Function, Value, present, replaced, spread
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.reductions import argmax
from shapely_ad._ops.rows import read_rows
from shapely_ad._ops.structure import reduce_sum, reshaped
from shapely_ad._program_ops.cond import is_predicate
from shapely_ad._program_ops.flow import batch_flow, cotangent_flow, filled, settled, tangent_flow


def looped(keep_going: Function, body: Function, init: Sequence[Value]) -> Sequence[Value]:
    """The last carry. `keep_going` gives one `Bool` scalar."""
    programs = (simplify(Stager("while_loop").record(f, init)) for f in (keep_going, body))
    (test, step), invariants = closed(*programs)
    return while_loop(*invariants, *init, keep_going=test, body=step, carries=len(init))


def _iterate(*operands: Value, keep_going: Function, body: Function, carries: int) -> list[Value]:
    start = len(operands) - carries
    invariants, values = operands[:start], list(operands[start:])
    while keep_going([*invariants, *values])[0]:
        values = [*invariants, *values]  # The only references to the carry, for `body` to reuse.
        values = list(body(values))
    return values


def _jvp(
    tangents: Sequence[Derivative],
    *operands: Value,
    keep_going: Program,
    body: Program,
    carries: int,
) -> tuple[Sequence[Value], Sequence[Derivative]]:
    start = len(operands) - carries
    invariants, init = operands[:start], operands[start:]
    _, moving = settled(tangent_flow(body), present(tangents), slice(start, None))

    def step(carry: list[Value]) -> list[Value]:
        directions = [*tangents[:start], *spread(moving, carry[carries:])]
        out, out_tangents = push(body, [*invariants, *carry[:carries]], directions)
        return [*out, *filled(out_tangents, out, moving)]

    first = [*init, *filled(tangents[start:], init, moving)]
    results = looped(lambda carry: keep_going([*invariants, *carry[:carries]]), step, first)
    return results[:carries], spread(moving, results[carries:])


def _vjp(
    active: Sequence[bool], *operands: Value, **params: Any
) -> tuple[Sequence[Value], Sequence[bool], Pullback]:
    carry = slice(len(operands) - params["carries"], None)
    _, depends = settled(cotangent_flow(params["body"]), active, carry)
    return while_loop(*operands, **params), depends, _refuse


def _refuse(cotangents: Sequence[Derivative]) -> NoReturn:
    raise TracerError(
        "while_loop has no reverse mode, since it cannot know how many steps to store. Use sa.scan "
        "with a fixed length, forward mode (jvp or jacfwd), or sa.stop_gradient on what goes in"
    )


def _batch(
    batched: Sequence[bool], *operands: Value, keep_going: Program, body: Program, carries: int
) -> tuple[Sequence[Value], Sequence[bool]]:
    start, size = len(operands) - carries, batch_size(batched, operands)
    marks, _ = settled(batch_flow(body, size), batched, slice(start, None))
    (stop_apart,) = batch_flow(keep_going, size)(marks)
    if stop_apart:
        marks[start:] = [True] * carries
    values = with_batch_axis(operands, batched, marks, size)
    invariants, init = values[:start], values[start:]

    def going(carry: list[Value]) -> Value:
        return mapped(keep_going, [*invariants, *carry], marks, size)[0][0]

    def step(values: list[Value]) -> list[Value]:
        return with_batch_axis(*mapped(body, values, marks, size), marks[start:], size)

    if not stop_apart:
        return looped(lambda c: [going(c)], lambda c: step([*invariants, *c]), init), marks[start:]

    def any_going(carry: list[Value]) -> list[Value]:
        count = reduce_sum(e.converted(carry[0], np.dtype(np.int64)), axes=(0,))
        return [e.less(e.number(count, 0), count)]

    def step_some(carry: list[Value]) -> list[Value]:
        live, *old = carry
        inputs = [*invariants, *old]
        if body.can_raise:  # A member that has stopped takes the inputs of one that has not.
            first = reshaped(argmax(live, axis=0), (1,))
            stacks = itertools.compress(inputs, marks)
            inputs = replaced(inputs, marks, [_rows(live, x, read_rows(x, first)) for x in stacks])
        new = list(map(partial(_rows, live), step(inputs), old))
        return [going(new), *new]

    return looped(any_going, step_some, [going(init), *init])[1:] if size else init, marks[start:]


def _rows(mask: Value, a: Value, b: Value) -> Value:
    return e.where(reshaped(mask, mask.shape + (1,) * (a.ndim - 1)), a, b)


def _accepts(*operands: Value, keep_going: Program, body: Program, carries: int) -> bool:
    fit = types_of(operands) == types_of(keep_going.inputs) == types_of(body.inputs)
    carry = operands[len(operands) - carries :] if carries <= len(operands) else None
    is_carried = carry is not None and types_of(carry) == types_of(body.outputs)
    return fit and is_carried and list(map(is_predicate, keep_going.outputs)) == [True]


while_loop: MultiPrimitive = MultiPrimitive(
    "while_loop",
    _iterate,
    parameters={"keep_going": is_program, "body": is_program, "carries": is_count},
    accepts=_accepts,
    check=may_raise,  # Or never end, which is no safer to run on other inputs.
    takes_halves=True,
    infer=lambda *_, body, **params: types_of(body.outputs),
    jvp=_jvp,
    vjp=_vjp,
    batch=_batch,
)
