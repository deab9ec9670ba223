"""What one side of a comparison says: which sizes it gives, and of which tensor."""

from __future__ import annotations

from collections.abc import Hashable

from mypy.nodes import (
    CallExpr,
    Expression,
    IndexExpr,
    MemberExpr,
    NameExpr,
    SliceExpr,
    StarExpr,
    TupleExpr,
)

from mypy_plugin._compat.site import Site
from mypy_plugin._flow.conditions import identity
from mypy_plugin._flow.outline import Outline
from mypy_plugin._types.decode import as_value
from mypy_plugin._types.written import size_of
from shapely_ad._shapes.arguments import is_dim, is_sequence
from shapely_ad._shapes.dims import UNKNOWN, Dim, Shape
from shapely_ad._shapes.values import Many


def sizes_of(site: Site, node: Expression) -> Dim | Shape | None:
    """The size, or the tuple of sizes, that an expression gives."""
    if (size := size_of(site, node)) is not None:
        return size
    match node:
        case CallExpr(callee=NameExpr(fullname="builtins.tuple"), args=[whole]):
            return sizes_of(site, whole)
    typ = site.known_type(node)
    value = None if typ is None else as_value(typ)
    if not is_sequence(value) or any(isinstance(item, Many) for item in value):
        return None
    return tuple(item if is_dim(item) else UNKNOWN for item in value)


def part_of_shape(
    site: Site, outline: Outline, node: Expression
) -> tuple[Hashable, int | slice | None]:
    """The tensor whose sizes `node` reads, and which of them. None stands for their number."""
    match node:
        case TupleExpr(items=[StarExpr(expr=whole)]):
            return part_of_shape(site, outline, whole)
        case MemberExpr(name="shape" | "ndim" as name):
            return identity(node.expr, outline.version), slice(None) if name == "shape" else None
        case CallExpr(callee=NameExpr(fullname="builtins.len"), args=[sized]):
            owner, part = part_of_shape(site, outline, sized)
            if part == slice(None):
                return owner, None
            return identity(sized, outline.version), 0
        case IndexExpr(base=base, index=index):
            owner, part = part_of_shape(site, outline, base)
            if part == slice(None) and (key := _literal_key(site, index)) is not None:
                return owner, key
        case NameExpr() if (binding := outline.only_binding(node)) is not None:
            if isinstance(binding.source, Expression) and not binding.iterates:
                owner, part = part_of_shape(site, outline, binding.source)
                if binding.whole:
                    return owner, part
                if part == slice(None) and binding.item is not None:
                    return owner, binding.item
    return node, 0


def _literal_key(site: Site, index: Expression) -> int | slice | None:
    if not isinstance(index, SliceExpr):
        size = size_of(site, index)
        return size if isinstance(size, int) else None
    parts = (index.begin_index, index.end_index, index.stride)
    bounds = [None if part is None else size_of(site, part) or part for part in parts]
    literal = all(bound is None or isinstance(bound, int) for bound in bounds)
    return slice(*bounds) if literal else None
