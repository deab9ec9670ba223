"""The fields and properties of users' classes, where mypy's substitution leaves work undone."""

from __future__ import annotations

from functools import partial
from typing import TypeGuard

from mypy.plugin import AttributeContext
from mypy.types import CallableType, Type, UnionType

from mypy_plugin._compat.types import generic_in, nested_types
from mypy_plugin._reporting.guard import Hook
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_bounded_by, is_form, members
from mypy_plugin._types.names import INT
from mypy_plugin._types.scope import mentions_shapes


def hook_for(encode: Encoder, declared: Type) -> Hook | None:
    options = members(declared)
    if len(options) > 1 and any(map(_is_generic_function, options)):
        return partial(_with_steady_variables, encode)
    # A subclass may have put arithmetic in the place of a variable.
    if any(is_form(part) or is_bounded_by(part, INT) for part in nested_types(declared)):
        return partial(_worked_out, encode)
    return None


def _worked_out(encode: Encoder, ctx: AttributeContext) -> Type:
    return encode.canonical(ctx.default_attr_type)


def _with_steady_variables(encode: Encoder, ctx: AttributeContext) -> Type:
    """mypy renames them at each access, and so `if self.act:` would narrow a result to `Never`."""
    return UnionType.make_union(
        [
            generic_in(option, {v.id for v in option.variables})
            if _is_generic_function(option)
            else option
            for option in members(_worked_out(encode, ctx))
        ]
    )


def _is_generic_function(typ: Type) -> TypeGuard[CallableType]:
    return isinstance(typ, CallableType) and typ.is_generic() and mentions_shapes(typ)
