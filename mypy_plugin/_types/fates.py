"""What becomes of a size that mypy would call an `int`, and so whether it may have a finer type."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum

from mypy.nodes import (
    AssertStmt,
    AssignmentStmt,
    CallExpr,
    ComparisonExpr,
    ConditionalExpr,
    Context,
    Expression,
    ExpressionStmt,
    FloatExpr,
    IfStmt,
    IndexExpr,
    LambdaExpr,
    MemberExpr,
    NameExpr,
    OpExpr,
    RefExpr,
    ReturnStmt,
    SliceExpr,
    StarExpr,
    TupleExpr,
    TypeInfo,
    UnaryExpr,
    Var,
    WhileStmt,
)
from mypy.types import TypeVarLikeType

from mypy_plugin._compat.site import Site
from mypy_plugin._types.decode import as_value
from mypy_plugin._types.kinds import is_bounded_by, is_tensor, members
from mypy_plugin._types.names import INT
from mypy_plugin._types.usage import Usage, usage_at
from shapely_ad._shapes.dims import UNKNOWN, Dim, Poly, Symbol, atoms
from shapely_ad._shapes.newtypes import NewTypeSymbol

# From the arguments of these, mypy infers the type of an empty container.
_FILLERS = frozenset(("append", "add", "extend", "insert", "update", "setdefault"))
_GENERIC_PACKAGES = ("builtins.", "collections.", "itertools.", "functools.", "math.")
_CONSUMERS = frozenset(
    [f"builtins.{name}" for name in ("range", "print", "str", "float", "bool")]
    + [f"math.{name}" for name in ("sqrt", "log", "log2", "exp", "pow")]
)
_EQUALITIES = frozenset(("==", "!=", "in", "not in"))


class Fate(IntEnum):
    """What becomes of a size, by how much depends on its type."""

    DROPPED = 0
    """Nothing is built from it, as in `range(n)`."""
    PASSED = 1
    """It goes to an op, a function or a declared type."""
    PINNED = 2
    """mypy would hold other ints to its type, as in `left = n; left -= 1` or `[n].append(7)`."""


# Where a value ends, or the expressions that carry it on.
_Step = Fate | list[Context]


def fate_of(site: Site, size: Dim) -> Fate:
    """The weightiest thing that happens to this expression, or to what is computed from it."""
    worst = Fate.DROPPED
    for _, fate in _ends(site, size):
        if (worst := max(worst, fate)) is Fate.PINNED:
            break
    return worst


def has_attributes_read(site: Site) -> bool:
    """Whether the code asks this expression, or what is computed from it, for an attribute."""
    usage = usage_at(site)
    return any(isinstance(usage.parent(end), MemberExpr) for end, _ in _ends(site, UNKNOWN))


def _ends(site: Site, size: Dim) -> Iterator[tuple[Context, Fate]]:
    usage, pending, seen = usage_at(site), [site.context], {site.context}
    while pending:
        step = _next_step(usage, value := pending.pop(), size)
        if isinstance(step, Fate):
            yield value, step
        else:
            pending.extend(node for node in step if node not in seen)
            seen.update(step)


def _next_step(usage: Usage, value: Context, size: Dim) -> _Step:
    match parent := usage.parent(value):
        case OpExpr() if _is_no_int(usage, parent):
            return Fate.DROPPED
        case OpExpr() | UnaryExpr() | TupleExpr() | StarExpr() | SliceExpr():
            return [parent]
        case ConditionalExpr() if parent.cond is not value:
            return [parent]
        case ConditionalExpr() | IfStmt() | WhileStmt() | AssertStmt():
            # mypy would not check the branch that a literal rules out.
            return Fate.PINNED if isinstance(size, int) else Fate.DROPPED
        case IndexExpr() if not usage.is_target(parent):
            return [parent] if parent.base is value else Fate.PASSED
        case ComparisonExpr():
            # Under strict equality mypy refuses to compare unlike literals or NewTypes.
            is_rigid = (
                isinstance(size.atom, NewTypeSymbol)
                if isinstance(size, Poly)
                else isinstance(size, int)
            )
            return Fate.PINNED if is_rigid and _EQUALITIES & {*parent.operators} else Fate.DROPPED
        case CallExpr():
            return _after_call(parent)
        case AssignmentStmt():
            return _after_assignment(usage, parent, size)
        case ReturnStmt():
            function = usage.parent(usage.parent(parent) or parent)
            return Fate.PINNED if isinstance(function, LambdaExpr) else Fate.PASSED
        case MemberExpr() | ExpressionStmt():
            return Fate.DROPPED
    return Fate.PINNED


def _is_no_int(usage: Usage, node: Expression, budget: int = 4) -> bool:
    """Whether the source alone shows a float or a tensor, as mypy may not have got this far."""
    match node:
        case OpExpr(op="/" | "@") | OpExpr(op="**", right=UnaryExpr(op="-")) | FloatExpr():
            return True
        case OpExpr(op="+" | "-" | "*" | "**", left=left, right=right):
            return _is_no_int(usage, left, budget) or _is_no_int(usage, right, budget)
        case UnaryExpr(expr=operand):
            return _is_no_int(usage, operand, budget)
        case NameExpr(node=Var(type=declared)) if declared is not None:
            return any(is_tensor(t) or isinstance(as_value(t), float) for t in members(declared))
        case NameExpr() if budget and (found := usage.definition(node)) is not None:
            return _is_no_int(usage, found[1], budget - 1)
    return False


def _after_assignment(usage: Usage, statement: AssignmentStmt, size: Dim) -> _Step:
    if statement.unanalyzed_type is not None and not statement.is_final_def:
        return Fate.PASSED
    targets: list[Expression] = [*statement.lvalues]
    reads: list[Context] = []
    while targets:
        match target := targets.pop():
            case TupleExpr():
                targets.extend(target.items)
            case NameExpr(is_new_def=True) if len(usage.bindings(target)) == 1:
                reads.extend(usage.reads(target))
            case MemberExpr(is_new_def=True) if _outlives_the_call(size, target):
                others = [use for use in usage.members(target.name) if use is not target]
                if any(map(usage.is_target, others)):
                    return Fate.PINNED
                reads.extend(others)
            case _:
                return Fate.PINNED
    return reads


def _outlives_the_call(size: Dim, attribute: MemberExpr) -> bool:
    """Whether the size means the same in every method, as a method's own variable does not."""
    if attribute.def_var is None or not isinstance(size, Poly):
        return False
    origins = (atom.origin for atom in atoms(size) if isinstance(atom, Symbol))
    owner = attribute.def_var.info.fullname
    return all(v.id.namespace == owner for v in origins if isinstance(v, TypeVarLikeType))


def _after_call(call: CallExpr) -> _Step:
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
