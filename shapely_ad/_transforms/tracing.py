"""Recording what a function does to the tensors in its arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from shapely_ad._core.primitive import Value, innermost
from shapely_ad._core.recording import Program, Recorder
from shapely_ad._transforms.execution import Executable
from shapely_ad._transforms.simplification import simplify
from shapely_ad._transforms.trees import (
    Builder,
    builder,
    stored_leaves,
    warn_of_constants,
    warn_of_escaped,
)


class Trace:
    """A function for one signature: a program, and how to make the result from its outputs."""

    def __init__(self, program: Program, build: Builder, hides_rules: bool) -> None:
        self.program = program
        self.build = build
        self.hides_rules = hides_rules
        self.executable = Executable(program, fuse=True)

    def stands_in(self, arguments: Sequence[Value]) -> bool:
        """Whether the program may replace the function, whose custom derivatives it lacks."""
        if not self.hides_rules:
            return True
        return innermost(arguments) is None and not self.executable.holds_tracers

    def result(self) -> Any:
        """The result's tree, whose tensors hold the program's slots and constants."""
        return self.build(iter(self.program.outputs))

    def run(self, arguments: Sequence[Value]) -> Any:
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
    return Trace(simplify(program), builder(out), recorder.hides_rules)
