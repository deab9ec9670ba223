"""Reading mypy's types as the values that shape rules take."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TypeVar

from mypy.nodes import (
    TypeInfo,
)
from mypy.types import (
    AnyType,
    FunctionLike,
    Instance,
    LiteralType,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypeType,
    TypeVarLikeType,
    TypeVarTupleType,
    TypeVarType,
    UninhabitedType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._compat.types import map_instance_to_supertype
from mypy_plugin._types.kinds import (
    is_bounded_by,
    is_loose,
    is_named_axis,
    is_size_newtype,
    layer_base,
    members,
)
from mypy_plugin._types.names import (
    AXIS,
    COORDINATE,
    CSR,
    DTYPE,
    DTYPES,
    FORMS,
    INDEX,
    INT,
    TENSOR,
    WRITERS,
)
from shapely_ad._shapes import dtypes
from shapely_ad._shapes.arguments import LOOSE, is_dim
from shapely_ad._shapes.dims import (
    ANY,
    ANY_AXES,
    UNKNOWN,
    UNKNOWN_AXES,
    Dim,
    Pack,
    Poly,
    Shape,
    Symbol,
    divide,
    element_count,
    symbol,
)
from shapely_ad._shapes.dtypes import AnyDType, DType, DTypeVar, Element, IndexInto
from shapely_ad._shapes.inferred import Coordinate
from shapely_ad._shapes.newtypes import NewTypeSymbol
from shapely_ad._shapes.values import (
    UNDECIDED,
    UNKNOWN_BOOL,
    UNKNOWN_STR,
    AxisName,
    Foreign,
    Layer,
    Many,
    Sparse,
    Spec,
    join,
)

_OPERATORS: dict[str, Callable[[Dim, Dim], Dim]] = {
    f"{FORMS}.Add": operator.add,
    f"{FORMS}.Sub": operator.sub,
    f"{FORMS}.Mul": operator.mul,
    f"{FORMS}.Div": lambda a, b: divide(a, b, exact=False),
    f"{FORMS}.ExactDiv": lambda a, b: divide(a, b, exact=True),
}
_COUNT = f"{FORMS}.Count"

# The first entry that a class inherits from says what its instances are.
_PLAIN_VALUES: dict[str, object] = {
    "builtins.bool": UNKNOWN_BOOL,
    "numpy.bool": UNKNOWN_BOOL,
    "builtins.float": 0.0,
    "numpy.floating": 0.0,
    "numpy.integer": UNKNOWN,
    "builtins.str": UNKNOWN_STR,
    "types.EllipsisType": ...,
    "builtins.ellipsis": ...,
    "builtins.slice": slice(UNDECIDED, UNDECIDED, UNDECIDED),
}
_SEQUENCES = ("builtins.list", "builtins.tuple")
# The sequences around an item. In a recursive type, it may be one of them again.
_Sequences = tuple[ProperType, ...]
_Type = TypeVar("_Type", bound=Type)
_Value = TypeVar("_Value")
_MAX_REMEMBERED = 1024
# Each result is kept with its operands, so that their ids stay theirs.
_worked_out: dict[tuple[str, int, int], tuple[Dim, Dim, Dim]] = {}


def _by_identity(decode: Callable[[_Type], _Value]) -> Callable[[_Type], _Value]:
    """Remember recent answers. Equal types may differ in their marks, and are slow to hash."""
    known: dict[int, tuple[_Type, _Value]] = {}

    def remembering(typ: _Type) -> _Value:
        found = known.get(id(typ))
        if found is None:
            if len(known) >= _MAX_REMEMBERED:
                known.clear()
            found = known[id(typ)] = typ, decode(typ)
        return found[1]

    return remembering


@_by_identity
def _variable_dim(variable: TypeVarType) -> Dim:
    return symbol(variable_symbol(variable))


@_by_identity
def _formula(form: Instance) -> Dim:
    """mypy makes a new `Mul[H, K]` at each use, but of the same `H` and `K`."""
    a, b = map(as_dim, form.args)
    key = form.type.fullname, id(a), id(b)
    found = _worked_out.get(key)
    if found is None:
        if len(_worked_out) >= _MAX_REMEMBERED:
            _worked_out.clear()
        found = _worked_out[key] = a, b, _OPERATORS[key[0]](a, b)
    return found[2]


@_by_identity
def variable_symbol(variable: TypeVarLikeType) -> Symbol:
    scope = f"{variable.id.namespace}:{variable.id.raw_id}"
    return Symbol(variable.name, scope, is_bounded_by(variable, AXIS), variable)


def as_dim(typ: Type) -> Dim:
    """A type that stands where a dim does."""
    proper = get_proper_type(typ)
    # The plugin's hottest function, so the commonest cases come first, and not by `match`.
    if isinstance(proper, TypeVarType):
        return _variable_dim(proper)
    if isinstance(proper, Instance):
        info = proper.type
        if proper.last_known_value is not None:
            return as_dim(proper.last_known_value)
        if info.fullname in _OPERATORS:
            return _formula(proper)
        if info.fullname == _COUNT:
            return element_count(as_shape(proper.args))
        if is_loose(proper):
            return ANY
        if is_size_newtype(info):
            return symbol(NewTypeSymbol(info.name, info.fullname, False, Instance(info, [])))
        return _axis_dim(info) if is_named_axis(info) else UNKNOWN
    if isinstance(proper, LiteralType):
        return int(proper.value) if isinstance(proper.value, int) else UNKNOWN
    if isinstance(proper, UnionType):
        joined = join([as_dim(member) for member in members(proper)])
        return joined if is_dim(joined) else UNKNOWN
    return ANY if isinstance(proper, AnyType | UninhabitedType) else UNKNOWN


def as_shape(types: Sequence[Type]) -> Shape:
    shape: list[Dim] = []
    for typ in types:
        if not isinstance(typ, UnpackType):
            shape.append(as_dim(typ))
            continue
        match get_proper_type(typ.type):
            case TypeVarTupleType() as variable:
                shape.append(Pack(symbol=variable_symbol(variable)))
            case TupleType(items=items):
                shape.extend(as_shape(items))
            case Instance(args=[item]) if as_dim(item) != ANY:
                shape.append(UNKNOWN_AXES)
            case _:
                shape.append(ANY_AXES)
    return tuple(shape)


def as_element(typ: Type) -> Element:
    """A type that stands where a dtype does."""
    proper = get_proper_type(typ)
    if isinstance(proper, Instance) and proper.type.module_name == DTYPES:
        if proper.type.fullname == INDEX and proper.args:
            is_computed = proper.extra_attrs is not None and COORDINATE in proper.extra_attrs.attrs
            return (Coordinate if is_computed else IndexInto)(as_dim(proper.args[0]))
        found: type[DType] = getattr(dtypes, proper.type.name)
        return found
    match proper:
        case TypeVarType():
            bound = dtypes.upper_bound(as_element(proper.upper_bound))
            return DTypeVar(variable_symbol(proper), bound)
        case UnionType():
            return as_spec_of([Spec(as_element(member), ()) for member in members(proper)]).dtype
        case Instance():
            return DType
    return AnyDType


def as_spec_of(specs: Sequence[Spec]) -> Spec:
    joined = join(specs)
    assert isinstance(joined, Spec)
    return joined


@_by_identity
def as_spec(tensor: Instance) -> Spec:
    if not tensor.args:
        return Spec(AnyDType, (ANY_AXES,))
    return Spec(as_element(tensor.args[0]), as_shape(tensor.args[1:]))


def as_value(typ: Type, within: _Sequences = ()) -> object:
    """An argument of this type. The members of a union are joined."""
    proper = get_proper_type(typ)
    if within and proper in within:
        return UNDECIDED
    if isinstance(proper, Instance):
        return _instance_value(proper, within)
    match proper:
        case AnyType() | UninhabitedType():
            return ANY
        case NoneType():
            return None
        case LiteralType() if not proper.fallback.type.is_enum:
            return proper.value
        case LiteralType():
            return as_value(proper.fallback)
        case TupleType():
            inner = (*within, proper)
            return tuple(item for part in proper.items for item in tuple_items(part, inner))
        case UnionType():
            return join([as_value(member, within) for member in members(proper)] or [ANY])
        case TypeVarType():
            return as_dim(proper) if is_bounded_by(proper, INT) else as_value(proper.upper_bound)
        case TypeType():
            return _class_value(proper.item, exactly=False)
        case FunctionLike() if proper.is_type_obj():
            return _class_value(Instance(proper.type_object(), []), exactly=True)
        case FunctionLike():
            return Foreign("function")
    return UNDECIDED


def _axis_dim(info: TypeInfo) -> Poly:
    return symbol(Symbol(info.name, info.fullname, True, Instance(info, [])))


def _instance_value(instance: Instance, within: _Sequences) -> object:
    info = instance.type
    if instance.last_known_value is not None:
        return as_value(instance.last_known_value)
    if info.fullname == TENSOR:
        return as_spec(instance)
    if info.fullname == CSR:
        return Sparse(info.name, as_spec(instance))
    if info.fullname in WRITERS:
        return Layer(tuple(map(as_value, instance.args)))
    for base in info.mro:
        if base.fullname in _PLAIN_VALUES:
            return _PLAIN_VALUES[base.fullname]
        if base.fullname == INT:
            return LOOSE if is_loose(instance) else as_dim(instance)
        if base.fullname in _SEQUENCES or info.fullname == "typing.Sequence":
            item = map_instance_to_supertype(instance, base).args[0]
            return (Many(as_value(item, (*within, instance))),)
    if (layer := layer_base(info)) is not None:
        arguments = map_instance_to_supertype(instance, layer).args
        return Layer(tuple(map(_layer_argument, layer.defn.type_vars, arguments)))
    if info.fallback_to_any:
        return ANY
    return UNDECIDED if info.fullname == "builtins.object" else Foreign(info.name)


def _layer_argument(variable: TypeVarLikeType, typ: Type) -> object:
    return as_element(typ) if is_bounded_by(variable, DTYPE) else as_value(typ)


def _class_value(instance: ProperType, exactly: bool) -> object:
    """A class given as an argument: by its name if `exactly`, else as a `type[...]`."""
    if isinstance(instance, AnyType):
        return ANY
    if isinstance(instance, TypeVarType):
        if is_bounded_by(instance, DTYPE):
            return as_element(instance)
        return (
            AxisName(symbol(variable_symbol(instance)))
            if is_bounded_by(instance, AXIS)
            else UNDECIDED
        )
    if not isinstance(instance, Instance):
        return UNDECIDED
    info = instance.type
    if is_named_axis(info):
        return AxisName(_axis_dim(info))
    if info.has_base(DTYPE):
        element = as_element(instance)
        is_abstract = element in (DType, dtypes.Float, dtypes.Integer)
        return UNDECIDED if is_abstract and not exactly else element
    if not exactly:
        return UNDECIDED
    # As a claim in realize, the class int stands for any size.
    return UNKNOWN if info.fullname == INT else Foreign(f"the class {info.name}")


def tuple_items(typ: Type, within: _Sequences = ()) -> tuple[object, ...]:
    """The values that one entry of a tuple type stands for."""
    if not isinstance(typ, UnpackType):
        return (as_value(typ, within),)
    unpacked = get_proper_type(typ.type)
    if isinstance(unpacked, TypeVarTupleType):
        return as_shape([typ])
    items = as_value(unpacked, within)
    return items if isinstance(items, tuple) else (Many(ANY),)
