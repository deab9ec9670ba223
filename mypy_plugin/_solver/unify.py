"""Matching the type of an argument against a declared one that has shapes in it."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

from mypy.nodes import Expression, StarExpr
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypedDictType,
    TypeType,
    TypeVarLikeType,
    TypeVarType,
    UninhabitedType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.types import (
    bindings,
    is_subtype,
    is_subtype_covariantly,
    nested_types,
)
from mypy_plugin._solver import containers
from mypy_plugin._solver.outlines import outline
from mypy_plugin._solver.solution import Solution
from mypy_plugin._types.decode import (
    as_dim,
    as_element,
    as_shape,
    as_spec,
    as_spec_of,
    as_value,
)
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.kinds import fixed_items, has_spec, is_bounded_by, is_form, members
from mypy_plugin._types.names import DTYPE, INT
from mypy_plugin._types.scope import stands_for
from mypy_plugin._types.written import size_of
from shapely_ad._shapes.arguments import is_dim
from shapely_ad._shapes.dims import ANY, UNKNOWN
from shapely_ad._shapes.dtypes import DTypeVar, IndexInto, decay
from shapely_ad._shapes.equations import Equation
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.solving import Trouble, attempt
from shapely_ad._shapes.values import ANY_TENSOR, AxisName

# Each further choice multiplies the trials, so those beyond this many wait their turn.
_LOOKAHEAD = 4
_MAX_DEPTH = 16


@dataclass(frozen=True)
class Callback:
    """A function given as an argument. It is checked once the other arguments have set the dims."""

    declared: CallableType
    argument: Argument
    label: str


@dataclass(frozen=True)
class _Choice:
    """An argument that only its shape can assign to a member of the declared union."""

    options: tuple[ProperType, ...]
    argument: Argument
    label: str


class Unifier(Solution):
    """Call `match` for each argument, then `solve`, then `verify`."""

    def __init__(self, site: Site, encode: Encoder, variables: Sequence[TypeVarLikeType]) -> None:
        super().__init__(site, encode, variables)
        self._choices: list[_Choice] = []
        self._within: list[tuple[Type, Argument]] = []
        self.callbacks: list[Callback] = []

    def match(self, declared: Type, argument: Argument, label: str) -> None:
        """Collect what `argument` must satisfy. Raise at once for a wrong rank or dtype."""
        formal = get_proper_type(declared)
        if has_spec(formal):
            self._match(formal, argument, label)
        elif isinstance(formal, UnpackType) or not self.concerns(formal):
            return
        elif len(self._within) > _MAX_DEPTH:
            unchecked(f"{label} is nested too deeply to follow")
        elif (formal, argument) not in self._within:  # A recursive type meets itself again.
            self._within.append((formal, argument))
            try:
                self._match(formal, argument, label)
            finally:
                self._within.pop()

    def match_items(self, declared: Sequence[Type], actual: Sequence[Type], label: str) -> None:
        """The items of a tuple, the arguments of a generic class, or those given to `*args`."""
        pairs = containers.aligned(declared, actual)
        if pairs is None and any(isinstance(item, UnpackType) for item in declared):
            self._specs.match_shape(as_shape(declared), as_shape(actual), label)
        for formal, item in pairs or ():
            self.match(formal, Argument(item), label)

    def solve(self) -> None:
        """Find the dims, and then the member of each declared union that fits them."""
        self.equations.solve()
        while self._choices:
            choice = self._choices.pop(0)
            options = choice.options
            best = min(options, key=lambda option: self._trouble_with(option, choice, _LOOKAHEAD))
            self._match(best, choice.argument, choice.label)
            self.equations.solve()

    def _match(self, formal: ProperType, argument: Argument, label: str) -> None:
        actual, node = get_proper_type(argument.type), argument.expression
        if self._is_ours(formal) or is_form(formal):
            self._match_variable(formal, actual, node, label)
            return
        if isinstance(actual, TypeVarType) and not is_bounded_by(actual, INT):
            actual = get_proper_type(actual.upper_bound)
        if isinstance(actual, AnyType):
            self._match_any(formal, label)
        elif classes := self._record_classes(formal, actual, node):
            # Its items agreed when it was built, which two sizes of `int` no longer show.
            self._match(classes[0], Argument(UnionType.make_union(classes[1:])), label)
        elif isinstance(formal, UnionType):
            self._match_union(members(formal), members(actual), node, label)
        elif has_spec(formal):
            self._match_tensor(formal, members(actual), label)
        elif isinstance(actual, UnionType):
            alike = [containers.seen_as(member, formal) for member in members(actual)]
            for member in containers.merged(alike):
                self._match(formal, Argument(member), label)
        elif isinstance(formal, CallableType):
            self.callbacks.append(Callback(formal, argument, label))
        elif isinstance(formal, TypeType):
            self._match_class(formal.item, as_value(actual), label)
        elif isinstance(formal, TupleType) and isinstance(actual, TupleType):
            self._match_tuple(formal, actual, node, label)
        elif isinstance(formal, TupleType) and isinstance(actual, Instance):
            if actual.type.fullname == "builtins.tuple":
                self.match_items(formal.items, [UnpackType(actual)], label)
        elif isinstance(formal, TypedDictType) and isinstance(actual, TypedDictType):
            for key, field in containers.fields(self._site, actual, node).items():
                if key in formal.items:
                    self._match_field(formal.items[key], field, f'"{key}" of {label}')
        elif isinstance(formal, TypedDictType) and isinstance(actual, Instance):
            self._match_any(formal, label)  # A display, which is a plain dict out of its context.
        elif isinstance(formal, Instance) and not isinstance(actual, UninhabitedType):
            self._match_instance(formal, actual, node, label)

    def _record_classes(
        self, formal: ProperType, actual: ProperType, node: Expression | None
    ) -> list[Instance]:
        """The class of a declared record and of each that is given, if they are all one."""
        declared = containers.record_class(formal, self._encode)
        if declared is None or (isinstance(formal, TypedDictType) and containers.is_fresh(node)):
            return []
        given = [containers.record_class(member, self._encode) for member in members(actual)]
        alike = [found for found in given if found and found.type.has_base(declared.type.fullname)]
        return [declared, *alike] if len(alike) == len(given) else []

    def _match_variable(
        self, formal: ProperType, actual: ProperType, node: Expression | None, label: str
    ) -> None:
        if (
            stands_for(formal, DTYPE)
            or stands_for(actual, DTYPE)
            or (isinstance(actual, Instance) and actual.type.has_base(DTYPE))
        ):
            self._specs.match_dtype(as_element(formal), as_element(actual), label)
        elif isinstance(actual, TypeVarType) or is_dim(as_value(actual)):
            # The source of `len(x)` says more than its type.
            read = size_of(self._site, node) if node and as_dim(actual) == UNKNOWN else None
            self.equations.add(
                Equation(as_dim(formal), as_dim(actual) if read is None else read, label)
            )

    def _match_any(self, formal: ProperType, label: str) -> None:
        tensors = [part for part in nested_types(formal) if has_spec(part)]
        for tensor in tensors:
            self._specs.match_tensor(as_spec(tensor), ANY_TENSOR, label)
        for part in () if has_spec(formal) else dict.fromkeys(nested_types(formal)):
            if isinstance(part, TypeVarType) and self._is_ours(part):
                self.equations.add(Equation(as_dim(part), ANY, label))

    def _match_tensor(self, formal: Instance, given: list[ProperType], label: str) -> None:
        specs = [as_spec(m) for m in given if has_spec(m) and m.type is formal.type]
        specs += [ANY_TENSOR for member in given if isinstance(member, AnyType)]
        if specs:
            self._specs.match_tensor(as_spec(formal), as_spec_of(specs), label)

    def _match_union(
        self,
        options: list[ProperType],
        given: list[ProperType],
        node: Expression | None,
        label: str,
    ) -> None:
        options = [option for option in options if not isinstance(option, NoneType)]
        outlines = [outline(option, self._variables, self._encode) for option in options]
        by_fit: dict[tuple[ProperType, ...], list[ProperType]] = {}
        for member in given:
            pairs = zip(options, outlines, strict=True)
            fitting = tuple(
                option for option, wanted in pairs if is_subtype_covariantly(member, wanted)
            )
            by_fit.setdefault(fitting, []).append(member)
        source = node if len(given) == 1 else None
        for fitting, group in by_fit.items():
            if len(fitting) == 1:
                self.match(fitting[0], Argument(UnionType.make_union(group), source), label)
            elif fitting:
                self._choices += [_Choice(fitting, Argument(m, source), label) for m in group]

    def _trouble_with(self, option: ProperType, choice: _Choice, lookahead: int) -> Trouble:
        """How the call would fare with this option, and the best ones for the choices after it."""
        trial = copy(self)
        trial._specs, trial._choices, trial.callbacks = self._specs.fork(), [*self._choices], []
        if attempt(lambda: trial._match(option, choice.argument, choice.label)) >= Trouble.REFUTED:
            return Trouble.MISSHAPEN
        trouble = max(attempt(trial.equations.solve), attempt(trial.verify))
        if trouble >= Trouble.REFUTED or not trial._choices or not lookahead:
            return trouble
        after = trial._choices.pop(0)
        return max(
            trouble, min(trial._trouble_with(o, after, lookahead - 1) for o in after.options)
        )

    def _match_class(self, formal: ProperType, value: object, label: str) -> None:
        if isinstance(value, AxisName):
            self.equations.add(Equation(as_dim(formal), value.dim, label))
        elif isinstance(value, DTypeVar | IndexInto | type) and stands_for(formal, DTYPE):
            self._specs.match_dtype(as_element(formal), decay(value), label)

    def _match_tuple(
        self, formal: TupleType, actual: TupleType, node: Expression | None, label: str
    ) -> None:
        declared, written = fixed_items(formal), containers.written_items(node)
        if (
            declared is None
            or written is None
            or not len(declared) == len(written) == actual.length()
        ):
            self.match_items(formal.items, actual.items, label)
            return
        for item, typ, source in zip(declared, actual.items, written, strict=True):
            self.match(item, Argument(typ, source), label)

    def _match_field(self, declared: Type, field: Argument, label: str) -> None:
        """mypy is not shown that an item of a `TypedDict` is a tensor."""
        tensor = get_proper_type(declared)
        if has_spec(tensor) and not is_subtype(field.type, self._encode.opened(tensor)):
            raise ShapeError(
                f"{label} must be a {tensor.type.name}, not {self._site.show(field.type)}"
            )
        self.match(declared, field, label)

    def _match_instance(
        self, formal: Instance, actual: ProperType, node: Expression | None, label: str
    ) -> None:
        if not containers.is_container(formal):
            self._match_arguments(formal, actual, label)
        elif (written := containers.entries(node)) is not None:
            for entry in written:
                self._match_entry(formal.args[-1], entry, label)
        elif isinstance(actual, TupleType):
            for typ in actual.items:
                self.match(formal.args[-1], Argument(containers.item_of(typ)), label)
        elif node is not None and containers.is_fresh(node):
            # mypy gave a fresh container the loosened type that it expected of it.
            given = members(self._site.infer_quietly(node))
            for member in containers.merged([containers.seen_as(m, formal) for m in given]):
                self._match_arguments(formal, member, label)
        else:
            self._match_arguments(formal, actual, label)
            if containers.admits_other_shapes(formal, containers.seen_as(actual, formal)):
                unchecked(
                    f"{label} is declared to hold tensors of other shapes too, so none must be "
                    "put in it. If it is only read, declare a Sequence or a Mapping"
                )

    def _match_entry(self, declared: Type, entry: Expression, label: str) -> None:
        if isinstance(entry, StarExpr):
            declared, entry = self._encode.instance("typing.Iterable", declared), entry.expr
        self.match(declared, Argument(self._site.type_of(entry), entry), label)

    def _match_arguments(self, formal: Instance, actual: ProperType, label: str) -> None:
        instance = containers.seen_as(actual, formal)
        if isinstance(instance, Instance) and instance.type is formal.type:
            self.match_items(formal.args, instance.args, label)
            return
        for variable, value in bindings(formal, actual):  # A protocol.
            if isinstance(variable, TypeVarType):
                self.match(variable, Argument(value), label)
