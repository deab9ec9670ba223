"""`x.shape == y.shape`, from which mypy would conclude too much."""

from __future__ import annotations

from mypy.nodes import ComparisonExpr, MemberExpr, NameExpr, StarExpr, TupleExpr
from mypy.plugin import MethodContext
from mypy.types import TupleType, Type

from mypy_plugin._compat.site import Site
from mypy_plugin._solver.spelling import is_size
from mypy_plugin._types.decode import as_dim
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.scope import uses_library
from shapely_ad._shapes.dims import Poly


def compare_shapes(encode: Encoder, ctx: MethodContext) -> Type:
    """Where one tuple has `N` and an equal one `M`, mypy narrows both items to `Never`.

    It narrows names and attributes alone, so `(*shape,)` is put in place of `shape`.
    """
    site, node = Site(ctx.api, ctx.context), ctx.context
    if not isinstance(node, ComparisonExpr) or not uses_library(site.module):
        return ctx.default_return_type
    types = [site.known_type(operand) for operand in node.operands]
    sizes = (
        size for typ in types if isinstance(typ, TupleType) for size in typ.items if is_size(size)
    )
    if not any(isinstance(as_dim(size), Poly) for size in sizes):
        return ctx.default_return_type
    for place, (operand, typ) in enumerate(zip(node.operands, types, strict=True)):
        if isinstance(operand, NameExpr | MemberExpr) and isinstance(typ, TupleType):
            node.operands[place] = copy = TupleExpr([StarExpr(operand)])
            copy.items[0].set_line(operand)
            copy.set_line(operand)
            site.infer(copy, None)
    return ctx.default_return_type
