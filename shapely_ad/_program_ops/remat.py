"""The `remat` primitive: a call that stores its operands for reverse mode, and nothing else.

Engines run the body as a whole. Spelled out, its steps would be shared with their recomputation.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from shapely_ad._interpreters.batching import batch_size, mapped
from shapely_ad._interpreters.forward import push
from shapely_ad._interpreters.reverse import pull
from shapely_ad._ir.passes import pruned_alike, staged
from shapely_ad._ir.primitive import MultiPrimitive, Pullback
from shapely_ad._ir.program import Program, is_program, raises_as_its_programs, types_of
from shapely_ad._ir.recording import closed
from shapely_ad._ir.values import Derivative, Value, compact, present, spread
from shapely_ad._program_ops.flow import cotangent_flow


def rematerialised(f: Callable[[], Sequence[Value]]) -> Sequence[Value]:
    (body,), operands = closed(staged("remat", f))
    return remat(*operands, body=body) if body.steps else body(operands)


def _jvp(
    tangents: Sequence[Derivative], *operands: Value, body: Program
) -> tuple[Sequence[Value], Sequence[Derivative]]:
    moving: list[bool] = []

    def both() -> list[Value]:
        out, out_tangents = push(body, operands, tangents)
        moving.extend(present(out_tangents))
        return [*out, *compact(out_tangents)]

    results = rematerialised(both)
    return results[: len(moving)], spread(moving, results[len(moving) :])


def _vjp(
    active: Sequence[bool], *operands: Value, body: Program
) -> tuple[Sequence[Value], Sequence[bool], Pullback]:
    def pullback(cotangents: Sequence[Derivative]) -> Sequence[Derivative]:
        reached: list[bool] = []

        def again() -> list[Value]:
            results = pull(body, operands, active)[2](cotangents)
            reached.extend(present(results))
            return compact(results)

        return spread(reached, rematerialised(again))

    return remat(*operands, body=body), cotangent_flow(body)(active), pullback


def _batch(
    batched: Sequence[bool], *operands: Value, body: Program
) -> tuple[Sequence[Value], Sequence[bool]]:
    marks: list[bool] = []

    def over_batch() -> list[Value]:
        out, are_batched = mapped(body, operands, batched, batch_size(batched, operands))
        marks.extend(are_batched)
        return out

    return rematerialised(over_batch), marks


remat: MultiPrimitive = MultiPrimitive(
    "remat",
    lambda *operands, body: body(list(operands)),
    parameters={"body": is_program},
    accepts=lambda *operands, body: types_of(operands) == types_of(body.inputs),
    check=raises_as_its_programs,
    takes_halves=True,
    infer=lambda *_, body: types_of(body.outputs),
    jvp=_jvp,
    vjp=_vjp,
    batch=_batch,
    prune=pruned_alike,
)
