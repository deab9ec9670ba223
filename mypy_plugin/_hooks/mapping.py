"""`map(f, (q, k, v))`, where mypy would give `f` only the join of the items."""

from __future__ import annotations

from mypy.nodes import AssignmentStmt, TupleExpr
from mypy.plugin import FunctionContext
from mypy.types import Instance, Type, get_proper_type

from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.trials import outside_overload_trial
from mypy_plugin._compat.types import make_simplified_union
from mypy_plugin._solver.functions import apply
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import fixed_items, is_tensor, members
from mypy_plugin._types.usage import usage_at


def builtin_map(encode: Encoder, ctx: FunctionContext) -> Type:
    mapped = get_proper_type(ctx.default_return_type)
    given = [
        Argument(*pair)
        for actuals in zip(ctx.arg_types, ctx.args, strict=True)
        for pair in zip(*actuals, strict=True)
    ]
    if len(given) != 2 or not isinstance(mapped, Instance):
        return mapped
    function, iterable = given
    container = get_proper_type(iterable.type)
    is_plain = isinstance(container, Instance) and container.type.name in ("list", "tuple")
    types = (
        container.args if isinstance(container, Instance) and is_plain else fixed_items(container)
    )
    items = dict.fromkeys(member for typ in types or () for member in members(typ))
    if not items or not all(map(is_tensor, items)):
        return mapped
    site = Site(ctx.api, ctx.context)
    with outside_overload_trial(site):
        results = {item: apply(site, encode, function, [Argument(item)]) for item in items}
    statement, each = usage_at(site).parent(ctx.context), fixed_items(container) or ()
    is_unpacked = isinstance(statement, AssignmentStmt) and all(
        isinstance(t, TupleExpr) for t in statement.lvalues
    )
    if each and is_unpacked:  # Nothing else can see that it is no tuple.
        return encode.tuple([make_simplified_union([results[m] for m in members(t)]) for t in each])
    return mapped.copy_modified(args=[make_simplified_union(list(results.values()))])
