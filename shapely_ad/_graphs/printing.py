"""A graph as text, and as Graphviz DOT."""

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

_DOT_ESCAPES = {"\\": "\\\\", '"': '\\"', "&": "&amp;"}


def as_text(interface: Interface, trace: Trace) -> str:
    program, inputs = trace.program, list(walk(interface.arguments))
    names = {id(x._data): dotted(path) for path, x in inputs}
    declared = ", ".join(f"{dotted(path)}: {_type(x)}" for path, x in inputs)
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
            if _is_literal(constant):
                self._names[id(constant)] = str(constant)
            elif id(constant) not in self._names:
                self._names[id(constant)] = name = f"%c{next(self._constants)}"
                yield f"{indent}{name}: {show_type(constant)} = constant"
        for results, primitive, operands, params in program.steps:
            call = show_call(primitive.name, self._used(operands), _settings(params))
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


def _settings(params: Params) -> Params:
    return {name: value for name, value in params.items() if not isinstance(value, Program | Rule)}


def as_dot(interface: Interface, trace: Trace) -> str:
    lines = [f"digraph {_quoted(interface.name)} {{"]
    nodes: dict[int, str] = {}

    def add(value: object, shape: str, *label: str) -> str:
        node = nodes[id(value)] = f"n{len(lines)}"
        lines.append(f"    {node} [shape={shape}, label={_quoted(*label)}];")
        return node

    for path, x in walk(interface.arguments):
        add(x._data, "ellipse", dotted(path), _type(x))

    def draw(program: Program) -> None:
        for constant in program.constants():
            text = str(constant) if _is_literal(constant) else "constant"
            add(constant, "plaintext", text, show_type(constant))
        for results, primitive, operands, params in program.steps:
            settings = _settings(params)
            title = show_call(primitive.name, (), settings) if settings else primitive.name
            node = add(None, "box", title, *map(show_type, results))
            for position, operand in enumerate(operands):
                order = f" [label={position}]" if len(operands) > 1 else ""
                lines.append(f"    {nodes[id(operand)]} -> {node}{order};")
            for name, nested in params.items():
                if isinstance(nested, Program):
                    draw_nested(name, nested, node)
            nodes.update(dict.fromkeys(map(id, results), node))

    def draw_nested(name: str, program: Program, step: str) -> None:
        lines.append(f"    subgraph cluster_{len(lines)} {{ label={_quoted(name)};")
        for position, slot in enumerate(program.inputs):
            add(slot, "ellipse", f"input {position}", show_type(slot))
        draw(program)
        lines.append("    }")
        lines.extend(f"    {nodes[id(x)]} -> {step} [style=dashed];" for x in program.outputs)

    draw(trace.program)
    for path, x in walk(trace.result()):
        node = add(None, "ellipse", dotted(("result", *path)), _type(x))
        lines.append(f"    {nodes[id(x._data)]} -> {node};")
    return "\n".join([*lines, "}", ""])


def _type(x: AnyTensor) -> str:
    return f"{x.dtype.__name__}[{', '.join(map(repr, x._spec.shape))}]"


def _is_literal(constant: Value) -> bool:
    return not constant.shape and not isinstance(constant, Tracer)


def _quoted(*lines: str) -> str:
    """A DOT string that shows exactly these lines, with control characters spelled out."""
    visible = ("".join(c if c.isprintable() else repr(c)[1:-1] for c in line) for line in lines)
    return '"' + "\\n".join(line.translate(str.maketrans(_DOT_ESCAPES)) for line in visible) + '"'
