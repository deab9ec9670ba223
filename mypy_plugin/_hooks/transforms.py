"""The types of `grad`, `vmap` and the other transforms.

A transform of a function gives a `Transformed`, which remembers the function. A call of it is
worked out by checking a call of that function, and then transforming the result.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial

from mypy.nodes import CallExpr, FuncDef, LambdaExpr
from mypy.plugin import FunctionContext, MethodContext, MethodSigContext
from mypy.types import (
    CallableType,
    Instance,
    LiteralType,
    Type,
    get_proper_type,
)

from mypy_plugin._compat.calling import written_arguments
from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.types import any_type
from mypy_plugin._hooks import control, linearisation, replace, tree_map, user_rules
from mypy_plugin._hooks.operations import accepting_anything
from mypy_plugin._reporting.guard import HookPair
from mypy_plugin._reporting.verdicts import judge, leave_unchecked
from mypy_plugin._solver.expected import as_expected
from mypy_plugin._solver.functions import apply, remembering_lambda, signature_of, spread_out
from mypy_plugin._solver.outlines import loosened
from mypy_plugin._solver.recipes import RECIPES, Recipe
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.names import TRANSFORMED
from mypy_plugin._types.written import argument_value
from shapely_ad._shapes.dims import Poly, Symbol
from shapely_ad._shapes.values import UNKNOWN_STR, AxisName


def hooks_for(encode: Encoder, name: str) -> HookPair:
    """The hooks of one of the library's functions over functions and trees."""
    if name in RECIPES:
        return None, partial(transform, encode, name)
    if name in linearisation.NAMES:
        return None, partial(linearisation.call_at_once, encode, name)
    if name in control.NAMES:
        return partial(control.free_the_arguments, encode), partial(control.call, encode, name)
    if name in ("custom_vjp", "custom_op"):
        return None, partial(_list_opaque_rule, name)
    if name == "shape_rule":
        return None, partial(user_rules.name_the_rule, encode)
    if name == "replace":
        return partial(replace.free_the_original, encode), partial(replace.replace_fields, encode)
    if name == "tree_map":
        return partial(tree_map.free_the_tree, encode), partial(tree_map.map_tree, encode)
    return None, None


def transform(encode: Encoder, name: str, ctx: FunctionContext) -> Type:
    """`sa.grad(f)`, or `@sa.grad`."""
    site = Site(ctx.api, ctx.context)
    if not ctx.arg_types or not ctx.arg_types[0]:
        return ctx.default_return_type
    function = remembering_lambda(site, ctx.arg_types[0][0], ctx.args[0][0])
    signature = signature_of(function)
    options = [
        _by_name(argument_value(site, types[0], nodes[0]))
        for types, nodes in zip(ctx.arg_types[1:], ctx.args[1:], strict=True)
        if types and name != "jit"  # Its options change no type.
    ]
    if signature is None or not all(map(_is_literal, options)):
        leave_unchecked(site, name, "the function's signature, or an option, is not known")
        return ctx.default_return_type
    recipe = RECIPES[name](site, encode, name, *options)
    decorates = not isinstance(ctx.context, CallExpr)
    # What stays open here is settled, or reported, at each call of a `Transformed`.
    transformed = judge(
        site, lambda: recipe.signature(signature), _naming(name), errors_only=not decorates
    )
    if not isinstance(transformed, CallableType):
        return ctx.default_return_type
    if type(recipe) is not Recipe:  # A shape rule is true of the original function only.
        transformed = user_rules.without_rule(transformed)
    if decorates:  # A method must stay a function, or it would lose its self.
        return transformed
    return encode.instance(
        TRANSFORMED, transformed, function, encode.literal(json.dumps([name, *options]))
    )


def _list_opaque_rule(name: str, ctx: FunctionContext) -> Type:
    """A custom op keeps the signature of a function, but a lambda has none, nor a bound method."""
    site, functions = Site(ctx.api, ctx.context), map(get_proper_type, ctx.arg_types[0])
    for function, node in zip(functions, ctx.args[0], strict=True):
        definition = function.definition if isinstance(function, CallableType) else None
        decorates = not isinstance(ctx.context, CallExpr)
        is_method = decorates and isinstance(definition, FuncDef) and bool(definition.info)
        if is_method or isinstance(node, LambdaExpr):
            leave_unchecked(site, name, "only calls of a plain function are checked")
    return ctx.default_return_type


def hide_signature(encode: Encoder, ctx: MethodSigContext) -> CallableType:
    """The arguments are checked against the original function instead."""
    return accepting_anything(encode, ctx.default_signature)


def call_transformed(encode: Encoder, ctx: MethodContext) -> Type:
    site = Site(ctx.api, ctx.context)
    match ctx.type:
        case Instance(args=[CallableType() as signature, function, LiteralType(value=str(text))]):
            name, *options = json.loads(text)
        case _:
            return any_type()
    recipe = RECIPES[name](site, encode, name, *options)
    original = partial(apply, site, encode, Argument(function))
    result = judge(
        site, lambda: recipe.call(original, spread_out(written_arguments(ctx))), _naming(name)
    )
    return (
        as_expected(site, result)
        if isinstance(result, Type)
        else loosened(signature.ret_type, signature.variables, encode)
    )


def _naming(transform: str) -> Callable[[str], str]:
    return lambda problem: f"{transform}: {problem}"


def _by_name(option: object) -> object:
    """An option with each axis class as its full name, which a type can remember."""
    if isinstance(option, tuple):
        return tuple(map(_by_name, option))
    match option:
        case str():
            return UNKNOWN_STR
        case AxisName(dim=Poly(atom=Symbol(origin=Instance(type=axis)))):
            return axis.fullname
    return option


def _is_literal(option: object) -> bool:
    if isinstance(option, tuple):
        return all(map(_is_literal, option))
    return option is None or isinstance(option, int | str)
