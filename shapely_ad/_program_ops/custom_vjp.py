"""The `custom_vjp` primitive: a function, and a derivative that its author wrote.

Its `body` is Python code until a step is recorded, so that eager code may read values there. The
first `captured` operands are the tracers that the traced functions close over.
"""

from __future__ import annotations

import contextlib
import contextvars
import itertools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from shapely_ad._interpreters.batching import Batched, Batcher, batch_size, mapped, with_batch_axis
from shapely_ad._interpreters.forward import push
from shapely_ad._interpreters.linearity import transposed
from shapely_ad._interpreters.reverse import pull
from shapely_ad._ir.dtypes import is_float
from shapely_ad._ir.errors import TracerError, closure_error
from shapely_ad._ir.parameters import is_count, is_text
from shapely_ad._ir.passes import simplify
from shapely_ad._ir.primitive import MultiPrimitive, Pullback
from shapely_ad._ir.program import Program, is_program, raises_as_its_programs, types_of
from shapely_ad._ir.recording import DryRun, Recorder, closed
from shapely_ad._ir.tracers import handler, innermost
from shapely_ad._ir.values import (
    Derivative,
    Function,
    Params,
    Value,
    compact,
    is_known,
    present,
    replaced,
    slot_like,
    spread,
)
from shapely_ad._ops.structure import or_zeros, reduce_sum
from shapely_ad._shapes.errors import ShapeError

# From the residuals and the cotangents of the float results, to a cotangent for each operand.
Backward: TypeAlias = Callable[[Sequence[Value], Sequence[Value]], Sequence[Derivative]]
# A forward function mostly calls its own op, so tracing rules within rules would never end.
_MAX_NESTED_RULES = 2
_nested_rules = ContextVar("shapely_ad_nested_rules", default=0)


class NeedsValues(TracerError):
    """A function with a custom derivative reads values, so no program can stand in for it."""


@dataclass(frozen=True, eq=False)
class Rule:
    """Calling it gives the results, the residuals and the backward function."""

    forward: Callable[[Sequence[Value]], tuple[Sequence[Value], Sequence[Value], Backward]]
    # Whether it was written inside a transform, and so may close over tracers.
    is_local: bool = False

    def __call__(
        self, operands: Sequence[Value]
    ) -> tuple[Sequence[Value], Sequence[Value], Backward]:
        return self.forward(operands)

    def __repr__(self) -> str:
        return "<function>"


def with_rule(name: str, body: Function, rule: Rule, operands: Sequence[Value]) -> Sequence[Value]:
    top = innermost(operands)
    if top is None:
        return body(list(operands))
    params: Params = {"name": name, "body": body, "rule": rule, "captured": 0}
    if isinstance(top, Batcher):  # The body may close over members of the batch.
        with contextlib.suppress(NeedsValues):
            operands, params = _stage(operands, params)
    return custom_vjp.bind_all(operands, params)


def _stage(operands: Sequence[Value], params: Params) -> tuple[Sequence[Value], Params]:
    body, rule = params["body"], params["rule"]
    if isinstance(body, Program):
        return operands, params
    program = _recorded(Recorder(params["name"]), body, operands)
    if rule is not None and (rule.is_local or closed(program)[1]):
        # The rule may be used once this trace is over, when its closure would be out of date.
        context = contextvars.copy_context()
        with contextlib.suppress(Exception):  # It will raise again if it is used.
            if _nested_rules.get() < _MAX_NESTED_RULES:
                context.run(_nested_rules.set, _nested_rules.get() + 1)
                return context.run(_with_traced_rule, program, operands, params)
    (program,), captured = closed(program)
    staged = {"body": program, "rule": rule and _after(len(captured), rule)}
    return [*captured, *operands], params | staged | {
        "captured": params["captured"] + len(captured)
    }


def _recorded(recorder: Recorder, f: Function, operands: Sequence[Value]) -> Program:
    """Operands that are arrays stay so, and `f` may read them."""

    def with_arrays(inputs: list[Value]) -> Sequence[Value]:
        known = list(map(is_known, operands))
        return f(replaced(inputs, known, itertools.compress(operands, known)))

    try:
        return simplify(recorder.record(with_arrays, operands))
    except NeedsValues as error:
        if error._hidden_by is recorder:  # The trace that hides the operands is the one to blame.
            error._hidden_by = handler(operands)
        raise


def _with_traced_rule(
    body: Program, operands: Sequence[Value], params: Params
) -> tuple[Sequence[Value], Params]:
    name, count = params["name"], len(body.outputs)
    backwards: list[Backward] = []
    reached: list[bool] = []

    def there(values: list[Value]) -> list[Value]:
        out, residuals, backward = params["rule"](values)
        backwards.append(backward)
        return [*out, *residuals]

    forward = _recorded(Recorder(name), there, operands)
    kept = forward.outputs[count:]

    def back(values: list[Value]) -> list[Value]:
        results = backwards[0](values[: len(kept)], values[len(kept) :])
        reached.extend(present(results))
        return compact(results)

    backward = _recorded(
        Recorder(name), back, [*kept, *map(slot_like, filter(is_float, body.outputs))]
    )
    (body, forward, backward), captured = closed(body, forward, backward)
    extra = len(captured)

    def traced(values: Sequence[Value]) -> tuple[Sequence[Value], Sequence[Value], Backward]:
        results = forward(values)
        return results[:count], [*values[:extra], *results[count:]], traced_backward

    def traced_backward(
        residuals: Sequence[Value], cotangents: Sequence[Value]
    ) -> list[Derivative]:
        return spread([False] * extra + reached, backward([*residuals, *cotangents]))

    staged = {"body": body, "rule": Rule(traced), "captured": params["captured"] + extra}
    return [*captured, *operands], params | staged


