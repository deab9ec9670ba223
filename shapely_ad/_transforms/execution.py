"""Running a recorded program."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from shapely_ad._core.log import is_logging
from shapely_ad._core.primitive import Tracer, Value, innermost
from shapely_ad._core.recording import Program
from shapely_ad._fusion.machine import Call, Machine, direct, dispatched
from shapely_ad._fusion.planning import fused


class Executable:
    """A program, laid out for each way of running it when that is first needed.

    A run keeps no state here, so several threads may run it at once.
    """

    def __init__(self, program: Program, fuse: bool = False) -> None:
        self._fuse = fuse
        self._program = program
        self.holds_tracers = any(isinstance(x, Tracer) for x in program.constants())

    def run(self, arguments: Sequence[Value]) -> list[Value]:
        # Dispatch serves transforms and the log. Bare arrays can go straight to the kernels.
        dispatch = innermost(arguments) is not None or self.holds_tracers or is_logging()
        return (self._dispatched if dispatch else self._direct).run(arguments)

    def calls(self) -> list[Call]:
        """What runs the program on bare arrays."""
        return fused(self._program) if self._fuse else list(map(direct, self._program.steps))

    @cached_property
    def _dispatched(self) -> Machine:
        return Machine(self._program, list(map(dispatched, self._program.steps)))

    @cached_property
    def _direct(self) -> Machine:
        return Machine(self._program, self.calls())
