"""The code of the tasks. Imported on first use, since it imports Numba."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from shapely_ad._engines.cpu.fusion.codegen import building
from shapely_ad._engines.cpu.fusion.codegen.memory import Pointer, each_vector
from shapely_ad._engines.cpu.fusion.codegen.sharing import TASK, emit_task, new_task
from shapely_ad._engines.cpu.fusion.codegen.terms import (
    INT64,
    Term,
    Variable,
    call,
    counting,
    literal,
    llvm_type,
)
from shapely_ad._engines.cpu.fusion.description import LANES, Description
from shapely_ad._engines.cpu.kernels.numba_backend import (
    cgutils,
    extending,
    has_cpu_feature,
    numba,
    source_digest,
)
from shapely_ad._engines.cpu.loops.tasks import COPY_RANK, Copy, Driver, Product, Task
from shapely_ad._ir.values import NumpyDType

# The machine code lives as long as these do.
_dispatchers: list[object] = []
body: Any = None


def fused_task() -> Any:
    """Each task has a copy of this function, whose `body` gives the task's address."""
    return body()


def build(task: Task) -> int:
    def emit(context: Any, builder: Any, *_: Any) -> Any:
        function = new_task(builder, lambda frame: _EMITTERS[type(task)](task, frame))
        return builder.ptrtoint(function, llvm_type(INT64))

    def typed(context: Any) -> Any:
        return numba.types.int64(), emit

    scope = {"__name__": __name__, "body": extending.intrinsic(typed)}
    function = types.FunctionType(fused_task.__code__, scope)
    dispatcher = building.compile_pruned(function, (), f"{source_digest(__package__)} {task}")
    _dispatchers.append(dispatcher)
    return int(dispatcher())


def _words(frame: Pointer, start: int, count: int) -> list[Term]:
    return [frame.at(n).item() for n in range(start, start + count)]


def _pointer(word: Term, dtype: NumpyDType) -> Pointer:
    return Pointer(word.builder, word.builder.inttoptr(word.value, cgutils.voidptr_t), dtype)


def _driver(_: Driver, frame: Pointer) -> None:
    first, last, words_at, word_count, deltas_at, calls_at, call_count = _words(frame, 0, 7)
    words, deltas, calls = (_pointer(x, INT64) for x in (words_at, deltas_at, calls_at))
    builder, zero = frame.builder, first.like(0)
    with counting(first, last) as step:
        with counting(zero, call_count) as n:
            task, place = _words(calls.at(n * 2), 0, 2)
            builder.call(builder.inttoptr(task.value, TASK.as_pointer()), [words.at(place).address])
        moves = deltas.at((step & 1) * word_count)

        def advance(at: Term, mask: Term | None) -> None:
            words.at(at).set_vector(words.at(at).vector(mask) + moves.at(at).vector(mask), mask)

        each_vector(zero, word_count, advance)


def _copy(task: Copy, frame: Pointer) -> None:
    source, target = (_pointer(x, np.dtype(task.dtype)) for x in _words(frame, 0, 2))
    *outer, (length, read_stride, write_stride) = (
        _words(frame, 2 + 3 * n, 3) for n in range(COPY_RANK)
    )
    zero = length.like(0)
    with contextlib.ExitStack() as loops:
        for count, read_skip, write_skip in outer:
            at = loops.enter_context(counting(zero, count))
            source, target = source.at(at * read_skip), target.at(at * write_skip)

        def lanes(at: Term, mask: Term | None) -> None:
            value = source.at(at).vector(mask)
            target.at(at).set_vector(
                value + target.at(at).vector(mask) if task.adds else value, mask
            )

        if task.is_contiguous:
            each_vector(zero, length, lanes)
            return
        with counting(zero, length) as at:
            value, place = source.at(at * read_stride).item(), target.at(at * write_stride)
            if task.function:
                name = task.function + ("f" if value.dtype.itemsize == 4 else "")
                value = Term(
                    frame.builder,
                    call(frame.builder, name, value.value.type, value.value),
                    value.dtype,
                )
            place.set_item(value + place.item() if task.adds else value)


def _product(task: Product, frame: Pointer) -> None:
    dtype = np.dtype(task.dtype)
    a, b, out = (_pointer(x, dtype) for x in _words(frame, 0, 3))
    count, rows, depth, columns, a_skip, a_down, a_across = _words(frame, 3, 7)
    b_skip, b_down, b_across, b_panel = _words(frame, 10, 4)
    # A tile's sums fill half of the CPU's vector registers, or with AVX-512 a quarter.
    tile_rows = (512 if has_cpu_feature("avx512f") else 256) // (LANES * dtype.itemsize)
    zero, tiled = count.like(0), rows - (rows & (tile_rows - 1))

    def tile(member: Term, top: Term, height: int, left: Term, mask: Term | None) -> None:
        factors = [a.at(member * a_skip + (top + row) * a_down) for row in range(height)]
        panel = b.at(member * b_skip + left / LANES * b_panel)
        sums = [Variable(literal(frame.builder, 0, dtype).spread()) for _ in factors]
        with counting(zero, depth) as k:
            line = panel.at(k * b_down)
            lanes = line.vector(mask) if task.is_contiguous else line.strided_vector(b_across, mask)
            for factor, total in zip(factors, sums, strict=True):
                total.set(lanes.intrinsic("fmuladd", factor.at(k * a_across).item(), total.get()))
        for row, total in enumerate(sums):
            out.at((member * rows + top + row) * columns + left).set_vector(total.get(), mask)

    with counting(zero, count) as member:

        def panel(left: Term, mask: Term | None) -> None:
            with counting(zero, tiled, tile_rows) as top:
                tile(member, top, tile_rows, left, mask)
            with counting(tiled, rows) as top:
                tile(member, top, 1, left, mask)

        each_vector(zero, columns, panel)


_EMITTERS: dict[type, Callable[[Any, Pointer], None]] = {
    Description: emit_task,
    Copy: _copy,
    Product: _product,
    Driver: _driver,
}
