"""Searching mypy's syntax trees."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

from mypy.argmap import map_actuals_to_formals
from mypy.nodes import (
    LDEF,
    Block,
    CallExpr,
    ClassDef,
    Context,
    Decorator,
    Expression,
    ForStmt,
    FuncDef,
    FuncItem,
    IfStmt,
    ImportAll,
    ImportFrom,
    LambdaExpr,
    MatchStmt,
    MypyFile,
    Node,
    Statement,
    TryStmt,
    WhileStmt,
    WithStmt,
)
from mypy.server.subexpr import get_subexpressions
from mypy.traverser import all_name_and_member_expressions
from mypy.types import CallableType, NoneType, Type

Place = tuple[int, int, int | None, int | None]
_BLOCKS: dict[type, Callable[[Any], Iterable[Block | None]]] = {
    Block: lambda s: [s],
    ClassDef: lambda s: [s.defs],
    ForStmt: lambda s: [s.body, s.else_body],
    IfStmt: lambda s: [*s.body, s.else_body],
    MatchStmt: lambda s: s.bodies,
    TryStmt: lambda s: [s.body, *s.handlers, s.else_body, s.finally_body],
    WhileStmt: lambda s: [s.body, s.else_body],
    WithStmt: lambda s: [s.body],
}


def place_of(node: Context) -> Place:
    """Where a node stands, which it shares with the nodes that mypy makes up in its stead."""
    return node.line, node.column, node.end_line, node.end_column


def contains(outer: Context, node: Context) -> bool:
    start, end = (outer.line, outer.column), (outer.end_line or 0, outer.end_column or 0)
    return start <= (node.line, node.column) < end


def expressions_in(node: Node) -> list[Expression]:
    """Every expression in `node`, each before its parts."""
    return get_subexpressions(node)


def statements_in(statements: Iterable[Statement]) -> Iterator[Statement]:
    """These statements and those within them, in order, short of the bodies of functions."""
    for statement in statements:
        yield statement
        blocks = _BLOCKS.get(type(statement))
        for block in blocks(statement) if blocks else ():
            if block is not None and not block.is_unreachable:
                yield from statements_in(block.body)


def all_statements(statements: Iterable[Statement]) -> Iterator[Statement]:
    for statement in statements_in(statements):
        yield statement
        function = statement.func if isinstance(statement, Decorator) else statement
        if isinstance(function, FuncDef):
            yield from all_statements(function.body.body)


def first_statement(routine: FuncItem | MypyFile) -> Statement | None:
    """Tells versions apart: the daemon keeps a function's node through an edit, but not this."""
    return routine.body if isinstance(routine, FuncItem) else next(iter(routine.defs), None)


def written_arguments(call: CallExpr, signature: CallableType) -> Iterator[tuple[Expression, Type]]:
    """Each argument that is not starred, with the type of its parameter."""
    formals = signature.arg_kinds, signature.arg_names
    mapping = map_actuals_to_formals(call.arg_kinds, call.arg_names, *formals, lambda _: NoneType())
    for declared, places in zip(signature.arg_types, mapping, strict=True):
        yield from ((call.args[i], declared) for i in places if not call.arg_kinds[i].is_star())


def imported_modules(module: MypyFile) -> Iterator[str]:
    """What a module that is being checked imports, in any scope."""
    for statement in module.imports:
        if isinstance(statement, ImportFrom | ImportAll):
            yield "" if statement.relative else statement.id
        else:
            yield from (name for name, _ in cast("Any", statement).ids)


def captures_locals(function: LambdaExpr) -> bool:
    own = {argument.variable for argument in function.arguments}
    names, _ = all_name_and_member_expressions(function.expr())
    return any(name.kind == LDEF and name.node not in own for name in names)
