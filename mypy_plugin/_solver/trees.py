"""The types of trees: tensors in tuples, lists, dicts, dataclasses and modules."""

from __future__ import annotations

from collections.abc import Callable

from mypy.types import (
    Instance,
    ProperType,
    TupleType,
    Type,
    TypedDictType,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._compat.types import any_type, make_simplified_union
from mypy_plugin._types.decode import as_spec, as_spec_of
from mypy_plugin._types.kinds import is_bounded_by, is_tensor, members
from mypy_plugin._types.names import INT, MODULE
from mypy_plugin._types.scope import mentions_shapes
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.values import Spec

_CONTAINER_MODULES = ("builtins", "collections", "typing")


def map_tensors(typ: Type, change: Callable[[Spec], Type]) -> Type:
    """The type of a tree once each of its tensors has changed.

    A class fixes the shapes of its fields, so no type describes a changed instance of one.
    """
    proper = get_proper_type(typ)
    if isinstance(proper, UnionType):
        specs = [as_spec(member) for member in members(proper) if is_tensor(member)]
        others = [map_tensors(m, change) for m in members(proper) if not is_tensor(m)]
        return make_simplified_union([change(as_spec_of(specs)), *others] if specs else others)
    if is_tensor(proper):
        return change(as_spec(proper))
    if isinstance(proper, UnpackType):
        return UnpackType(map_tensors(proper.type, change))
    if isinstance(proper, TupleType) and not proper.partial_fallback.type.is_named_tuple:
        return proper.copy_modified(items=[map_tensors(item, change) for item in proper.items])
    if isinstance(proper, Instance) and proper.type.module_name in _CONTAINER_MODULES:
        return proper.copy_modified(args=[map_tensors(item, change) for item in proper.args])
    if _may_hold_tensors(proper):
        unchecked("the shapes inside a class are not followed through this transform")
        return any_type()
    return typ


def _may_hold_tensors(typ: ProperType) -> bool:
    if isinstance(typ, TypeVarType):
        return not is_bounded_by(typ, INT)
    if isinstance(typ, Instance):
        return typ.type.has_base(MODULE) or "dataclass" in typ.type.metadata
    return isinstance(typ, TupleType | TypedDictType) and mentions_shapes(typ)
