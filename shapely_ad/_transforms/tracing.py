"""Recording what a function does to the tensors in its arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from shapely_ad._ir.engine import Executable, compile_on_host
from shapely_ad._ir.log import is_logging
from shapely_ad._ir.passes import simplify
from shapely_ad._ir.placement import Place, is_transient
from shapely_ad._ir.program import Program
from shapely_ad._ir.recording import Recorder
from shapely_ad._ir.tracers import Tracer, handler
from shapely_ad._ir.values import Value
from shapely_ad._transforms.trees import (
    Builder,
    builder,
    stored_leaves,
    warn_of_constants,
    warn_of_escaped,
)


class Trace:
    """A function for one signature: a program, and how to make the result from its outputs."""

    def __init__(self, program: Program, build: Builder) -> None:
        self.program = program
        self.build = build
        self._held = [x for x in program.constants() if isinstance(x, Tracer)]
        self.holds_tracers = any(map(is_transient, self._held))
        self._by_place: dict[Place, Executable] = {}

    @cached_property
    def executable(self) -> Executable:
        return compile_on_host(self.program)

    def compiled_for(self, arguments: Sequence[Value]) -> Executable | None:
        """The program, compiled for where the arguments lie. None inside another transform."""
        top = handler([*arguments, *self._held] if self._held else arguments)
        if not isinstance(top, Place):
            return self.executable if top is None else None
        if top not in self._by_place:
            self._by_place[top] = top.compile(self.program)
        return self._by_place[top]

    def result(self) -> Any:
        """The result's tree, whose tensors hold the program's slots and constants."""
        return self.build(iter(self.program.outputs))

    def run(self, arguments: Sequence[Value]) -> Any:
        # Dispatch serves transforms and the log. Bare arrays can go straight to the engine.
        if (
            self.holds_tracers
            or is_logging()
            or (executable := self.compiled_for(arguments)) is None
        ):
            return self.build(iter(self.program(arguments)))
        return self.build(iter(executable.run(arguments)))


def record(
    recorder: Recorder, f: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Trace:
    warn_of_constants(recorder.transform, dict(enumerate(args)) | kwargs, "is fixed in the trace")
    recorder.expect(arrays := [x._data for x in stored_leaves((args, kwargs))])
    with recorder:
        inputs = list(map(recorder.new_input, arrays))
        args, kwargs = builder((args, kwargs))(iter(inputs))
        out = f(*args, **kwargs)
        warn_of_escaped(recorder, out)
    program = recorder.program([x._data for x in stored_leaves(out)])
    return Trace(simplify(program), builder(out))
