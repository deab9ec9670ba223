"""Building a generic `TypedDict` that has arithmetic in its items, which mypy cannot solve."""

from __future__ import annotations

from mypy.nodes import ARG_NAMED_OPT, TypeInfo
from mypy.plugin import FunctionContext
from mypy.types import CallableType, Instance, Type, TypedDictType

from mypy_plugin._compat.site import Site
from mypy_plugin._solver.arguments import Matcher
from mypy_plugin._solver.signatures import template_of
from mypy_plugin._solver.solution import Solution
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import members
from shapely_ad._shapes.solving import Trouble, attempt


def build(encode: Encoder, info: TypeInfo, ctx: FunctionContext) -> Type:
    """The record's type. mypy goes on to check each item against it, and reports what differs."""
    site = Site(ctx.api, ctx.context)
    for expected in members(site.expected_type) if site.expected_type else ():
        if isinstance(expected, TypedDictType) and expected.fallback.type is info:
            return expected
    assert info.typeddict_type is not None
    variables, items = info.defn.type_vars, info.typeddict_type.items
    signature = CallableType(
        list(items.values()),
        [ARG_NAMED_OPT] * len(items),
        list(items),
        info.typeddict_type.copy_modified(fallback=Instance(info, list(variables))),
        encode.instance("builtins.function"),
        variables=variables,
    )
    template, solutions = template_of(signature), list[Solution]()
    matcher = Matcher(site, encode, template)
    arguments = site.arguments(ctx, signature.arg_kinds)
    trouble = attempt(lambda: solutions.extend(matcher.solutions(arguments)))
    if trouble >= Trouble.REFUTED or template.signature.variables:
        return encode.canonical(ctx.default_return_type)
    return solutions[0].substitute(template.signature.ret_type)
