"""The classes in which the plugin writes down what it knows as mypy types.

The operators are covariant, so that an exact quotient fits wherever a `Div` is declared.
"""

from typing import Generic, TypeVar, TypeVarTuple

from shapely_ad._shapes.axis import Tracked

_A_co = TypeVar("_A_co", covariant=True)
_B_co = TypeVar("_B_co", covariant=True)
_Axes = TypeVarTuple("_Axes")
_Signature = TypeVar("_Signature")
_Function = TypeVar("_Function")
_Recipe = TypeVar("_Recipe")


class Add(Tracked, Generic[_A_co, _B_co]): ...


class Sub(Tracked, Generic[_A_co, _B_co]): ...


class Mul(Tracked, Generic[_A_co, _B_co]): ...


class Div(Tracked, Generic[_A_co, _B_co]): ...


class ExactDiv(Div[_A_co, _B_co]):
    """A division that a reshape or a pool has shown to leave no remainder."""


class Count(Tracked, Generic[*_Axes]):
    """The product of some axes."""


class Transformed(Generic[_Signature, _Function, _Recipe]):
    """What `sa.grad(f)` and its kin give: mypy runs no hook on a call of a bare `Callable`.

    It is called as `_Signature` says. The plugin also keeps `f` and the transform's name and
    options, from which it works out each call exactly.
    """

    __call__: _Signature
