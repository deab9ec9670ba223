"""Matching the arguments of a call against a signature that has shapes in it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mypy.nodes import DictExpr, Expression, ListExpr, RefExpr, StarExpr
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypeType,
    TypeVarId,
    TypeVarLikeType,
    TypeVarTupleType,
    TypeVarType,
    UninhabitedType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.types import (
    any_type,
    bindings,
    erase_typevars,
    expand_type,
    is_subtype,
    map_instance_to_supertype,
    nested_types,
    replace_instances,
)
from mypy_plugin._solver.equations import Equation, Equations
from mypy_plugin._types.decode import (
    as_dim,
    as_element,
    as_shape,
    as_spec,
    as_spec_of,
    as_value,
    variable_symbol,
)
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import has_spec, is_bounded_by, is_form, members
from mypy_plugin._types.names import DTYPE, INT
from mypy_plugin._types.scope import mentions_shapes
from shapely_ad._shapes.arguments import is_dim
from shapely_ad._shapes.dims import (
    ANY,
    ANY_AXES,
    UNKNOWN,
    UNKNOWN_AXES,
    Pack,
    Shape,
    Symbol,
    symbol,
)
from shapely_ad._shapes.dtypes import (
    AnyDType,
    DTypeVar,
    Element,
    IndexInto,
    decay,
    show_dtype,
    upper_bound,
)
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.values import ANY_TENSOR, AxisName, Spec, join_dtypes, pack_position
from shapely_ad._shapes.wording import counted, show_shape


@dataclass(frozen=True)
class Callback:
    """A function given as an argument. It is checked once the other arguments have set the dims."""

    declared: CallableType
    argument: Argument
    label: str


def loosened(typ: Type, variables: Iterable[TypeVarLikeType], encode: Encoder) -> Type:
    """`typ` with `Any` for all that a `Unifier` checks. mypy is left to check the rest."""

    def loosen(instance: Instance) -> Type | None:
        if has_spec(instance):
            return encode.opened(instance)
        return any_type() if is_form(instance) else None

    return erase_typevars(replace_instances(typ, loosen), {variable.id for variable in variables})


class Unifier:
    def __init__(self, site: Site, encode: Encoder, variables: Sequence[TypeVarLikeType]) -> None:
        self._site = site
        self._encode = encode
        self._variables = variables
        self._ours = {variable_symbol(variable) for variable in variables}
        self.equations = Equations(set(self._ours))
        self._packs: dict[Symbol, Shape] = {}
        self._dtypes: dict[Symbol, Element] = {}
        self.callbacks: list[Callback] = []

    def match(self, declared: Type, argument: Argument, label: str) -> None:
        """Collect what `argument` must satisfy. Raise at once for a wrong rank or dtype."""
        formal, actual = get_proper_type(declared), get_proper_type(argument.type)
        if isinstance(formal, UnpackType) or not self.concerns(formal):
            return
        if (
            isinstance(actual, TypeVarType)
            and not is_bounded_by(actual, INT)
            and not self._is_ours(formal)
        ):
            actual = get_proper_type(actual.upper_bound)
        if self._is_ours(formal) or is_form(formal):
            self._match_variable(formal, actual, label)
        elif isinstance(actual, AnyType | UninhabitedType):
            self._match_any(formal, label)
        elif isinstance(formal, UnionType):
            for member in members(actual):
                self._match_one_of(members(formal), member, label)
        elif has_spec(formal):
            if specs := [
                as_spec(m) for m in members(actual) if has_spec(m) and m.type is formal.type
            ]:
                self._match_tensor(as_spec(formal), as_spec_of(specs), label)
        elif isinstance(actual, UnionType):
            for member in members(actual):
                self.match(formal, Argument(member), label)
        elif isinstance(formal, CallableType):
            self.callbacks.append(Callback(formal, argument, label))
        elif isinstance(formal, TypeType):
            self._match_class(formal.item, as_value(actual), label)
        elif isinstance(formal, TupleType) and isinstance(actual, TupleType):
            self.match_items(formal.items, actual.items, label)
        elif isinstance(formal, Instance):
            self._match_instance(formal, actual, argument, label)

    def match_items(self, declared: Sequence[Type], actual: Sequence[Type], label: str) -> None:
        """The items of a tuple, the arguments of a generic class, or those given to `*args`."""
        if any(isinstance(item, UnpackType) for item in declared):
            self._match_shape(as_shape(declared), as_shape(actual), label)
        elif len(declared) == len(actual):
            for formal, item in zip(declared, actual, strict=True):
                self.match(formal, Argument(item), label)

    def concerns(self, typ: Type) -> bool:
        return mentions_shapes(typ) or any(map(self._is_ours, nested_types(typ)))

    def is_settled(self, typ: Type) -> bool:
        """Whether the arguments so far have given every dim in `typ` a value."""
        for variable in filter(self._is_ours, nested_types(typ)):
            assert isinstance(variable, TypeVarLikeType)
            key = variable_symbol(variable)
            if not any(
                key in found for found in (self.equations.values, self._packs, self._dtypes)
            ):
                return False
        return True

    def substitute(self, typ: Type) -> Type:
        """A type of the signature, in the caller's terms."""

        def work_out(instance: Instance) -> Type | None:
            # Before the variables go one by one: H * K may be known where H and K are not.
            has_pack = any(isinstance(part, UnpackType) for part in nested_types(instance))
            if is_form(instance) and not has_pack:
                return self._encode.dim(self.equations.resolve(as_dim(instance)))
            return None

        solution: dict[TypeVarId, Type] = {v.id: self._value_of(v) for v in self._variables}
        return self._encode.canonical(expand_type(replace_instances(typ, work_out), solution))

    def check_bounds(self) -> None:
        for variable in self._variables:
            if is_bounded_by(variable, INT) and self.is_settled(variable):
                value = self._encode.dim(self.equations.resolve(as_dim(variable)))
                unbounded = isinstance(value, TypeVarType) and not is_bounded_by(value, INT)
                if not unbounded and not is_subtype(value, variable.upper_bound):
                    raise ShapeError(
                        f"{variable.name} would be {as_dim(value)}, but must be a "
                        f"{self._site.show(variable.upper_bound)}. Name the axis with realize"
                    )

    def _is_ours(self, typ: Type) -> bool:
        return isinstance(typ, TypeVarLikeType) and variable_symbol(typ) in self._ours

    def _value_of(self, variable: TypeVarLikeType) -> Type:
        key = variable_symbol(variable)
        if isinstance(variable, TypeVarTupleType):
            shape = self._packs.get(key, (ANY_AXES,))
            dims = (d if isinstance(d, Pack) else self.equations.resolve(d) for d in shape)
            return self._encode.tuple(self._encode.shape(tuple(dims)))
        if key in self._dtypes or is_bounded_by(variable, DTYPE):
            return self._encode.element(self._dtypes.get(key, AnyDType))
        dim = self.equations.resolve(symbol(key))
        keeps_bound = dim == UNKNOWN and is_bounded_by(variable, INT)
        return variable.upper_bound if keeps_bound else self._encode.dim(dim)

    def _match_variable(self, formal: ProperType, actual: ProperType, label: str) -> None:
        if (
            is_bounded_by(formal, DTYPE)
            or is_bounded_by(actual, DTYPE)
            or (isinstance(actual, Instance) and actual.type.has_base(DTYPE))
        ):
            self._match_dtype(as_element(formal), as_element(actual), label)
        elif isinstance(actual, TypeVarType) or is_dim(as_value(actual)):
            self.equations.add(Equation(as_dim(formal), as_dim(actual), label))

    def _match_any(self, formal: ProperType, label: str) -> None:
        if has_spec(formal):
            self._match_tensor(as_spec(formal), ANY_TENSOR, label)
            return
        for part in nested_types(formal):
            if isinstance(part, TypeVarType) and self._is_ours(part):
                self.equations.add(Equation(as_dim(part), ANY, label))

    def _match_one_of(self, options: list[ProperType], actual: ProperType, label: str) -> None:
        if isinstance(actual, NoneType):
            return
        fitting = [
            o for o in options if is_subtype(actual, loosened(o, self._variables, self._encode))
        ]
        workable = (o for o in fitting if len(fitting) > 1 and self._would_match(o, actual))
        if chosen := next(workable, fitting[0] if fitting else None):
            self.match(chosen, Argument(actual), label)

    def _would_match(self, formal: ProperType, actual: ProperType) -> bool:
        trial = Unifier(self._site, self._encode, self._variables)
        try:
            trial.match(formal, Argument(actual), "")
            trial.equations.solve()
            trial.equations.verify()
        except (ShapeError, DTypeError, IndexError):
            return False
        return True

    def _match_class(self, formal: ProperType, value: object, label: str) -> None:
        if isinstance(value, AxisName):
            self.equations.add(Equation(as_dim(formal), value.dim, label))
        elif isinstance(value, DTypeVar | IndexInto | type) and is_bounded_by(formal, DTYPE):
            self._match_dtype(as_element(formal), decay(value), label)

    def _match_instance(
        self, formal: Instance, actual: ProperType, argument: Argument, label: str
    ) -> None:
        is_container = bool(formal.args) and formal.type.module_name in ("builtins", "typing")
        node = argument.expression
        if is_container and isinstance(actual, TupleType):
            items = [Argument(item) for item in actual.items if not isinstance(item, UnpackType)]
        elif is_container and (written := _written_items(node)) is not None:
            items = [Argument(self._site.type_of(item), item) for item in written]
        else:
            if is_container and node is not None and not isinstance(node, RefExpr):
                # mypy gave a fresh container the loosened type that it expected of it.
                actual = self._site.infer_quietly(node)
            self._match_arguments(formal, actual, label)
            return
        for item in items:
            self.match(formal.args[-1], item, label)

    def _match_arguments(self, formal: Instance, actual: ProperType, label: str) -> None:
        instance = actual.partial_fallback if isinstance(actual, TupleType) else actual
        if isinstance(instance, Instance) and instance.type.has_base(formal.type.fullname):
            self.match_items(
                formal.args, map_instance_to_supertype(instance, formal.type).args, label
            )
            return
        for variable, value in bindings(formal, actual):  # A protocol.
            if isinstance(variable, TypeVarType):
                self.match(variable, Argument(value), label)

    def _match_tensor(self, declared: Spec, actual: Spec, label: str) -> None:
        self._match_shape(declared.shape, actual.shape, label)
        self._match_dtype(declared.dtype, actual.dtype, label)

    def _match_dtype(self, declared: Element, actual: Element, label: str) -> None:
        if isinstance(declared, DTypeVar) and declared.symbol in self._ours:
            self._bind_dtype(declared, actual, label)
        elif actual is AnyDType or declared is AnyDType:
            if isinstance(declared, IndexInto):
                self.equations.add(Equation(declared.size, ANY, label))
        elif isinstance(declared, IndexInto) and isinstance(actual, IndexInto):
            size = actual.size
            self.equations.add(Equation(declared.size, size, label, " as its Index", IndexError))
        elif declared != actual and not (
            isinstance(declared, type) and issubclass(upper_bound(actual), declared)
        ):
            raise _wrong_dtype(declared, actual, label)

    def _bind_dtype(self, variable: DTypeVar, actual: Element, label: str) -> None:
        if actual is AnyDType:
            return
        if not issubclass(upper_bound(actual), variable.bound):
            raise _wrong_dtype(variable.bound, actual, label)
        earlier = self._dtypes.setdefault(variable.symbol, actual)
        if decay(earlier) != decay(actual):
            raise _wrong_dtype(decay(earlier), actual, label)
        self._dtypes[variable.symbol] = join_dtypes(earlier, actual)

    def _match_shape(self, declared: Shape, actual: Shape, label: str) -> None:
        pack = pack_position(declared)
        gap = None if pack is None else declared[pack]
        if ANY_AXES in actual:
            if len(declared) != 1 or pack is None:
                unchecked(f"{label} must be {show_shape(declared)}")
            for dim in declared:
                self.equations.add(Equation(dim, ANY, label))
            return
        if (
            pack is not None
            and isinstance(gap, Pack)
            and (gap.symbol is None or gap.symbol in self._ours)
        ):
            end = len(actual) - (len(declared) - pack - 1)
            middle = actual[pack:end] if end >= pack else None
            if middle is None or pack_position(actual[:pack] + actual[end:]) is not None:
                raise _wrong_rank(declared, actual, label)
            declared = declared[:pack] + self._pack_dims(gap, middle, label) + declared[pack + 1 :]
        if len(declared) != len(actual):
            raise _wrong_rank(declared, actual, label)
        for place, (formal, dim) in enumerate(zip(declared, actual, strict=True)):
            if (isinstance(formal, Pack) or isinstance(dim, Pack)) and formal != dim:
                raise _wrong_rank(declared, actual, label)
            self.equations.add(Equation(formal, dim, label, f" at axis {place}"))

    def _pack_dims(self, pack: Pack, found: Shape, label: str) -> Shape:
        """What a pack stands for: an unknown for each axis that its first use found."""
        if pack.symbol is None:
            return tuple(dim if isinstance(dim, Pack) else UNKNOWN for dim in found)
        if pack.symbol not in self._packs:
            names = [Symbol(f"{pack.symbol}[{i}]", pack.symbol.scope) for i in range(len(found))]
            self.equations.unknowns.update(names)
            self._packs[pack.symbol] = tuple(
                dim if isinstance(dim, Pack) else symbol(name)
                for dim, name in zip(found, names, strict=True)
            )
        elif UNKNOWN_AXES in found:
            unchecked(f"{label} must have the axes {pack}")
        return self._packs[pack.symbol]


