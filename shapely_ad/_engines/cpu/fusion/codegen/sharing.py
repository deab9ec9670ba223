"""A kernel's entry, which runs its loops on this thread or shares them among a team."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from shapely_ad._engines.cpu.fusion.codegen.loops import emit_kernel
from shapely_ad._engines.cpu.fusion.codegen.memory import Pointer
from shapely_ad._engines.cpu.fusion.codegen.terms import INT64, Term, counting, llvm_type
from shapely_ad._engines.cpu.fusion.description import Description
from shapely_ad._engines.cpu.kernels.numba_backend import cgutils, ir

_WORD, _INT = llvm_type(INT64), ir.IntType(32)
_FRAME = _WORD.as_pointer()
TASK = ir.FunctionType(ir.VoidType(), [_FRAME])
_RUN = ir.FunctionType(_INT, [_INT, TASK.as_pointer(), _FRAME, _INT])


def emit_entry(
    builder: Any, description: Description, addresses: Sequence[Any], integers: Sequence[Any]
) -> None:
    """`addresses` are those of the numbers and the arrays.

    Each member gets a frame, which holds its part of the range and then those addresses. The last
    of them is that of its own part of the scratch.
    """
    start, stop, members, run, scratch_bytes = (Term(builder, x, INT64) for x in integers)
    *shared, scratch = (Term(builder, builder.ptrtoint(x, _WORD), INT64) for x in addresses)
    length = 2 + len(addresses)
    frames = Pointer(builder, builder.alloca(_WORD, (members * length).value), INT64)
    with counting(members.like(0), members) as member:
        bounds = (start + (stop - start) * n / members for n in (member, member + 1))
        words = *bounds, *shared, scratch + member * (scratch_bytes / members)
        for n, word in enumerate(words):
            frames.at(member * length + n).set_item(word)
    task = new_task(builder, partial(emit_task, description))
    with builder.if_else((members > 1).value) as (together, alone):
        with together:
            args = builder.trunc(members.value, _INT), task, frames.address, _INT(8 * length)
            builder.call(builder.inttoptr(run.value, _RUN.as_pointer()), args)
        with alone:
            builder.call(task, [frames.address])


def new_task(outer: Any, emit: Callable[[Pointer], None]) -> Any:
    """A function of a frame, in the module that `outer` is building."""
    function = ir.Function(outer.module, TASK, f"{outer.function.name}.task")
    function.linkage = "internal"
    function.attributes.add("noinline")
    builder = ir.IRBuilder(function.append_basic_block("entry"))
    emit(Pointer(builder, function.args[0], INT64))
    builder.ret_void()
    return function


def emit_task(description: Description, frame: Pointer) -> None:
    start, stop, *words = (frame.at(n).item().value for n in range(3 + len(description.dtypes)))
    numbers, *arrays = (frame.builder.inttoptr(word, cgutils.voidptr_t) for word in words)
    emit_kernel(frame.builder, description, arrays, numbers, start, stop)
