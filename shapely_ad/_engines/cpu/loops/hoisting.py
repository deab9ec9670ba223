"""Doing before a loop, for all its steps at once, the work that does not depend on the carry.

One large product is several times quicker than one for each step, as for the inputs of a
recurrent layer. And a body that is left with no lookup or random draw can run as machine code.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence

from shapely_ad._engines.cpu.table import LOWERINGS, Fusion
from shapely_ad._interpreters.batching import mapped, with_batch_axis
from shapely_ad._ir.passes import simplify
from shapely_ad._ir.primitive import MultiPrimitive, Primitive
from shapely_ad._ir.program import Program, Step
from shapely_ad._ir.recording import Stager
from shapely_ad._ir.values import Slot, Value, nbytes
from shapely_ad._program_ops.scanning import Loop

# A loop may be there to save memory, so what is stacked for it is limited.
MAX_HOISTED_BYTES = 1 << 26


def hoisted(loop: Loop) -> tuple[Program, Loop] | None:
    """A program from the loop's operands to those of a shorter one, and that. None if none pays."""
    invariants, carry, xs = loop.split(loop.body.inputs)
    early, late = _split(loop.body, carry)
    work = [slot for step in early if not step.primitive.is_view for slot in step.results]
    if not early or loop.length * sum(map(nbytes, work)) > MAX_HOISTED_BYTES:
        return None
    read = itertools.chain(loop.body.outputs, *(step.operands for step in late))
    known = {*xs, *(slot for step in early for slot in step.results)}
    needed = list(dict.fromkeys(x for x in read if isinstance(x, Slot) and x in known))
    each = Program([*invariants, *xs], early, needed)

    def before(operands: list[Value]) -> list[Value]:
        shared, init, sequences = loop.split(operands)
        marks = [False] * len(shared) + [True] * len(sequences)
        out, have = mapped(each, [*shared, *sequences], marks, loop.length)
        return [*shared, *init, *with_batch_axis(out, have, [True] * len(out), loop.length)]

    like = [*invariants, *carry, *(Slot((loop.length, *x.shape), x.dtype) for x in xs)]
    body = Program([*invariants, *carry, *needed], late, loop.body.outputs)
    return simplify(Stager("scan").record(before, like)), dataclasses.replace(loop, body=body)


def _split(body: Program, carry: Sequence[Slot]) -> tuple[list[Step], list[Step]]:
    """The steps that cannot fuse and need no carry, with all that they read, and the others."""
    carried = set(map(id, carry))
    for step in body.steps:
        if isinstance(step.primitive, MultiPrimitive) or not carried.isdisjoint(
            map(id, step.operands)
        ):
            carried.update(map(id, step.results))
    wanted: set[int] = set()
    early, late = [], []
    for step in reversed(body.steps):
        is_free = isinstance(step.primitive, Primitive) and id(step.result) not in carried
        if is_free and (id(step.result) in wanted or _runs_alone(step)):
            early.append(step)
            wanted.update(map(id, step.operands))
        else:
            late.append(step)
    return early[::-1], late[::-1]


def _runs_alone(step: Step) -> bool:
    return LOWERINGS[step.primitive].fusion not in (Fusion.MAP, Fusion.REDUCE, Fusion.VIEW)
