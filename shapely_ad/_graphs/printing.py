"""A graph as text, and as Graphviz DOT."""

from __future__ import annotations

from shapely_ad._core.log import show_call, show_type
from shapely_ad._core.primitive import Tracer, Value
from shapely_ad._graphs.interface import Interface
from shapely_ad._tensor.storage import AnyTensor
from shapely_ad._transforms.tracing import Trace
from shapely_ad._transforms.trees import dotted, walk

_DOT_ESCAPES = {"\\": "\\\\", '"': '\\"', "&": "&amp;"}


def as_text(interface: Interface, trace: Trace) -> str:
    program, inputs = trace.program, list(walk(interface.arguments))
    names = {id(x._data): dotted(path) for path, x in inputs}
    declared = ", ".join(f"{dotted(path)}: {_type(x)}" for path, x in inputs)
    lines = [f"graph {interface.name}({declared}):"]
    for constant in program.constants():
        if _is_literal(constant):
            names[id(constant)] = str(constant)
        else:
            names[id(constant)] = f"%c{len(lines) - 1}"
            lines.append(f"    {names[id(constant)]}: {show_type(constant)} = constant")
    for number, (result, primitive, operands, params) in enumerate(program.steps):
        names[id(result)] = f"%{number}"
        call = show_call(primitive.name, (names[id(x)] for x in operands), params)
        lines.append(f"    %{number}: {show_type(result)} = {call}")
    returned, outputs = trace.result(), []
    for path, x in walk(returned):
        is_plain = not path or (len(path) == 1 and type(returned) in (tuple, list))
        outputs.append(names[id(x._data)] if is_plain else f"{dotted(path)}={names[id(x._data)]}")
    return "\n".join([*lines, f"    return {', '.join(outputs)}"])


def as_dot(interface: Interface, trace: Trace) -> str:
    lines = [f"digraph {_quoted(interface.name)} {{"]
    nodes: dict[int, str] = {}

    def add(value: object, shape: str, *label: str) -> str:
        node = nodes[id(value)] = f"n{len(lines)}"
        lines.append(f"    {node} [shape={shape}, label={_quoted(*label)}];")
        return node

    for path, x in walk(interface.arguments):
        add(x._data, "ellipse", dotted(path), _type(x))
    for constant in trace.program.constants():
        text = str(constant) if _is_literal(constant) else "constant"
        add(constant, "plaintext", text, show_type(constant))
    for result, primitive, operands, params in trace.program.steps:
        title = show_call(primitive.name, (), params) if params else primitive.name
        node = add(result, "box", title, show_type(result))
        for position, operand in enumerate(operands):
            order = f" [label={position}]" if len(operands) > 1 else ""
            lines.append(f"    {nodes[id(operand)]} -> {node}{order};")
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
