"""Routes of the primitives that hold programs or Python code. Loops run in Python."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.checkpoint import checkpoint

from shapely_ad._engines.foreign.derivatives import Backward, with_custom_derivative
from shapely_ad._engines.foreign.engine import Arrays, Engine, Route
from shapely_ad._engines.foreign.faults import Fault, any_of
from shapely_ad._engines.foreign.programs import gathering, scan_in_python, while_in_python
from shapely_ad._ir.errors import closure_error
from shapely_ad._ir.placement import is_readable, is_transient
from shapely_ad._ir.primitive import AnyPrimitive
from shapely_ad._ir.program import Program
from shapely_ad._ir.tracers import concrete
from shapely_ad._ir.values import Value
from shapely_ad._ops import elementwise as e
from shapely_ad._program_ops.cond import cond
from shapely_ad._program_ops.custom_vjp import custom_vjp
from shapely_ad._program_ops.opaque_call import Opaque, opaque_call
from shapely_ad._program_ops.remat import remat
from shapely_ad._program_ops.scan import scan
from shapely_ad._program_ops.while_loop import while_loop


def _cond(
    engine: Engine, pred: Value, *operands: Value, if_true: Program, if_false: Program
) -> Sequence[Value]:
    if is_readable(pred):
        return (if_true if concrete(pred, "cond") else if_false)(operands)

    def masked(branch: Program, is_chosen: Value) -> Sequence[Value]:
        """Unless it is chosen, it neither raises nor sends back a gradient."""
        given = [
            e.where(is_chosen, x, e.stop_gradient(x)) if x.dtype != bool else x for x in operands
        ]
        faults: list[Fault] = []
        results, passed = gathering(engine, branch, given, faults)
        if not faults:
            return results
        is_fine = e.logical_or(engine.placed(passed, np.dtype(bool)), e.logical_not(is_chosen))
        return engine.require(is_fine, any_of(faults, partial(branch, operands)), *results)

    both = masked(if_true, pred), masked(if_false, e.logical_not(pred))
    return [e.where(pred, a, b) for a, b in zip(*both, strict=True)]


def _remat(engine: Engine, *operands: Value, body: Program) -> Sequence[Value]:
    if not (torch.is_grad_enabled() and any(map(is_transient, operands))):
        return body(operands)

    def run(*arrays: Any) -> Arrays:
        return engine.arrays(body(engine.like(arrays, operands)))

    arrays = engine.arrays(operands)
    results = checkpoint(run, *arrays, use_reentrant=False, preserve_rng_state=False)
    return engine.like(results, body.outputs)


def _opaque_call(engine: Engine, *operands: Value, function: Opaque) -> Sequence[Value]:
    if not all(map(is_readable, operands)):
        raise engine.refusal(f"the custom op {function.name}", "without values, as in a compiler")
    return function(operands)


class _Attached(torch.autograd.Function):  # type: ignore[misc]
    """Results that are there already, with a derivative in the operands."""

    generate_vmap_rule = True

    @staticmethod
    def forward(backward: Backward, count: int, *arrays: Any) -> tuple[Any, ...]:
        return tuple(result.clone() for result in arrays[count:])

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], outputs: Any) -> None:
        context.pull, count, *arrays = inputs
        context.save_for_backward(*arrays[:count])

    @staticmethod
    def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
        operands = context.saved_tensors
        found = context.pull(operands, context.needs_input_grad[2:][: len(operands)], cotangents)
        return None, None, *found, *[None] * len(cotangents)


def _attach(name: str, backward: Backward, operands: Arrays, results: Arrays) -> Arrays:
    if any(result.requires_grad for result in results):
        raise closure_error(name, "PyTorch's autograd")
    return list(_Attached.apply(backward, len(operands), *operands, *results))


ROUTES: dict[AnyPrimitive, Route] = {
    scan: scan_in_python,
    while_loop: while_in_python,
    cond: _cond,
    remat: _remat,
    opaque_call: _opaque_call,
    custom_vjp: partial(with_custom_derivative, _attach),
}
