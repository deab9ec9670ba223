"""Which code the plugin has any business with. It changes nothing elsewhere."""

from __future__ import annotations

from mypy.nodes import MypyFile, TypeAlias, TypeInfo
from mypy.types import (
    CallableType,
    Type,
    TypeVarType,
)

from mypy_plugin._compat.syntax import imported_modules
from mypy_plugin._compat.types import has_placeholder, nested_types
from mypy_plugin._types.kinds import (
    has_spec,
    is_bounded_by,
    is_form,
)
from mypy_plugin._types.names import INT, TENSOR, in_library


def uses_library(module: MypyFile) -> bool:
    """Whether a module imports shapely_ad, or its names by way of another module."""
    return any(map(in_library, imported_modules(module))) or names_library(module)


def names_library(module: MypyFile) -> bool:
    """As `uses_library`, from what a module keeps when it is loaded from mypy's cache."""
    return any(in_library(symbol.fullname or "") for symbol in module.names.values())


def mentions_shapes(typ: Type) -> bool:
    return any(has_spec(part) or is_form(part) for part in nested_types(typ))


def carries_sizes(signature: CallableType) -> bool:
    """Whether a call builds something that is generic in sizes, as `Config(3, 4)` does."""
    sizes = {variable.id for variable in signature.variables if is_bounded_by(variable, INT)}
    if not sizes or isinstance(signature.ret_type, TypeVarType):
        return False
    return any(
        isinstance(part, TypeVarType) and part.id in sizes
        for part in nested_types(signature.ret_type)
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
        node.fullname == TENSOR or any(is_bounded_by(v, INT) for v in node.defn.type_vars)
    )