def _written_items(node: Expression | None) -> list[Expression] | None:
    """The items of a list display or the values of a dict display, whose types mypy joins."""
    if isinstance(node, ListExpr) and not any(isinstance(i, StarExpr) for i in node.items):
        return node.items
    if isinstance(node, DictExpr) and all(key is not None for key, _ in node.items):
        return [value for _, value in node.items]
    return None


def _wrong_rank(declared: Shape, actual: Shape, label: str) -> ShapeError:
    if UNKNOWN_AXES in actual:
        fix = "Its rank is known only at run time: claim its shape with realize"
    elif pack_position(actual) is None and pack_position(declared) is None:
        fix = f"Give it {counted(len(declared), 'axis', 'axes')}, not {len(actual)}"
    else:
        fix = "Check the number of axes"
    return ShapeError(
        f"{label} is {show_shape(actual)} where the signature has {show_shape(declared)}. {fix}"
    )


def _wrong_dtype(declared: Element, actual: Element, label: str) -> DTypeError:
    if isinstance(declared, IndexInto):
        fix = "Check its range with sa.indices"
    elif isinstance(actual, type) and issubclass(upper_bound(declared), actual):
        fix = "Claim its dtype with realize(..., dtype=...)"
    else:
        fix = "Convert it with astype"
    return DTypeError(
        f"{label} is {show_dtype(actual)} where the signature has {show_dtype(declared)}. {fix}"
    )
