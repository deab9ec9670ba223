"""Arithmetic on ints that are typed as dims: `b * t` is a `Mul[B, T]`."""

from __future__ import annotations

import operator
from collections.abc import Callable

from mypy.nodes import OpExpr
from mypy.plugin import MethodContext
from mypy.types import Instance, LiteralType, Type

from mypy_plugin._compat.site import Site
from mypy_plugin._types.decode import as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import members
from mypy_plugin._types.names import INT, in_library
from mypy_plugin._types.scope import mentions_shapes, uses_library
from shapely_ad._shapes.arguments import is_dim
from shapely_ad._shapes.dims import Dim, Unknown, divide

_OPERATORS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": lambda a, b: divide(a, b, exact=False),
}
METHODS = frozenset(
    f"__{r}{name}__" for name in ("add", "sub", "mul", "floordiv") for r in ("", "r")
)


def size_arithmetic(encode: Encoder, ctx: MethodContext) -> Type:
    site, node = Site(ctx.api, ctx.context), ctx.context
    if not isinstance(node, OpExpr) or node.op not in _OPERATORS:
        return ctx.default_return_type
    # mypy calls this for each member of a union, and may have swapped the operands.
    left, right = site.known_type(node.left), site.known_type(node.right)
    if left is None or right is None:
        return ctx.default_return_type
    a, b = as_value(left), as_value(right)
    if not (is_dim(a) and is_dim(b)) or isinstance(a, Unknown) or isinstance(b, Unknown):
        return ctx.default_return_type
    if in_library(site.module.fullname):
        return ctx.default_return_type
    if not (mentions_shapes(left) or mentions_shapes(right) or uses_library(site.module)):
        return ctx.default_return_type
    result = encode.dim(_OPERATORS[node.op](a, b))
    if isinstance(result, LiteralType) and _is_constant(left) and _is_constant(right):
        # Like `12` itself, `3 * 4` is a literal only until it is put in a variable.
        return encode.instance(INT).copy_modified(last_known_value=result)
    return result


def _is_constant(typ: Type) -> bool:
    return all(isinstance(t, Instance) and t.last_known_value is not None for t in members(typ))
