"""Matching running values against declared dtypes and dims, with the checker's own solver."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from typing import Any, NamedTuple, TypeAlias, TypeVar

from shapely_ad._shapes.axis import Axis
from shapely_ad._shapes.dims import Dim, Pack, Poly, Shape, Symbol
from shapely_ad._shapes.dtypes import I64, IndexInto, show_dtype
from shapely_ad._shapes.equations import Equation
from shapely_ad._shapes.errors import DTypeError, ShapeError
from shapely_ad._shapes.solving import SpecSolver
from shapely_ad._shapes.values import Spec, pack_position
from shapely_ad._shapes.wording import show

MISFITS = ShapeError, TypeError
Option: TypeAlias = Callable[["Match"], None]


class Field(str):
    """A step of a route that is an attribute, and no key."""


class Place(NamedTuple):
    """Where a value is: in a message's words, and as the keys that lead to it."""

    label: str
    route: tuple[Hashable, ...]

    def item(self, key: Hashable) -> Place:
        return Place(self.label, (*self.route, key))

    def field(self, key: str) -> Place:
        return Place(f'"{key}" of {self.label}', (*self.route, key))


class Match:
    """One call's values, as far as they have been seen. `settle` raises unless they all fit."""

    def __init__(self, unknowns: Iterable[Symbol]) -> None:
        self.solver = SpecSolver(unknowns)
        self.indices: list[tuple[Place, Dim]] = []
        """Each tensor that is declared an `Index`, with the dim that it is into."""
        self.unnamed: list[tuple[Place, Shape | int]] = []
        """Each tensor or size that lacks a declared name, and its shape or itself with that."""
        self._choices: list[Sequence[Option]] = []

    def fork(self) -> Match:
        forked = copy(self)
        forked.solver, forked._choices = self.solver.fork(), list(self._choices)
        forked.indices, forked.unnamed = list(self.indices), list(self.unnamed)
        return forked

    def tensor(self, declared: Spec, actual: Spec, place: Place) -> None:
        self.solver.match_shape(declared.shape, actual.shape, place.label)
        if isinstance(declared.dtype, IndexInto) and actual.dtype is I64:
            self.indices.append((place, declared.dtype.size))
        else:
            self.solver.match_dtype(declared.dtype, actual.dtype, place.label)
        dims = list(declared.shape)
        if (pack := pack_position(declared.shape)) is not None:
            dims[pack : pack + 1] = [Pack()] * (len(actual.shape) - len(dims) + 1)
        named = tuple(map(_named, dims, actual.shape))
        if Spec(actual.dtype, named) != actual:
            self.unnamed.append((place, named))

    def size(self, declared: Dim, actual: int, place: Place) -> None:
        self.solver.equations.add(Equation(declared, actual, place.label))
        if (named := _named(declared, actual)) is not actual:
            self.unnamed.append((place, named))

    def one_of(self, options: Sequence[Option]) -> None:
        """The members of a union. One is chosen once the other values have set their dims."""
        self._choices.append(options)

    def settle(self) -> None:
        self._verify()
        while self._choices:
            options = self._choices.pop(0)
            min(options, key=self._trouble_with)(self)
            self._verify()

    def _trouble_with(self, option: Option) -> int:
        """0 if it fits, 1 if a size does not, and 2 if not even the rank and dtype do."""
        trial, trouble = self.fork(), 2
        try:
            option(trial)
            trouble = 1
            trial._verify()
        except MISFITS:
            return trouble
        return 0

    def _verify(self) -> None:
        self.solver.equations.solve()
        self.solver.verify()
        for unknown, size in self.solver.equations.values.items():
            if isinstance(unknown.origin, TypeVar) and isinstance(size, int):
                _check_size_bound(unknown.origin, size)
        for unknown, dtype in self.solver.dtypes.items():
            allowed = getattr(unknown.origin, "__constraints__", ())
            if allowed and dtype not in allowed:
                raise DTypeError(
                    f'{unknown} would be "{show_dtype(dtype)}", but must be {_either(allowed)}'
                )


def _named(declared: Dim, size: Any) -> Any:
    """`size`, with the name that is declared for it."""
    name = getattr(declared.atom, "origin", None) if isinstance(declared, Poly) else None
    return name(size) if isinstance(name, type) and not isinstance(size, Axis) else size


def _check_size_bound(variable: TypeVar, size: int) -> None:
    bound, allowed = variable.__bound__, variable.__constraints__
    if isinstance(bound, type) and issubclass(bound, Axis) and not isinstance(size, bound):
        raise ShapeError(
            f'{variable.__name__} would be {show(size)}, but must be a "{bound.__name__}". '
            "Name the axis with realize"
        )
    if allowed and not any(_is_a(size, option) for option in allowed):
        shown = show(size) if isinstance(size, Axis) else f"Literal[{size}]"
        raise ShapeError(f'{variable.__name__} would be "{shown}", but must be {_either(allowed)}')


def _is_a(size: int, option: object) -> bool:
    if isinstance(option, type):
        return isinstance(size, option)
    return size in getattr(option, "__args__", (size,))


def _either(options: Iterable[Any]) -> str:
    names = (o.__name__ if isinstance(o, type) else str(o).removeprefix("typing.") for o in options)
    return " or ".join(f'"{name}"' for name in names)
