"""The values that a call gives to the variables of a signature, as mypy's types."""

from __future__ import annotations

from collections.abc import Sequence

from mypy.types import (
    Instance,
    Type,
    TypeVarId,
    TypeVarLikeType,
    TypeVarTupleType,
    TypeVarType,
    UnionType,
    UnpackType,
)

from mypy_plugin._compat.site import Site
from mypy_plugin._compat.types import (
    expand_type,
    is_subtype,
    nested_types,
    replace_instances,
)
from mypy_plugin._types.decode import (
    as_dim,
    variable_symbol,
)
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import is_bounded_by, is_form
from mypy_plugin._types.names import DTYPE, INT
from mypy_plugin._types.scope import mentions_shapes, stands_for
from shapely_ad._shapes.dims import ANY_AXES, UNKNOWN, Pack, symbol
from shapely_ad._shapes.dtypes import AnyDType, decay
from shapely_ad._shapes.equations import Equations
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.solving import SpecSolver


class Solution:
    def __init__(self, site: Site, encode: Encoder, variables: Sequence[TypeVarLikeType]) -> None:
        self._site = site
        self._encode = encode
        self._variables = variables
        self._specs = SpecSolver(map(variable_symbol, variables))

    @property
    def equations(self) -> Equations:
        return self._specs.equations

    def verify(self) -> None:
        self._specs.verify()
        self.check_bounds()

    def concerns(self, typ: Type) -> bool:
        return mentions_shapes(typ) or any(map(self._is_ours, nested_types(typ)))

    def is_settled(self, typ: Type) -> bool:
        """Whether the arguments so far have given every dim in `typ` a value."""
        variables = (part for part in nested_types(typ) if isinstance(part, TypeVarLikeType))
        return all(self._specs.has_value(variable_symbol(v)) for v in variables if self._is_ours(v))

    def substitute(self, typ: Type) -> Type:
        """A type of the signature, in the caller's terms."""

        def work_out(instance: Instance) -> Type | None:
            # Before the variables go one by one: H * K may be known where H and K are not.
            if is_form(instance) and UnpackType not in map(type, nested_types(instance)):
                return self._encode.dim(self.equations.resolve(as_dim(instance)))
            return None

        solution: dict[TypeVarId, Type] = {v.id: self._value_of(v) for v in self._variables}
        return self._encode.canonical(expand_type(replace_instances(typ, work_out), solution))

    def check_bounds(self) -> None:
        for variable in self._variables:
            if not isinstance(variable, TypeVarType) or not self.is_settled(variable):
                continue
            if variable.values:
                self._check_constraints(variable)
            elif is_bounded_by(variable, INT):
                value = self._encode.dim(self.equations.resolve(as_dim(variable)))
                unbounded = isinstance(value, TypeVarType) and not is_bounded_by(value, INT)
                if not unbounded and not is_subtype(value, variable.upper_bound):
                    raise ShapeError(
                        f"{variable.name} would be {as_dim(value)}, but must be a "
                        f"{self._site.show(variable.upper_bound)}. Name the axis with realize"
                    )

    def _check_constraints(self, variable: TypeVarType) -> None:
        value, allowed = self._value_of(variable), UnionType(variable.values)
        given = (
            UnionType(value.values) if isinstance(value, TypeVarType) and value.values else value
        )
        if not is_subtype(given, allowed):
            failure = DTypeError if stands_for(variable, DTYPE) else ShapeError
            options = " or ".join(map(self._site.show, variable.values))
            raise failure(
                f"{variable.name} would be {self._site.show(value)}, but must be {options}"
            )

    def _is_ours(self, typ: Type) -> bool:
        return isinstance(typ, TypeVarLikeType) and variable_symbol(typ) in self._specs.unknowns

    def _value_of(self, variable: TypeVarLikeType) -> Type:
        key = variable_symbol(variable)
        if isinstance(variable, TypeVarTupleType):
            shape = self._specs.packs.get(key, (ANY_AXES,))
            dims = (d if isinstance(d, Pack) else self.equations.resolve(d) for d in shape)
            return self._encode.tuple(self._encode.shape(tuple(dims)))
        if key in self._specs.dtypes or stands_for(variable, DTYPE):
            dtype = self._specs.dtypes.get(key, AnyDType)
            # The body was checked with each constraint itself, and an Index is only like one.
            is_constrained = isinstance(variable, TypeVarType) and variable.values
            return self._encode.element(decay(dtype) if is_constrained else dtype)
        dim = self.equations.resolve(symbol(key))
        keeps_bound = dim == UNKNOWN and is_bounded_by(variable, INT)
        return variable.upper_bound if keeps_bound else self._encode.dim(dim)
