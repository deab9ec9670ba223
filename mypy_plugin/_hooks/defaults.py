"""`sa.default`, whose value each call needs, and so must be where mypy's cache keeps it."""

from __future__ import annotations

from mypy.nodes import CallExpr, Expression, RefExpr, TypeInfo
from mypy.plugin import AnalyzeTypeContext, DynamicClassDefContext
from mypy.types import CallableType, Type, get_proper_type

from mypy_plugin._compat.semantic import (
    constant_value,
    enclosing_class,
    function_being_analysed,
    module_being_analysed,
)
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_named_axis
from mypy_plugin._types.names import ARITHMETIC, LIBRARY

DEFAULT = f"{ARITHMETIC}.default"


def record_field(ctx: DynamicClassDefContext) -> None:
    """Keep what `field: N = sa.default(12)` gives in the class."""
    info, value = enclosing_class(ctx), _size_given(ctx.call, ctx.api.cur_mod_id)
    if info is not None and value is not None:
        info.metadata.setdefault(LIBRARY, {})[ctx.name] = value


def record_parameters(encode: Encoder, ctx: AnalyzeTypeContext) -> None:
    """Keep what each `n: N = sa.default(4)` gives in the signature that is being analysed.

    It goes in the signature's fallback, which binding, aliasing and instantiating all leave alone.
    """
    function = function_being_analysed(ctx)
    if function is None or not isinstance(signature := function.type, CallableType):
        return
    for parameter in function.arguments:
        value = _size_given(parameter.initializer, module_being_analysed(ctx).fullname)
        if value is not None:
            fallback = signature.fallback if signature.fallback.type else None
            signature.fallback = (
                fallback or encode.instance("builtins.function")
            ).copy_with_extra_attr(_key(parameter.variable.name), _size_type(value, encode))


def default_of(signature: CallableType, name: str, encode: Encoder) -> Type | None:
    """The type of a parameter's default, if that is an `sa.default`."""
    if signature.is_type_obj():
        info = signature.type_object()
        constructor = info.get("__init__")
        if constructor is None or constructor.plugin_generated or info.tuple_type is not None:
            owner = info.get_containing_type_info(name)
            value = None if owner is None else owner.metadata.get(LIBRARY, {}).get(name)
            return None if value is None else _size_type(value, encode)
        if not isinstance(declared := get_proper_type(constructor.type), CallableType):
            return None
        signature = declared
    recorded = signature.fallback.extra_attrs
    return None if recorded is None else recorded.attrs.get(_key(name))


def _key(parameter: str) -> str:
    return f"<default of {parameter}>"


def _size_given(call: Expression | None, module: str) -> int | str | None:
    """The size in `sa.default(size)`, or the full name of its axis."""
    match call:
        case CallExpr(callee=RefExpr(fullname=name), args=[size]) if name == DEFAULT:
            match size:
                case CallExpr(callee=RefExpr(node=TypeInfo() as axis)) if is_named_axis(axis):
                    return axis.fullname
            value = constant_value(size, module)
            return value if isinstance(value, int) else None
    return None


def _size_type(value: int | str, encode: Encoder) -> Type:
    return encode.instance(value) if isinstance(value, str) else encode.literal(value)
