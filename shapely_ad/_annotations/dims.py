"""Reading the type arguments of a tensor as the dtype and the dims that the solver takes."""

from __future__ import annotations

import operator
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ForwardRef, Literal, NewType, TypeVar, TypeVarTuple, get_args, get_origin

import typing_extensions

from shapely_ad._annotations.scope import Scope
from shapely_ad._shapes.arithmetic import Add, Div, Mul, Sub
from shapely_ad._shapes.axis import Axis
from shapely_ad._shapes.dims import (
    ANY,
    UNKNOWN,
    UNKNOWN_AXES,
    Dim,
    Pack,
    Shape,
    Symbol,
    atoms,
    symbol,
)
from shapely_ad._shapes.dtypes import AnyDType, DType, DTypeVar, Element, Index, IndexInto
from shapely_ad._shapes.values import Spec, join_dtypes

OPERATORS: dict[object, Callable[[Dim, Dim], Dim]] = {
    Add: operator.add,
    Sub: operator.sub,
    Mul: operator.mul,
    Div: operator.floordiv,
}
_UNPACK = typing.Unpack, typing_extensions.Unpack
_WRAPPERS = typing.Annotated, typing.Final, typing.Required, typing.NotRequired


class DimReader:
    """Reads the annotations of one signature, and gathers their variables."""

    def __init__(self) -> None:
        self.unknowns: set[Symbol] = set()
        self.in_tensors: set[Symbol] = set()

    def spec(self, arguments: Sequence[object], scope: Scope) -> Spec:
        if not arguments or unpacked(arguments[0]) is not None:
            return Spec(AnyDType, (UNKNOWN_AXES,))
        spec = Spec(self.element(arguments[0], scope), self.shape(arguments[1:], scope))
        for dim in (*spec.shape, getattr(spec.dtype, "size", 0)):
            found = [dim.symbol] if isinstance(dim, Pack) else atoms(dim)
            self.in_tensors.update(atom for atom in found if isinstance(atom, Symbol))
        return spec

    def element(self, annotation: object, scope: Scope) -> Element:
        written, scope = plain(annotation, scope)
        if written is Any:
            return AnyDType
        if (get_origin(written) or written) is Index:
            return IndexInto(self.dim(next(iter(get_args(written)), int), scope))
        if isinstance(written, type) and issubclass(written, DType):
            return written
        if isinstance(written, TypeVar):
            bound = self.element(written.__bound__ or DType, scope)
            return DTypeVar(self.variable(written), bound if isinstance(bound, type) else DType)
        if is_union(written):
            first, *rest = (self.element(member, scope) for member in get_args(written))
            for other in rest:
                first = join_dtypes(first, other)
            return first
        raise TypeError(f"{_shown(written)} is not a dtype. Write it first, as in Tensor[F32, N]")

    def shape(self, annotations: Iterable[object], scope: Scope) -> Shape:
        shape: list[Dim] = []
        for annotation in annotations:
            written, inner = plain(annotation, scope)
            if (pack := unpacked(written)) is None:
                shape.append(self.dim(written, inner))
                continue
            pack, inner = plain(pack, inner)
            if isinstance(pack, TypeVarTuple):
                shape.append(Pack(symbol=self.variable(pack)))
            elif ... in get_args(pack):
                shape.append(UNKNOWN_AXES)
            else:
                shape += self.shape(get_args(pack), inner)
        return tuple(shape)

    def dim(self, annotation: object, scope: Scope) -> Dim:
        written, scope = plain(annotation, scope)
        origin, arguments = get_origin(written), get_args(written)
        if type(written) is int:
            return written
        if written is Any:
            return ANY
        if origin is Literal and all(type(value) is int for value in arguments):
            return UNKNOWN if arguments[1:] else int(arguments[0])
        if origin in OPERATORS and len(arguments) == 2:
            return OPERATORS[origin](*(self.dim(operand, scope) for operand in arguments))
        if isinstance(written, TypeVar) or is_size_name(written):
            return symbol(self.variable(written))
        if is_union(written) or (isinstance(written, type) and issubclass(written, int)):
            return UNKNOWN
        raise TypeError(
            f"{_shown(written)} is not a dim. Write a size, a type variable, a subclass of "
            "sa.Axis, or int for a size that is known only at run time"
        )

    def variable(self, written: Any) -> Symbol:
        self.unknowns.add(found := symbol_of(written))
        return found


def symbol_of(written: Any) -> Symbol:
    return Symbol(written.__name__, str(id(written)), origin=written)


def is_size_name(written: object) -> bool:
    """Whether this is a subclass of `Axis` or a `NewType` of `int`."""
    if isinstance(written, NewType):
        return written.__supertype__ is int or is_size_name(written.__supertype__)
    return isinstance(written, type) and issubclass(written, Axis) and written is not Axis


def is_union(written: object) -> bool:
    return get_origin(written) in (typing.Union, type(int | str))


def unpacked(written: Any) -> object | None:
    """The `S` of `*S`."""
    if get_origin(written) in _UNPACK:
        return typing.cast("object", get_args(written)[0])
    is_starred = get_origin(written) is tuple and getattr(written, "__unpacked__", False)
    return tuple.__class_getitem__(get_args(written)) if is_starred else None


def plain(annotation: Any, scope: Scope) -> tuple[Any, Scope]:
    """What an annotation stands for once it is evaluated and its aliases are followed."""
    while True:
        origin = get_origin(annotation) or annotation
        if isinstance(annotation, str | ForwardRef):
            annotation = scope.evaluate(getattr(annotation, "__forward_arg__", str(annotation)))
        elif origin in _WRAPPERS and get_args(annotation):
            annotation = get_args(annotation)[0]
        elif type(origin).__name__ == "TypeAliasType" and origin not in OPERATORS:
            values = type_arguments(origin.__type_params__, annotation)
            scope = scope.of_definition(origin)
            annotation = substituted(origin.__value__, values, scope)
        else:
            return annotation, scope


def type_arguments(parameters: Sequence[object], written: object) -> dict[object, Sequence[object]]:
    """What `written` gives each parameter of its generic class or alias. If it is bare, `Any`."""
    given = list(get_args(written))
    values: dict[object, Sequence[object]] = {}
    for place, parameter in enumerate(parameters):
        if not isinstance(parameter, TypeVarTuple):
            values[parameter] = [given.pop(0) if given else Any]
        elif get_origin(written) is None:
            values[parameter] = list(tuple[Any, ...])  # type: ignore[call-overload]
        else:
            count = max(len(given) - (len(parameters) - place - 1), 0)
            values[parameter], given = given[:count], given[count:]
    return values


def substituted(annotation: Any, values: Mapping[object, Sequence[object]], scope: Scope) -> Any:
    if isinstance(annotation, str | ForwardRef):
        annotation = scope.evaluate(getattr(annotation, "__forward_arg__", str(annotation)))
    if isinstance(annotation, TypeVar):
        return values.get(annotation, [annotation])[0]
    parameters = getattr(annotation, "__parameters__", ()) if get_origin(annotation) else ()
    if not any(parameter in values for parameter in parameters):
        return annotation
    own = {p: list(p) if isinstance(p, TypeVarTuple) else [p] for p in parameters}
    return annotation[tuple(value for p in parameters for value in values.get(p, own[p]))]


def _shown(written: object) -> str:
    return written.__name__ if isinstance(written, type) else repr(written)
