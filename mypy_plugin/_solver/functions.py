"""Functions as values: their signatures, and calling one where the source does not."""

from __future__ import annotations

from collections.abc import Sequence

from mypy.nodes import ARG_POS, ARG_STAR, Block, Expression, FuncDef, LambdaExpr, ReturnStmt
from mypy.types import CallableType, Instance, Type, get_proper_type

from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.syntax import captures_locals
from mypy_plugin._compat.types import any_type, call_signature, make_simplified_union
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import fixed_items

# Like a local function's name it has no dot, so the hooks for users' functions claim it.
ANONYMOUS = "<function>"


def signature_of(typ: Type) -> CallableType | None:
    proper = get_proper_type(typ)
    signature = call_signature(proper) if isinstance(proper, Instance) else proper
    return signature if isinstance(signature, CallableType) else None


def function_type(encode: Encoder, parameters: Sequence[Type], result: Type) -> CallableType:
    count, fallback = len(parameters), encode.instance("builtins.function")
    return CallableType(list(parameters), [ARG_POS] * count, [None] * count, result, fallback)


def remembering_lambda(site: Site, typ: Type, node: Expression) -> Type:
    """A lambda's type, with its source and the scope within which that can be checked again."""
    proper = get_proper_type(typ)
    if not isinstance(node, LambdaExpr) or not isinstance(proper, CallableType):
        return typ
    scope = site.function if captures_locals(node) else site.module.fullname
    holder = FuncDef("<lambda>", [], Block([ReturnStmt(node)]))  # A definition must have a name.
    return proper.copy_modified(definition=holder, name=f"<lambda> of {scope}")


def _remembered_lambda(site: Site, callee: Type) -> Expression | None:
    in_scope = [f"<lambda> of {scope}" for scope in (site.function, site.module.fullname)]
    if isinstance(callee, CallableType) and callee.name in in_scope:
        match callee.definition:
            case FuncDef(body=Block(body=[ReturnStmt(expr=source)])):
                return source
    return None


def _parameters(site: Site, node: LambdaExpr, arguments: Sequence[Argument]) -> list[Type] | None:
    """The type that each parameter of a lambda has in a call, if the call fits it."""
    positional = [argument.type for argument in arguments if argument.kind == ARG_POS]
    named = {argument.name: argument.type for argument in arguments if argument.name}
    if len(positional) + len(named) != len(arguments):
        return None
    types: list[Type] = []
    for parameter in node.arguments:
        if parameter.kind == ARG_STAR and positional:
            types.append(make_simplified_union(positional))
            positional = []
        elif parameter.kind.is_positional() and positional:
            types.append(positional.pop(0))
        elif parameter.variable.name in named:
            types.append(named.pop(parameter.variable.name))
        elif parameter.initializer is not None:
            types.append(site.type_of(parameter.initializer))
        else:
            return None
    return None if positional or named else types


def spread_out(arguments: list[Argument]) -> list[Argument]:
    """The arguments, with each `*tuple` of known length taken apart."""
    spread: list[Argument] = []
    for argument in arguments:
        items = fixed_items(argument.type) if argument.kind == ARG_STAR else None
        spread.extend([argument] if items is None else map(Argument, items))
    return spread


def apply(site: Site, encode: Encoder, function: Argument, arguments: Sequence[Argument]) -> Type:
    """The type of `function(*arguments)`, checked as if it were written here."""
    callee = get_proper_type(function.type)
    node = _remembered_lambda(site, callee) or function.expression
    if isinstance(node, LambdaExpr) and (types := _parameters(site, node, arguments)) is not None:
        # A lambda's parameters had no types when mypy first saw it. Now they do.
        wanted = function_type(encode, types, encode.instance("builtins.object"))
        inferred = site.infer(node, wanted.copy_modified(arg_kinds=node.arg_kinds))
        return inferred.ret_type if isinstance(inferred, CallableType) else any_type()
    return site.call(callee, arguments, ANONYMOUS)
