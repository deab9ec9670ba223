"""What each transform does to the types of a function's arguments and result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import cast

from mypy.nodes import ARG_POS, ARG_STAR
from mypy.types import (
    AnyType,
    CallableType,
    TupleType,
    Type,
    TypeOfAny,
    TypeVarId,
    TypeVarTupleType,
    TypeVarType,
    get_proper_type,
)

from mypy_plugin._compat.site import Argument, Site
from mypy_plugin._compat.types import any_type, expand_type, remove_instance_last_known_values
from mypy_plugin._solver.trees import EachTensor
from mypy_plugin._types.decode import as_dim, as_value
from mypy_plugin._types.encode import Encoder
from mypy_plugin._types.names import INT
from shapely_ad._shapes.arguments import find_axis, is_dim, replaced
from shapely_ad._shapes.dims import ANY, ANY_AXES, UNKNOWN, UNKNOWN_AXES, Dim, Pack, Poly
from shapely_ad._shapes.dtypes import Float
from shapely_ad._shapes.errors import ShapeError, Undecidable
from shapely_ad._shapes.findings import unchecked
from shapely_ad._shapes.matching import same_dim
from shapely_ad._shapes.promotion import is_a
from shapely_ad._shapes.rules.transforms import check_differentiable, check_loss
from shapely_ad._shapes.values import AxisName, Spec
from shapely_ad._shapes.wording import show_shape

Call = Callable[[Sequence[Argument]], Type]
_EACH = (tuple, list)  # An option for each argument, as written or as JSON gives it back.


class Recipe:
    """A transform that changes no type, as `jit` does."""

    def __init__(self, site: Site, encode: Encoder, name: str) -> None:
        self.site = site
        self.encode = encode
        self.name = name

    def signature(self, original: CallableType) -> CallableType:
        """The new function's signature: all that is left of a decorated function."""
        return original

    def call(self, original: Call, arguments: Sequence[Argument]) -> Type:
        """The result of one call of the new function."""
        return original(arguments)

    def _map(self, tree: Type, change: Callable[[Spec], Type]) -> Type:
        return EachTensor(self.site, self.encode, change).of(tree)


class _Derivative(Recipe):
    """A derivative in the first argument."""

    def result(self, out: Type, first: Type) -> Type:
        raise NotImplementedError

    def signature(self, original: CallableType) -> CallableType:
        if not original.arg_types:
            raise TypeError(f"{self.name}: the function takes no argument to differentiate")
        return original.copy_modified(
            ret_type=self.result(original.ret_type, original.arg_types[0])
        )

    def call(self, original: Call, arguments: Sequence[Argument]) -> Type:
        if not arguments or arguments[0].name is not None:
            raise TypeError(f"{self.name}: pass the argument to differentiate first, by position")
        first = arguments[0].type if arguments[0].kind == ARG_POS else any_type()
        value = as_value(first)
        if isinstance(value, Spec | float) or (is_dim(value) and value != ANY):
            check_differentiable(self.name, value)
        return self.result(original(arguments), remove_instance_last_known_values(first))


class Gradient(_Derivative):
    def __init__(self, site: Site, encode: Encoder, name: str, has_aux: bool = False) -> None:
        super().__init__(site, encode, name)
        self._has_aux = has_aux

    def signature(self, original: CallableType) -> CallableType:
        """A function that keeps any shape, as `sin` does, has a gradient at scalars only."""
        loss = get_proper_type(original.ret_type)
        if self._has_aux and isinstance(loss, TupleType) and loss.items:
            loss = get_proper_type(loss.items[0])
        match as_value(loss):
            case Spec(shape=[Pack(symbol=symbol)]) if (
                symbol and symbol.origin in original.variables
            ):
                assert isinstance(symbol.origin, TypeVarTupleType)
                rest = [variable for variable in original.variables if variable != symbol.origin]
                scalar = expand_type(original, {symbol.origin.id: self.encode.tuple([])})
                original = scalar.copy_modified(variables=rest)
        return super().signature(original)

    def result(self, out: Type, first: Type) -> Type:
        check_loss(self.name, as_value(out), self._has_aux)
        if self.name == "value_and_grad":
            return self.encode.tuple([out, first])
        pair = get_proper_type(out)
        aux = pair.items[1] if self._has_aux and isinstance(pair, TupleType) else any_type()
        return self.encode.tuple([first, aux]) if self._has_aux else first


class Jacobian(_Derivative):
    def result(self, out: Type, first: Type) -> Type:
        def by_input(output: Spec) -> Type:
            def block(given: Spec) -> Type:
                whole = Spec(output.dtype, output.shape + given.shape)
                return self.encode.tensor(whole if _has_derivative(given) else given)

            return (
                self._map(first, block) if _has_derivative(output) else self.encode.tensor(output)
            )

        jacobian = self._map(out, by_input)
        return self._map(jacobian, by_input) if self.name == "hessian" else jacobian


def _has_derivative(spec: Spec) -> bool:
    """Tensors that are not floats pass through a Jacobian unchanged."""
    return is_a(spec.dtype, Float) is not False


