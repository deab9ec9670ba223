"""Types without their shapes, for mypy to check."""

from __future__ import annotations

from collections.abc import Iterable

from mypy.types import (
    AnyType,
    Instance,
    Type,
    TypeAliasType,
    TypedDictType,
    TypeVarLikeType,
    get_proper_type,
)

from mypy_plugin._compat.types import (
    any_type,
    erase_typevars,
    nested_types,
    replace_instances,
    replace_named,
)
from mypy_plugin._types.decode import as_spec
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import has_spec, is_form
from mypy_plugin._types.scope import mentions_shapes
from shapely_ad._shapes.dims import ANY_AXES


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
    return loose if has_spec(loose) else replace_named(loose, _unnamed)


def is_shapeless(typ: Type) -> bool:
    """Whether this is `Any`, or a tensor of any shape."""
    proper = get_proper_type(typ)
    return isinstance(proper, AnyType) or (has_spec(proper) and ANY_AXES in as_spec(proper).shape)


def _unnamed(named: TypedDictType | TypeAliasType) -> Type | None:
    if isinstance(named, TypeAliasType):
        return any_type() if any(map(is_form, nested_types(named))) else None
    if not mentions_shapes(named):
        return None
    # In a list display, mypy would join a tensor of any shape with one given, and refuse both.
    items = [any_type() if has_spec(get_proper_type(t)) else t for t in named.items.values()]
    return named.copy_modified(item_types=items, fallback=named.create_anonymous_fallback())
