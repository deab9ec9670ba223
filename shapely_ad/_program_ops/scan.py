"""The `scan` primitive, its forward mode and its batching."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from shapely_ad._interpreters.batching import batch_size, mapped, with_batch_axis
from shapely_ad._interpreters.forward import push
from shapely_ad._ir.parameters import is_count, is_flag
from shapely_ad._ir.primitive import MultiPrimitive
from shapely_ad._ir.program import is_program, raises_as_its_programs
from shapely_ad._ir.values import Derivative, Value, compact, present, spread
from shapely_ad._ops.structure import moved
from shapely_ad._program_ops.flow import batch_flow, filled, settled, tangent_flow
from shapely_ad._program_ops.scan_reverse import scan_vjp
from shapely_ad._program_ops.scanning import Loop, scanned


def _jvp(
    tangents: Sequence[Derivative], *operands: Value, **params: Any
) -> tuple[Sequence[Value], Sequence[Derivative]]:
    loop = Loop(**params)
    moving_in, moving_out = settled(tangent_flow(loop.body), present(tangents), loop.carry)
    (invariants, init, xs), (d_invariants, d_init, d_xs) = (
        loop.split(operands),
        loop.split(tangents),
    )
    _, in_carry, in_xs = loop.split(moving_in)
    count, wide = len(init), len(init) + sum(in_carry)

    def body(carry: list[Value], x: list[Value]) -> list[Value]:
        primals = [*invariants, *carry[:count], *x[: len(xs)]]
        d_carry, d_x = spread(in_carry, carry[count:]), spread(in_xs, x[len(xs) :])
        out, d_out = push(loop.body, primals, [*d_invariants, *d_carry, *d_x])
        moving = filled(d_out, out, moving_out)
        return [*out[:count], *moving[: wide - count], *out[count:], *moving[wide - count :]]

    start = [*init, *filled(d_init, init, in_carry)]
    results = scanned(body, start, [*xs, *compact(d_xs)], loop.length, loop.reverse)
    end = wide + len(moving_out) - count
    out_tangents = spread(moving_out, [*results[count:wide], *results[end:]])
    return [*results[:count], *results[wide:end]], out_tangents


def _batch(
    batched: Sequence[bool], *operands: Value, **params: Any
) -> tuple[Sequence[Value], Sequence[bool]]:
    loop, size = Loop(**params), batch_size(batched, operands)
    marks_in, marks_out = settled(batch_flow(loop.body, size), batched, loop.carry)
    invariants, init, xs = loop.split(with_batch_axis(operands, batched, marks_in, size))

    def body(carry: list[Value], x: list[Value]) -> list[Value]:
        out, have = mapped(loop.body, [*invariants, *carry, *x], marks_in, size)
        return with_batch_axis(out, have, marks_out, size)

    def swapped(values: Sequence[Value], marks: Sequence[bool]) -> list[Value]:
        return [moved(x, 0, 1) if has else x for x, has in zip(values, marks, strict=True)]

    results = scanned(body, init, swapped(xs, loop.split(batched)[2]), loop.length, loop.reverse)
    count = loop.carries
    return [*results[:count], *swapped(results[count:], marks_out[count:])], marks_out


scan = MultiPrimitive(
    "scan",
    lambda *operands, **params: Loop(**params).iterate(params["body"], operands),
    parameters={
        "body": is_program,
        "invariants": is_count,
        "carries": is_count,
        "length": is_count,
        "reverse": is_flag,
    },
    accepts=lambda *operands, **params: Loop(**params).accepts(operands),
    check=raises_as_its_programs,
    takes_halves=True,
    infer=lambda *operands, **params: Loop(**params).result_types(),
    jvp=_jvp,
    vjp=scan_vjp,
    batch=_batch,
    prune=lambda step, wanted: Loop(**step.params).pruned(step, wanted),
)
