"""Calls that mypy has checked by itself, since it gave no chance to hide their shapes."""

from __future__ import annotations

from collections.abc import Callable

from mypy.nodes import CallExpr, SuperExpr
from mypy.types import CallableType, Instance, Type, TypeType, TypeVarType, get_proper_type

from mypy_plugin._compat.calling import constructor_of
from mypy_plugin._compat.messages import retract_argument_errors
from mypy_plugin._compat.site import Argument, CallContext, Site
from mypy_plugin._compat.types import fill_typevars, is_subtype, map_instance_to_supertype
from mypy_plugin._solver.expected import as_expected
from mypy_plugin._solver.functions import apply
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.names import in_library


def recheck(
    site: Site, encode: Encoder, ctx: CallContext, is_ours: Callable[[CallableType], bool]
) -> Type | None:
    """The type of `super().method(x)` or `cls(x)`, checked afresh. None for any other call."""
    call = site.context
    if not isinstance(call, CallExpr):
        return None
    signature = site.known_type(call.callee)
    if not isinstance(signature, CallableType):
        return None
    if isinstance(call.callee, SuperExpr):
        declared = site.infer(call.callee, None)
        if isinstance(declared, CallableType) and is_ours(declared):
            retract_argument_errors(site, declared)
            return _call(site, encode, _inherited(call.callee) or declared, call)
    elif signature.from_type_type and not _fits(site, ctx, signature):
        built = _class_called(site, call)
        # In its own methods, `cls` builds an object of any sizes, as the class's name does.
        is_own = built is not None and built == fill_typevars(built.type)
        constructor = constructor_of(site, built.type) if built and is_own else signature
        if constructor is not None and is_ours(constructor):
            retract_argument_errors(site, signature)
            result = _call(site, encode, constructor, call)
            return ctx.default_return_type if result == built else result
    return None


def _call(site: Site, encode: Encoder, callee: Type, call: CallExpr) -> Type:
    written = zip(call.args, call.arg_kinds, call.arg_names, strict=True)
    arguments = [Argument(site.type_of(node), None, kind, key) for node, kind, key in written]
    return as_expected(site, apply(site, encode, Argument(callee), arguments))


def _inherited(method: SuperExpr) -> Instance | None:
    """The layer of the library that `super().__call__` calls."""
    if method.info is None or method.name != "__call__":
        return None
    base = next((base for base in method.info.mro[1:] if method.name in base.names), None)
    own = fill_typevars(method.info)
    if base is None or not in_library(base.fullname) or not isinstance(own, Instance):
        return None
    return map_instance_to_supertype(own, base)


def _fits(site: Site, ctx: CallContext, signature: CallableType) -> bool:
    parameters = zip(signature.arg_types, site.arguments(ctx, signature.arg_kinds), strict=True)
    return all(is_subtype(a.type, declared) for declared, actuals in parameters for a in actuals)


def _class_called(site: Site, call: CallExpr) -> Instance | None:
    callee = site.infer_quietly(call.callee)
    item = callee.item if isinstance(callee, TypeType) else None
    built = get_proper_type(item.upper_bound) if isinstance(item, TypeVarType) else item
    return built if isinstance(built, Instance) else None
