"""Functions as values: their signatures, and calling one where the source does not."""

from __future__ import annotations

from collections.abc import Sequence

from mypy.nodes import ARG_POS, LambdaExpr
from mypy.types import CallableType, Instance, Type, get_proper_type

from mypy_plugin._encode import Encoder
from mypy_plugin._internals import Argument, Site, any_type, call_signature
from mypy_plugin._names import in_library

# Like a local function's name it has no dot, so the hooks for users' functions claim it.
_ANONYMOUS = "<function>"


def signature_of(typ: Type) -> CallableType | None:
    proper = get_proper_type(typ)
    signature = call_signature(proper) if isinstance(proper, Instance) else proper
    return signature if isinstance(signature, CallableType) else None


def function_type(encode: Encoder, parameters: Sequence[Type], result: Type) -> CallableType:
    count, fallback = len(parameters), encode.instance("builtins.function")
    return CallableType(list(parameters), [ARG_POS] * count, [None] * count, result, fallback)


def apply(site: Site, encode: Encoder, function: Argument, arguments: Sequence[Argument]) -> Type:
    """The type of `function(*arguments)`, checked as if it were written here."""
    node, callee = function.expression, get_proper_type(function.type)
    if isinstance(node, LambdaExpr) and [a.kind for a in arguments] == node.arg_kinds:
        # A lambda's parameters had no types when mypy first saw it. Now they do.
        wanted = function_type(encode, [argument.type for argument in arguments], any_type())
        inferred = site.infer(node, wanted)
        return inferred.ret_type if isinstance(inferred, CallableType) else any_type()
    unbound = isinstance(callee, CallableType) and not callee.is_bound and callee.definition
    name = unbound.fullname if unbound and in_library(unbound.fullname) else _ANONYMOUS
    return site.call(callee, arguments, name)