class Batched(Recipe):
    def __init__(self, site: Site, encode: Encoder, name: str, in_axes: object = 0) -> None:
        super().__init__(site, encode, name)
        self._in_axes = in_axes

    def signature(self, original: CallableType) -> CallableType:
        variable = TypeVarType(
            "Mapped",
            "Mapped",
            TypeVarId(-1, namespace=f"vmap@{self.site.context.line}:{self.site.context.column}"),
            [],
            self.encode.instance(INT),
            AnyType(TypeOfAny.from_omitted_generics),
        )
        size, types, names = as_dim(variable), list(original.arg_types), list(original.arg_names)
        positional = [kind for kind in original.arg_kinds if kind.is_positional(star=True)]
        for place in range(len(positional)):
            axis = self._axis(place)
            if axis is not None:
                types[place] = self._lifted(types[place], axis, size)
                if types[place] != original.arg_types[place]:  # A keyword would not be mapped.
                    names[: place + 1] = [None] * (place + 1)
        return original.copy_modified(
            arg_types=types,
            arg_names=names,
            ret_type=self._lifted(original.ret_type, 0, size),
            variables=[*original.variables, variable],
        )

    def call(self, original: Call, arguments: Sequence[Argument]) -> Type:
        if any(argument.kind == ARG_STAR for argument in arguments):
            raise Undecidable("it is not known which arguments are mapped")
        count = sum(argument.kind == ARG_POS for argument in arguments)
        if isinstance(self._in_axes, _EACH) and len(self._in_axes) != count:
            raise ShapeError(
                f"vmap: in_axes has {len(self._in_axes)} entries, but the call has {count} "
                "positional arguments. Give one for each"
            )
        if all(self._axis(place) is None for place in range(count)):
            raise ShapeError(
                "vmap: no tensor is mapped. Pass one by position, with an axis in in_axes"
            )
        sizes: list[tuple[int, Dim]] = []
        passed = list(arguments)
        for place in range(count):
            if (axis := self._axis(place)) is not None:
                passed[place] = Argument(self._lowered(passed[place].type, axis, place, sizes))
        size = sizes[0][1] if sizes else ANY
        for place, other in sizes[1:]:
            fix = "Mapped axes must be one size: check in_axes, where None leaves an argument whole"
            here, there = (f"the mapped axis of argument {n + 1}" for n in (place, sizes[0][0]))
            size = same_dim(other, size, f"vmap: {here}", there, fix)
        return self._lifted(original(passed), 0, size)

    def _axis(self, place: int) -> int | AxisName | None:
        axes = self._in_axes
        axis = (axes[place] if place < len(axes) else None) if isinstance(axes, _EACH) else axes
        if isinstance(axis, str):
            return AxisName(cast("Poly", as_dim(self.encode.instance(axis))))
        return axis if isinstance(axis, int) else None

    def _lifted(self, typ: Type, axis: int | AxisName, size: Dim) -> Type:
        def lift(spec: Spec) -> Type:
            if isinstance(axis, AxisName):  # Only a call shows where the name stands.
                unchecked(f"only a call shows where {axis.dim} stands")
                return self.encode.tensor(Spec(spec.dtype, (ANY_AXES,)))
            try:
                place = find_axis(spec.shape, axis, extra=1)
            except Undecidable as reason:
                unchecked(str(reason))
                return self.encode.tensor(Spec(spec.dtype, (ANY_AXES,)))
            except ShapeError as error:
                raise ShapeError(f"vmap: in_axes does not fit: {error}") from None
            shape = (*spec.shape[:place], size, *spec.shape[place:])
            return self.encode.tensor(Spec(spec.dtype, shape))

        return self._map(typ, lift)

    def _lowered(self, typ: Type, axis: object, number: int, sizes: list[tuple[int, Dim]]) -> Type:
        in_records: list[tuple[int, Dim]] = []

        def lower(spec: Spec) -> Type:
            found = in_records if mapping.in_record else sizes
            if ANY_AXES in spec.shape:
                return self.encode.tensor(spec)
            try:
                place = find_axis(spec.shape, axis)
            except Undecidable as reason:
                unchecked(str(reason))
                found.append((number, UNKNOWN))
                return self.encode.tensor(Spec(spec.dtype, (UNKNOWN_AXES,)))
            except ShapeError as error:
                raise ShapeError(f"vmap of {show_shape(spec.shape)}: {error}") from None
            found.append((number, spec.shape[place]))
            return self.encode.tensor(Spec(spec.dtype, replaced(spec.shape, place)))

        mapping = EachTensor(self.site, self.encode, lower)
        lowered = mapping.of(typ)
        if not mapping.is_lost:
            sizes.extend(in_records)
        return lowered


RECIPES: dict[str, Callable[..., Recipe]] = {
    "grad": Gradient,
    "value_and_grad": Gradient,
    "jacfwd": Jacobian,
    "jacrev": Jacobian,
    "hessian": Jacobian,
    "vmap": Batched,
    "jit": Recipe,
    "remat": Recipe,
}
