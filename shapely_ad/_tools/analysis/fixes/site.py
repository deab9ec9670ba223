"""The code around one problem, and the edits that can be made there."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from shapely_ad._tools.analysis.results import Analysis, Position, Problem, Replacement, Span
from shapely_ad._tools.analysis.source import Extent, Source

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Proposal(NamedTuple):
    """Of those with one title, the first that works is offered."""

    title: str
    edits: tuple[Replacement, ...]


class Site:
    def __init__(self, analysis: Analysis, tree: ast.Module, problem: Problem, at: Span) -> None:
        self.analysis, self.tree, self.at = analysis, tree, at
        self.advice = "\n".join((problem.message, *problem.notes))
        self.source = Source(analysis.text)
        around = [node for node in ast.walk(tree) if self._holds(node)]
        exact = (
            n for n in around if isinstance(n, ast.expr | ast.AugAssign) and self.span(n) == at
        )
        self.node = next(exact, None)
        self.function = next((n for n in reversed(around) if isinstance(n, Function)), None)

    def span(self, node: ast.AST) -> Span:
        return self.source.span(Extent.of(node))

    def text(self, node: ast.AST) -> str:
        start, end = map(self.source.offset, self.span(node))
        return self.source.text[start:end]

    def label(self, node: ast.AST) -> str | None:
        span = self.span(node)
        return next((shape.label for shape in self.analysis.shapes if shape.span == span), None)

    def operands(self) -> list[ast.expr]:
        """The tensors that the op at fault is given."""
        match self.node:
            case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]):
                return [left, right]
            case ast.AugAssign(value=value):
                return [value]
            case ast.Call(callee, arguments, keywords):
                owner = [callee.value] if isinstance(callee, ast.Attribute) else []
                given = [*owner, *arguments, *(keyword.value for keyword in keywords)]
                return [node for node in given if "[" in (self.label(node) or "")]
        return []

    def value_of(self, name: str, before: Position) -> ast.expr | None:
        """What the name was last assigned, in the same function or else at the top level."""
        assigned = [
            node.value
            for node in in_scope(self.function or self.tree)
            if isinstance(node, ast.Assign) and self.span(node).end <= before
            if any(isinstance(target, ast.Name) and target.id == name for target in node.targets)
        ]
        return max(assigned, key=self.span, default=None)

    def library_names(self, name: str) -> Iterator[str]:
        """The ways in which this module may be able to spell one of the library's names."""
        yield name
        for node in in_scope(self.tree):
            for alias in node.names if isinstance(node, ast.Import) else ():
                if alias.name == "shapely_ad":
                    yield f"{alias.asname or alias.name}.{name}"

    def appending(self, node: ast.expr, suffix: str) -> tuple[Replacement, ...]:
        start, end = self.span(node)
        if is_atom(node):
            return (Replacement(Span(end, end), suffix),)
        before, after = self.source.offset(start), self.source.offset(end)
        text = self.source.text
        is_operand = isinstance(self.node, ast.BinOp) and node is not self.node
        # In `f(a + b)` the brackets are the call's, but those of `(a + b) @ c` will serve.
        if text[before - 1 : before] + text[after : after + 1] == "()" and is_operand:
            end = Position(end.line, end.column + 1)
            return (Replacement(Span(end, end), suffix),)
        return Replacement(Span(start, start), "("), Replacement(Span(end, end), f"){suffix}")

    def _holds(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.expr | ast.stmt):
            return False
        start, end = self.span(node)
        return start <= self.at.start and self.at.end <= end


def is_atom(node: ast.expr) -> bool:
    return isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript)


def in_scope(scope: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, Function | ast.ClassDef):
            yield from in_scope(child)
