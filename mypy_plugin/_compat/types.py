"""Walking, rewriting and comparing mypy's types."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from mypy.constraints import SUPERTYPE_OF, infer_constraints
from mypy.erasetype import erase_typevars, remove_instance_last_known_values
from mypy.expandtype import expand_type, expand_type_by_instance
from mypy.maptype import map_instance_to_supertype
from mypy.semanal_shared import has_placeholder
from mypy.subtypes import find_member, is_subtype
from mypy.type_visitor import TypeTranslator
from mypy.typeops import make_simplified_union, tuple_fallback
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    Overloaded,
    ProperType,
    TupleType,
    Type,
    TypeAliasType,
    TypedDictType,
    TypeOfAny,
    TypeType,
    TypeVarId,
    TypeVarLikeType,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
)
from mypy.typevars import fill_typevars

__all__ = [
    "erase_typevars",
    "expand_type",
    "expand_type_by_instance",
    "fill_typevars",
    "has_placeholder",
    "is_subtype",
    "make_simplified_union",
    "map_instance_to_supertype",
    "remove_instance_last_known_values",
    "tuple_fallback",
]


def any_type() -> AnyType:
    return AnyType(TypeOfAny.special_form)


def call_signature(instance: Instance) -> ProperType | None:
    return get_proper_type(find_member("__call__", instance, instance, is_operator=True))


def is_subtype_covariantly(left: Type, right: Type) -> bool:
    return is_subtype(left, right, always_covariant=True)


def fresh_variable(variable: TypeVarLikeType) -> TypeVarLikeType:
    """A copy that no other code mentions, which tells a recursive call's variables apart."""
    return variable.copy_modified(id=TypeVarId.new(meta_level=1))


def generic_in(function: CallableType, ids: set[TypeVarId]) -> CallableType:
    """`function` made generic in these variables, under ids that depend only on their order."""
    parts = (part for part in nested_types(function) if isinstance(part, TypeVarLikeType))
    found = {part.id: part for part in parts if part.id in ids}
    own = {
        old: variable.copy_modified(id=TypeVarId(-number, namespace="<Callable>"))
        for number, (old, variable) in enumerate(found.items(), 1)
    }
    others = [variable for variable in function.variables if variable.id not in ids]
    return expand_type(function, own).copy_modified(variables=[*others, *own.values()])


def bindings(template: Type, actual: Type) -> Iterator[tuple[TypeVarLikeType, Type]]:
    """What mypy would take each type variable of `template` to be."""
    for constraint in infer_constraints(template, actual, SUPERTYPE_OF):
        yield constraint.origin_type_var, constraint.target


class _Replacer(TypeTranslator):
    def __init__(self, replace: Callable[[Instance], Type | None]) -> None:
        super().__init__()
        self._replace = replace

    def visit_instance(self, t: Instance, /) -> Type:
        return self._replace(t) or super().visit_instance(t)

    def visit_type_alias_type(self, t: TypeAliasType, /) -> Type:
        if t.is_recursive:
            return t.copy_modified(args=self.translate_type_list(t.args))
        return get_proper_type(t).accept(self)


def replace_instances(typ: Type, replace: Callable[[Instance], Type | None]) -> Type:
    """`typ` with each outermost instance replaced, where `replace` gives a type for it."""
    return typ.accept(_Replacer(replace))


class _NameReplacer(_Replacer):
    def __init__(self, replace: Callable[[TypedDictType | TypeAliasType], Type | None]) -> None:
        super().__init__(lambda _: None)
        self._replace_named = replace

    def visit_typeddict_type(self, t: TypedDictType, /) -> Type:
        record = get_proper_type(super().visit_typeddict_type(t))
        assert isinstance(record, TypedDictType)
        return self._replace_named(record) or record

    def visit_type_alias_type(self, t: TypeAliasType, /) -> Type:
        replaced = self._replace_named(t) if t.is_recursive else None
        return replaced or super().visit_type_alias_type(t)


def replace_named(
    typ: Type, replace: Callable[[TypedDictType | TypeAliasType], Type | None]
) -> Type:
    """`typ` with each `TypedDict` and recursive alias replaced, where `replace` gives a type."""
    return typ.accept(_NameReplacer(replace))


def nested_types(typ: Type) -> Iterator[Type]:
    """`typ` and every type that is spelled inside it. A recursive alias is unrolled once."""
    pending = [typ]
    unrolled: tuple[object, ...] = ()
    while pending:
        current = pending.pop()
        yield current
        if isinstance(current, Instance):
            pending.extend(current.args)
        elif isinstance(current, TypeAliasType):
            if current.alias in unrolled:
                pending.extend(current.args)
                continue
            if current.is_recursive:
                unrolled += (current.alias,)
            pending.append(get_proper_type(current))
        elif not isinstance(current, TypeVarLikeType):
            pending.extend(_parts(current))


def has_instance(typ: Type, classes: frozenset[str]) -> bool:
    """Whether one of these classes is among the `nested_types`, with no walk in the usual cases."""
    if isinstance(typ, Instance):
        if typ.type.fullname in classes:
            return True
        for argument in typ.args:
            if not isinstance(argument, TypeVarType) and has_instance(argument, classes):
                return True
        return False
    return any(isinstance(t, Instance) and t.type.fullname in classes for t in nested_types(typ))


def _parts(typ: Type) -> Sequence[Type]:
    match typ:
        case CallableType():
            return (*typ.arg_types, typ.ret_type)
        case TupleType():
            return (*typ.items, *typ.partial_fallback.args)
        case UnionType() | Overloaded():
            return typ.items
        case TypedDictType():
            return list(typ.items.values())
        case TypeType():
            return [typ.item]
        case UnpackType():
            return [typ.type]
    return ()
