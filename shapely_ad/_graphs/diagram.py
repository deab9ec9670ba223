"""A graph as boxes and arrows, and those in Graphviz's DOT language."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from shapely_ad._graphs.interface import Interface
from shapely_ad._graphs.printing import is_literal, settings_of, type_of
from shapely_ad._ir.log import show_call, show_type
from shapely_ad._ir.program import Program
from shapely_ad._tensor.display import visible
from shapely_ad._transforms.tracing import Trace
from shapely_ad._transforms.trees import dotted, walk

_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})

Outline = Literal["ellipse", "box", "plaintext"]


@dataclass(eq=False)
class Node:
    outline: Outline
    label: tuple[str, ...]
    operands: list[Node] = field(default_factory=list)
    programs: list[Nested] = field(default_factory=list)


class Nested(NamedTuple):
    """A program that a step holds, such as the body of a loop."""

    name: str
    nodes: list[Node]
    outputs: list[Node]


def diagram(interface: Interface, trace: Trace) -> list[Node]:
    """Each node comes after its operands."""
    makers = {
        id(x._data): Node("ellipse", (dotted(path), type_of(x)))
        for path, x in walk(interface.arguments)
    }
    nodes = [*makers.values(), *_steps(trace.program, makers)]
    return nodes + [
        Node("ellipse", (dotted(("result", *path)), type_of(x)), [makers[id(x._data)]])
        for path, x in walk(trace.result())
    ]


def _steps(program: Program, makers: dict[int, Node]) -> list[Node]:
    nodes = []
    for constant in program.constants():
        text = str(constant) if is_literal(constant) else "constant"
        makers[id(constant)] = node = Node("plaintext", (text, show_type(constant)))
        nodes.append(node)
    for results, primitive, operands, params in program.steps:
        settings = settings_of(params)
        title = show_call(primitive.name, (), settings) if settings else primitive.name
        held = [_nested(name, p) for name, p in params.items() if isinstance(p, Program)]
        node = Node(
            "box", (title, *map(show_type, results)), [makers[id(x)] for x in operands], held
        )
        makers.update(dict.fromkeys(map(id, results), node))
        nodes.append(node)
    return nodes


def _nested(name: str, program: Program) -> Nested:
    makers = {
        id(slot): Node("ellipse", (f"input {position}", show_type(slot)))
        for position, slot in enumerate(program.inputs)
    }
    nodes = [*makers.values(), *_steps(program, makers)]
    return Nested(name, nodes, [makers[id(x)] for x in program.outputs])


def as_dot(name: str, nodes: list[Node]) -> str:
    lines = [f"digraph {_quoted(name)} {{"]
    names: dict[Node, str] = {}

    def write(node: Node) -> None:
        names[node] = own = f"n{len(lines)}"
        lines.append(f"    {own} [shape={node.outline}, label={_quoted(*node.label)}];")
        for position, operand in enumerate(node.operands):
            order = f" [label={position}]" if len(node.operands) > 1 else ""
            lines.append(f"    {names[operand]} -> {own}{order};")
        for program in node.programs:
            lines.append(f"    subgraph cluster_{len(lines)} {{ label={_quoted(program.name)};")
            for inner in program.nodes:
                write(inner)
            lines.append("    }")
            lines.extend(f"    {names[x]} -> {own} [style=dashed];" for x in program.outputs)

    for node in nodes:
        write(node)
    return "\n".join([*lines, "}", ""])


def _quoted(*lines: str) -> str:
    """A DOT string that shows exactly these lines."""
    return '"' + "\\n".join(visible(line).translate(_DOT_ESCAPES) for line in lines) + '"'
