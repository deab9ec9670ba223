"""Following lost shapes through a function, so that each is listed once and every op is counted."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from mypy.nodes import (
    CallExpr,
    ComparisonExpr,
    Context,
    Expression,
    IndexExpr,
    LambdaExpr,
    MemberExpr,
    NameExpr,
    OperatorAssignmentStmt,
    OpExpr,
    UnaryExpr,
)
from mypy.types import AnyType

from mypy_plugin._compat.passes import Visit
from mypy_plugin._compat.site import Site, Standing
from mypy_plugin._compat.syntax import Place, expressions_in, place_of
from mypy_plugin._flow.conditions import identity
from mypy_plugin._flow.facts import narrowed_type
from mypy_plugin._flow.outline import outline_of
from mypy_plugin._reporting.codes import UNCHECKED
from mypy_plugin._reporting.verdicts import Verdict, announce
from mypy_plugin._review.body import Line
from mypy_plugin._review.vagueness import (
    Vagueness,
    is_tensor_method,
    operands_of,
    vagueness,
    why_lost,
)
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_sparse, is_tensor, members
from mypy_plugin._types.names import SEQUENTIAL

_OPS = CallExpr, OpExpr, ComparisonExpr, UnaryExpr, IndexExpr, OperatorAssignmentStmt


@dataclass
class _Value:
    vagueness: Vagueness = Vagueness.NONE
    is_tensor: bool = False
    """Whether it has tensors or layers in it, which for an `Any` is told by where it came from."""
    origins: list[Context] = field(default_factory=list)
    """Where it became vague. An origin is left out once something on the way has been listed."""


class Losses:
    def __init__(self, site: Site, encode: Encoder, visits: dict[Place, Visit]) -> None:
        self._site, self._encode, self._visits = site, encode, dict(visits)
        self._outline = outline_of(site)
        self._values: dict[Context, _Value] = {}
        self._named: set[Hashable] = set()
        self.listed_lines: set[int] = set()
        """The lines that already say that a shape is taken on trust. An op's own claim does not."""

    def follow(self, lines: list[Line]) -> None:
        for line in lines:
            awaited = _in_sequential(line)
            nodes: list[Context] = [*_in_running_order(line.expressions)]
            if isinstance(line.statement, OperatorAssignmentStmt):
                nodes.append(line.statement)
            for node in nodes:
                if isinstance(node, NameExpr):
                    self._values[node] = self._name(node)
                elif node not in awaited or self._is_typed(node):
                    self._values[node] = self._result(node)
        for visit in self._visits.values():  # Such as a lambda from elsewhere that is called here.
            if visit.open_claim is not None:
                self.list_at(visit.node, visit.open_claim)

    def blame(self, call: CallExpr) -> None:
        """Take a call that is listed anyway for the named origin of what it loses."""
        self._named.add(call)

    def list_at(self, node: Context, message: str, is_trust: bool = True) -> None:
        if is_trust:
            self.listed_lines.add(node.line)
        self._site.at(node).report(message, UNCHECKED)

    def _is_typed(self, node: Context) -> bool:
        """False within a lambda that has yet to be called. Its caller lists it, if need be."""
        visit = self._visits.get(place_of(node))
        if visit is not None and visit.standing is Standing.UNTYPED:
            del self._visits[place_of(node)]
        return visit is not None and visit.standing is not Standing.UNTYPED

    def _typed(self, node: Expression) -> _Value:
        typ = self._site.known_type(node)
        if is_tensor(typ):
            typ = narrowed_type(self._site, self._encode, node, typ)
        return _Value() if typ is None else _Value(*vagueness(typ))

    def _name(self, name: NameExpr) -> _Value:
        value = self._typed(name)
        if value.vagueness:
            bindings = (reach.binding for reach in self._outline.reaches(name))
            sources = (self._values.get(binding.source) for binding in bindings if binding)
            causes = [s for s in sources if s is not None and s.vagueness >= value.vagueness]
            value.is_tensor = value.is_tensor or any(cause.is_tensor for cause in causes)
            value.origins = _origins(causes) if causes else [name]
        return value

    def _result(self, node: Context) -> _Value:
        operands = [self._values.get(operand, _Value()) for operand in operands_of(node)]
        vague = [operand for operand in operands if operand.vagueness]
        visit = (
            self._visits.pop(place_of(node), None)
            if isinstance(node, (*_OPS, MemberExpr))
            else None
        )
        if visit is not None and visit.standing is Standing.UNTYPED and not vague:
            visit = None  # It has been checked since, with the types of its parameters.
        if isinstance(node, Expression):
            value = self._typed(node)
        else:
            value = _Value(max(o.vagueness for o in operands), any(o.is_tensor for o in operands))
        is_lost = value.vagueness is Vagueness.LOST
        is_unseen = visit is None and is_lost and self._is_unseen(node, operands)
        value.is_tensor = value.is_tensor or is_unseen or (is_lost and node in self._named)
        if isinstance(node, MemberExpr | IndexExpr) and operands[0].vagueness:
            value.is_tensor = value.is_tensor or (
                is_lost and operands[0].is_tensor and not _is_shape(node)
            )
        causes = [operand for operand in vague if operand.vagueness >= value.vagueness]
        value.origins = _origins(causes) if causes else [node]
        is_op = visit is not None or is_unseen
        if is_op and (
            (visit is not None and visit.failed) or self._account_for(node, visit, vague)
        ):
            value.origins = []
        return value

    def _is_unseen(self, node: Context, operands: list[_Value]) -> bool:
        """Whether this is a tensor op for which mypy called no hook, since an `Any` is in it."""
        if not isinstance(node, _OPS):
            return False
        types = map(self._site.known_type, operands_of(node))
        has_tensor = any(operand.is_tensor for operand in operands)
        if isinstance(node, CallExpr):
            is_open = isinstance(self._site.known_type(node.callee), AnyType)
            return is_open and (has_tensor or is_tensor_method(node.callee))
        if isinstance(node, IndexExpr):
            return operands[0].is_tensor and isinstance(next(types), AnyType)
        operators = getattr(node, "operators", None) or [getattr(node, "op", "")]
        is_arithmetic = not set(operators) <= {"and", "or", "not", "is", "is not", "in", "not in"}
        has_any = any(isinstance(typ, AnyType) for typ in types)
        # mypy also reflects an operator onto a union, and asks no hook.
        is_skipped = has_any or isinstance(node, ComparisonExpr) or self._meets_matrices(node)
        return is_arithmetic and is_skipped and (has_tensor or operators == ["@"])

    def _meets_matrices(self, node: Context) -> bool:
        """Whether an operator's right side is one of several sparse matrices."""
        is_binary = isinstance(node, OpExpr | OperatorAssignmentStmt)
        right = self._site.known_type(operands_of(node)[-1]) if is_binary else None
        return right is not None and len(members(right)) > 1 and any(map(is_sparse, members(right)))

    def _account_for(self, node: Context, visit: Visit | None, vague: list[_Value]) -> bool:
        """Count an op and list what it needs. True if its result needs no further listing."""
        claim = visit.open_claim if visit is not None else None
        lost = [operand for operand in vague if operand.vagueness is Vagueness.LOST]
        if isinstance(node, CallExpr) and getattr(node.callee, "name", "") == "realize" and visit:
            return False
        if visit is not None and claim is None:
            lost = [operand for operand in lost if operand.is_tensor and visit.is_op]
            if not lost:
                return False
        announce(self._site.at(node), Verdict.UNCHECKED)
        origins = _origins(lost or vague)
        if claim is None and not lost and isinstance(node, ComparisonExpr):
            self.list_at(node, "left to run time: a comparison with several shapes. Swap its sides")
        elif claim is None and not lost and self._meets_matrices(node):
            self.list_at(
                node, "left to run time: one of several matrices. Do the op in each branch"
            )
        elif claim is None or (lost and visit is not None and visit.is_op):
            for loss in origins:
                self._name_the_loss(loss, node, claim)
        elif origins or not vague or (visit is not None and not visit.is_op):
            made = (o for o in origins if o.line != node.line and not isinstance(o, MemberExpr))
            origin = next((o for o in made if not isinstance(o, NameExpr)), None)
            note = f". The size was lost on line {origin.line}" if origin else ""
            self.list_at(node, claim + note, is_trust=visit is None or not visit.is_op)
        return True

    def _name_the_loss(self, origin: Context, op: Context, claim: str | None) -> None:
        key = identity(origin, self._outline.version) if isinstance(origin, Expression) else origin
        if key in self._named:
            return
        self._named.add(key)
        why = why_lost(self._site, origin)
        if isinstance(origin, NameExpr | MemberExpr):  # It came so, and this is its first use.
            self.list_at(op, f"{claim or 'left to run time: this op and those after it'}, as {why}")
        else:
            self.list_at(origin, f"left to run time: the shape is lost here, as {why}")


def _in_sequential(line: Line) -> set[Context]:
    calls = (node for node in line.expressions if isinstance(node, CallExpr))
    layers = (
        a for call in calls if getattr(call.callee, "fullname", "") == SEQUENTIAL for a in call.args
    )
    return {
        part for layer in layers if isinstance(layer, LambdaExpr) for part in expressions_in(layer)
    }


def _is_shape(node: Context) -> bool:
    return isinstance(node, MemberExpr) and node.name in ("shape", "ndim", "dtype")


def _origins(values: list[_Value]) -> list[Context]:
    return list(dict.fromkeys(origin for value in values for origin in value.origins))


def _in_running_order(nodes: list[Expression]) -> Iterator[Expression]:
    """Each expression after its operands. A long chain of ops would overflow a recursion."""
    done: set[Expression] = set()
    pending = [(node, False) for node in reversed(nodes)]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            yield node
        elif node not in done:
            done.add(node)
            pending += [(node, True), *((part, False) for part in reversed(operands_of(node)))]
