"""Running programs on an engine: loops in Python, and what `jit` compiles."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from shapely_ad._engines.foreign.engine import Engine
from shapely_ad._engines.foreign.faults import GATHERED, Fault
from shapely_ad._ir.engine import Donated, DonatedRun
from shapely_ad._ir.placement import Placed, is_transient, setting
from shapely_ad._ir.program import Program
from shapely_ad._ir.recording import with_inputs
from shapely_ad._ir.tracers import concrete
from shapely_ad._ir.values import Function, Value, is_known, without_repeats
from shapely_ad._ops.structure import concat, reshaped
from shapely_ad._program_ops.scanning import Loop
from shapely_ad._program_ops.while_loop import while_loop

# A constant of more elements is moved to the device once, and is no part of the compiled code.
_SMALL_CONSTANT = 1 << 10


def scan_in_python(engine: Engine, *operands: Value, **params: Any) -> list[Value]:
    loop = Loop(**params)
    invariants, carry, xs = loop.split(operands)
    # Taken apart in one op, the rows send their cotangents back in one too.
    sequences, steps = [list(array) for array in engine.arrays(xs)], []
    order = slice(None, None, -1 if loop.reverse else 1)
    for at in range(loop.length)[order]:
        out = loop.body([*invariants, *carry, *engine.like([rows[at] for rows in sequences], xs)])
        carry = out[: loop.carries]
        steps.append([reshaped(y, (1, *y.shape)) for y in out[loop.carries :]])
    return [*carry, *(concat(*ys, axis=0) for ys in zip(*steps[order], strict=True))]


def while_in_python(
    engine: Engine, *operands: Value, keep_going: Program, **params: Any
) -> Sequence[Value]:
    def test(values: list[Value]) -> list[Value]:
        return [concrete(keep_going(values)[0], "while_loop")]

    return while_loop.evaluate(*operands, keep_going=test, **params)


def gathering(
    engine: Engine, f: Function, values: Sequence[Value], faults: list[Fault]
) -> tuple[Sequence[Value], Any]:
    """`f(values)`, and a flag for whether all its checks pass. They are added to `faults`."""
    found: list[tuple[Any, Fault]] = []
    with setting(GATHERED, found):
        results = f(list(values))
    passed: Any = True
    for flag, fault in found:
        passed = flag & passed
        faults.append(fault)
    return results, passed


class Replay:
    """A program that runs one step at a time. By its end, every check has been answered."""

    def __init__(self, engine: Engine, program: Program) -> None:
        self.engine = engine
        self._constants = [x for x in program.constants() if _is_worth_keeping(x)]
        self.program = with_inputs(program, self._constants)

    def run(self, arguments: Sequence[Value]) -> list[Value]:
        constants = [self.engine.put(x) if is_known(x) else x for x in self._constants]
        if not any(map(is_transient, constants)):
            self._constants = constants
        results = self.compute([*constants, *arguments])
        self.engine.backlog.settle()
        return [self.engine.put(x) if is_known(x) else x for x in results]

    def compute(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return self.program(self.engine.like(self.engine.arrays(inputs), inputs))

    def donating(self, successors: Mapping[int, int]) -> Callable[[Donated], DonatedRun]:
        return lambda donated: _Unwritten(self)


def _is_worth_keeping(constant: Value) -> bool:
    if type(constant) is Placed:
        return True
    return without_repeats(concrete(constant, "jit")).size > _SMALL_CONSTANT


class _Unwritten:
    """A run that writes into no donated array, since the library's own code may hold it too."""

    note = ""

    def __init__(self, replay: Replay) -> None:
        self.outputs = replay.run
