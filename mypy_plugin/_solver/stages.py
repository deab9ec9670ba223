"""Lists of unlike modules, which mypy would take for lists of `object`, and refuse to call."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from mypy.join import join_type_list
from mypy.nodes import (
    ARG_STAR,
    AssignmentStmt,
    CallExpr,
    Context,
    Expression,
    ExpressionStmt,
    ForStmt,
    IndexExpr,
    ListComprehension,
    ListExpr,
    MemberExpr,
    NameExpr,
    Node,
    StarExpr,
    Statement,
    TupleExpr,
)
from mypy.plugin import FunctionContext
from mypy.types import Instance, TupleType, Type, get_proper_type

from mypy_plugin._compat.site import Routine, Site
from mypy_plugin._compat.syntax import all_statements, expressions_in, first_statement
from mypy_plugin._compat.types import make_simplified_union
from mypy_plugin._solver.functions import signature_of
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import fixed_items, members
from mypy_plugin._types.names import MODULE

_inferring: list[ListExpr] = []


def among_stages(site: Site, module: Instance) -> Type:
    """The union of all the list's items, if `module` is one. mypy's join of the items keeps it.

    Only a list whose items get called is changed, since any other may pass as it is.
    """
    display = _displays(site.routine, first_statement(site.routine)).get(site.context)
    if display is None or display in _inferring:
        return module
    _inferring.append(display)
    try:
        items = [
            module if item is site.context else site.infer_quietly(item) for item in display.items
        ]
    finally:
        _inferring.pop()
    if not all(map(signature_of, items)) or signature_of(join_type_list(items)):
        return module
    return make_simplified_union(items) if _has_items_called(site, display) else module


@lru_cache(maxsize=2)
def _displays(routine: Routine, version: Statement | None) -> dict[Context, ListExpr]:
    """The list in which each expression is one of the first two items, where a join begins."""
    return {
        item: node
        for node in expressions_in(routine)
        if isinstance(node, ListExpr)
        and len(node.items) > 1
        and StarExpr not in map(type, node.items)
        for item in node.items[:2]
    }


def _has_items_called(site: Site, display: Expression) -> bool:
    statements = list(all_statements(site.module.defs))
    names = {name for statement in statements for name in _holders(statement, display)}
    for loop in (statement for statement in statements if isinstance(statement, ForStmt)):
        is_over_it = display in expressions_in(loop.expr) or names & _names(loop.expr)
        if is_over_it and any(
            _names(callee) & _names(loop.index) for callee in _callees(loop.body)
        ):
            return True
    picked = (callee for callee in _callees(site.module) if isinstance(callee, IndexExpr))
    return any(names & _names(callee.base, outermost=True) for callee in picked)


def _holders(statement: Statement, display: Expression) -> set[str]:
    """What this statement keeps the display in, whole or as one row of a list."""
    match statement:
        case AssignmentStmt(lvalues=[holder], rvalue=value):
            pass
        case ExpressionStmt(
            expr=CallExpr(callee=MemberExpr(name="append", expr=holder), args=[value])
        ):
            pass
        case _:
            return set()
    rows = value.items if isinstance(value, ListExpr) else []
    rows = [value.generator.left_expr] if isinstance(value, ListComprehension) else rows
    return _names(holder, outermost=True) if display in (value, *rows) else set()


def _callees(node: Node) -> Iterator[Expression]:
    return (part.callee for part in expressions_in(node) if isinstance(part, CallExpr))


def _names(node: Expression, outermost: bool = False) -> set[str]:
    parts = [node] if outermost else expressions_in(node)
    return {part.name for part in parts if isinstance(part, NameExpr | MemberExpr)}


def starred_stages(encode: Encoder, ctx: FunctionContext) -> Type:
    """`(first, *rest)` or `[*rest, last]`, which mypy checks as a call."""
    site, display = Site(ctx.api, ctx.context), ctx.context
    joined = get_proper_type(ctx.default_return_type)
    if not isinstance(display, ListExpr | TupleExpr) or not isinstance(joined, Instance):
        return joined
    if StarExpr not in map(type, display.items) or signature_of(joined.args[0]):
        return joined
    [given] = site.arguments(ctx, [ARG_STAR])
    items = [member for argument in given for member in members(argument.type)]
    if not any(map(_is_module, items)) or not all(map(signature_of, items)):
        return joined
    is_called = _has_items_called(site, display)
    return joined.copy_modified(args=[make_simplified_union(items)]) if is_called else joined


def iterate_stages(encode: Encoder, ctx: FunctionContext) -> Type:
    """`zip`, `enumerate` or `reversed` of a tuple of unlike modules, which mypy joins too."""
    result = get_proper_type(ctx.default_return_type)
    given = [types[0] for types in ctx.arg_types if types]
    if not isinstance(result, Instance) or len(result.args) != 1 or not any(map(_stages_in, given)):
        return result
    if result.type.name != "zip":
        return result.copy_modified(args=[_stages_in(given[0]) or result.args[0]])
    row = get_proper_type(result.args[0])
    if not isinstance(row, TupleType):
        return result
    items = [_stages_in(typ) or item for typ, item in zip(given, row.items, strict=False)]
    return result.copy_modified(args=[row.copy_modified(items=items)])


def _stages_in(typ: Type) -> Type | None:
    items = [get_proper_type(item) for item in fixed_items(typ) or ()]
    return make_simplified_union(items) if any(map(_is_module, items)) else None


def _is_module(typ: Type) -> bool:
    return isinstance(typ, Instance) and typ.type.has_base(MODULE)
