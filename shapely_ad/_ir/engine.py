"""What an engine gives the rest of the library: kernels for primitives, and compiled programs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from shapely_ad._ir.primitive import AnyPrimitive, set_large_evaluator
from shapely_ad._ir.program import Program
from shapely_ad._ir.values import Params, Value


class Holder(Protocol):
    """A donated tensor. While its memory is being written, it has no `_data`."""

    _data: Value


# Donated tensors, each with the position of its successor among a program's outputs.
Donated: TypeAlias = Sequence[tuple[Holder, int]]


class DonatedRun(Protocol):
    """One run that may write into donated tensors, and leaves values in them if it fails."""

    # What has become of the tensors, for an error to say.
    note: str

    def outputs(self, arguments: list[Value]) -> list[Value]:
        """`arguments` is cleared, so that it does not count as sharing them."""


class Executable(Protocol):
    """A compiled program. A run keeps no state here, so several threads may run it at once."""

    def run(self, arguments: Sequence[Value]) -> list[Value]: ...

    def donating(self, successors: Mapping[int, int]) -> Callable[[Donated], DonatedRun]:
        """`successors` leads from positions among the inputs to those among the outputs."""


class Engine(Protocol):
    def kernels(self) -> Mapping[AnyPrimitive, Callable[..., Any]]:
        """What computes each of these primitives, in place of any definition in NumPy."""

    def evaluate_large(
        self, primitive: AnyPrimitive, operands: Sequence[Value], params: Params
    ) -> Any:
        """What the primitive's `evaluate` gives, where an operand has `MANY_ELEMENTS`."""

    def compile(self, program: Program) -> Executable:
        """For a closed program. Composites that the engine does not take whole, it decomposes."""


_host: Engine


def set_host(engine: Engine) -> None:
    """Have `engine` do all work on NumPy arrays."""
    global _host
    _host = engine
    set_large_evaluator(engine.evaluate_large)
    for primitive, kernel in engine.kernels().items():
        primitive.evaluate = kernel


def compile_on_host(program: Program) -> Executable:
    return _host.compile(program)
