"""Tests that `__init__` made once, and kept in a field for the other methods to read."""

from __future__ import annotations

from collections.abc import Iterator

from mypy.nodes import (
    AssignmentStmt,
    ComparisonExpr,
    Expression,
    FuncDef,
    MemberExpr,
    NameExpr,
    OpExpr,
    UnaryExpr,
    Var,
)

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.syntax import statements_in
from mypy_plugin._compat.trials import probe
from mypy_plugin._flow.conditions import Condition, Path, certainties
from mypy_plugin._flow.outline import outline_of

FLAG_MUST_HOLD = "the sizes fit only as long as a field says what __init__ found of them"


def behind_flags(site: Site, also: Path = ()) -> Path:
    """The tests that gave the flags on the way here, as in `self.residual = c_in == c_out`.

    A subclass or `sa.replace` may set a flag otherwise, so what follows from these is listed.
    """
    path = outline_of(site).path_to(site.context) + also
    return tuple(
        Condition(source, outcome, source, source, outcome)
        for condition in path
        if condition.is_boolean
        for test, outcome in certainties(condition.test, bool(condition.outcome))
        for source in _sources(site, test)
    )


def _sources(site: Site, test: Expression) -> Iterator[Expression]:
    method = site.routine
    if not _is_field(test) or not isinstance(method, FuncDef) or not method.info:
        return
    assert isinstance(test, MemberExpr)
    initialiser = getattr(method.info.names.get("__init__"), "node", None)
    body = initialiser.body.body if isinstance(initialiser, FuncDef) else []
    stores = [
        statement.rvalue
        for statement in statements_in(body)
        if isinstance(statement, AssignmentStmt)
        if any(_is_field(target, test.name) for target in statement.lvalues)
    ]
    match stores:
        case [ComparisonExpr() | OpExpr() | UnaryExpr() as source]:
            if site.known_type(source) is None:  # The daemon may check this method alone.
                probe(site, lambda: site.infer(source, None))
            yield source


def _is_field(node: Expression, name: str | None = None) -> bool:
    match node:
        case MemberExpr(expr=NameExpr(node=Var(is_self=True))):
            return name in (None, node.name)
    return False
