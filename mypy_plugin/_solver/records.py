"""Records: modules, dataclasses and named tuples, whose class says what their fields are."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from mypy.types import (
    AnyType,
    Instance,
    ProperType,
    TupleType,
    Type,
    TypeVarId,
    TypeVarLikeType,
    TypeVarTupleType,
    TypeVarType,
    UninhabitedType,
    get_proper_type,
)

from mypy_plugin._compat.classes import field_types, is_dataclass, type_arguments
from mypy_plugin._compat.site import Site
from mypy_plugin._compat.types import (
    bindings,
    expand_type,
    fill_typevars,
    is_subtype,
    nested_types,
    remove_instance_last_known_values,
)
from mypy_plugin._solver.fitting import fits
from mypy_plugin._types.decode import as_dim, as_shape, as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_bounded_by
from mypy_plugin._types.names import INT, MODULE
from shapely_ad._shapes.arguments import is_dim
from shapely_ad._shapes.dims import Unknown


def unknown_sizes(instance: Instance) -> set[TypeVarId]:
    """The variables of its class that are `int` here, or have one among their axes."""
    given, found = type_arguments(instance), set()
    for variable in instance.type.defn.type_vars:
        value = get_proper_type(given[variable.id])
        if isinstance(variable, TypeVarTupleType) and isinstance(value, TupleType):
            shape = as_shape(value.items)
        else:
            shape = (as_dim(value),) if is_bounded_by(variable, INT) else ()
        if any(isinstance(dim, Unknown) and not getattr(dim, "symbol", None) for dim in shape):
            found.add(variable.id)
    return found


@dataclass(frozen=True)
class Record:
    site: Site
    encode: Encoder
    type: Instance | TupleType

    @classmethod
    def of(cls, site: Site, encode: Encoder, typ: ProperType) -> Record | None:
        if isinstance(typ, TupleType) and typ.partial_fallback.type.is_named_tuple:
            return cls(site, encode, typ)
        if isinstance(typ, Instance) and (typ.type.has_base(MODULE) or is_dataclass(typ.type)):
            return cls(site, encode, typ)
        return None

    @property
    def instance(self) -> Instance:
        return self.type.partial_fallback if isinstance(self.type, TupleType) else self.type

    def fields(self) -> dict[str, Type]:
        if isinstance(self.type, TupleType):
            tags = (base.metadata.get("namedtuple") for base in self.instance.type.mro)
            fields = dict(zip(next(filter(None, tags))["fields"], self.type.items, strict=False))
        else:
            fields = field_types(self.site, self.type)
        return {name: self.encode.canonical(typ) for name, typ in fields.items()}

    def variables_in(self, names: Iterable[str]) -> set[TypeVarId]:
        """The class's type variables that these fields are declared with."""
        declared = self._generic().fields()
        parts = (part for name in names for part in nested_types(declared[name]))
        return {part.id for part in parts if isinstance(part, TypeVarLikeType)}

    def solved_for(self, wanted: Mapping[str, Type], free: set[TypeVarId]) -> Record:
        """This record, with the `free` variables set as the wanted fields suggest."""
        declared = self._generic().fields()
        suggested = [pair for name in wanted for pair in self._values(declared[name], wanted[name])]
        return self.with_arguments({v: value for v, value in reversed(suggested) if v in free})

    def with_arguments(self, values: Mapping[TypeVarId, Type]) -> Record:
        solution = {**type_arguments(self.instance), **values}
        solved = get_proper_type(expand_type(self._generic().type, solution))
        assert isinstance(solved, Instance | TupleType)
        return Record(self.site, self.encode, solved)

    def holding(self, wanted: Mapping[str, Type]) -> Type | None:
        """The type of this class whose fields are as wanted, if it has one."""
        fields = self.fields()
        changed = {name: typ for name, typ in wanted.items() if typ != fields[name]}
        if not changed:
            return self.type
        solved = self.solved_for(changed, self.variables_in(changed))
        agreeing = (fits(self.site, typ, wanted[name]) for name, typ in solved.fields().items())
        return solved.type if all(agreeing) else None

    def _generic(self) -> Record:
        return Record(self.site, self.encode, fill_typevars(self.instance.type))

    def _values(self, declared: Type, wanted: Type) -> Iterator[tuple[TypeVarId, Type]]:
        for variable, value in bindings(declared, wanted):
            if isinstance(get_proper_type(value), AnyType | UninhabitedType):
                continue
            if is_bounded_by(variable, INT) and is_dim(as_value(value)):
                value = self.encode.dim(as_dim(value))
            if not isinstance(variable, TypeVarType) or is_subtype(value, variable.upper_bound):
                yield variable.id, remove_instance_last_known_values(value)
