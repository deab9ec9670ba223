"""A graph as text."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from shapely_ad._graphs.interface import Interface
from shapely_ad._ir.log import show_call, show_type
from shapely_ad._ir.program import Program
from shapely_ad._ir.tracers import Tracer
from shapely_ad._ir.values import Params, Slot, Value
from shapely_ad._program_ops.custom_vjp import Rule
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._transforms.tracing import Trace
from shapely_ad._transforms.trees import dotted, walk


def as_text(interface: Interface, trace: Trace) -> str:
    program, inputs = trace.program, list(walk(interface.arguments))
    names = {id(x._data): dotted(path) for path, x in inputs}
    declared = ", ".join(f"{dotted(path)}: {type_of(x)}" for path, x in inputs)
    lines = [f"graph {interface.name}({declared}):"]
    lines += _Listing(names).lines(program, "    ")
    returned, outputs = trace.result(), []
    for path, x in walk(returned):
        is_plain = not path or (len(path) == 1 and type(returned) in (tuple, list))
        outputs.append(names[id(x._data)] if is_plain else f"{dotted(path)}={names[id(x._data)]}")
    return "\n".join([*lines, f"    return {', '.join(outputs)}"])


class _Listing:
    """Names values in order, through every level of nesting."""

    def __init__(self, names: dict[int, str]) -> None:
        self._names = names
        self._results, self._constants = itertools.count(), itertools.count()

    def lines(self, program: Program, indent: str) -> Iterator[str]:
        for constant in program.constants():
            if is_literal(constant):
                self._names[id(constant)] = str(constant)
            elif id(constant) not in self._names:
                self._names[id(constant)] = name = f"%c{next(self._constants)}"
                yield f"{indent}{name}: {show_type(constant)} = constant"
        for results, primitive, operands, params in program.steps:
            call = show_call(primitive.name, self._used(operands), settings_of(params))
            yield f"{indent}{self._declared(results)} = {call}" if results else f"{indent}{call}"
            for name, nested in params.items():
                if isinstance(nested, Program):
                    yield f"{indent}    {name}({self._declared(nested.inputs)}):"
                    yield from self.lines(nested, f"{indent}        ")
                    yield f"{indent}        return {', '.join(self._used(nested.outputs))}"

    def _declared(self, slots: Sequence[Slot]) -> str:
        self._names.update((id(slot), f"%{next(self._results)}") for slot in slots)
        return ", ".join(f"{self._names[id(slot)]}: {show_type(slot)}" for slot in slots)

    def _used(self, values: Sequence[Value]) -> list[str]:
        return [self._names[id(x)] for x in values]


def settings_of(params: Params) -> Params:
    return {name: value for name, value in params.items() if not isinstance(value, Program | Rule)}


def type_of(x: AnyTensor) -> str:
    return f"{x.dtype.__name__}[{', '.join(map(repr, x._spec.shape))}]"


def is_literal(constant: Value) -> bool:
    return not constant.shape and not isinstance(constant, Tracer)
