"""After an edit to one function, keeping what is known of the others.

mypy checks the whole of an edited module. It is given one with their bodies left out.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple, TypeVar, cast

from shapely_ad._tools.analysis.results import Analysis, Hint, Position, Problem, Shape, Span
from shapely_ad._tools.analysis.source import Source

_Placed = TypeVar("_Placed", bound=Hint | Shape | Problem)
_Function = ast.FunctionDef | ast.AsyncFunctionDef

# These let a body bear on other code. A match in a string or a comment merely costs time.
_REACHES_OUT = re.compile(r"\b(global|import|mypy:)|#\s*type:(?!\s*ignore)")
_SAYS_NOTHING = re.compile(r"\s*(#(?!.*(mypy|type|coding)).*)?")


class _Sealed(NamedTuple):
    """A function whose body no other code can see into."""

    lines: range
    body: range
    text: list[str]
    name: str | None
    """Set if only code that spells this name can reach it, which is not so for a method."""

    @property
    def signature(self) -> list[str]:
        return self.text[: -len(self.body)]


class Outline:
    """A module, as its sealed functions and all the rest."""

    def __init__(self, source: Source, tree: ast.Module) -> None:
        self._lines = source.lines
        self._functions = [f for node in _functions(tree) if (f := _sealed(node, source.lines))]
        rest = list(source.lines)
        for function in reversed(self._functions):
            hidden = function.lines if function.name else function.body
            rest[hidden.start : hidden.stop] = [f"\0{function.name}"]
        self._interface = [line for line in rest if not _SAYS_NOTHING.fullmatch(line)]

    def unchanged_since(self, old: Outline, is_in_cycle: bool) -> list[tuple[_Sealed, _Sealed]]:
        """Each function that would be checked as before, as it was and as it is."""
        if self._interface != old._interface:
            return []
        pairs = list(zip(old._functions, self._functions, strict=True))
        redeclared = [now for before, now in pairs if before.signature != now.signature]
        if redeclared and (is_in_cycle or any(map(self._may_pass_on, redeclared))):
            return []
        return [
            (before, now)
            for before, now in pairs
            if before.text == now.text and not any(_names(now.text, f) for f in redeclared)
        ]

    def _may_pass_on(self, function: _Sealed) -> bool:
        """Whether the type of anything else, such as a field, may come from its signature."""
        outside = [line for line in self._interface if not line.startswith("\0")]
        outside += (line for f in self._functions if f is not function for line in f.signature)
        return _names(outside, function)

    def without(self, unchanged: Iterable[tuple[_Sealed, _Sealed]]) -> str:
        """The text with those bodies emptied, and every other line in its place."""
        lines = list(self._lines)
        for body in (now.body for _, now in unchanged):
            first = lines[body.start]
            filler = f"{first[: len(first) - len(first.lstrip())]}raise"
            lines[body.start : body.stop] = [filler] + [""] * (len(body) - 1)
        return "\n".join(lines)


def restore(new: Analysis, old: Analysis, unchanged: list[tuple[_Sealed, _Sealed]]) -> Analysis:
    """`new`, with what `old` has for the functions that were left out."""
    moves = {a: b for was, now in unchanged for a, b in zip(was.lines, now.lines, strict=True)}
    replaced = set(moves.values())

    def merged(fresh: Iterable[_Placed], kept: Iterable[_Placed]) -> tuple[_Placed, ...]:
        found = [x for x in fresh if x.span is None or x.span.start.line not in replaced]
        for item in kept:
            if item.span is not None and (start := item.span.start.line) in moves:
                ends = (Position(line + moves[start] - start, column) for line, column in item.span)
                found.append(cast("_Placed", item._replace(span=Span(*ends))))
        return tuple(found)

    def line_of(problem: Problem) -> int:
        return problem.span.start.line if problem.span else -1

    return Analysis(
        new.text,
        tuple(sorted(merged(new.problems, old.problems), key=line_of)),
        tuple(sorted(merged(new.shape_problems, old.shape_problems), key=line_of)),
        tuple(sorted(merged(new.hints, old.hints), key=attrgetter("span.end"))),
        merged(new.shapes, old.shapes),
    )


def _names(lines: Iterable[str], function: _Sealed) -> bool:
    return function.name is None or bool(re.search(rf"\b{function.name}\b", "\n".join(lines)))


def _functions(scope: ast.Module | ast.ClassDef) -> Iterator[_Function]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node)
        elif isinstance(node, _Function):
            yield node


def _sealed(node: _Function, lines: list[str]) -> _Sealed | None:
    first, last = node.body[0], node.body[-1]
    starts_line = not lines[first.lineno - 1][: first.col_offset].strip()
    # To mypy, a body with nothing in it may make a method abstract.
    is_trivial = all(map(_is_filler, node.body))
    if not starts_line or is_trivial or getattr(first, "decorator_list", None):
        return None
    body = range(first.lineno - 1, last.end_lineno or last.lineno)
    whole = range(node.lineno - 1, body.stop)
    text = lines[whole.start : whole.stop]
    if _REACHES_OUT.search("\n".join(text)) or _sets_attributes(node.body):
        return None
    may_be_coroutine = isinstance(node, ast.AsyncFunctionDef) or node.decorator_list
    if may_be_coroutine and any("yield" in line for line in text):  # That changes its type.
        return None
    is_named = node.col_offset == 0 and not node.name.startswith("__")
    return _Sealed(whole, body, text, node.name if is_named else None)


def _is_filler(statement: ast.stmt) -> bool:
    is_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_constant or isinstance(statement, ast.Pass | ast.Raise)


def _sets_attributes(nodes: Iterable[ast.AST]) -> bool:
    """Only statements can, so this keeps out of other expressions than their targets."""
    for node in nodes:
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            return True
        may_hold_targets = isinstance(node, ast.Tuple | ast.List | ast.Starred)
        if (may_hold_targets or not isinstance(node, ast.expr)) and _sets_attributes(
            ast.iter_child_nodes(node)
        ):
            return True
    return False
