"""Types without their shapes, for mypy to check."""

from __future__ import annotations

from collections.abc import Iterable

from mypy.types import Instance, Type, TypedDictType, TypeVarLikeType

from mypy_plugin._compat.types import (
    any_type,
    erase_typevars,
    nested_types,
    replace_instances,
    without_names,
)
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import has_spec, is_form
from mypy_plugin._types.scope import mentions_shapes


def loosened(typ: Type, variables: Iterable[TypeVarLikeType], encode: Encoder) -> Type:
    """`typ` with `Any` for all that a `Unifier` checks. mypy is left to check the rest."""

    def loosen(instance: Instance) -> Type | None:
        if has_spec(instance):
            return encode.opened(instance)
        return any_type() if is_form(instance) else None

    return erase_typevars(replace_instances(typ, loosen), {variable.id for variable in variables})


def outline(typ: Type, variables: Iterable[TypeVarLikeType], encode: Encoder) -> Type:
    """As `loosened`, for a parameter: mypy would find the shapes again behind a name."""
    loose = loosened(typ, variables, encode)
    return loose if has_spec(loose) else without_names(loose, _leads_to_shapes)


def _leads_to_shapes(named: Type) -> bool:
    if isinstance(named, TypedDictType):
        return mentions_shapes(named)
    return any(map(is_form, nested_types(named)))
