"""Where our reverse mode and an engine's own meet.

Ours borrows the engine's derivative of a composite. The engine's gets the one that a user wrote.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from shapely_ad._engines.foreign.engine import Arrays, Engine, Route
from shapely_ad._engines.foreign.faults import GATHERED
from shapely_ad._interpreters.reverse import pull
from shapely_ad._ir.dtypes import is_float
from shapely_ad._ir.placement import is_transient, setting
from shapely_ad._ir.primitive import AnyPrimitive, MultiPrimitive, Pullback, never_raises
from shapely_ad._ir.program import types_of
from shapely_ad._ir.tracers import handler
from shapely_ad._ir.values import (
    Derivative,
    Function,
    Params,
    Sizes,
    Value,
    compact,
    present,
    replaced,
    slot_like,
    spread,
)
from shapely_ad._ops.attention import attention, attention_grad
from shapely_ad._ops.convolution import conv2d, conv2d_filter_grad, conv2d_input_grad
from shapely_ad._ops.elementwise import stop_gradient
from shapely_ad._ops.structure import constant, or_zeros
from shapely_ad._program_ops.custom_vjp import custom_vjp


class _Use(NamedTuple):
    """A step of a composite, and which of its operands are being differentiated."""

    primitive: AnyPrimitive
    params: Params
    active: tuple[bool, ...]

    def expansion(self, operands: Sequence[Value]) -> Sequence[Value]:
        assert self.primitive.decompose is not None
        out: Any = self.primitive.decompose(*operands, **self.params)
        return list(out) if isinstance(self.primitive, MultiPrimitive) else [out]

    def by(self, engine: Engine, operands: Sequence[Value]) -> tuple[Sequence[Value], Pullback]:
        moving = list(itertools.compress(operands, self.active))

        def run(*arrays: Any) -> Arrays:
            given = replaced(operands, self.active, engine.like(arrays, moving))
            return engine.arrays(self.primitive.bind_all(given, self.params))

        def back(cotangents: Sequence[Derivative]) -> Sequence[Derivative]:
            arrays = [None if x is None else engine.follow(x).array for x in cotangents]
            return spread(self.active, engine.like(native(arrays), moving))

        out, native = engine.vjp(run, engine.arrays(moving))
        return engine.like(out, self.primitive.result_slots(operands, self.params)), back


def _by_expansion(*values: Value, use: _Use, reached: tuple[bool, ...]) -> Sequence[Value]:
    operands, cotangents = values[: len(use.active)], values[len(use.active) :]
    results = pull(use.expansion, operands, use.active)[2](spread(reached, cotangents))
    return list(itertools.compress(map(or_zeros, results, operands), use.active))


def _by_engine(
    engine: Engine, *values: Value, use: _Use, reached: tuple[bool, ...]
) -> Sequence[Value]:
    if not engine.can_differentiate(values):
        return _by_expansion(*values, use=use, reached=reached)
    operands, cotangents = values[: len(use.active)], values[len(use.active) :]
    return compact(use.by(engine, operands)[1](spread(reached, cotangents)))


composite_pullback = MultiPrimitive(
    "composite_pullback",
    accepts=lambda *values, **params: False,  # No graph holds it.
    check=never_raises,
    takes_halves=True,
    infer=lambda *values, use, reached: types_of(itertools.compress(values, use.active)),
    decompose=_by_expansion,
    batch=None,
    jvp=None,
    vjp=None,
)
"""From a composite's operands and the cotangents that `reached` it, to those of the operands."""


def pull_composite(
    engine: Engine,
    primitive: AnyPrimitive,
    operands: Sequence[Value],
    active: Sequence[bool],
    params: Params,
) -> tuple[Sequence[Value], Pullback]:
    """Eagerly, the engine keeps what its derivative needs. A recorded step finds that again."""
    use, native = _Use(primitive, params, tuple(active)), None
    if handler(operands) is engine and engine.can_differentiate(operands):
        results, native = use.by(engine, operands)
    else:
        results = primitive.bind_all(operands, params)

    def pullback(cotangents: Sequence[Derivative]) -> Sequence[Derivative]:
        given = compact(cotangents)
        if native and handler(given) in (None, engine) and engine.can_differentiate(given):
            return native(cotangents)
        reached = tuple(present(cotangents))
        return spread(active, composite_pullback(*operands, *given, use=use, reached=reached))

    return results, pullback


def _for_input(engine: Engine, ct: Value, filters: Value, size: Sizes, **how: Any) -> Derivative:
    x = constant(conv2d_input_grad.infer(ct, filters, size=size, **how)[0], ct.dtype)
    return pull_composite(engine, conv2d, (x, filters), (True, False), how)[1]([ct])[0]


def _for_filters(engine: Engine, x: Value, ct: Value, window: Sizes, **how: Any) -> Derivative:
    filters = constant(conv2d_filter_grad.infer(x, ct, window=window, **how)[0], ct.dtype)
    return pull_composite(engine, conv2d, (x, filters), (False, True), how)[1]([ct])[1]


def _for_attention(engine: Engine, *operands: Value, **how: Any) -> Sequence[Derivative]:
    q, k, v, ct, *extras = operands
    active = [True] * 3 + [False] * len(extras)
    return pull_composite(engine, attention, (q, k, v, *extras), active, how)[1]([ct])[:3]


ROUTES: dict[AnyPrimitive, Route] = {
    composite_pullback: _by_engine,
    # A graph holds these, since it is recorded for no engine in particular.
    conv2d_input_grad: _for_input,
    conv2d_filter_grad: _for_filters,
    attention_grad: _for_attention,
}

# From the operands, which of them move, and the cotangents of the float results, to theirs.
Backward: TypeAlias = Callable[[Arrays, Sequence[bool], Arrays], Arrays]


def with_custom_derivative(
    attach: Callable[[str, Backward, Arrays, Arrays], Arrays],
    engine: Engine,
    *operands: Value,
    body: Function,
    **params: Any,
) -> Sequence[Value]:
    """The route of `custom_vjp`. `attach(name, backward, operands, results)` gives the results."""
    if not any(is_float(x) and is_transient(x) for x in operands):
        return body(list(operands))
    results = body([stop_gradient(x) for x in operands])
    floats, like = list(map(is_float, results)), list(map(slot_like, operands))
    outputs = [slot_like(x) for x in results if is_float(x)]

    def backward(arrays: Arrays, active: Sequence[bool], cotangents: Arrays) -> Arrays:
        """The forward function runs here, so that a higher derivative can follow its residuals."""
        assert custom_vjp.vjp is not None
        with setting(GATHERED, None):
            pullback = custom_vjp.vjp(active, *engine.like(arrays, like), body=body, **params)[2]
            found = pullback(spread(floats, engine.like(cotangents, outputs)))
        pairs = zip(found, active, strict=True)
        return [engine.follow(x).array if moves and x is not None else None for x, moves in pairs]

    given = engine.arrays(list(itertools.compress(results, floats)))
    attached = attach(params["name"], backward, engine.arrays(operands), given) if given else ()
    return replaced(results, floats, engine.like(attached, outputs))
