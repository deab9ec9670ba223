"""The types of `grad`, `vmap` and the other transforms.

A transform of a function gives a `Transformed`, which remembers the function. A call of it is
worked out by checking a call of that function, and then transforming the result.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

from mypy.nodes import ARG_STAR, CallExpr, Expression
from mypy.plugin import FunctionContext, MethodContext, MethodSigContext
from mypy.types import (
    CallableType,
    Instance,
    LiteralType,
    Type,
    get_proper_type,
)

from mypy_plugin._decode import argument_value, fixed_items
from mypy_plugin._encode import Encoder
from mypy_plugin._functions import apply, signature_of
from mypy_plugin._internals import Argument, Site, any_type
from mypy_plugin._names import TRANSFORMED, in_library
from mypy_plugin._operations import accepting_anything
from mypy_plugin._recipes import RECIPES, Recipe
from mypy_plugin._reporting import judge, leave_unchecked


def transform(encode: Encoder, name: str, ctx: FunctionContext) -> Type:
    """`sa.grad(f)`, or `@sa.grad`."""
    site = Site(ctx.api, ctx.context)
    if in_library(site.module.fullname) or not ctx.arg_types or not ctx.arg_types[0]:
        return ctx.default_return_type
    function, signature = ctx.arg_types[0][0], signature_of(ctx.arg_types[0][0])
    options = [
        argument_value(site, types[0], nodes[0])
        for types, nodes in zip(ctx.arg_types[1:], ctx.args[1:], strict=True)
        if types
    ]
    if signature is None or not all(map(_is_literal, options)):
        leave_unchecked(site, name, "the function's signature, or an option, is not known")
        return ctx.default_return_type
    recipe = RECIPES[name](site, encode, name, *options)
    transformed = judge(site, lambda: recipe.signature(signature))
    if not isinstance(transformed, CallableType):
        return ctx.default_return_type
    if not isinstance(ctx.context, CallExpr):  # As a decorator: a method must stay a function.
        return transformed
    return encode.instance(
        TRANSFORMED, transformed, function, encode.literal(json.dumps([name, *options]))
    )


def hide_signature(ctx: MethodSigContext) -> CallableType:
    """The arguments are checked against the original function instead."""
    return accepting_anything(ctx.default_signature)


def call_transformed(encode: Encoder, ctx: MethodContext) -> Type:
    site = Site(ctx.api, ctx.context)
    arguments = [
        Argument(typ, None, kind, name)
        for actuals in zip(ctx.arg_types, ctx.arg_kinds, ctx.arg_names, strict=True)
        for typ, kind, name in zip(*actuals, strict=True)
    ]
    callee = ctx.context.callee if isinstance(ctx.context, CallExpr) else None
    result = apply_transformed(site, encode, Argument(ctx.type, callee), _spread(arguments))
    return encode.spelled_as(result, site.expected_type)


def apply_transformed(
    site: Site, encode: Encoder, function: Argument, arguments: Sequence[Argument]
) -> Type:
    """As `apply`, which also sees a lambda inside transforms that are written on the spot."""
    match get_proper_type(function.type):
        case Instance(type=info, args=[_, inner, LiteralType(value=str(text))]) if (
            info.fullname == TRANSFORMED
        ):
            name, *options = json.loads(text)
        case _:
            return apply(site, encode, function, arguments)
    recipe: Recipe = RECIPES[name](site, encode, name, *options)
    original = Argument(inner, _written_function(site, function.expression, inner))

    def through(passed: Sequence[Argument]) -> Type:
        return apply_transformed(site, encode, original, passed)

    result = judge(site, lambda: recipe.call(through, arguments))
    return result if isinstance(result, Type) else any_type()


def _written_function(site: Site, node: Expression | None, typ: Type) -> Expression | None:
    """The source of the function, if `node` is the very call that transformed it."""
    if (
        isinstance(node, CallExpr)
        and node.args
        and site.known_type(node.args[0]) == get_proper_type(typ)
    ):
        return node.args[0]
    return None


def _spread(arguments: list[Argument]) -> list[Argument]:
    """The arguments, with each `*tuple` of known length taken apart."""
    spread: list[Argument] = []
    for argument in arguments:
        items = fixed_items(argument.type) if argument.kind == ARG_STAR else None
        spread.extend([argument] if items is None else map(Argument, items))
    return spread


def _is_literal(option: object) -> bool:
    if isinstance(option, tuple):
        return all(map(_is_literal, option))
    return option is None or isinstance(option, int)
