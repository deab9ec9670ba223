"""Choosing how a loop runs."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import TypeAlias

from shapely_ad._engines.cpu.loops.hoisting import hoisted
from shapely_ad._engines.cpu.loops.layout import Unsuited
from shapely_ad._engines.cpu.loops.native_loop import NativeLoop
from shapely_ad._engines.cpu.native import target
from shapely_ad._engines.cpu.table import LOWERINGS, is_lowered
from shapely_ad._ir.passes import decomposed_unless
from shapely_ad._ir.primitive import AnyPrimitive, has_large
from shapely_ad._ir.program import Program
from shapely_ad._ir.values import Function, Params, Value
from shapely_ad._program_ops.scanning import Loop

# Below these counts of ops in all, a native loop does not repay its plan: one that is kept for
# later calls, and one that is not.
_MANY_OPS, _MANY_OPS_AT_ONCE = 256, 1 << 14

# From a program to a function that runs it, and that may clear the list which it is given.
Compile: TypeAlias = Callable[[Program], Function]


def runner(loop: Loop, compile: Compile, is_kept: bool) -> Callable[..., Sequence[Value]]:
    """A function from the operands of a `scan` to its results."""
    if loop.length * len(loop.body.steps) < (_MANY_OPS if is_kept else _MANY_OPS_AT_ONCE):
        return _from_python(loop, compile)
    loop = dataclasses.replace(loop, body=decomposed_unless(loop.body, _is_kept))
    if (split := hoisted(loop)) is None:
        return _long(loop, compile)
    before, rest = compile(split[0]), _long(split[1], compile)
    return lambda *operands: rest(*before(list(operands)))


def _is_kept(primitive: AnyPrimitive, operands: Sequence[Value], params: Params) -> bool:
    """A small composite is spelled out even if it has a kernel, which no native loop calls."""
    if not is_lowered(primitive, operands, params):
        return False
    return LOWERINGS[primitive].suits is None or has_large(operands)


def _long(loop: Loop, compile: Compile) -> Callable[..., Sequence[Value]]:
    if target.IS_ENABLED:
        with contextlib.suppress(Unsuited):
            return NativeLoop(loop)
    return _from_python(loop, compile)


def _from_python(loop: Loop, compile: Compile) -> Callable[..., Sequence[Value]]:
    body = compile(loop.body)
    return lambda *operands: loop.iterate(body, operands)
