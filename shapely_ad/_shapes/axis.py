"""Axis names, and how they survive arithmetic at run time."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, Self, SupportsIndex, cast

from shapely_ad._shapes.dims import Dim, Poly, Symbol, atoms, divide, substitute, symbol


class Tracked(int):
    """A size that remembers how it was computed from named axes.

    The checker proves that `(Batch * Time) // Time` is `Batch`, and then accepts `Batch` as an
    axis argument. Doing the same algebra here means that the running tensor has that name too.
    """

    _formula: Poly

    def __reduce__(self) -> tuple[Callable[..., Tracked], tuple[object, ...]]:
        return _restore, (int(self), self._formula)

    if TYPE_CHECKING:  # Sizes of different types may be equal, and mypy must not say otherwise.

        def __eq__(self, other: object) -> bool: ...
        def __hash__(self) -> int: ...

    else:  # To a checker these are int's own operators.

        def __add__(self, other):
            return _combine(operator.add, self, other)

        def __sub__(self, other):
            return _combine(operator.sub, self, other)

        def __rsub__(self, other):
            return _combine(operator.sub, other, self)

        def __mul__(self, other):
            return _combine(operator.mul, self, other)

        def __floordiv__(self, other):
            return _combine(operator.floordiv, self, other)

        def __rfloordiv__(self, other):
            return _combine(operator.floordiv, other, self)

        __radd__ = __add__
        __rmul__ = __mul__


class Axis(Tracked):
    """The base of axis names: `class Batch(sa.Axis): ...`.

    `Batch` is a dim in annotations and an axis argument, as in `x.sum(Batch)`. `Batch(32)` is an
    `int` that gives the name to the axis that it sizes. Two names never match.
    """

    def __init_subclass__(cls) -> None:
        for base in cls.__mro__[1:]:
            if base is not Axis and issubclass(base, Axis):
                raise TypeError(subclass_refusal(cls.__name__, base.__name__))
        super().__init_subclass__()

    def __new__(cls, size: SupportsIndex) -> Self:
        if cls is Axis:
            raise TypeError("Axis has no name of its own. Declare one: class Batch(sa.Axis): ...")
        self = super().__new__(cls, operator.index(size))
        if self < 0:
            raise ValueError(f"the size of {cls.__name__} cannot be negative, but is {self:d}")
        self._formula = symbol(Symbol(cls.__name__, f"{id(cls)}={self:d}", True, self))
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[int]]:
        return type(self), (int(self),)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self:d})"

    def __str__(self) -> str:
        return f"{self:d}"


def subclass_refusal(name: str, base: str) -> str:
    return (
        f"{name} cannot subclass the named axis {base}, since two names never match. "
        f"Subclass sa.Axis, or write {name} = {base}"
    )


def provenance(dim: object) -> Hashable:
    """What sets `dim` apart from a plain int of the same value."""
    return dim._formula if isinstance(dim, Tracked) else None


def _combine(operation: Callable[[Any, Any], Any], a: object, b: object) -> object:
    if not (isinstance(a, int) and isinstance(b, int)):
        return NotImplemented
    value = operation(int(a), int(b))
    left, right = (d._formula if isinstance(d, Tracked) else int(d) for d in (a, b))
    formula: Dim
    if operation is operator.floordiv:
        formula = divide(left, right, exact=a % b == 0)
    else:
        formula = operation(left, right)
    if not isinstance(formula, Poly):
        return value
    if isinstance(formula.atom, Symbol):
        return formula.atom.origin
    return _tracked(value, formula)


def _restore(value: int, formula: Poly) -> Tracked:
    """A symbol holds the address of its class, which is another in the process that unpickles."""
    origins = {atom: atom.origin for atom in atoms(formula) if isinstance(atom, Symbol)}
    renewed = substitute(formula, {old: cast("Axis", n)._formula for old, n in origins.items()})
    assert isinstance(renewed, Poly)
    return _tracked(value, renewed)


def _tracked(value: int, formula: Poly) -> Tracked:
    result = Tracked(value)
    result._formula = formula
    return result
