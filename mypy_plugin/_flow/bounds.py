"""How small or large a plain `int` can be, by where it comes from and by the tests on it."""

from __future__ import annotations

from collections.abc import Iterator

from mypy.nodes import (
    CallExpr,
    ConditionalExpr,
    Expression,
    IndexExpr,
    ListExpr,
    MemberExpr,
    NameExpr,
    OpExpr,
    SliceExpr,
    StarExpr,
    TupleExpr,
)

from mypy_plugin._compat.site import Site
from mypy_plugin._flow.conditions import identity
from mypy_plugin._flow.operands import part_of_shape
from mypy_plugin._flow.outline import outline_of
from mypy_plugin._flow.relations import Relation
from mypy_plugin._types.distances import distance
from mypy_plugin._types.formulas import value_of
from mypy_plugin._types.written import size_of
from shapely_ad._shapes.arguments import is_dim, is_sequence
from shapely_ad._shapes.dims import UNKNOWN, Dim
from shapely_ad._shapes.proofs import never_negative
from shapely_ad._shapes.values import Layer, Many, Spec

_MAX_DEPTH = 8


def least_int(site: Site, known: list[Relation]) -> int | None:
    """The least that any `int` among the arguments of this call can be, if that is known."""
    call = site.context
    if isinstance(call, IndexExpr):
        return _least_axis(site, known, call.base)
    if not isinstance(call, CallExpr):
        return None
    bounds = [bound for part in (call.callee, *call.args) for bound in _bounds(site, known, part)]
    found = [bound for bound in bounds if bound is not None]
    return min(found) if found and found == bounds else None


def window_ends(site: Site, known: list[Relation]) -> Iterator[tuple[object, list[Dim]]]:
    """Each slice of this subscript that starts at 0 or later, with sizes that it ends within."""
    key = site.context.index if isinstance(site.context, IndexExpr) else None
    for cut in key.items if isinstance(key, TupleExpr) else [key]:
        if isinstance(cut, SliceExpr) and (start := cut.begin_index) and (stop := cut.end_index):
            least = _least(site, known, start, _MAX_DEPTH)
            if least is not None and least >= 0:
                length = distance(site, start, stop)
                by_start = [most + length for most in _most(site, known, start)]
                yield cut, [*_most(site, known, stop), *by_start]


def _most(site: Site, known: list[Relation], node: Expression) -> Iterator[Dim]:
    for limit, is_strict in _limits(site, known, node, "<"):
        yield limit - is_strict
    if (bounds := _range_of(site, node)) and (stop := size_of(site, bounds[1])) is not None:
        yield stop - 1


def _range_of(site: Site, node: Expression) -> tuple[Expression | None, Expression] | None:
    """The start and the stop of the rising `range` that a loop variable runs over."""
    binding = outline_of(site).only_binding(node) if isinstance(node, NameExpr) else None
    match binding.source if binding and binding.iterates else None:
        case CallExpr(callee=NameExpr(fullname="builtins.range"), args=[stop]):
            return None, stop
        case CallExpr(callee=NameExpr(fullname="builtins.range"), args=[start, stop, *step]):
            sizes = [size_of(site, part) for part in step]
            return (
                (start, stop) if all(s is not None and never_negative(s) for s in sizes) else None
            )
    return None


def _least_axis(site: Site, known: list[Relation], tensor: Expression) -> int | None:
    """The least that a tensor's one `int` axis can be."""
    spec, outline = value_of(site, tensor), outline_of(site)
    if not isinstance(spec, Spec) or spec.shape.count(UNKNOWN) != 1:
        return None
    owner, axis = identity(tensor, outline.version), spec.shape.index(UNKNOWN)
    readings = (owner, axis), (owner, axis - len(spec.shape))
    sides = (side for left, _, right in known for side in (left, right) if side is not None)
    lengths = (side for side in sides if part_of_shape(site, outline, side) in readings)
    return max((bound for side in lengths for bound in _tested(site, known, side)), default=None)


def _bounds(site: Site, known: list[Relation], node: Expression) -> Iterator[int | None]:
    value = value_of(site, node)
    if isinstance(node, TupleExpr | ListExpr):
        for item in node.items:
            yield from _bounds(site, known, item.expr if isinstance(item, StarExpr) else item)
    elif value == UNKNOWN:
        yield _least(site, known, node, _MAX_DEPTH)
    elif _has_an_int(value):
        yield 0 if isinstance(value, Spec | Layer) or _is_a_shape(site, node) else None


def _has_an_int(value: object) -> bool:
    if isinstance(value, Spec | Layer | Many):
        parts = getattr(value, "shape", None) or getattr(value, "arguments", ())
        return _has_an_int(value.item if isinstance(value, Many) else parts)
    return any(map(_has_an_int, value)) if is_sequence(value) else value == UNKNOWN


def _is_a_shape(site: Site, node: Expression) -> bool:
    """Whether this is a tensor's shape, or some part of one."""
    if isinstance(node, IndexExpr):
        return _is_a_shape(site, node.base)
    is_named_so = isinstance(node, MemberExpr) and node.name == "shape"
    return is_named_so and isinstance(value_of(site, getattr(node, "expr", node)), Spec)


def _least(site: Site, known: list[Relation], node: Expression, depth: int) -> int | None:
    size = size_of(site, node)
    if isinstance(size, int):
        return size
    bounds = [*_tested(site, known, node), _by_origin(site, known, node, depth)]
    bounds.append(0 if is_dim(size) and never_negative(size) else None)
    return max((bound for bound in bounds if bound is not None), default=None)


def _tested(site: Site, known: list[Relation], node: Expression) -> Iterator[int]:
    limits = _limits(site, known, node, ">")
    return (limit + is_strict for limit, is_strict in limits if isinstance(limit, int))


def _limits(
    site: Site, known: list[Relation], node: Expression, order: str
) -> Iterator[tuple[Dim, bool]]:
    """Each size to which a test has put `node` in this order, and whether strictly so."""
    version = outline_of(site).version
    subject, reverse = identity(node, version), "<" if order == ">" else ">"
    for left, operator, right in known:
        for side, other, wanted in ((left, right, order), (right, left, reverse)):
            if side is None or other is None or identity(side, version) != subject:
                continue
            limit = size_of(site, other)
            if limit is not None and operator in (wanted, f"{wanted}=", "=="):
                yield limit, operator == wanted


def _by_origin(site: Site, known: list[Relation], node: Expression, depth: int) -> int | None:
    match node:
        case OpExpr(op="+" | "*" | "//" as op) if depth:
            a, b = (_least(site, known, part, depth - 1) for part in (node.left, node.right))
            if a is None or b is None or min(a, b) < 0:
                return None
            return a + b if op == "+" else a * b if op == "*" else 0
        case ConditionalExpr() if depth:
            a, b = (_least(site, known, arm, depth - 1) for arm in (node.if_expr, node.else_expr))
            return None if a is None or b is None else min(a, b)
        case CallExpr(callee=NameExpr(fullname="builtins.len")):
            return 0
        case NameExpr() if depth and (bounds := _range_of(site, node)):
            return 0 if bounds[0] is None else _least(site, known, bounds[0], depth - 1)
        case NameExpr() if depth and (binding := outline_of(site).only_binding(node)):
            source = binding.source
            if not isinstance(source, Expression):
                return None
            if binding.whole:
                return _least(site, known, source, depth - 1)
            return 0 if _is_a_shape(site, source) else None
    return 0 if _is_a_shape(site, node) else None
