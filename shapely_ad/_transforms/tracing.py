"""Recording what a function does to the tensors in its arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from shapely_ad._ir.engine import Executable, compile_on_host
from shapely_ad._ir.log import is_logging
from shapely_ad._ir.passes import simplify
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
        self.holds_tracers = any(isinstance(x, Tracer) for x in program.constants())

    @cached_property
    def executable(self) -> Executable:
        return compile_on_host(self.program)

    def result(self) -> Any:
        """The result's tree, whose tensors hold the program's slots and constants."""
        return self.build(iter(self.program.outputs))

    def run(self, arguments: Sequence[Value]) -> Any:
        # Dispatch serves transforms and the log. Bare arrays can go straight to the engine.
        if handler(arguments) is not None or self.holds_tracers or is_logging():
            return self.build(iter(self.program(arguments)))
        return self.build(iter(self.executable.run(arguments)))


def record(
    recorder: Recorder, f: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Trace:
    warn_of_constants(recorder.transform, dict(enumerate(args)) | kwargs, "is fixed in the trace")
    with recorder:
        inputs = [recorder.new_input(x._data) for x in stored_leaves((args, kwargs))]
        args, kwargs = builder((args, kwargs))(iter(inputs))
        out = f(*args, **kwargs)
        warn_of_escaped(recorder, out)
    program = recorder.program([x._data for x in stored_leaves(out)])
    return Trace(simplify(program), builder(out))
