"""The code under review."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mypy.nodes import (
    ClassDef,
    Decorator,
    Expression,
    ForStmt,
    FuncDef,
    FuncItem,
    IfStmt,
    MatchStmt,
    OverloadedFuncDef,
    Statement,
    TryStmt,
    WhileStmt,
    WithStmt,
)

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.syntax import expressions_in, statements_in


@dataclass(slots=True)
class Line:
    """A statement, with the expressions that are not in its blocks, each before its parts."""

    statement: Statement
    expressions: list[Expression]
    function: FuncItem | None
    """The innermost function around it."""


def lines_of(site: Site) -> list[Line]:
    """Every statement of the function in scope and those within it, or else of the module."""
    routine = site.routine
    if isinstance(routine, FuncItem):
        return list(_lines(routine.body.body, routine))
    return list(_lines(routine.defs, None))


def _lines(statements: Sequence[Statement], function: FuncItem | None) -> Iterator[Line]:
    for statement in statements_in(statements):
        parts = [part for node in _heads(statement) for part in expressions_in(node)]
        yield Line(statement, parts, function)
        inner = statement.func if isinstance(statement, Decorator) else statement
        if function is not None and isinstance(inner, FuncDef):
            checked = inner.expanded[-1] if inner.expanded else inner
            yield from _lines(checked.body.body, checked)


def _heads(statement: Statement) -> Sequence[Statement | Expression]:
    if isinstance(statement, IfStmt | WithStmt):
        return statement.expr
    if isinstance(statement, ForStmt | WhileStmt):
        return [statement.expr]
    if isinstance(statement, MatchStmt):
        return [statement.subject]
    if isinstance(statement, Decorator):
        return statement.decorators
    has_none = isinstance(statement, FuncDef | OverloadedFuncDef | ClassDef | TryStmt)
    return [] if has_none else [statement]
