"""Routes of the primitives that hold programs or Python code, to JAX's own control flow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_derivatives import SymbolicZero

from shapely_ad._engines.foreign.derivatives import Backward, with_custom_derivative
from shapely_ad._engines.foreign.engine import Arrays, Engine, Route
from shapely_ad._engines.foreign.faults import Fault, any_of
from shapely_ad._engines.foreign.programs import (
    Replay,
    gathering,
    scan_in_python,
    while_in_python,
)
from shapely_ad._engines.jax import words
from shapely_ad._ir.errors import closure_error
from shapely_ad._ir.placement import CHECKS_AT_ONCE, is_readable, is_transient, setting
from shapely_ad._ir.primitive import AnyPrimitive
from shapely_ad._ir.program import Program
from shapely_ad._ir.tracers import concrete
from shapely_ad._ir.values import Slot, Value, slot_like
from shapely_ad._program_ops.cond import cond
from shapely_ad._program_ops.custom_vjp import custom_vjp
from shapely_ad._program_ops.opaque_call import Opaque, opaque_call
from shapely_ad._program_ops.remat import remat
from shapely_ad._program_ops.scan import scan
from shapely_ad._program_ops.scanning import Loop
from shapely_ad._program_ops.while_loop import while_loop


class _Traced:
    """Programs as functions of JAX's arrays. Their checks become one flag among the results."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._faults: list[Fault] = []

    def call(self, program: Program, arrays: Arrays) -> tuple[list[Any], Any]:
        given, found = self._engine.like(arrays, program.inputs), list[Fault]()
        results, passed = gathering(self._engine, program, given, found)
        # What explains a fault holds tracers, which must not outlive their trace.
        self._faults += [fault._replace(explain=tuple) for fault in found]
        return [self._engine.follow(x).array for x in results], jnp.asarray(passed)

    def wide_results(self, program: Program, arrays: Arrays) -> list[bool]:
        """Which results are keys in their wide form. Finding out takes a trace."""
        if words.has_64_bits() or all(x.dtype != np.int64 or not x.ndim for x in program.outputs):
            return [False] * len(program.outputs)
        return list(map(words.is_wide, jax.eval_shape(partial(self.call, program), arrays)[0]))

    def results(
        self, arrays: Arrays, like: Sequence[Value], passed: Any, explain: Callable[[], object]
    ) -> Sequence[Value]:
        results = self._engine.like(arrays, like)
        if not self._faults:
            return results
        flag = self._engine.placed(passed, np.dtype(bool))
        return self._engine.require(flag, any_of(self._faults, explain), *results)


def _widened(arrays: Arrays, marks: Sequence[bool]) -> list[Any]:
    return [words.widened(x) if wide else x for x, wide in zip(arrays, marks, strict=False)]


def _carried(traced: _Traced, body: Program, inputs: Arrays, carry: slice) -> list[bool]:
    """Which of a loop's carry is wide at any step."""
    pairs = zip(inputs[carry], traced.wide_results(body, inputs), strict=False)
    return [words.is_wide(x) or becomes_wide for x, becomes_wide in pairs]


def _scan(engine: Engine, *operands: Value, **params: Any) -> Sequence[Value]:
    loop, traced = Loop(**params), _Traced(engine)
    invariants, init, xs = loop.split(engine.arrays(operands))
    rows = [jax.ShapeDtypeStruct(x.shape[1:], x.dtype) for x in xs]
    wide = _carried(traced, loop.body, [*invariants, *init, *rows], loop.carry)

    def step(state: Any, x: Arrays) -> tuple[Any, Arrays]:
        out, passed = traced.call(loop.body, [*invariants, *state[0], *x])
        return (_widened(out, wide), state[1] & passed), out[loop.carries :]

    (last, passed), ys = lax.scan(step, (_widened(init, wide), True), xs, loop.length, loop.reverse)
    again = partial(scan_in_python, engine, *operands, **params)
    return traced.results([*last, *ys], scan.result_slots(operands, params), passed, again)


