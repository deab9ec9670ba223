"""Where a function, a class or a module binds and reads each of its variables."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache

from mypy.nodes import (
    AssignmentStmt,
    Context,
    DelStmt,
    Expression,
    ListExpr,
    MemberExpr,
    MypyFile,
    NameExpr,
    Node,
    OpExpr,
    StarExpr,
    Statement,
    TupleExpr,
    UnaryExpr,
)
from mypy.patterns import Pattern

from mypy_plugin._compat.scopes import children, outermost_scope
from mypy_plugin._compat.site import Site

_TARGETS = frozenset(("lvalues", "lvalue", "indices", "target", "vars"))


class Usage:
    def __init__(self, scope: Node) -> None:
        self._parents: dict[Context, tuple[Node, str]] = {}
        self._names: dict[str, list[NameExpr]] = {}
        self._members: dict[str, list[MemberExpr]] = {}
        pending = [scope]
        while pending:
            node = pending.pop()
            if isinstance(node, NameExpr):
                self._names.setdefault(node.name, []).append(node)
            elif isinstance(node, MemberExpr):
                self._members.setdefault(node.name, []).append(node)
            for field, child in children(node):
                self._parents[child] = node, field
                pending.append(child)

    def parent(self, node: Context) -> Node | None:
        return self._parents[node][0] if node in self._parents else None

    def ancestors(self, node: Node) -> Iterator[Node]:
        while (parent := self.parent(node)) is not None:
            yield (node := parent)

    def statement(self, node: Node) -> Statement:
        return next(outer for outer in self.ancestors(node) if isinstance(outer, Statement))

    def reads(self, name: NameExpr) -> list[NameExpr]:
        return [use for use in self._occurrences(name) if not self.is_target(use)]

    def bindings(self, name: NameExpr) -> list[NameExpr]:
        return [use for use in self._occurrences(name) if self.is_target(use)]

    def is_target(self, node: Node) -> bool:
        """Whether this is assigned to or deleted."""
        parent, field = self._parents.get(node, (None, ""))
        if isinstance(parent, TupleExpr | ListExpr | StarExpr):
            return self.is_target(parent)
        is_loop_variable = field == "index" and isinstance(parent, Statement)
        return field in _TARGETS or is_loop_variable or isinstance(parent, DelStmt | Pattern)

    def definition(
        self, name: NameExpr, but_for: Callable[[Node], bool] | None = None
    ) -> tuple[AssignmentStmt, Expression] | None:
        """The one assignment that binds a variable, if it precedes `name`, and the value."""
        bindings = self.bindings(name)
        if but_for is not None:
            bindings = [target for target in bindings if not but_for(self.statement(target))]
        if len(bindings) != 1 or not bindings[0].is_new_def:
            return None
        target = bindings[0]
        statement = self.statement(target)
        if not isinstance(statement, AssignmentStmt) or not precedes(statement, name):
            return None
        pairs = (pair for whole in statement.lvalues for pair in _paired(whole, statement.rvalue))
        return next(((statement, value) for part, value in pairs if part is target), None)

    def starts_a_rebound_variable(self, value: Context) -> bool:
        """Whether mypy infers from this arithmetic the type of a variable that is bound again."""
        while isinstance(parent := self.parent(value), OpExpr | UnaryExpr):
            value = parent
        return isinstance(parent, AssignmentStmt) and any(
            isinstance(name, NameExpr) and name.is_inferred_def and len(self.bindings(name)) > 1
            for name in parent.lvalues
        )

    def members(self, name: str) -> list[MemberExpr]:
        """Every mention of an attribute by this name, of whatever object."""
        return self._members.get(name, [])

    def _occurrences(self, name: NameExpr) -> list[NameExpr]:
        return [use for use in self._names.get(name.name, ()) if use.node is name.node]


def usage_at(site: Site) -> Usage:
    scope = outermost_scope(site)
    # The daemon keeps the node of a module whose text has changed, but not its statements.
    return _usage(scope, scope.defs[0] if isinstance(scope, MypyFile) else None)


@lru_cache(maxsize=4)
def _usage(scope: Node, version: object) -> Usage:
    return Usage(scope)


def keeps_its_first_type(site: Site) -> bool:
    """Whether a variable takes its type from this expression, and must then hold other values."""
    return not site.allows_redefinition and usage_at(site).starts_a_rebound_variable(site.context)


def precedes(first: Node, second: Node) -> bool:
    end = first.end_line or first.line, first.end_column or first.column
    return end <= (second.line, second.column)


def _paired(target: Expression, value: Expression) -> Iterator[tuple[Expression, Expression]]:
    """Each target of `a, b = 1, 2`, with its value."""
    if not (isinstance(target, TupleExpr) and isinstance(value, TupleExpr)):
        yield target, value
    elif not any(isinstance(item, StarExpr) for item in (*target.items, *value.items)):
        for pair in zip(target.items, value.items, strict=False):
            yield from _paired(*pair)
