"""Where a function binds and reads each of its variables, and what becomes of a value."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache

from mypy.nodes import (
    AssertStmt,
    AssignmentStmt,
    CallExpr,
    ComparisonExpr,
    ConditionalExpr,
    Context,
    DelStmt,
    Expression,
    ExpressionStmt,
    IfStmt,
    IndexExpr,
    LambdaExpr,
    ListExpr,
    MemberExpr,
    MypyFile,
    NameExpr,
    Node,
    OpExpr,
    RefExpr,
    ReturnStmt,
    SliceExpr,
    StarExpr,
    Statement,
    TupleExpr,
    TypeInfo,
    UnaryExpr,
    WhileStmt,
)
from mypy.patterns import Pattern

from mypy_plugin._compat.scopes import allows_redefinition, children, outermost_scope
from mypy_plugin._compat.site import Site
from mypy_plugin._types.kinds import is_bounded_by
from mypy_plugin._types.names import INT

_TARGETS = frozenset(("lvalues", "lvalue", "indices", "target", "vars"))
# From the arguments of these, mypy infers the type of an empty container.
_FILLERS = frozenset(("append", "add", "extend", "insert", "update", "setdefault"))
_GENERIC_PACKAGES = ("builtins.", "collections.", "itertools.", "functools.", "math.")
_CONSUMERS = frozenset(f"builtins.{name}" for name in ("range", "print", "str", "float", "bool"))


class Fate(IntEnum):
    """What becomes of a size, by how much depends on its type."""

    DROPPED = 0
    """Nothing is built from it, as in `range(n)`."""
    PASSED = 1
    """It goes to an op, a function or a declared type."""
    PINNED = 2
    """mypy would hold other ints to its type, as in `left = n; left -= 1` or `[n].append(7)`."""


class Usage:
    def __init__(self, scope: Node) -> None:
        self._parents: dict[Context, tuple[Node, str]] = {}
        self._names: dict[str, list[NameExpr]] = {}
        pending = [scope]
        while pending:
            node = pending.pop()
            if isinstance(node, NameExpr):
                self._names.setdefault(node.name, []).append(node)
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

    def definition(self, name: NameExpr) -> tuple[AssignmentStmt, Expression] | None:
        """The one assignment that binds a variable, if it precedes `name`, and the value."""
        bindings = self.bindings(name)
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

    def fate(self, value: Context) -> Fate:
        """The weightiest thing that happens to a size, or to what is computed from it."""
        worst, pending, seen = Fate.DROPPED, [value], {value}
        while pending and worst < Fate.PINNED:
            step = self._next_step(pending.pop())
            if isinstance(step, Fate):
                worst = max(worst, step)
            else:
                pending.extend(node for node in step if node not in seen)
                seen.update(step)
        return worst

    def _occurrences(self, name: NameExpr) -> list[NameExpr]:
        return [use for use in self._names.get(name.name, ()) if use.node is name.node]

    def _next_step(self, value: Context) -> Fate | list[Node]:
        """Where a value ends, or the expressions that carry it on."""
        parent, field = self._parents.get(value, (None, ""))
        match parent:
            case OpExpr() | UnaryExpr() | TupleExpr() | StarExpr() | SliceExpr():
                return [parent]
            case ConditionalExpr():
                return Fate.DROPPED if field == "cond" else [parent]
            case IndexExpr() if not self.is_target(parent):
                return [parent] if field == "base" else Fate.PASSED
            case ComparisonExpr():
                # Under strict equality mypy refuses to compare unlike literals or NewTypes.
                return Fate.PINNED if {"==", "!=", "in", "not in"} & {*parent.operators} else []
            case MemberExpr():
                return Fate.DROPPED
            case CallExpr():
                return _after_call(parent)
            case AssignmentStmt():
                return self._after_assignment(parent)
            case ReturnStmt():
                function = self.parent(self.parent(parent) or parent)
                return Fate.PINNED if isinstance(function, LambdaExpr) else Fate.PASSED
            case ExpressionStmt() | IfStmt() | WhileStmt() | AssertStmt():
                return Fate.DROPPED
        return Fate.PINNED

    def _after_assignment(self, statement: AssignmentStmt) -> Fate | list[Node]:
        if statement.unanalyzed_type is not None and not statement.is_final_def:
            return Fate.PASSED
        names: list[Node] = [*statement.lvalues]
        reads: list[Node] = []
        while names:
            name = names.pop()
            if isinstance(name, TupleExpr):
                names.extend(name.items)
            elif isinstance(name, NameExpr) and name.is_new_def and len(self.bindings(name)) == 1:
                reads.extend(self.reads(name))
            else:
                return Fate.PINNED
        return reads


def usage_at(site: Site) -> Usage:
    scope = outermost_scope(site)
    # The daemon keeps the node of a module whose text has changed, but not its statements.
    return _usage(scope, scope.defs[0] if isinstance(scope, MypyFile) else None)


@lru_cache(maxsize=4)
def _usage(scope: Node, version: object) -> Usage:
    return Usage(scope)


def keeps_its_first_type(site: Site) -> bool:
    """Whether a variable takes its type from this expression, and must then hold other values."""
    return not allows_redefinition(site) and usage_at(site).starts_a_rebound_variable(site.context)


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


def _after_call(call: CallExpr) -> Fate | list[Node]:
    callee = call.callee
    if not isinstance(callee, RefExpr):
        return Fate.PASSED
    if callee.fullname in _CONSUMERS or (
        isinstance(callee, MemberExpr) and callee.name == "format"
    ):
        return Fate.DROPPED
    if isinstance(callee.node, TypeInfo):
        variables = callee.node.defn.type_vars
        if variables and not any(is_bounded_by(variable, INT) for variable in variables):
            return Fate.PINNED
    if callee.fullname.startswith(_GENERIC_PACKAGES):
        return [call]
    is_filler = isinstance(callee, MemberExpr) and callee.name in _FILLERS
    return Fate.PINNED if is_filler else Fate.PASSED
