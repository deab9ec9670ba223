"""The fields of classes, and the values of their type variables."""

from __future__ import annotations

from mypy.expandtype import expand_type_by_instance
from mypy.nodes import FuncDef, TypeInfo, Var
from mypy.types import (
    Instance,
    TupleType,
    Type,
    TypeVarId,
    TypeVarTupleType,
    UnpackType,
)

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.types import any_type, map_instance_to_supertype


def is_dataclass(info: TypeInfo) -> bool:
    return any("dataclass" in base.metadata for base in info.mro)


def field_types(site: Site, instance: Instance) -> dict[str, Type]:
    """The attributes that an instance stores, with its type arguments filled in."""
    fields: dict[str, Type] = {}
    for base in instance.type.mro[:-1]:
        for name, symbol in base.names.items():
            if name not in fields and isinstance(var := symbol.node, Var) and _is_stored(var):
                owner = map_instance_to_supertype(instance, base)
                fields[name] = expand_type_by_instance(var.type or _not_inferred(site), owner)
    return dict(sorted(fields.items()))  # As they come from mypy's cache.


def _is_stored(var: Var) -> bool:
    is_shared = var.is_classvar or (var.is_inferred and var.is_initialized_in_class)
    return not is_shared and not var.name.startswith("__")


def _not_inferred(site: Site) -> Type:
    """Have mypy come back to this function, once it has seen the `__init__` further down."""
    checker = site._checker
    function = checker.scope.top_level_function()
    if checker.pass_num < checker.last_pass and isinstance(function, FuncDef):
        checker.handle_cannot_determine_type("", site.context)
    return any_type()


def type_arguments(instance: Instance) -> dict[TypeVarId, Type]:
    """What each type variable of its class is in `instance`. A pack is a tuple."""
    return {
        variable.id: expand_type_by_instance(
            TupleType([UnpackType(variable)], variable.tuple_fallback)
            if isinstance(variable, TypeVarTupleType)
            else variable,
            instance,
        )
        for variable in instance.type.defn.type_vars
    }
