"""Recording primitives as a program, to replay or transpose them later."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from shapely_ad._ir.placement import Place, place_of
from shapely_ad._ir.primitive import MultiPrimitive, Primitive, quiet_context
from shapely_ad._ir.program import Program, Step
from shapely_ad._ir.tracers import STAGER, Interpreter, Tracer, innermost
from shapely_ad._ir.values import Derivative, Function, Params, Slot, Value, elements, slot_like

_Result = TypeVar("_Result")
_Given = TypeVar("_Given", bound=Derivative)
# So few elements, such as those of a key, cost nothing to compute.
_FEW_ELEMENTS = 1 << 10


class Recorded(Tracer):
    # Steps hold the slot alone: with the tracer they would form a cycle, and be freed late.
    __slots__ = ("slot",)
    owner: Recorder

    def __init__(self, owner: Recorder, slot: Slot) -> None:
        self.owner = owner
        self.slot = slot
        self.shape = slot.shape
        self.dtype = slot.dtype

    def place(self) -> Place | None:
        return self.owner.place()

    def refusal(self, use: str) -> str:
        return (
            f"{use} needs the tensor's values, but under {self.owner.transform} only its shape is "
            "known. Choose with sa.where or sa.cond, or do this outside the traced function"
        )


class Recorder(Interpreter):
    _place: Place | None = None
    _searched = 0  # How many steps are known to hold no placed value.

    def __init__(self, transform: str) -> None:
        super().__init__(transform)
        self._inputs: list[Slot] = []
        self._steps: list[Step] = []

    def expect(self, arguments: Iterable[Value]) -> None:
        """Note that the program will run where these do."""
        self._place = place_of(arguments)

    def place(self) -> Place | None:
        """Where the program will run, going by its arguments and by what it has closed over."""
        while self._place is None and self._searched < len(self._steps):
            self._place = place_of(self._steps[self._searched].operands)
            self._searched += 1
        return self._place

    def new_input(self, like: Value) -> Recorded:
        self._inputs.append(slot_like(like))
        return Recorded(self, self._inputs[-1])

    def apply(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        result = Slot(*primitive.infer(*operands, **params))
        self._steps.append(Step((result,), primitive, self._slots(operands), params))
        return Recorded(self, result)

    def apply_multi(
        self, primitive: MultiPrimitive, operands: Sequence[Value], params: Params
    ) -> Sequence[Value]:
        if primitive.stage is not None:
            operands, params = primitive.stage(operands, params)
            if innermost(operands, self) is not self:  # It closed over a later transform's tracer.
                return primitive.bind_all(operands, params)
        results = primitive.result_slots(operands, params)
        self._steps.append(Step(results, primitive, self._slots(operands), params))
        return [Recorded(self, slot) for slot in results]

    def run(self, f: Callable[[list[Value]], _Result], like: Iterable[Value]) -> _Result:
        """`f` of new inputs, which are shaped as those in `like`."""
        self.expect(like := list(like))
        with self:
            return f([self.new_input(x) for x in like])

    def record(self, f: Function, like: Iterable[Value]) -> Program:
        return self.program(self.run(f, like))

    def program(self, outputs: Sequence[Value]) -> Program:
        return Program(self._inputs, self._steps, self._slots(outputs))

    def _slots(self, values: Sequence[_Given]) -> list[_Given | Slot]:
        return [x.slot if isinstance(x, Recorded) and x.owner is self else x for x in values]


class Stager(Recorder):
    """Records even the ops on what a function closes over, as a branch that may not run needs.

    An op on arrays alone is computed, unless it raises: its error then belongs to the program.
    """

    def run(self, f: Callable[[list[Value]], _Result], like: Iterable[Value]) -> _Result:
        # In a copy of the context, no interrupt can leave this in charge of later ops.
        context = contextvars.copy_context()
        context.run(STAGER.set, self)
        return context.run(super().run, f, like)

    def apply(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> Value:
        if innermost(operands) is None and self._computes(primitive, operands, params):
            with contextlib.suppress(ArithmeticError, LookupError, ValueError):
                return quiet_context().run(primitive.bind, operands, params)
        return super().apply(primitive, operands, params)

    def _computes(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> bool:
        return True


class DryRun(Stager):
    """Finds a function's shapes, and does none of its real work."""

    def _computes(self, primitive: Primitive, operands: Sequence[Value], params: Params) -> bool:
        values = (*operands, *primitive.result_slots(operands, params))
        return max(map(elements, values)) <= _FEW_ELEMENTS


def with_inputs(program: Program, constants: Sequence[Value]) -> Program:
    """The program with first inputs in place of these constants."""
    slots = {id(x): slot_like(x) for x in constants}

    def named(values: Sequence[Value]) -> list[Value]:
        return [slots.get(id(x), x) for x in values]

    steps = [step._replace(operands=named(step.operands)) for step in program.steps]
    return Program([*slots.values(), *program.inputs], steps, named(program.outputs))


def closed(*programs: Program) -> tuple[list[Program], list[Value]]:
    """The programs with the tracers that any of them holds as first inputs, and those tracers."""
    held: dict[int, Value] = {
        id(x): x for p in programs for x in p.constants() if isinstance(x, Tracer)
    }
    tracers = list(held.values())
    return [with_inputs(program, tracers) for program in programs], tracers
