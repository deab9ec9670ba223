"""Arguments, with what their types forget read from the source."""

from __future__ import annotations

from mypy.nodes import (
    CallExpr,
    Expression,
    IndexExpr,
    ListExpr,
    MemberExpr,
    NameExpr,
    SliceExpr,
    StarExpr,
    TupleExpr,
)
from mypy.types import (
    Type,
)

from mypy_plugin._compat.site import Site
from mypy_plugin._types.decode import as_value
from mypy_plugin._types.distances import distance
from mypy_plugin._types.formulas import traced_size
from shapely_ad._shapes.dims import ANY, UNKNOWN, Dim, Unknown
from shapely_ad._shapes.proofs import never_negative
from shapely_ad._shapes.rules.subscripts import AfterStart
from shapely_ad._shapes.values import (
    UNDECIDED,
    Expanded,
    Many,
    Spec,
)


def argument_value(site: Site, typ: Type, expression: Expression | None) -> object:
    """As `as_value`, with what the type of a list or a slice forgets read from its source."""
    if isinstance(expression, ListExpr | TupleExpr):
        return tuple(item for node in expression.items for item in _written_items(site, node))
    if isinstance(expression, SliceExpr):
        return _written_slice(site, expression)
    value = as_value(typ)
    if value is UNKNOWN and expression is not None:
        size = size_of(site, expression)
        return UNKNOWN if size is None or isinstance(size, Unknown) else size
    if isinstance(value, Spec) and _adds_axis(expression):
        return Expanded(value.dtype, value.shape)
    return value


def size_of(site: Site, expression: Expression) -> Dim | None:
    """The size that an expression gives, once mypy has checked it. None if it is no int."""
    return traced_size(site, expression)


def _written_slice(site: Site, cut: SliceExpr) -> slice:
    low, high = cut.begin_index, cut.end_index
    start, stop, step = (
        None if node is None else argument_value(site, site.type_of(node), node)
        for node in (low, high, cut.stride)
    )
    if low is not None and high is not None and isinstance(start, Unknown):
        length = distance(site, low, high)
        if never_negative(length):
            stop = AfterStart(length)
    return slice(start, stop, step)


def _spread(typ: Type) -> tuple[object, ...]:
    """What `*iterable` adds to a sequence."""
    value = as_value(typ)
    if isinstance(value, tuple) and not isinstance(value, Spec):
        return value
    return (Many(ANY if value == ANY else UNDECIDED),)


def _written_items(site: Site, node: Expression) -> tuple[object, ...]:
    if isinstance(node, StarExpr):
        return _spread(site.type_of(node.expr))
    return (argument_value(site, site.type_of(node), node),)


def _adds_axis(expression: Expression | None) -> bool:
    match expression:
        case CallExpr(callee=MemberExpr(name="unsqueeze")):
            return True
        case IndexExpr(index=key):
            items = key.items if isinstance(key, TupleExpr) else [key]
            return any(isinstance(item, NameExpr) and item.name == "None" for item in items)
    return False
