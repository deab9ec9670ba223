"""Where names are bound, and which of those bindings reach a point in a function."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from mypy.nodes import (
    AssignmentExpr,
    AssignmentStmt,
    BreakStmt,
    CallExpr,
    ContinueStmt,
    Expression,
    ExpressionStmt,
    ForStmt,
    FuncDef,
    NameExpr,
    OperatorAssignmentStmt,
    RaiseStmt,
    RefExpr,
    ReturnStmt,
    Statement,
)
from mypy.types import CallableType, UninhabitedType, get_proper_type

from mypy_plugin._compat.syntax import (
    expressions_in,
    statements_in,
)
from mypy_plugin._flow.conditions import Condition, Path

_MAX_REACHES = 16


@dataclass(frozen=True, eq=False)
class Binding:
    """Where a name gets a value: all of `source` if `whole`, or else some part of it."""

    target: NameExpr
    source: Expression | OperatorAssignmentStmt
    whole: bool = True
    item: int | None = None
    """Its place in `source`, when that is unpacked. A negative one counts from the end."""
    iterates: bool = False


@dataclass(frozen=True)
class Reach:
    """One way in which a binding, or with None the value on entry, gets to a use of its name."""

    binding: Binding | None
    path: Path = ()
    certain: bool = True
    """False where `path` is not the whole story, as around a loop."""


ON_ENTRY = (Reach(None),)


@dataclass
class State:
    path: Path
    names: dict[object, tuple[Reach, ...]]
    live: bool = True

    def fork(self, *conditions: Condition) -> State:
        return State(self.path + conditions, dict(self.names), self.live)


def merge(before: State, arms: list[State]) -> State:
    live = [arm for arm in arms if arm.live]
    if len(live) < 2:
        return live[0] if live else replace(before, live=False)
    after = State(before.path, {})
    for name in {name: None for arm in live for name in arm.names}:
        ways = [arm.names.get(name, ON_ENTRY) for arm in live]
        if all(reaches is ways[0] for reaches in ways):
            after.names[name] = ways[0]
            continue
        merged = tuple(
            replace(reach, path=_extended(reach.path, arm.path[len(before.path) :]))
            for arm, reaches in zip(live, ways, strict=True)
            for reach in reaches
        )
        after.names[name] = merged if len(merged) <= _MAX_REACHES else doubted(merged)
    return after


def _extended(path: Path, more: Path) -> Path:
    return tuple(dict.fromkeys(path + more))


def doubted(reaches: Iterable[Reach]) -> tuple[Reach, ...]:
    return tuple(Reach(b, certain=False) for b in dict.fromkeys(r.binding for r in reaches))


_Assignment = tuple[Expression, Expression | OperatorAssignmentStmt, bool]


def assignments_in(node: Statement) -> Iterable[_Assignment]:
    """Each target in `node`, with its source and whether it iterates over that."""
    for statement in statements_in([node]):
        match statement:
            case AssignmentStmt():
                yield from ((target, statement.rvalue, False) for target in statement.lvalues)
            case OperatorAssignmentStmt():
                yield statement.lvalue, statement, False
            case ForStmt():
                yield statement.index, statement.expr, True
    for part in expressions_in(node):
        if isinstance(part, AssignmentExpr):
            yield part.target, part.value, False


def leaves_the_block(node: Statement) -> bool:
    match node:
        case ReturnStmt() | RaiseStmt() | BreakStmt() | ContinueStmt():
            return True
        case ExpressionStmt(expr=CallExpr(callee=RefExpr(node=FuncDef(type=signature)))):
            result = signature.ret_type if isinstance(signature, CallableType) else None
            return isinstance(get_proper_type(result), UninhabitedType)
    return False
