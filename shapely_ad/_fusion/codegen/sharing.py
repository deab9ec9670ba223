"""A kernel's entry, which runs its loops on this thread or shares them among a team."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from shapely_ad._fusion.codegen.loops import emit_kernel
from shapely_ad._fusion.codegen.memory import Pointer
from shapely_ad._fusion.codegen.terms import INT64, Term, counting, llvm_type
from shapely_ad._fusion.description import Description
from shapely_ad._kernels.numba_backend import cgutils, ir

_WORD, _INT = llvm_type(INT64), ir.IntType(32)
_FRAME = _WORD.as_pointer()
_TASK = ir.FunctionType(ir.VoidType(), [_FRAME])
_RUN = ir.FunctionType(_INT, [_INT, _TASK.as_pointer(), _FRAME, _INT])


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
    task = _task(builder, description, length)
    with builder.if_else((members > 1).value) as (together, alone):
        with together:
            args = builder.trunc(members.value, _INT), task, frames.address, _INT(8 * length)
            builder.call(builder.inttoptr(run.value, _RUN.as_pointer()), args)
        with alone:
            builder.call(task, [frames.address])


def _task(outer: Any, description: Description, length: int) -> Any:
    function = ir.Function(outer.module, _TASK, f"{outer.function.name}.task")
    function.linkage = "internal"
    function.attributes.add("noinline")
    builder = ir.IRBuilder(function.append_basic_block("entry"))
    frame = Pointer(builder, function.args[0], INT64)
    start, stop, *words = (frame.at(n).item().value for n in range(length))
    numbers, *arrays = (builder.inttoptr(word, cgutils.voidptr_t) for word in words)
    emit_kernel(builder, description, arrays, numbers, start, stop)
    builder.ret_void()
    return function
