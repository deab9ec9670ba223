"""The classes in which the plugin writes polynomials down as mypy types.

They are covariant, so that an exact quotient fits wherever a `Div` is declared.
"""

from typing import Generic, TypeVar, TypeVarTuple

from shapely_ad._shapes.axis import Tracked

_A_co = TypeVar("_A_co", covariant=True)
_B_co = TypeVar("_B_co", covariant=True)
_Axes = TypeVarTuple("_Axes")


class Add(Tracked, Generic[_A_co, _B_co]): ...


class Sub(Tracked, Generic[_A_co, _B_co]): ...


class Mul(Tracked, Generic[_A_co, _B_co]): ...


class Div(Tracked, Generic[_A_co, _B_co]): ...


class ExactDiv(Div[_A_co, _B_co]):
    """A division that a reshape or a pool has shown to leave no remainder."""


class Count(Tracked, Generic[*_Axes]):
    """The product of some axes."""
