"""The tests that a path through a function has passed or failed."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from mypy.nodes import (
    CallExpr,
    ComparisonExpr,
    Context,
    Expression,
    IndexExpr,
    IntExpr,
    MemberExpr,
    NameExpr,
    OpExpr,
    StrExpr,
    TupleExpr,
    UnaryExpr,
)

_NEGATED = {"is not": "is", "!=": "==", "not in": "in"}
_PURE = ("builtins.len", "builtins.isinstance")


@dataclass(frozen=True, eq=False)
class Condition:
    """`test` came out as `outcome`: True, False, or which case of a `match` or a union."""

    test: Expression
    outcome: int
    chain: Context
    """The statement that makes the choice, which an `if` shares with its `elif`s."""
    question: Hashable
    """Equal for two tests that must come out alike, or always opposite."""
    answer: int

    @property
    def is_boolean(self) -> bool:
        return isinstance(self.outcome, bool)


Path = tuple[Condition, ...]
Version = Callable[[NameExpr], Hashable]


def tested(test: Expression, outcome: bool, chain: Context, version: Version) -> Condition:
    plain, answer = test, outcome
    while isinstance(plain, UnaryExpr) and plain.op == "not":
        plain, answer = plain.expr, not answer
    match plain:
        case ComparisonExpr(operators=[operator], operands=operands) if operator in _NEGATED:
            question = _combined(_NEGATED[operator], operands, version)
            return Condition(test, outcome, chain, question, not answer)
    return Condition(test, outcome, chain, identity(plain, version), answer)


def identity(node: Expression, version: Version) -> Hashable:
    """Equal for expressions that have one value. `version` tells a name's bindings apart."""
    match node:
        case NameExpr():
            return version(node)
        case IntExpr(value=value) | StrExpr(value=value):
            return value
        case MemberExpr():
            return _combined(f".{node.name}", [node.expr], version)
        case ComparisonExpr():
            return _combined(" ".join(node.operators), node.operands, version)
        case OpExpr():
            return _combined(node.op, [node.left, node.right], version)
        case UnaryExpr():
            return _combined(node.op, [node.expr], version)
        case IndexExpr():
            return _combined("[]", [node.base, node.index], version)
        case TupleExpr():
            return _combined("()", node.items, version)
        case CallExpr(callee=NameExpr(fullname=name)) if name in _PURE:
            return _combined(name, node.args, version)
    return node


def _combined(operator: str, operands: Sequence[Expression], version: Version) -> Hashable:
    return operator, *(identity(operand, version) for operand in operands)


def are_compatible(path: Sequence[Condition]) -> bool:
    answers: dict[Hashable, int] = {}
    return all(answers.setdefault(c.question, c.answer) == c.answer for c in path)


def certainties(test: Expression, outcome: bool) -> Iterator[tuple[Expression, bool]]:
    """The simple tests whose outcome follows from that of the whole."""
    if isinstance(test, UnaryExpr) and test.op == "not":
        yield from certainties(test.expr, not outcome)
    elif isinstance(test, OpExpr) and test.op in ("and", "or"):
        if outcome == (test.op == "and"):
            yield from certainties(test.left, outcome)
            yield from certainties(test.right, outcome)
    else:
        yield test, outcome