def _while_loop(engine: Engine, *operands: Value, **params: Any) -> Sequence[Value]:
    arrays, body, traced = engine.arrays(operands), params["body"], _Traced(engine)
    start = len(arrays) - params["carries"]
    wide = _carried(traced, body, arrays, slice(start, None))

    def tested(carry: Arrays, passed: Any) -> tuple[Arrays, Any, Any]:
        (goes_on,), test_passed = traced.call(params["keep_going"], [*arrays[:start], *carry])
        return _widened(carry, wide), goes_on, passed & test_passed

    last, _, passed = lax.while_loop(
        lambda state: state[1] & state[2],
        lambda state: tested(*traced.call(body, [*arrays[:start], *state[0]])),
        tested(arrays[start:], True),
    )
    again = partial(while_in_python, engine, *operands, **params)
    return traced.results(last, body.outputs, passed, again)


def _cond(
    engine: Engine, pred: Value, *operands: Value, if_true: Program, if_false: Program
) -> Sequence[Value]:
    def by_value() -> Sequence[Value]:
        return (if_true if concrete(pred, "cond") else if_false)(operands)

    if is_readable(pred):
        return by_value()
    traced, (flag, *arrays) = _Traced(engine), engine.arrays((pred, *operands))
    wide = list(map(max, *(traced.wide_results(branch, arrays) for branch in (if_true, if_false))))

    def run(branch: Program) -> tuple[Arrays, Any]:
        out, passed = traced.call(branch, arrays)
        return _widened(out, wide), passed

    out, passed = lax.cond(flag, partial(run, if_true), partial(run, if_false))
    return traced.results(out, if_true.outputs, passed, by_value)


def _remat(engine: Engine, *operands: Value, body: Program) -> Sequence[Value]:
    if not any(map(is_transient, operands)):
        return body(operands)
    traced = _Traced(engine)
    out, passed = jax.checkpoint(partial(traced.call, body))(engine.arrays(operands))
    return traced.results(out, body.outputs, passed, partial(body, operands))


def _opaque_call(engine: Engine, *operands: Value, function: Opaque) -> Sequence[Value]:
    if all(map(is_readable, operands)):
        return function(operands)
    like, results = list(map(slot_like, operands)), [Slot(*kind) for kind in function.results]

    def on_host(*arrays: Any) -> Arrays:
        given = [engine.to_host(array, x.dtype) for array, x in zip(arrays, like, strict=True)]
        return [engine.stored(concrete(x, function.name)) for x in function(given)]

    kinds = [jax.ShapeDtypeStruct(x.shape, engine.stored_dtype(x.dtype)) for x in results]
    out = jax.pure_callback(on_host, kinds, *engine.arrays(operands), vmap_method="sequential")
    return engine.like(out, results)


def _attach(name: str, backward: Backward, operands: Arrays, results: Arrays) -> Arrays:
    active: list[bool] = []

    def there(operands: Any, results: Any) -> tuple[Arrays, Arrays]:
        if any(result.perturbed for result in results):
            raise closure_error(name, "JAX's autodiff")
        active[:] = [x.perturbed for x in operands]
        return [result.value for result in results], [x.value for x in operands]

    def back(operands: Arrays, cotangents: Arrays) -> tuple[Arrays, None]:
        given = [jnp.zeros(x.shape, x.dtype) if type(x) is SymbolicZero else x for x in cotangents]
        return backward(operands, active, given), None

    attached = jax.custom_vjp(lambda operands, results: results)
    attached.defvjp(there, back, symbolic_zeros=True)
    return list(attached(list(operands), list(results)))


class Compiled(Replay):
    """A program that XLA compiles whole. If a check fails, it is replayed to say which."""

    def __init__(self, engine: Engine, program: Program) -> None:
        super().__init__(engine, program)
        self._traced = _Traced(engine)
        call, whole = self._traced.call, self.program
        self._function = jax.jit(lambda arrays: call(whole, arrays))

    def compute(self, inputs: Sequence[Value]) -> Sequence[Value]:
        out, passed = self._function(self.engine.arrays(inputs))
        with setting(CHECKS_AT_ONCE, True):
            again = partial(Replay.compute, self, inputs)
            return self._traced.results(out, self.program.outputs, passed, again)


ROUTES: dict[AnyPrimitive, Route] = {
    scan: _scan,
    while_loop: _while_loop,
    cond: _cond,
    remat: _remat,
    opaque_call: _opaque_call,
    custom_vjp: partial(with_custom_derivative, _attach),
}
