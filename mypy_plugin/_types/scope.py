"""Which code the plugin has any business with. It changes nothing elsewhere."""

from __future__ import annotations

from mypy.nodes import MypyFile, TypeAlias, TypeInfo
from mypy.types import (
    CallableType,
    Instance,
    LiteralType,
    Type,
    TypeVarId,
    TypeVarLikeType,
    TypeVarTupleType,
    TypeVarType,
    get_proper_type,
)

from mypy_plugin._compat.syntax import imported_modules
from mypy_plugin._compat.types import has_instance, has_placeholder, nested_types
from mypy_plugin._types.kinds import (
    has_spec,
    is_bounded_by,
)
from mypy_plugin._types.names import FORM_CLASSES, INT, WITH_SPEC, in_library

_SHAPED = FORM_CLASSES.union(WITH_SPEC)


def uses_library(module: MypyFile) -> bool:
    """Whether a module imports shapely_ad, or its names by way of another module."""
    return any(map(in_library, imported_modules(module))) or names_library(module)


def names_library(module: MypyFile) -> bool:
    """As `uses_library`, from what a module keeps when it is loaded from mypy's cache."""
    return any(in_library(symbol.fullname or "") for symbol in module.names.values())


def mentions_shapes(typ: Type) -> bool:
    return has_instance(typ, _SHAPED)


def stands_for(variable: Type, fullname: str) -> bool:
    """Whether this is a type variable whose bound, or whose every constraint, is of this class."""
    if not isinstance(variable, TypeVarType) or not variable.values:
        return is_bounded_by(variable, fullname)
    values = map(get_proper_type, variable.values)
    classes = (v.fallback if isinstance(v, LiteralType) else v for v in values)
    return all(isinstance(value, Instance) and value.type.has_base(fullname) for value in classes)


def variables_in(*types: Type) -> set[TypeVarId]:
    parts = (part for typ in types for part in nested_types(typ))
    return {part.id for part in parts if isinstance(part, TypeVarLikeType)}


def variables_in_shapes(typ: Type) -> set[TypeVarId]:
    """The type variables in a tensor's type, or in that of a class that is generic in a shape."""
    shaped = (
        part
        for part in nested_types(typ)
        if has_spec(part) or (isinstance(part, Instance) and is_generic_in_a_shape(part.type))
    )
    return variables_in(*shaped)


def is_generic_in_a_shape(info: TypeInfo) -> bool:
    """Whether a class's `*S` is axes, which only its use in a tensor can show."""
    if not info.has_type_var_tuple_type:
        return False
    for base in info.mro:
        packs = {v.id for v in base.defn.type_vars if isinstance(v, TypeVarTupleType)}
        members = (symbol.type for symbol in base.names.values()) if packs else ()
        parts = (part for member in members if member for part in nested_types(member))
        if packs & variables_in(*filter(has_spec, parts)):
            return True
    return False


def is_generic_in_sizes(info: TypeInfo) -> bool:
    sized = any(is_bounded_by(variable, INT) for variable in info.defn.type_vars)
    return sized or is_generic_in_a_shape(info)


def carries_sizes(signature: CallableType) -> bool:
    """Whether a call builds something generic in sizes, as `Config(3, 4)` does, or equates two."""
    if not signature.variables or isinstance(signature.ret_type, TypeVarType):
        return False
    sizes = {variable.id for variable in signature.variables if is_bounded_by(variable, INT)}
    given = [t.id for t in signature.arg_types if isinstance(t, TypeVarType) and t.id in sizes]
    return bool(
        len(given) > len(set(given))
        or sizes & variables_in(signature.ret_type)
        or variables_in_shapes(signature.ret_type)
    )


def takes_dims(node: object) -> bool:
    """Whether this generic class or alias may have dims among its arguments."""
    if isinstance(node, TypeAlias):
        return (
            bool(node.alias_tvars)
            and not has_placeholder(node.target)
            and (
                mentions_shapes(node.target) or any(is_bounded_by(v, INT) for v in node.alias_tvars)
            )
        )
    return isinstance(node, TypeInfo) and (
        node.has_type_var_tuple_type or any(is_bounded_by(v, INT) for v in node.defn.type_vars)
    )
