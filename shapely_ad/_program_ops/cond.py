"""The `cond` primitive. Its operands are the predicate, and then the inputs of either branch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

from shapely_ad._interpreters.batching import batch_size, mapped, with_batch_axis
from shapely_ad._interpreters.forward import push
from shapely_ad._interpreters.reverse import pull
from shapely_ad._ir.dtypes import share_dtype
from shapely_ad._ir.passes import pruned_alike, staged
from shapely_ad._ir.primitive import MultiPrimitive, Pullback
from shapely_ad._ir.program import Program, is_program, raises_as_its_programs, types_of
from shapely_ad._ir.recording import closed
from shapely_ad._ir.values import Derivative, Value, is_known, present, spread
from shapely_ad._ops import elementwise as e
from shapely_ad._program_ops.flow import batch_flow, cotangent_flow, either, filled, tangent_flow
from shapely_ad._shapes.dtypes import Bool

Thunk: TypeAlias = Callable[[], Sequence[Value]]


def chosen(pred: Value, if_true: Thunk, if_false: Thunk) -> Sequence[Value]:
    """The results of one of two functions, which give the same types."""
    if is_known(pred):
        return if_true() if pred else if_false()
    (first, second), operands = closed(staged("cond", if_true), staged("cond", if_false))
    return cond(pred, *operands, if_true=first, if_false=second)


def _of_branches(
    pred: Value, branches: Mapping[str, Program], run: Callable[[Program], Sequence[Value]]
) -> Sequence[Value]:
    return chosen(pred, partial(run, branches["if_true"]), partial(run, branches["if_false"]))


def _jvp(
    tangents: Sequence[Derivative], pred: Value, *operands: Value, **branches: Program
) -> tuple[Sequence[Value], Sequence[Derivative]]:
    moving = either(*(tangent_flow(b)(present(tangents[1:])) for b in branches.values()))

    def run(branch: Program) -> list[Value]:
        out, out_tangents = push(branch, operands, tangents[1:])
        return [*out, *filled(out_tangents, out, moving)]

    results = _of_branches(pred, branches, run)
    return results[: len(moving)], spread(moving, results[len(moving) :])


def _vjp(
    active: Sequence[bool], pred: Value, *operands: Value, **branches: Program
) -> tuple[Sequence[Value], Sequence[bool], Pullback]:
    """The branch runs again on the way back, as what it would store has no one type."""

    def pullback(cotangents: Sequence[Derivative]) -> Sequence[Derivative]:
        def run(branch: Program) -> list[Value]:
            return filled(pull(branch, operands, active[1:])[2](cotangents), operands, active[1:])

        return spread(active, _of_branches(pred, branches, run))

    depends = either(*(cotangent_flow(b)(active[1:]) for b in branches.values()))
    return cond(pred, *operands, **branches), depends, pullback


def _batch(
    batched: Sequence[bool], pred: Value, *operands: Value, if_true: Program, if_false: Program
) -> tuple[Sequence[Value], Sequence[bool]]:
    size = batch_size(batched, (pred, *operands))
    if batched[0]:

        def both(values: list[Value]) -> list[Value]:
            pairs = zip(if_true(values[1:]), if_false(values[1:]), strict=True)
            return [e.where(values[0], a, b) for a, b in pairs]

        return mapped(both, (pred, *operands), batched, size)
    marks = either(*(batch_flow(branch, size)(batched[1:]) for branch in (if_true, if_false)))

    def run(branch: Program) -> list[Value]:
        return with_batch_axis(*mapped(branch, operands, batched[1:], size), marks, size)

    return chosen(pred, partial(run, if_true), partial(run, if_false)), marks


def is_predicate(value: Value) -> bool:
    return value.shape == () and share_dtype(Bool, value)


def _accepts(pred: Value, *operands: Value, if_true: Program, if_false: Program) -> bool:
    fit = types_of(operands) == types_of(if_true.inputs) == types_of(if_false.inputs)
    return is_predicate(pred) and fit and types_of(if_true.outputs) == types_of(if_false.outputs)


cond: MultiPrimitive = MultiPrimitive(
    "cond",
    lambda pred, *operands, if_true, if_false: (if_true if pred else if_false)(list(operands)),
    parameters={"if_true": is_program, "if_false": is_program},
    accepts=_accepts,
    check=raises_as_its_programs,
    takes_halves=True,
    infer=lambda *_, if_true, if_false: types_of(if_true.outputs),
    jvp=_jvp,
    vjp=_vjp,
    batch=_batch,
    prune=pruned_alike,
)
