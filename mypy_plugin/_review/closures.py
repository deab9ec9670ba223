"""Names that change shape behind the back of a function that uses them.

mypy checks a function where it is written, with the types that outer names have had so far.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeGuard

from mypy.nodes import (
    GDEF,
    AssignmentStmt,
    CallExpr,
    Decorator,
    Expression,
    ForStmt,
    FuncDef,
    FuncItem,
    LambdaExpr,
    NameExpr,
    Var,
    WhileStmt,
)
from mypy.types import NoneType, Type

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.syntax import contains, expressions_in
from mypy_plugin._compat.types import is_subtype, nested_types
from mypy_plugin._flow.bindings import Binding
from mypy_plugin._flow.outline import module_outline, outline_of
from mypy_plugin._review.body import Line
from mypy_plugin._solver.functions import signature_of
from mypy_plugin._solver.spelling import is_size
from mypy_plugin._types.decode import as_dim
from mypy_plugin._types.kinds import has_spec, members
from shapely_ad._shapes.dims import UNKNOWN

_STORING = ("append", "extend", "insert", "add")


def stale_names(site: Site, lines: list[Line]) -> Iterator[tuple[NameExpr, str]]:
    """Each such name's first use in a function, with what is left to run time."""
    found: set[tuple[FuncItem, Var]] = set()
    for function, line, name, variable in _captures(site, lines):
        outline = module_outline(site) if name.kind == GDEF else outline_of(site)
        bindings = outline.bindings_of.get(variable, [])
        if variable in outline.parameters:
            is_own = any(argument.variable is variable for argument in function.arguments)
        else:
            is_own = bool(bindings) and contains(function, bindings[0].target)
        if is_own or (function, variable) in found:
            continue
        if isinstance(line.statement, AssignmentStmt) and name in line.statement.lvalues:
            found.add((function, variable))
            yield name, f'"{name.name}" must keep the shape that the code around gives it'
        elif (later := _rebinding(site, name, function, bindings)) is not None and (
            name.kind == GDEF or _may_run_after(function, later, lines)
        ):
            found.add((function, variable))
            where = f"line {later.target.line} gives it another"
            yield name, f'"{name.name}" must still have this shape when this runs, but {where}'


def _captures(site: Site, lines: list[Line]) -> Iterator[tuple[FuncItem, Line, NameExpr, Var]]:
    """The uses, within a function that is kept for later, of names that have several shapes."""
    for line in lines:
        lambdas = (f for f in line.expressions if isinstance(f, LambdaExpr))
        scopes: list[tuple[FuncItem, list[Expression]]] = [
            (function, expressions_in(function))
            for function in lambdas
            if _is_kept(site, function, line)
        ]
        for function, nodes in scopes + (
            [(line.function, line.expressions)] if line.function else []
        ):
            for name in nodes:
                if isinstance(name, NameExpr) and _may_change(variable := name.node, site, name):
                    yield function, line, name, variable


def _may_change(variable: object, site: Site, name: NameExpr) -> TypeGuard[Var]:
    if not isinstance(variable, Var) or variable.type is None:
        return False
    shown = site.known_type(name) or variable.type
    return (shown != variable.type or len(members(shown)) > 1) and _is_sized(shown)


def _is_sized(typ: Type) -> bool:
    return any(has_spec(t) or (is_size(t) and as_dim(t) != UNKNOWN) for t in nested_types(typ))


def _is_kept(site: Site, function: LambdaExpr, line: Line) -> bool:
    """False for a lambda that is used up within its statement, as in `sa.grad(lambda ...)(x)`."""
    for call in line.expressions:
        if isinstance(call, CallExpr) and function in expressions_in(call):
            result = site.known_type(call)
            stores = getattr(call.callee, "name", "") in _STORING
            if not stores and result is not None and signature_of(result) is None:
                return False
    return True


def _rebinding(
    site: Site, name: NameExpr, function: FuncItem, bindings: list[Binding]
) -> Binding | None:
    """A later binding of the name, to something other than what the function takes it for."""
    shown = site.known_type(name)
    for binding in bindings:
        if shown is not None and binding.target.line > (function.end_line or function.line):
            source = binding.source if binding.whole else None
            given = site.known_type(source) if isinstance(source, Expression) else None
            options = members(given or getattr(name.node, "type", shown))
            if not all(isinstance(t, NoneType) or is_subtype(t, shown) for t in options):
                return binding
    return None


def _may_run_after(function: FuncItem, later: Binding, lines: list[Line]) -> bool:
    """False for a `def` that is only ever called, and that before `later` and outside its loop."""
    if not isinstance(function, FuncDef):
        return True
    statements = (line.statement for line in lines)
    loops = [
        s for s in statements if isinstance(s, ForStmt | WhileStmt) and contains(s, later.target)
    ]
    for line in lines:
        callees = {node.callee for node in line.expressions if isinstance(node, CallExpr)}
        for use in line.expressions:
            named = use.node if isinstance(use, NameExpr) else None
            if (named.func if isinstance(named, Decorator) else named) is function and (
                use not in callees
                or line.statement.line > later.target.line
                or line.function is not lines[0].function
                or any(contains(loop, use) for loop in loops)
            ):
                return True
    return False
