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
from shapely_ad._shapes.arguments import is_dim
from shapely_ad._shapes.dims import ANY, Dim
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
        parts = (expression.begin_index, expression.end_index, expression.stride)
        return slice(*(None if node is None else as_value(site.type_of(node)) for node in parts))
    value = as_value(typ)
    if isinstance(value, Spec) and _adds_axis(expression):
        return Expanded(value.dtype, value.shape)
    return value


def size_of(site: Site, expression: Expression) -> Dim | None:
    """The size that an expression gives, once mypy has checked it. None if it is no int."""
    typ = site.known_type(expression)
    value = None if typ is None else as_value(typ)
    return value if is_dim(value) else None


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
