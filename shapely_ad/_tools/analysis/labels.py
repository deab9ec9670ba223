"""Types written short: `F32[Batch, T, 3*D]`."""

from __future__ import annotations

from collections.abc import Sequence

from mypy.types import (
    AnyType,
    Instance,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypeVarLikeType,
    TypeVarTupleType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._types.decode import as_element, as_shape, as_value
from mypy_plugin._types.kinds import is_bounded_by, is_tensor, layer_base, members
from mypy_plugin._types.names import DTYPE, INT
from mypy_plugin._types.scope import takes_dims
from shapely_ad._shapes.dims import Poly
from shapely_ad._shapes.dtypes import show_dtype
from shapely_ad._shapes.values import Spec, join
from shapely_ad._shapes.wording import show

_COLLECTIONS = ("builtins.list", "builtins.tuple", "typing.Sequence", "typing.Iterator")


def label_of(typ: Type) -> str | None:
    """The label of a tensor, a dim, a layer or a collection of them. Other types have none."""
    proper = get_proper_type(typ)
    if isinstance(proper, UnionType):
        return _union(members(proper))
    if isinstance(proper, TupleType):
        return _tuple(proper.items)
    if isinstance(proper, Instance) and proper.type.fullname in _COLLECTIONS:
        item = label_of(proper.args[0]) if has_shape(proper.args[0]) else None
        more = ", ..." if proper.type.name == "tuple" else ""
        return item and f"{proper.type.name}[{item}{more}]"
    if isinstance(proper, Instance) and not (is_tensor(proper) or proper.type.has_base(INT)):
        return _generic(proper) if takes_dims(proper.type) else None
    return _value(as_value(proper)) if is_tensor(proper) or _is_int(proper) else None


def has_shape(typ: Type) -> bool:
    """Whether a label says more than that something is a plain number, or several."""
    proper = get_proper_type(typ)
    if isinstance(proper, TupleType | UnionType):
        return any(map(has_shape, proper.items))
    if isinstance(proper, UnpackType):
        return isinstance(get_proper_type(proper.type), TypeVarTupleType)
    if _is_int(proper):
        return isinstance(as_value(proper), Poly)
    return label_of(proper) is not None


def _is_int(typ: ProperType) -> bool:
    instance = getattr(typ, "fallback", typ)
    if isinstance(instance, Instance):
        return instance.type.has_base(INT) and instance.type.fullname != "builtins.bool"
    return is_bounded_by(typ, INT)


def _value(value: object) -> str | None:
    if isinstance(value, Spec):
        return f"{show_dtype(value.dtype)}[{', '.join(map(show, value.shape))}]"
    return str(value) if isinstance(value, Poly | int) else None


def _union(options: list[ProperType]) -> str | None:
    """As the rules see it: dims on which the members disagree are `int`."""
    present = [option for option in options if not isinstance(option, NoneType)]
    if present and (all(map(is_tensor, present)) or all(map(_is_int, present))):
        labels = [_value(join([as_value(option) for option in present]))]
    else:
        labels = list(dict.fromkeys(map(label_of, present)))
    if not labels or None in labels:
        return None
    return " | ".join(map(str, labels)) + (" | None" if len(present) < len(options) else "")


def _tuple(items: Sequence[Type]) -> str | None:
    labels = [None if isinstance(item, UnpackType) else label_of(item) for item in items]
    if not any(labels) and not any(map(has_shape, items)):
        return None
    shown = [label or _plain(item) for label, item in zip(labels, items, strict=True)]
    return f"({', '.join(shown)}{',' if len(shown) == 1 else ''})"


def _generic(instance: Instance) -> str:
    """A layer or a model, as in `Linear[D, 4*D]`, less the defaults that its arguments end in."""
    pairs = list(zip(instance.args, instance.type.defn.type_vars, strict=False))
    kept = len(instance.args)
    while layer_base(instance.type) is instance.type and kept and _is_default(*pairs[kept - 1]):
        kept -= 1
    shown = [
        show_dtype(as_element(argument))
        if is_bounded_by(argument, DTYPE) or _is_dtype(argument)
        else label_of(argument) or _plain(argument)
        for argument in instance.args[:kept]
    ]
    return f"{instance.type.name}[{', '.join(shown)}]"


def _is_default(argument: Type, variable: TypeVarLikeType) -> bool:
    default = get_proper_type(variable.default)
    return not isinstance(default, AnyType) and default == get_proper_type(argument)


def _is_dtype(typ: Type) -> bool:
    proper = get_proper_type(typ)
    return isinstance(proper, Instance) and proper.type.has_base(DTYPE)


def _plain(typ: Type) -> str:
    """What stands beside shapes in a label, and has none itself."""
    if isinstance(typ, UnpackType):
        return ", ".join(map(show, as_shape([typ])))
    proper = get_proper_type(typ)
    if isinstance(proper, Instance):
        return proper.type.name
    return "None" if isinstance(proper, NoneType) else "_"
