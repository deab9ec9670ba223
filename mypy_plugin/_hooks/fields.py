"""The fields and properties of users' classes, where mypy's substitution leaves work undone."""

from __future__ import annotations

from functools import partial
from typing import TypeGuard

from mypy.nodes import TypeInfo
from mypy.plugin import AttributeContext
from mypy.types import CallableType, Instance, NoneType, Type, UnionType

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.types import (
    expand_type_by_instance,
    generic_in,
    map_instance_to_supertype,
    nested_types,
    replace_instances,
)
from mypy_plugin._hooks.partials import BOUND, is_partial
from mypy_plugin._reporting.guard import Hook
from mypy_plugin._reporting.verdicts import leave_unchecked
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_bounded_by, is_form, is_loose, members
from mypy_plugin._types.names import INT, UNBIASED
from mypy_plugin._types.scope import mentions_shapes


def hook_for(encode: Encoder, owner: TypeInfo, declared: Type) -> Hook | None:
    parts = list(nested_types(declared))
    options = members(declared)
    if len(options) > 1 and any(map(_is_generic_function, options)):
        return partial(_with_steady_variables, encode)
    if any(is_partial(part) for part in parts):
        return partial(_with_bound_sizes, encode, owner)
    # Asked of every part, since `is_loose` also restores a mark that mypy's cache has dropped.
    loose = [part for part in parts if is_loose(part)]
    if loose or any(map(is_form, parts)):
        return partial(_worked_out, encode)
    if any(is_bounded_by(part, INT) for part in parts):
        return partial(_inherited, encode, owner)
    return None


def bias(encode: Encoder, ctx: AttributeContext) -> Type:
    """The bias of one of our layers, which is None after `bias=False`."""
    marks = ctx.type.extra_attrs if isinstance(ctx.type, Instance) else None
    tensor = _worked_out(encode, ctx)
    return UnionType([tensor, NoneType()]) if marks and UNBIASED in marks.attrs else tensor


def _inherited(encode: Encoder, owner: TypeInfo, ctx: AttributeContext) -> Type:
    """A subclass may have put arithmetic in the place of a variable."""
    is_own = isinstance(ctx.type, Instance) and ctx.type.type is owner
    return ctx.default_attr_type if is_own else _worked_out(encode, ctx)


def _worked_out(encode: Encoder, ctx: AttributeContext) -> Type:
    return encode.canonical(ctx.default_attr_type)


def _with_bound_sizes(encode: Encoder, owner: TypeInfo, ctx: AttributeContext) -> Type:
    """What a partial remembers is in terms of the class's variables, and mypy does not see it."""
    if ctx.is_lvalue:
        claim = "later calls are checked as the first partial that this field was given"
        leave_unchecked(Site(ctx.api, ctx.context), "partial", claim)
    if not isinstance(ctx.type, Instance) or not ctx.type.type.has_base(owner.fullname):
        return _worked_out(encode, ctx)
    sized = map_instance_to_supertype(ctx.type, owner)

    def fill_in(instance: Instance) -> Type | None:
        if instance.extra_attrs is None or not is_partial(instance):
            return None
        bound = expand_type_by_instance(instance.extra_attrs.attrs[BOUND], sized)
        return instance.copy_with_extra_attr(BOUND, encode.canonical(bound))

    return replace_instances(_worked_out(encode, ctx), fill_in)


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
