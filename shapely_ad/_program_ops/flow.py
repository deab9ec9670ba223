"""Which results of a program get a derivative or a batch axis, found without computing them."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from shapely_ad._interpreters.batching import mapped
from shapely_ad._interpreters.forward import push
from shapely_ad._interpreters.reverse import pull
from shapely_ad._ir.program import Program
from shapely_ad._ir.recording import DryRun
from shapely_ad._ir.values import Derivative, Slot, Value, present, spread
from shapely_ad._ops.structure import or_zeros

# From marks on a program's inputs to marks on its outputs.
Flow: TypeAlias = Callable[[Sequence[bool]], list[bool]]


def tangent_flow(program: Program) -> Flow:
    def flow(marks: Sequence[bool]) -> list[bool]:
        def marked(inputs: list[Value]) -> list[bool]:
            tangents = spread(marks, itertools.compress(inputs, marks))
            return present(push(program, inputs, tangents)[1])

        return DryRun("jvp").run(marked, program.inputs)

    return flow


def cotangent_flow(program: Program) -> Flow:
    """As `tangent_flow`, for ops that have reverse mode alone."""
    return lambda marks: DryRun("vjp").run(lambda xs: pull(program, xs, marks)[1], program.inputs)


def batch_flow(program: Program, size: int) -> Flow:
    def flow(marks: Sequence[bool]) -> list[bool]:
        pairs = zip(program.inputs, marks, strict=True)
        like = [Slot((size, *x.shape), x.dtype) if marked else x for x, marked in pairs]
        return DryRun("vmap").run(lambda xs: mapped(program, xs, marks, size)[1], like)

    return flow


def either(a: Iterable[bool], b: Iterable[bool]) -> list[bool]:
    return list(map(operator.or_, a, b))


def settled(flow: Flow, marks: Sequence[bool], carry: slice) -> tuple[list[bool], list[bool]]:
    """The marks of a loop body's inputs and outputs, once going round again would add none.

    The first outputs come back as the inputs at `carry`.
    """
    inputs = list(marks)
    while True:
        outputs = flow(inputs)
        carried = either(inputs[carry], outputs)
        if carried == inputs[carry]:
            return inputs, carried + outputs[len(carried) :]
        inputs[carry] = carried


def filled(
    derivatives: Sequence[Derivative], like: Sequence[Value], marks: Sequence[bool]
) -> list[Value]:
    """The derivatives at the marked places, with zeros for None."""
    return list(itertools.compress(map(or_zeros, derivatives, like), marks))