def _after(count: int, rule: Rule) -> Rule:
    """The rule of an op that has gained `count` first operands."""

    def forward(values: Sequence[Value]) -> tuple[Sequence[Value], Sequence[Value], Backward]:
        out, residuals, backward = rule(values[count:])
        return out, residuals, lambda *given: [*[None] * count, *backward(*given)]

    return Rule(forward) if count else rule


def _forward(
    active: Sequence[bool],
    operands: Sequence[Value],
    name: str,
    body: Function,
    rule: Rule | None,
    captured: int,
) -> tuple[Sequence[Value], Pullback]:
    """The results, and a pullback from the cotangents of those that are floats."""
    if rule is None:
        raise TracerError(
            f"{name} cannot be differentiated in a loaded graph: it uses a custom_vjp, whose rule "
            "is code and is not saved. Trace and save the derivative instead"
        )
    if any(active[:captured]):
        marks = [moves and at < captured for at, moves in enumerate(active)]
        if any(DryRun(name).run(lambda xs: pull(body, xs, marks)[1], operands)):
            raise closure_error(name, "a derivative")
    out, residuals, backward = rule(operands)
    if isinstance(body, Program) and types_of(out) != types_of(body.outputs):
        raise ShapeError(
            f"{name}: the forward function must give a result of the dtypes and shapes that the "
            "function itself gives"
        )
    floats = list(map(slot_like, filter(is_float, out)))
    return out, lambda cotangents: backward(residuals, list(map(or_zeros, cotangents, floats)))


def _jvp(
    tangents: Sequence[Derivative], *operands: Value, **params: Any
) -> tuple[Sequence[Value], Sequence[Derivative]]:
    if not any(present(tangents[params["captured"] :])):  # The rule says nothing of a closure.
        return push(params["body"], operands, tangents)
    out, pullback = _forward(present(tangents), operands, **params)
    floats = list(filter(is_float, out))
    return out, spread(map(is_float, out), transposed(params["name"], pullback, floats, tangents))


def _vjp(
    active: Sequence[bool], *operands: Value, **params: Any
) -> tuple[Sequence[Value], Sequence[bool], Pullback]:
    if not any(active[params["captured"] :]):
        return pull(params["body"], operands, active)
    out, pullback = _forward(active, operands, **params)
    floats = list(map(is_float, out))
    return out, floats, lambda cotangents: pullback(list(itertools.compress(cotangents, floats)))


def _batch(
    batched: Sequence[bool],
    *operands: Value,
    name: str,
    body: Function,
    rule: Rule | None,
    captured: int,
) -> tuple[Sequence[Value], Sequence[bool]]:
    """The op of a whole batch has a rule too, so that a derivative beneath still finds one."""
    size = batch_size(batched, operands)

    def over_batch(f: Function, values: Sequence[Value], marks: Sequence[bool]) -> list[Value]:
        out, have = mapped(f, values, marks, size)
        return with_batch_axis(out, have, [True] * len(out), size)

    def forward(values: Sequence[Value]) -> tuple[Sequence[Value], Sequence[Value], Backward]:
        assert rule is not None
        with Batcher("vmap", size) as batcher:
            out, residuals, backward = rule(list(map(batcher.join, values, batched)))
        stacks, kept = batcher.separate(residuals)

        def back(residuals: Sequence[Value], cotangents: Sequence[Value]) -> list[Derivative]:
            with Batcher("vmap", size) as inner:
                members = [Batched(inner, x) for x in cotangents]
                results = backward(list(map(inner.join, residuals, kept)), members)
            return [
                None
                if x is None
                else inner.stacked(x)
                if has
                else reduce_sum(inner.stacked(x), axes=(0,))
                for x, has in zip(results, batched, strict=True)
            ]

        return list(map(batcher.stacked, out)), stacks, back

    results = custom_vjp(
        *operands,
        name=name,
        body=partial(over_batch, body, marks=batched),
        rule=rule and Rule(forward, rule.is_local),
        captured=captured,
    )
    return results, [True] * len(results)


custom_vjp: MultiPrimitive = MultiPrimitive(
    "custom_vjp",
    parameters={
        "name": is_text,
        "body": is_program,
        "rule": lambda value: value is None,  # It is code, which no file holds.
        "captured": is_count,
    },
    accepts=lambda *operands, body, **_: types_of(operands) == types_of(body.inputs),
    check=raises_as_its_programs,
    takes_halves=True,
    infer=lambda *operands, body, **_: types_of(body.outputs),
    decompose=lambda *operands, body, **_: body(list(operands)),
    stage=_stage,
    jvp=_jvp,
    vjp=_vjp,
    batch=_batch,
)
