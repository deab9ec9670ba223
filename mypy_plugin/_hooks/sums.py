"""Python's `sum` of tensors, which mypy takes to be a tensor or else the int 0."""

from __future__ import annotations

from mypy.nodes import Expression, GeneratorExpr, ListExpr, StarExpr
from mypy.plugin import FunctionContext
from mypy.types import Instance, Type

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.trials import outside_overload_trial
from mypy_plugin._compat.types import map_instance_to_supertype
from mypy_plugin._hooks import sizes
from mypy_plugin._reporting.verdicts import judge
from mypy_plugin._solver.expected import as_expected
from mypy_plugin._types.counts import count_of
from mypy_plugin._types.decode import as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.formulas import value_of
from mypy_plugin._types.kinds import is_tensor
from mypy_plugin._types.written import spread
from shapely_ad._shapes.arguments import is_sequence
from shapely_ad._shapes.dims import Pack
from shapely_ad._shapes.inferred import Repeated
from shapely_ad._shapes.rules.summing import SUM
from shapely_ad._shapes.values import ANY_TENSOR, Many, Spec
from shapely_ad._shapes.wording import in_context


def builtin_sum(encode: Encoder, ctx: FunctionContext) -> Type:
    site = Site(ctx.api, ctx.context)
    if not ctx.args or len(ctx.args[0]) != 1:
        return ctx.default_return_type
    terms = _terms(site, ctx.args[0][0])
    if not terms:
        return sizes.fold(encode, ctx)
    start = next((value_of(site, node) for nodes in ctx.args[1:] for node in nodes), 0)
    with outside_overload_trial(site):
        result = judge(site, lambda: SUM(terms, start), lambda text: in_context("sum", terms, text))
    return as_expected(site, encode.tensor(result if isinstance(result, Spec) else ANY_TENSOR))


def _terms(site: Site, iterable: Expression) -> tuple[object, ...]:
    """What is summed, or nothing if that is not tensors."""
    item = _item(site, iterable)
    if not isinstance(item, Spec):
        return ()
    if is_sequence(value_of(site, iterable)):
        return spread(site, iterable)
    return (Repeated(item, count_of(site, iterable)),)


def _item(site: Site, iterable: Expression) -> object:
    """One item of an iterable. The type of a display is whatever the overload expects of it."""
    value = value_of(site, iterable)
    match iterable, value:
        case GeneratorExpr(left_expr=item), _:
            return value_of(site, item)
        case ListExpr(items=[*_, item]), _ if not isinstance(item, StarExpr):
            return value_of(site, item)
        case _, Spec(dtype=dtype, shape=(first, *rest)) if not isinstance(first, Pack):
            return Spec(dtype, tuple(rest))
        case _, (*_, last) if is_sequence(value):
            return last.item if isinstance(last, Many) else last
    typ = site.known_type(iterable)
    if isinstance(typ, Instance) and not is_tensor(typ):
        for base in typ.type.mro:
            if base.fullname == "typing.Iterable":
                return as_value(map_instance_to_supertype(typ, base).args[0])
    return None
