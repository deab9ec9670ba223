"""Whether a type stays true of a place in a tree, once another value is put there."""

from __future__ import annotations

from collections.abc import Sequence

from mypy.nodes import TypeInfo
from mypy.types import (
    AnyType,
    Instance,
    ProperType,
    TupleType,
    Type,
    TypedDictType,
    UninhabitedType,
    UnpackType,
)

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.types import is_subtype, map_instance_to_supertype, nested_types
from mypy_plugin._solver.spelling import is_behaviour
from mypy_plugin._types.decode import as_dim, as_element, as_shape, as_spec, as_value
from mypy_plugin._types.kinds import fixed_items, has_spec, layer_base, members
from mypy_plugin._types.names import MODULE
from shapely_ad._shapes.arguments import is_dim
from shapely_ad._shapes.dims import Dim, Shape, Unknown
from shapely_ad._shapes.dtypes import (
    AnyDType,
    Element,
    IndexInto,
    decay,
    show_dtype,
    upper_bound,
)
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.findings import Code, explore, unchecked
from shapely_ad._shapes.matching import has_unknown_rank, same_dim, same_shape
from shapely_ad._shapes.promotion import same_dtype

MISFITS = ShapeError, DTypeError, TypeError
_NEW = "the new value"
FIX = "The copy has the type of the original, so build a new object instead"


def fits(site: Site, declared: Type, new: Type) -> bool:
    """Whether it is proved that `new` may stand where `declared` does."""
    findings: dict[Code, str] = {}
    try:
        explore(lambda: need_fit(site, declared, new, ""), findings)
    except MISFITS:
        return False
    return not findings


def need_fit(site: Site, declared: Type, new: Type, place: str) -> None:
    """Raise if a size or a dtype of `new` is not the declared one. List what is not known."""
    if declared == new or not says_sizes(declared):
        return
    for member in members(new):
        options = [option for option in members(declared) if _is_of_kind(member, option)]
        if isinstance(member, AnyType) or _is_object(member):
            unchecked(f"{_NEW} of {place} must be a {site.show(declared)}")
        elif not options:
            raise TypeError(f"{place} is {site.show(declared)}, not {site.show(member)}. {FIX}")
        elif len(options) == 1 or not any(fits(site, option, member) for option in options):
            _need_same_sizes(site, options[0], member, place)


def says_sizes(typ: Type) -> bool:
    """Whether a type tells something of a size, or of a model that may have some."""
    return any(
        has_spec(part)
        or (isinstance(part, Instance) and _may_be_a_model(part.type))
        or (is_dim(value := as_value(part)) and not isinstance(value, Unknown))
        for part in nested_types(typ)
        if not isinstance(part, UnpackType)
    )


def _may_be_a_model(info: TypeInfo) -> bool:
    return info.has_base(MODULE) or (info.is_protocol and info.module_name != "typing")


def _is_object(typ: ProperType) -> bool:
    return isinstance(typ, Instance) and typ.type.fullname == "builtins.object"


def _instance(typ: ProperType) -> Instance | None:
    if isinstance(typ, TupleType):
        return typ.partial_fallback
    if isinstance(typ, TypedDictType):
        return typ.fallback
    return typ if isinstance(typ, Instance) else None


def _is_of_kind(new: ProperType, declared: ProperType) -> bool:
    """Whether the two could be one type, but for sizes and dtypes."""
    if isinstance(new, UninhabitedType) or (is_dim(as_value(new)) and is_dim(as_value(declared))):
        return True
    if is_behaviour(declared):
        return as_value(new) is not None
    given, wanted = _instance(new), _instance(declared)
    if isinstance(declared, TypedDictType):
        return given is not None and given.type.has_base("typing.Mapping")
    return is_subtype(new, declared) or bool(
        given and wanted and given.type.has_base(wanted.type.fullname)
    )


def _need_same_sizes(site: Site, declared: ProperType, new: ProperType, place: str) -> None:
    given, wanted = _instance(new), _instance(declared)
    if isinstance(new, UninhabitedType) or isinstance(declared, AnyType):
        return
    if has_spec(declared) and has_spec(new):
        _need_shape(as_spec(declared).shape, as_spec(new).shape, place)
        _need_dtype(as_spec(declared).dtype, as_spec(new).dtype, place)
    elif is_dim(as_value(declared)):
        _need_dim(as_dim(declared), as_dim(new), place)
    elif isinstance(declared, TypedDictType) and isinstance(new, TypedDictType):
        for key in declared.items.keys() & new.items.keys():
            need_fit(site, declared.items[key], new.items[key], f"{place}.{key}")
    elif isinstance(declared, TupleType) and isinstance(new, TupleType):
        _need_items(site, declared.items, new.items, place)
    elif wanted and wanted.args and (items := fixed_items(new)) is not None and _is_plain(wanted):
        for number, item in enumerate(items):
            need_fit(site, wanted.args[0], item, f"{place}.{number}")
    elif given and isinstance(declared, Instance) and given.type.has_base(declared.type.fullname):
        old, now = list(declared.args), list(map_instance_to_supertype(given, declared.type).args)
        if old and layer_base(declared.type) is declared.type:  # Its last argument is its dtype.
            _need_dtype(as_element(old.pop()), as_element(now.pop()), place)
        _need_items(site, old, now, place)
    elif is_behaviour(declared) or not is_subtype(new, declared):
        unchecked(f"{_NEW} of {place} must be a {site.show(declared)}")


def _is_plain(container: Instance) -> bool:
    return container.type.module_name in ("builtins", "typing")


def _need_items(site: Site, declared: Sequence[Type], new: Sequence[Type], place: str) -> None:
    if all(isinstance(t, UnpackType) or is_dim(as_value(t)) for t in (*declared, *new)):
        _need_shape(as_shape(declared), as_shape(new), place)
    elif any(isinstance(item, UnpackType) for item in (*declared, *new)):
        if list(declared) != list(new):
            unchecked(f"{_NEW} of {place} must have the items of the old")
    elif len(declared) != len(new):
        raise ShapeError(f"{place} has {len(declared)} items, but {_NEW} has {len(new)}. {FIX}")
    else:
        for pair in zip(declared, new, strict=True):
            if isinstance(value := as_value(pair[0]), str) and value != as_value(pair[1]):
                raise ShapeError(f"{place} has {value!r}, but {_NEW} does not. {FIX}")
            need_fit(site, *pair, place)


def _need_dim(declared: Dim, new: Dim, place: str) -> None:
    if not isinstance(declared, Unknown):
        same_dim(new, declared, _NEW, place, FIX)


def _need_shape(declared: Shape, new: Shape, place: str) -> None:
    if has_unknown_rank(declared):
        return
    if len(declared) == len(new) and not has_unknown_rank(new):
        # An axis that is declared `int` takes any size.
        new = tuple(1 if isinstance(d, Unknown) else n for d, n in zip(declared, new, strict=True))
        declared = tuple(1 if isinstance(dim, Unknown) else dim for dim in declared)
    same_shape(new, declared, _NEW, place, FIX)


def _need_dtype(declared: Element, new: Element, place: str) -> None:
    if isinstance(declared, IndexInto) and isinstance(new, IndexInto):
        _need_dim(declared.size, new.size, f"the Index of {place}")
    elif isinstance(declared, IndexInto) and new is not AnyDType:
        raise DTypeError(
            f"{place} is {show_dtype(declared)}, but {_NEW} is {show_dtype(new)}. "
            "Check its range with sa.indices"
        )
    elif declared is not AnyDType and not (
        isinstance(declared, type) and issubclass(upper_bound(new), declared)
    ):
        same_dtype(decay(declared), new)
