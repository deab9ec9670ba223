"""What kind of thing a type is."""

from __future__ import annotations

from typing import TypeGuard

from mypy.nodes import (
    TypeInfo,
)
from mypy.types import (
    ExtraAttrs,
    Instance,
    ProperType,
    TupleType,
    Type,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._types.names import AXIS, CSR, FORM_CLASSES, INT, LOOSE, TENSOR, WITH_SPEC
from shapely_ad._shapes.rules import RULES

_LOOSE_COLUMN = -2


def is_tensor(typ: Type | None) -> TypeGuard[Instance]:
    return isinstance(typ, Instance) and typ.type.fullname == TENSOR


def is_sparse(typ: Type | None) -> TypeGuard[Instance]:
    return isinstance(typ, Instance) and typ.type.fullname == CSR


def has_spec(typ: Type | None) -> TypeGuard[Instance]:
    """Whether this is a tensor or a CSR matrix, whose type arguments are a dtype and dims."""
    return isinstance(typ, Instance) and typ.type.fullname in WITH_SPEC


def is_form(typ: Type) -> TypeGuard[Instance]:
    """Whether this is one of the classes that spell dim arithmetic."""
    return isinstance(typ, Instance) and typ.type.fullname in FORM_CLASSES


def mark_loose(size: Instance) -> Instance:
    """Mark an `int` twice: the cache keeps only the attribute, and mypy erases that in place
    whenever it joins the int with another, as it does with the items of any tuple.
    """
    size.column = _LOOSE_COLUMN
    if size.extra_attrs is None:
        size.extra_attrs = ExtraAttrs({LOOSE: Instance(size.type, [])})
    return size


def is_loose(typ: Type | None) -> bool:
    """Whether this is an `int` that stands for an `Any`, and so is trusted to be any size.

    If it has lost one of its two marks, it gets that back.
    """
    if not isinstance(typ, Instance):
        return False
    attributes = typ.extra_attrs
    if typ.column == _LOOSE_COLUMN or (attributes is not None and LOOSE in attributes.attrs):
        mark_loose(typ)
        return True
    return False


def is_named_axis(info: TypeInfo) -> bool:
    return info.fullname != AXIS and info.has_base(AXIS)


def is_size_newtype(info: TypeInfo) -> bool:
    return info.is_newtype and info.has_base(INT) and not info.has_base(AXIS)


def is_bounded_by(variable: Type, fullname: str) -> bool:
    if not isinstance(variable, TypeVarType) or variable.values:
        return False
    bound = get_proper_type(variable.upper_bound)
    return isinstance(bound, Instance) and bound.type.has_base(fullname)


def members(typ: Type) -> list[ProperType]:
    """The members of a union, or the type alone."""
    proper = get_proper_type(typ)
    if isinstance(proper, UnionType):
        return [member for item in proper.relevant_items() for member in members(item)]
    return [proper]


def fixed_items(typ: Type) -> list[Type] | None:
    """The items of a tuple whose length is known."""
    whole = get_proper_type(typ)
    if isinstance(whole, TupleType) and not any(isinstance(t, UnpackType) for t in whole.items):
        return whole.items
    return None


def layer_base(info: TypeInfo) -> TypeInfo | None:
    """The class of `sa.nn` that this one is or extends, if it has shape rules."""
    for base in info.mro:
        if base.fullname.startswith("shapely_ad.nn.") and (
            f"nn.{base.name}.__call__" in RULES or base.name == "BatchNormState"
        ):
            return base
    return None
